"""The exact optimum without noise."""

from typing import NamedTuple

import numpy as np

from env_server.tasks.goal_collection.world import GOAL_RADIUS, GOALS, VALUES, GoalCollection
from ogmarl.arrays import Array


class Trip(NamedTuple):
    """Take `action` for `steps` steps, then stand still."""

    value: float
    action: Array
    steps: int


def best_trips(env: GoalCollection) -> list[Trip]:
    """Each agent's best goal, or with exclusive goals the best assignment. An agent may also go nowhere."""
    idle = [Trip(0.0, np.zeros(2), 0)] * len(env.starts)
    choices = [_trips(env, start, gain) + idle for start, gain in zip(env.starts, env.gains, strict=True)]
    values = np.array([[trip.value for trip in trips] for trips in choices])
    chosen = values.argmax(1)
    if env.options.exclusive:
        from scipy.optimize import linear_sum_assignment  # slow to import

        chosen = linear_sum_assignment(values, maximize=True)[1]
    return [trips[goal] for trips, goal in zip(choices, chosen, strict=True)]


def optimum(env: GoalCollection) -> float | None:
    return None if env.options.noise else float(sum(trip.value for trip in best_trips(env)))


def _trips(env: GoalCollection, start: Array, gain: Array) -> list[Trip]:
    """For each goal, the best entry point, by the step of arrival and the L1 cost of getting there."""
    angles = np.linspace(0, 2 * np.pi, 4001)
    rim = (GOAL_RADIUS - 1e-9) * np.stack([np.cos(angles), np.sin(angles)])
    trips = []
    for goal, value in zip(GOALS, VALUES, strict=True):
        inside = np.linalg.norm(goal - start) < GOAL_RADIUS
        effort = np.zeros((2, 1)) if inside else ((goal - start)[:, None] + rim) / gain[:, None]
        steps = np.maximum(np.ceil(np.abs(effort).max(0)), 1)
        returns = value * (env.options.horizon + 1 - steps) - env.options.penalty * np.abs(effort).sum(0)
        best = returns.argmax()
        trips.append(Trip(returns[best], effort[:, best] / steps[best], int(steps[best])))
    return trips
