"""A distribution over the team's joint policies."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from ogmarl.arrays import Array, as_array
from ogmarl.contract.names import derive_seed
from ogmarl.contract.policy import Policy


@dataclass(frozen=True)
class Equilibrium:
    populations: Mapping[str, Sequence[Policy]]
    profiles: Array  # (k, agents): in each joint policy, the index of each agent's policy in its population
    weights: Array  # (k,)

    @classmethod
    def pure(cls, policies: Mapping[str, Policy]) -> Equilibrium:
        return cls({name: [policy] for name, policy in policies.items()}, np.zeros((1, len(policies)), int), np.ones(1))

    def joint(self, profile: Sequence[int] | Array) -> dict[str, Policy]:
        return {name: population[i] for (name, population), i in zip(self.populations.items(), profile, strict=True)}

    def support(self) -> Iterator[tuple[float, dict[str, Policy]]]:
        return zip(self.weights.tolist(), map(self.joint, self.profiles), strict=True)

    def draw(self, draw: int) -> dict[str, Policy]:
        """One number gives the same joint policy everywhere."""
        chosen = np.searchsorted(np.cumsum(self.weights)[:-1], derive_seed(draw, "draw") / 2**31, "right")
        return self.joint(self.profiles[chosen])

    def to_bytes(self) -> bytes:
        sizes = json.dumps({name: len(population) for name, population in self.populations.items()}).encode()
        blobs = {"sizes": sizes} | {
            f"{agent}.{i}": policy.to_bytes()
            for agent, population in enumerate(self.populations.values())
            for i, policy in enumerate(population)
        }
        tensors: dict[str, Array] = {key: as_array(blob) for key, blob in blobs.items()}
        return safetensors.numpy.save(tensors | {"profiles": self.profiles.copy(), "weights": self.weights.copy()})

    @classmethod
    def from_bytes(cls, data: bytes) -> Equilibrium:
        """Raises ValueError if it is damaged, or if its policies are of an unknown format."""
        try:
            tensors = safetensors.numpy.load(data)
            populations = {
                name: [Policy.from_bytes(tensors[f"{agent}.{i}"].tobytes()) for i in range(size)]
                for agent, (name, size) in enumerate(json.loads(tensors["sizes"].tobytes()).items())
            }
            equilibrium = cls(populations, tensors["profiles"], tensors["weights"])
            list(equilibrium.support())  # each profile must name policies that exist
        except (SafetensorError, LookupError, TypeError) as error:
            raise ValueError(f"it is damaged ({error})") from None
        return equilibrium
