"""A trained policy: how it acts, and its bytes. Needs no torch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from ogmarl.arrays import Array, as_array
from ogmarl.contract.spaces import Spaces

FORMAT = 1
FARTHEST = 1e6  # a scaled observation is clipped to this, so that a wild reading overflows nothing


@dataclass(frozen=True)
class Encoder:
    """Observations to network inputs: [u, sin(u F + b), 1], with u = (o − centre) · gain near [−1, 1]."""

    centre: Array
    gain: Array
    frequencies: Array
    phases: Array

    @property
    def size(self) -> int:
        return len(self.centre) + len(self.phases) + 1

    def __call__(self, observation: Array) -> Array:
        u = ((observation - self.centre) * self.gain).clip(-FARTHEST, FARTHEST).astype(np.float32)
        one = np.ones((*u.shape[:-1], 1), np.float32)
        return np.concatenate([u, np.sin(u @ self.frequencies + self.phases), one], axis=-1)


@dataclass(frozen=True)
class Filter:
    """All that a policy's bytes hold of its action filter. Until the function is loaded, it changes nothing."""

    name: str = ""

    def __call__(self, spaces: Spaces, observation: Array, action: Array) -> Array:
        return action


@dataclass(frozen=True)
class Policy:
    """Deterministic: NumPy in, NumPy out, in the environment's own units. Takes batches too."""

    spaces: Spaces
    encoder: Encoder
    layers: tuple[Array, ...]  # ReLU between them; the encoder's constant input serves as the bias
    filter: Filter = Filter()

    def __call__(self, observation: Any) -> Any:
        try:
            flat = self.spaces.observation.flatten(observation)
        except ValueError as error:
            raise ValueError(f"the observation {error}") from None
        if not np.isfinite(flat).all():
            raise ValueError("the observation holds NaN or infinity")
        with np.errstate(over="ignore"):
            action = self.act(flat)
        if not np.isfinite(action).all():
            raise ValueError("the policy has no finite action for this observation")
        return self.spaces.action.unflatten(action)

    def act(self, observation: Array) -> Array:
        """The flat action for a flat observation."""
        unit = np.tanh(self.hidden(observation) @ self.layers[-1])
        return self.filter(self.spaces, observation, self.spaces.from_unit(unit))

    def hidden(self, observation: Array) -> Array:
        """The input of the last layer."""
        x = self.encoder(observation)
        for layer in self.layers[:-1]:
            x = np.maximum(x @ layer, 0)
        return x

    def to_bytes(self) -> bytes:
        tensors = {
            "format": np.array([FORMAT]),
            "spaces": as_array(self.spaces.model_dump_json().encode()),
            **vars(self.encoder),
            **{f"layer.{i}": layer for i, layer in enumerate(self.layers)},
        }
        if self.filter.name:
            tensors["filter"] = as_array(self.filter.name.encode())
        return safetensors.numpy.save({key: np.ascontiguousarray(value) for key, value in tensors.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> Policy:
        """Raises ValueError for anything but a policy of a known format."""
        try:
            tensors = safetensors.numpy.load(data)
            if (found := tensors.pop("format").item()) != FORMAT:
                raise ValueError(f"it has format {found} and this version reads {FORMAT}; upgrade ogmarl")
            spaces = Spaces.model_validate_json(tensors.pop("spaces").tobytes())
            encoder = Encoder(*(tensors.pop(key) for key in ("centre", "gain", "frequencies", "phases")))
            named = Filter(bytes(tensors.pop("filter", b"")).decode())
            policy = cls(spaces, encoder, tuple(tensors[f"layer.{i}"] for i in range(len(tensors))), named)
            with np.errstate(all="ignore"):
                is_sound = np.isfinite(policy.act(np.zeros(spaces.observation.size))).all()
        except (SafetensorError, LookupError) as error:
            raise ValueError(f"it is damaged ({error})") from None
        if not is_sound:
            raise ValueError("it is damaged (its actions are NaN)")
        return policy
