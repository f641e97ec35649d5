"""A rig whose bodies keep a journal of their commands, and of each time that one was left in force."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from pettingzoo import ParallelEnv

LOW, SAFE, HIGH = 1000.0, 1250.0, 2000.0


class Body(gymnasium.Env):
    """It observes a reading, which may be wild, and how many commands it has had. It breaks at one of them."""

    observation_space, action_space = Box(-np.inf, np.inf, (2,), np.float64), Box(LOW, HIGH, (1,), np.float64)

    def __init__(self, breaks_at=0):
        self.commands, self.stale, self.breaks_at, self.left = [], [], breaks_at, 0

    @property
    def is_safe(self):
        return self.commands[-1:] in ([], [SAFE])

    def must_be_safe(self, occasion):
        if not self.is_safe:
            self.stale.append(f"{occasion}, after command {len(self.commands)}")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.must_be_safe("at its reset")
        self.left = int(self.np_random.integers(1, 12))
        return self.read(), {}

    def read(self):
        return np.array([self.np_random.choice([0.5, 3.4e38, -1e300]), len(self.commands)])

    def step(self, action):
        self.commands.append(action.item())
        if self.left <= 0:
            self.must_be_safe("outside its episode")
        self.left -= 1
        if len(self.commands) == self.breaks_at:
            raise RuntimeError("the motor caught fire")
        return self.read(), 0.0, self.left <= 0, False, {}


class World(ParallelEnv):
    """Bodies whose episodes end at different steps."""

    def __init__(self, breaks_at=0):
        self.copies = {f"agent_{i}": Body(breaks_at) for i in range(3)}
        self.possible_agents = list(self.copies)

    def observation_space(self, agent):
        return Body.observation_space

    def action_space(self, agent):
        return Body.action_space

    def reset(self, seed=None, options=None):
        self.agents = list(self.copies)
        return {name: body.reset(seed=seed + i)[0] for i, (name, body) in enumerate(self.copies.items())}, {}

    def step(self, actions):
        for name in self.copies.keys() - actions:
            self.copies[name].must_be_safe("while the others stepped")
        results, broken = {}, None
        for name, action in actions.items():
            try:
                results[name] = self.copies[name].step(action)
            except RuntimeError as error:
                broken = error
        if broken:
            raise broken
        self.agents = [name for name in self.agents if self.copies[name].left > 0]
        return [dict(zip(results, column, strict=True)) for column in zip(*results.values(), strict=True)]
