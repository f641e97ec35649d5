"""goal-collection as a user would bring it: with no kernel, the goals elsewhere, and in other units."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from env_server.tasks.goal_collection.world import EDGE, GoalCollection, Options
from ogmarl.arrays import Array, Arrays

SCALE, ORIGIN, PAY = 25.0, np.array([400.0, -90.0]), 7.0
SHIFT = np.array([1.37, -2.21])  # of all goals and starts, within the floor


class Moved(GoalCollection):
    def __init__(self) -> None:
        super().__init__()
        floor = Box(ORIGIN - SCALE * EDGE, ORIGIN + SCALE * EDGE, dtype=np.float64)
        self.observation_spaces = dict.fromkeys(self.possible_agents, floor)

    def advance(self, state: Array, actions: Array) -> tuple[Array, bool]:
        moved = state.reshape(-1, 2) + self.gains * actions
        return moved.clip(-EDGE - SHIFT, EDGE - SHIFT).ravel(), False

    def step(self, actions: Arrays) -> tuple[Any, ...]:
        observations, rewards, *rest = super().step(actions)
        return observations, {name: PAY * reward for name, reward in rewards.items()}, *rest

    def _observations(self) -> Arrays:
        return {
            name: ORIGIN + SCALE * (place + SHIFT).clip(-EDGE, EDGE) for name, place in super()._observations().items()
        }


def reward(observation: Array, action: Array, following: Array) -> Array:
    return PAY * Options().reward(0)(observation, action, (following - ORIGIN) / SCALE - SHIFT)
