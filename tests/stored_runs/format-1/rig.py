"""The user's module of the stored runs."""

import time

import gymnasium
import numpy as np
from gymnasium.spaces import Box


class Slider(gymnasium.Env):
    observation_space, action_space = Box(-5, 5, (2,), np.float64), Box(-1, 1, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.now, self.time = np.array([self.np_random.uniform(-3, 3), 0.0]), 0
        return self.now, {}

    def step(self, action):
        time.sleep(0.005)
        self.now, self.time = np.clip([self.now[0] + action[0] / 2, action[0]], -5, 5), self.time + 1
        return self.now, -abs(self.now[0]), False, self.time >= 20, {}


def gently(observation, action):
    return np.clip(action, -0.5, 0.5)
