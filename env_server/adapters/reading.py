"""What an environment returns, checked and flattened."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ogmarl.arrays import Array
from ogmarl.contract.spaces import Spaces
from ogmarl.errors import EnvironmentFailed


@dataclass(frozen=True)
class Outcome:
    next_observation: Array
    reward: float
    terminated: bool
    truncated: bool
    info: Any

    @property
    def earned(self) -> float:
        """A reward that is a bad reading adds nothing to a return."""
        return self.reward if math.isfinite(self.reward) else 0.0

    @property
    def is_last(self) -> bool:
        return self.terminated or self.truncated


class Reader:
    def __init__(self, keys: Mapping[str, Any], spaces: Mapping[str, Spaces]) -> None:
        self._keys, self._spaces = keys, spaces

    def outcome(self, name: str, goes_on: bool, *returned: Any) -> Outcome:
        observations, rewards, terminations, truncations, infos = returned
        terminated = bool(self._entry(name, terminations, "termination"))
        truncated = bool(self._entry(name, truncations, "truncation")) or not goes_on
        info = infos.get(self._keys[name]) if isinstance(infos, Mapping) else None
        observation, reward = self.observation(name, observations), self._reward(name, rewards)
        return Outcome(observation, reward, terminated, truncated and not terminated, info)

    def observation(self, name: str, observations: Any) -> Array:
        try:
            flat = self._spaces[name].observation.flatten(self._entry(name, observations, "observation"))
        except ValueError as error:
            raise EnvironmentFailed(f"the observation of {name} {error}") from None
        if flat.ndim != 1:
            raise EnvironmentFailed(f"the observation of {name} has the wrong shape: extra axes {flat.shape[:-1]}")
        return flat

    def _reward(self, name: str, rewards: Any) -> float:
        reward = self._entry(name, rewards, "reward")
        if isinstance(reward, dict) or np.size(reward) != 1:
            raise EnvironmentFailed(
                f"{name} got several rewards in one step, {reward}; return one number, or write a team "
                "with a reward for each agent as a PettingZoo ParallelEnv"
            )
        return float(np.asarray(reward, np.float64).item())

    def _entry(self, name: str, values: Any, what: str) -> Any:
        if self._keys[name] not in values:
            raise EnvironmentFailed(f"the environment returned no {what} for {name}")
        return values[self._keys[name]]
