"""Known reward functions."""

from pathlib import Path

import numpy as np

from ogmarl.arrays import Array
from ogmarl.errors import EnvironmentFailed
from ogmarl.references import load_callable, users_code
from ogmarl.spaces import Spaces
from ogmarl.tasks import RewardFunction, load_task
from ogmarl.topology.schema import Topology


def known_reward(topology: Topology, folder: Path, spaces: Spaces) -> RewardFunction | None:
    """The topology's reward function, on flat batches and with its results checked. None if it is learned."""
    name = topology.model.reward
    if name == "learned":
        return None
    task = load_task(topology.env.id) if name == "known" else None
    function = task.reward(**topology.env.options) if task else load_callable(name, folder)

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
