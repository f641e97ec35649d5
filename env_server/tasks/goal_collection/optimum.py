"""The exact optimum without noise."""

from typing import NamedTuple

import numpy as np

from env_server.tasks.goal_collection.world import GOAL_RADIUS, GOALS, VALUES, GoalCollection
from ogmarl.arrays import Array


class Plan(NamedTuple):
    """Take `action` for `steps` steps, then stand still."""

    value: float
    action: Array
    steps: int


def best_plans(env: GoalCollection) -> list[Plan]:
    """Each agent's best goal, or with exclusive goals the best assignment. An agent may also go nowhere."""
    idle = [Plan(0.0, np.zeros(2), 0)] * len(env.starts)
    choices = [_plans(env, start, gain) + idle for start, gain in zip(env.starts, env.gains, strict=True)]
    values = np.array([[plan.value for plan in plans] for plans in choices])
    chosen = values.argmax(1)
    if env.options.exclusive:
        from scipy.optimize import linear_sum_assignment  # slow to import

        chosen = linear_sum_assignment(values, maximize=True)[1]
    return [plans[goal] for plans, goal in zip(choices, chosen, strict=True)]


def optimum(env: GoalCollection) -> float | None:
    return None if env.options.noise else float(sum(plan.value for plan in best_plans(env)))


def _plans(env: GoalCollection, start: Array, gain: Array) -> list[Plan]:
    """For each goal, the best entry point, by the step of arrival and the L1 cost of getting there."""
    angles = np.linspace(0, 2 * np.pi, 4001)
    rim = (GOAL_RADIUS - 1e-9) * np.stack([np.cos(angles), np.sin(angles)])
    plans = []
    for goal, value in zip(GOALS, VALUES, strict=True):
        inside = np.linalg.norm(goal - start) < GOAL_RADIUS
        effort = np.zeros((2, 1)) if inside else ((goal - start)[:, None] + rim) / gain[:, None]
        steps = np.maximum(np.ceil(np.abs(effort).max(0)), 1)
        returns = value * (env.options.horizon + 1 - steps) - env.options.penalty * np.abs(effort).sum(0)
        best = returns.argmax()
        plans.append(Plan(returns[best], effort[:, best] / steps[best], int(steps[best])))
    return plans
