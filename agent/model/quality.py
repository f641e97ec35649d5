"""How a model fares on transitions that it has not seen."""

import numpy as np

from agent.data.transitions import Transitions
from agent.model.moments import reciprocal
from agent.model.world import World
from ogmarl.v1.control_pb2 import Quality

Z95 = 1.96


def assess(world: World, fresh: Transitions) -> Quality:
    """Over the observations that vary. Errors are in variances of the change, so they have no units."""
    gain = reciprocal(world.moments.deviation["dynamics"])
    if not len(fresh) or not world.has_dynamics:
        return Quality()
    error = world.step(fresh.observation, fresh.action) - fresh.next_observation
    deviation = world.step_deviation(fresh.observation, fresh.action)
    return Quality(
        transitions=len(fresh),
        error=((error * gain)[:, gain > 0] ** 2).mean(),
        no_change_error=(((fresh.next_observation - fresh.observation) * gain)[:, gain > 0] ** 2).mean(),
        coverage=(np.abs(error) <= Z95 * deviation)[:, gain > 0].mean(),
        uncertainty=(deviation * gain)[:, gain > 0].mean(),
    )
