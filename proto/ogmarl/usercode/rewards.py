"""Known reward functions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ogmarl.arrays import Array
from ogmarl.contract.spaces import Spaces
from ogmarl.contract.topology import Topology, numbered
from ogmarl.errors import EnvironmentFailed
from ogmarl.tasks import RewardFunction, load_task
from ogmarl.usercode.references import load_callable, users_code


def known_rewards(topology: Topology, folder: Path, spaces: Mapping[str, Spaces]) -> dict[str, RewardFunction]:
    """Each agent's reward function, on flat batches and with its results checked. Empty if they are learned."""
    name = topology.model.reward
    if name == "learned":
        return {}
    task = load_task(topology.env.id) if name == "known" else None
    users = None if task else load_callable(name, folder)
    return {
        agent: _checked(name, task.reward(topology, numbered(len(spaces)).index(agent)) if task else users, own)
        for agent, own in spaces.items()
    }


def _checked(name: str, function: Any, spaces: Spaces) -> RewardFunction:
    def reward(observation: Array, action: Array, next_observation: Array) -> Array:
        with users_code(f"the reward function {name}"):
            result = function(
                spaces.observation.unflatten(observation, cast=False),
                spaces.action.unflatten(action, cast=False),
                spaces.observation.unflatten(next_observation, cast=False),
            )
            values = np.asarray(result, np.float64)
        if values.shape != (len(action),):
            raise EnvironmentFailed(f"the reward function {name} returned shape {values.shape}, not {(len(action),)}")
        if not np.isfinite(values).all():
            row = np.isfinite(values).argmin()
            raise EnvironmentFailed(
                f"the reward function {name} returned NaN or infinity for {observation[row]}, {action[row]}, "
                f"{next_observation[row]}; it must take any step within the spaces' bounds, real or imagined"
            )
        return values

    return reward
