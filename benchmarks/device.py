"""A small device with a hand controller. Its physics take batches, so that gains can be searched for quickly."""

import itertools
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from ogmarl.arrays import Array

MEMBERS = 3
SEARCH_EPISODES, SCORED_EPISODES = 30, 200


def wrapped(angle: Array, period: float = 2 * np.pi) -> Array:
    return (angle + period / 2) % period - period / 2


class Device:
    """States, readings and actions have a row for each column, and the batch along it. Actions lie in [−1, 1]."""

    horizon, has_limit = 50, True  # without a limit, an episode never ends, and `horizon` steps of it are scored
    bounds: tuple[tuple[float, float], ...]  # as declared
    actions, delay = 1, 0
    wild = missing = infinite = 0.0  # the chance of each, for each reading
    spread = 0.0  # of the members' strengths
    gains: tuple[float, ...]  # of the hand controller, where the search begins

    def __init__(self, member: int = 1) -> None:
        self.strength = 1 + self.spread * (member - 1)

    def begin(self) -> list[Array]:
        raise NotImplementedError

    def advance(self, state: Any, action: Array) -> tuple[list[Array], Array, Array | bool]:
        """The next state, the reward, and whether it terminates."""
        raise NotImplementedError

    def sense(self, state: Any) -> list[Array]:
        return list(state)

    def control(self, gains: Array, seen: Array, before: Array, sent: list[Array]) -> Array:
        """It has this reading and the last, both free of glitches, and its latest actions."""
        raise NotImplementedError

    def uniform(self, low: float, high: float) -> Array:
        return np.tile(self.rng.uniform(low, high, self.episodes), self.repeats)

    def normal(self, deviation: float) -> Array:
        return np.tile(self.rng.normal(0, deviation, self.episodes), self.repeats)

    def reset(self, seed: int | None, episodes: int = 1, repeats: int = 1) -> Array:
        self.rng, self.episodes, self.repeats = np.random.default_rng(seed), episodes, repeats
        self.state, self.sent = self.begin(), [np.zeros((self.actions, episodes * repeats))] * 4
        return self._read()

    def step(self, action: Array) -> tuple[Array, Array, Array | bool]:
        self.sent = [np.clip(action, -1, 1).reshape(self.actions, -1), *self.sent[:3]]
        self.state, reward, ended = self.advance(self.state, self.sent[self.delay])
        return self._read(), reward, ended

    def _read(self) -> Array:
        self.clean = np.array(self.sense(self.state))
        luck, size = (np.array([self.uniform(0, 1) for _ in self.clean]) for _ in "ls")
        glitches = [luck < chance for chance in np.cumsum([self.wild, self.missing, self.infinite])]
        return np.select(glitches, [np.tan(np.pi * size) * 1000, np.nan, np.inf], self.clean).T

    def returns(self, act: Callable[[Array], Array], seed: int, episodes: int, repeats: int = 1) -> Array:
        """The mean return of each repeat."""
        seen, total, alive = self.reset(seed, episodes, repeats), np.zeros(episodes * repeats), True
        for _ in range(self.horizon):
            seen, reward, ended = self.step(act(seen).T)
            total, alive = total + alive * reward, alive & ~np.asarray(ended)
        return total.reshape(repeats, -1).mean(1)

    def by_hand(self, gains: Array, seed: int, episodes: int) -> Array:
        readings, each = [], np.repeat(gains, episodes, axis=0).T

        def act(_: Array) -> Array:
            readings.append(self.clean)
            return np.atleast_2d(self.control(each, readings[-1], readings[-2:][0], self.sent)).T

        return self.returns(act, seed, episodes, len(gains))

    def yardsticks(self, seed: int) -> tuple[float, float]:
        """The returns of doing nothing, and of the hand controller after a cross-entropy search on other episodes."""
        rng, mean, spread = np.random.default_rng(0), np.array(self.gains), np.abs(self.gains)
        for generation in range(15):
            tried = mean + spread * rng.standard_normal((100, len(mean)))
            elite = tried[np.argsort(-self.by_hand(tried, generation, SEARCH_EPISODES))[:10]]
            mean, spread = elite.mean(0), np.sqrt(((elite - mean) ** 2).mean(0))
        nothing = self.returns(lambda seen: np.zeros((len(seen), self.actions)), seed, SCORED_EPISODES)
        return nothing.item(), self.by_hand(mean[None], seed, SCORED_EPISODES).item()


class DeviceEnv(gymnasium.Env[Array, Array]):
    """A fleet builds its copies in the order of its agents."""

    built = itertools.count()

    def __init__(self, name: str) -> None:
        from benchmarks.devices import DEVICES

        self.device = DEVICES[name](next(self.built) % MEMBERS)
        self.observation_space = Box(*np.transpose(self.device.bounds), dtype=np.float64)
        self.action_space = Box(-1, 1, (self.device.actions,), np.float64)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        self.time = 0
        return self.device.reset(seed)[0], {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        (seen,), reward, ended = self.device.step(action)
        self.time += 1
        return seen, reward.item(), bool(np.any(ended)), self.device.has_limit and self.time >= self.device.horizon, {}
