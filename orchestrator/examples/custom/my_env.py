"""A cart on a rail that must stop at the origin. Each agent gets a cart of its own. Use your own units."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

Array = NDArray[np.float64]
SECONDS = 0.1  # of one step


def reward(observation: Array, action: Array, next_observation: Array) -> Array:
    """For one step, or for a batch of them."""
    return -(next_observation[..., 0] ** 2) - 0.001 * action[..., 0] ** 2


class Cart(gymnasium.Env[Array, Array]):
    def __init__(self, mass: float) -> None:
        self.mass = mass
        self.observation_space = Box(-np.inf, np.inf, (2,), np.float64)  # position (m), speed (m/s)
        self.action_space = Box(-10.0, 10.0, (1,), np.float64)  # force (N)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)  # seeds self.np_random, which makes runs repeatable
        self.now = np.array([self.np_random.uniform(-2, 2), 0.0])
        return self.now, {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        before = self.now
        speed = before[1] + SECONDS * (action[0] - 0.5 * before[1]) / self.mass
        self.now = np.array([before[0] + SECONDS * speed, speed])
        terminated = False  # True only if the task itself is over, as after a crash; not for a time limit
        return self.now, float(reward(before, action, self.now)), terminated, False, {}


def make_env(mass: float = 1.0) -> gymnasium.Env[Array, Array]:
    return gymnasium.wrappers.TimeLimit(Cart(mass), max_episode_steps=50)
