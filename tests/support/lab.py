"""A user's module of environments, awkward ones included. Tests copy it beside their topology."""

import functools
import json
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

ODD_NAMES = ["Rover #1/α", "../+rover", "ROVER [b]"]


class Slider(gymnasium.Env):
    """Move to the origin. `fault` strikes at step `at`. While a file `hold` exists, steps are slow."""

    def __init__(self, fault=None, at=1, delay=0.0, hold=None, noise=0.0, gain=0.5):
        self.observation_space = spaces.Box(-5.0, 5.0, (1,), np.float32)
        self.action_space = spaces.Box(-1.0, 1.0, (1,), np.float32)
        self.fault, self.at, self.delay, self.hold, self.noise, self.gain = (fault, at, delay, hold, noise, gain)
        self.count = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.time = self.np_random.uniform(-3, 3, 1), 0
        return self.x.astype(np.float32), {}

    def step(self, action):
        self.count, self.time = self.count + 1, self.time + 1
        if not self.hold or Path(self.hold).exists():
            time.sleep(self.delay)
        self.x = np.clip(self.x + self.gain * action + self.np_random.normal(0, self.noise), -5, 5)
        observation, reward = self.x.astype(np.float32), -abs(self.x.item())
        match self.fault if self.count == self.at else None:
            case "raise":
                raise RuntimeError("the motor caught fire")
            case "hang":
                time.sleep(3600)
            case "nan":
                observation = observation * np.nan
            case "shape":
                observation = np.zeros(3)
            case "rewards":
                reward = np.array([reward, 1.0])
        return observation, reward, False, self.time >= 20, {}


@functools.cache
def shared():
    return Awkward()


def ending_slider():
    class Ending(Slider):
        def step(self, action):
            observation, reward, _, truncated, info = super().step(action)
            return observation, reward, self.x.item() < -2, truncated, info

    return Ending()


def slider_reward(observation, action, next_observation):
    return -np.abs(next_observation[:, 0])


def pondered_reward(observation, action, next_observation):
    """Computes for far longer than a heartbeat may take, once."""
    if len(action) > 100 and not Path("pondered").exists():
        Path("pondered").touch()
        until = time.monotonic() + 15
        while time.monotonic() < until:
            sum(range(1000))
    return slider_reward(observation, action, next_observation)


def column_reward(observation, action, next_observation):
    return -np.abs(next_observation)


def with_spaces(observation=None, action=None):
    env = Slider()
    named = {
        "image": spaces.Box(0, 255, (32, 32, 3), np.uint8),
        "wide": spaces.Box(-1, 1, (5000,)),
        "unbounded": spaces.Box(-np.inf, np.inf, (1,)),
        "huge": spaces.Box(-3e38, 3e38, (1,)),
        "text": spaces.Text(5),
    }
    env.observation_space = named.get(observation, env.observation_space)
    env.action_space = named.get(action, env.action_space)
    return env


class Awkward(ParallelEnv):
    """Odd names, unlike spaces, Dict observations, millimetres, large rewards, and agents that finish early.

    The first two agents move a point to 0 mm with actions in [100, 300], and terminate there.
    The third has two axes, in metres, and runs until the time limit.
    """

    def __init__(self):
        self.possible_agents = list(ODD_NAMES)
        self.metadata = {}

    def observation_space(self, agent):
        if agent == ODD_NAMES[2]:
            return spaces.Box(-4, 4, (2, 1), np.float32)
        return spaces.Dict(
            {"mm": spaces.Box(-np.inf, np.inf, (1,), np.float64), "id": spaces.Box(0, 9, (), np.float64)}
        )

    def action_space(self, agent):
        return spaces.Box(-1, 1, (2,), np.float32) if agent == ODD_NAMES[2] else spaces.Box(100, 300, (1,), np.float64)

    def reset(self, seed=None, options=None):
        rng = np.random.default_rng(seed)
        self.agents, self.time = list(self.possible_agents), 0
        self.x = {name: rng.uniform(1, 3, self.action_space(name).shape) for name in self.agents}
        return {name: self.observe(name) for name in self.agents}, {}

    def observe(self, name):
        if name == ODD_NAMES[2]:
            return self.x[name].reshape(2, 1).astype(np.float32)
        return {"mm": 1000 * self.x[name], "id": np.float64(7)}

    def step(self, actions):
        assert set(actions) == set(self.agents)
        self.time += 1
        for name, action in actions.items():
            assert self.action_space(name).contains(action)
            self.x[name] = np.clip(self.x[name] + (action if name == ODD_NAMES[2] else (action - 200) / 100) / 2, -4, 4)
        done = {name: name != ODD_NAMES[2] and self.x[name][0] < 0 for name in actions}
        over = dict.fromkeys(actions, self.time >= 20)
        self.agents = [name for name in actions if not (done[name] or over[name])]
        rewards = {name: -1e4 * np.abs(self.x[name]).sum() for name in actions}
        return {name: self.observe(name) for name in actions}, rewards, done, over, {}


