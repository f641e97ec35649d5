"""Environments that only the benchmarks use."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.spaces import Box


def odd_pendulum() -> gymnasium.Env[Any, Any]:
    """Pendulum with observations ×1,000, rewards ×100, and actions in [10, 50]."""
    env = gymnasium.make("Pendulum-v1")
    high = np.float32([1000, 1000, 8000])
    env = wrappers.TransformObservation(env, lambda observation: 1000 * observation, Box(-high, high))
    env = wrappers.TransformAction(env, lambda action: (action - 30) / 10, Box(10, 50, (1,)))
    return wrappers.TransformReward(env, lambda reward: 100 * float(reward))


def swimmer_team() -> Any:
    """MaMuJoCo's Swimmer with one agent for each of its two joints: tightly coupled, with a shared reward."""
    from gymnasium_robotics import mamujoco_v1

    return mamujoco_v1.parallel_env("Swimmer", "2x1", max_episode_steps=200)
