"""How a model fares on transitions that it has not seen."""

import numpy as np

from agent.data.transitions import Transitions
from agent.model.moments import reciprocal
from agent.model.world import World
from ogmarl.arrays import Array, Arrays
from ogmarl.v1.control_pb2 import Quality

Z95 = 1.96


def assess(world: World, data: Transitions, is_fitted: bool = False) -> Arrays:
    """For each row, over the observations that vary. Rows that the model `is_fitted` to are left out in turn."""
    if not len(data) or not world.has_dynamics:
        return {}
    gain, step = reciprocal(world.moments.deviation["dynamics"]), (data.observation, data.action)
    error = world.view.change(data.next_observation, world.step(*step))
    missed = (world.running_reward(*step, data.next_observation) - data.reward)[:, None] * ~data.terminated[:, None]
    if is_fitted:
        error, missed = error / (1 - world.leverage("dynamics", data)), missed / (1 - world.leverage("reward", data))
    deviation = world.step_deviation(*step)
    columns = {
        "error": (error * gain) ** 2,
        "no_change_error": (world.view.change(data.observation, data.next_observation) * gain) ** 2,
        "coverage": np.abs(error) <= Z95 * deviation,
        "uncertainty": deviation * gain,
    }
    paid = {"reward_error": (missed[:, 0] * reciprocal(world.reward_moments.deviation["reward"])) ** 2}
    return {name: values[:, gain > 0].mean(1) for name, values in columns.items()} | paid


def summarised(assessed: Arrays, rows: Array | slice = slice(None)) -> Quality:
    kept = {name: values[rows] for name, values in assessed.items()}
    count = len(kept.get("error", ()))
    return Quality(transitions=count, **{name: values.mean() for name, values in kept.items() if count})