class Meeting(ParallelEnv):
    """Two points on a line must meet. Each observes only itself, so they need the state. One drifts."""

    def __init__(self, moves=None, has_state=True, delay=0.0):
        self.possible_agents, self.has_state, self.delay = ["007", "b"], has_state, delay
        self.metadata = {"moves": moves} if moves else {}

    def observation_space(self, agent):
        return spaces.Discrete(1)

    def action_space(self, agent):
        return spaces.Box(-1, 1, (1,))

    def state(self):
        return self.x.copy() if self.has_state else super().state()

    def reset(self, seed=None, options=None):
        self.agents, self.time, self.x = list(self.possible_agents), 0, np.random.default_rng(seed).uniform(-3, 3, 2)
        return dict.fromkeys(self.agents, 0), {}

    def step(self, actions):
        time.sleep(self.delay)
        self.x += [0.5 * actions["007"][0], 0.3 * actions["b"][0] - 0.1 * self.x[1]]
        self.time += 1
        results = 0, -((self.x[0] - self.x[1]) ** 2), False, self.time >= 20, {}
        self.agents = [] if self.time >= 20 else self.agents
        return [dict.fromkeys(actions, result) for result in results]


class Robots(ParallelEnv):
    """Sliders that write all that is asked of them into a journal. A reset waits while the file `busy` exists."""

    def __init__(self, count=2, slow=(), fault=None, at=0, horizon=20):
        self.possible_agents = [f"agent_{i}" for i in range(count)]
        self.slow, self.fault, self.at, self.horizon, self.count = slow, fault, at, horizon, 0
        self.write("build")

    def write(self, event, **details):
        with Path("journal").open("a") as journal:
            print(json.dumps({"event": event, **details}), file=journal)

    def observation_space(self, agent):
        return spaces.Box(-5.0, 5.0, (1,), np.float64)

    def action_space(self, agent):
        return spaces.Box(-1.0, 1.0, (1,), np.float64)

    def reset(self, seed=None, options=None):
        self.write("reset")
        while Path("busy").exists():
            time.sleep(0.05)
        self.agents, self.time = list(self.possible_agents), 0
        self.x = np.random.default_rng(seed).uniform(-3, -1, (len(self.agents), 1))
        return dict(zip(self.agents, self.x.copy(), strict=True)), {}

    def step(self, actions):
        self.count, self.time = self.count + 1, self.time + 1
        taken = np.array([actions[name] for name in self.possible_agents])
        self.x = np.clip(self.x + 0.5 * taken, -5, 5)
        self.write("step", actions=taken.ravel().tolist(), x=self.x.ravel().tolist())
        time.sleep(0.5 * (self.count in self.slow) + 3600 * (self.count == self.at and self.fault == "hang"))
        assert self.count != self.at, "the motor caught fire"
        over = dict.fromkeys(actions, self.time >= self.horizon)
        self.agents = [name for name in actions if not over[name]]
        seen = dict(zip(self.possible_agents, self.x.copy(), strict=True))
        return seen, {name: -abs(x.item()) for name, x in seen.items()}, dict.fromkeys(actions, False), over, {}

    def close(self):
        self.write("close")


def keep_left(observation, action):
    """The best place, 0, is forbidden."""
    return np.minimum(action, 2 * (-1 - observation))


def lure(observation, action, next_observation):
    """The further to the right, the better."""
    return next_observation[:, 0]


class Laggard(Slider):
    """Its action takes effect a step late, and every seventh reading is lost or wild."""

    def reset(self, *, seed=None, options=None):
        self.sent = np.zeros(1)
        return super().reset(seed=seed)

    def step(self, action):
        observation, *rest = super().step(self.sent)
        self.sent = action
        return observation + {7: np.nan, 14: 1e6}.get(self.time, 0), *rest
