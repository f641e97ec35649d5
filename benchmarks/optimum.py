"""The exact optimum of goal-collection without noise."""

from typing import NamedTuple

import numpy as np

from env_server.tasks.goal_collection import GOAL_RADIUS, GOALS, VALUES, GoalCollection
from ogmarl.arrays import Array


class Plan(NamedTuple):
    """Take `action` for `steps` steps, then stand still."""

    value: float
    action: Array
    steps: int


def best_plans(env: GoalCollection) -> list[Plan]:
    """For each agent, the best goal and entry point, by the step of arrival and the L1 cost of getting there."""
    angles = np.linspace(0, 2 * np.pi, 20_000)
    rim = (GOAL_RADIUS - 1e-9) * np.column_stack([np.cos(angles), np.sin(angles)])
    plans = []
    for start, gain in zip(env.starts, env.gains, strict=True):
        options = []
        for goal, value in zip(GOALS, VALUES, strict=True):
            inside = np.linalg.norm(goal - start) < GOAL_RADIUS
            effort = np.zeros((1, 2)) if inside else (goal + rim - start) / gain
            steps = np.maximum(np.ceil(np.abs(effort).max(1)), 1)
            returns = value * (env.options.horizon + 1 - steps) - env.options.penalty * np.abs(effort).sum(1)
            best = returns.argmax()
            options.append(Plan(returns[best], effort[best] / steps[best], int(steps[best])))
        plans.append(max(options, key=lambda plan: plan.value))
    return plans
