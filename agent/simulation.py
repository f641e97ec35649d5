"""Experience from a model: short rollouts to learn from, and whole episodes to judge a policy by."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from agent.experience import Experience
from agent.sac.learner import Batch, Sac
from ogmarl.arrays import Array
from ogmarl.policy import Encoder, Policy

RANDOM_ACTIONS = 0.3
LONGEST_REHEARSAL = 160
REHEARSED_STEPS = 5120
FINEST_SPREAD = 0.02
UNKNOWN_REWARD = -3  # in deviations, where logged data is all there is and none of it is near
CAUTION = 5  # a doubt of one such part of the reward's spread costs the whole spread


@dataclass(frozen=True)
class Rehearsal:
    """Rewards are for one step, in units of the spread of the team's rewards."""

    from_beginnings: float  # the mean reward of episodes that start where real ones have
    spread: float  # of those rewards
    from_elsewhere: float
    visited: Array

    def gain_over(self, other: "Rehearsal") -> float:
        """A good policy's rewards vary far less than the data's, so its own episodes are judged more finely."""
        near = (self.from_beginnings - other.from_beginnings) / np.clip(other.spread, FINEST_SPREAD, 1)
        return float(near + self.from_elsewhere - other.from_elsewhere) / 2


def survival(ending: Array) -> Array:
    """The chance that each step, along the first axis, is still taken."""
    return np.cumprod(np.concatenate([np.ones_like(ending[:1]), 1 - ending[:-1]]), axis=0)


class Simulation(Experience, ABC):
    @abstractmethod
    def batch(self, size: int, encoder: Encoder, sac: Sac, visited: Array, bonus: float) -> Batch:
        """About `size` transitions in random order, with `bonus` for a wholly novel one."""

    @abstractmethod
    def rehearse(self, policy: Policy) -> Rehearsal:
        """Play whole episodes in the model, always from the same states, so that scores compare."""

    def _varied(self, unit: Array) -> Array:
        random = self.rng.random(len(unit)) < RANDOM_ACTIONS
        unit[random] = self.rng.uniform(-1, 1, unit[random].shape)
        return unit

    def _shuffled(self, steps: list[Batch]) -> Batch:
        columns = [np.concatenate(column) for column in zip(*steps, strict=True)]
        order = self.rng.permutation(len(columns[0]))
        return Batch(*(column[order] for column in columns))

    def _wary(self, reward: Array, trust: Array | None) -> Array:
        """In the reward's own units. Outside the data there is no prize to be had, not even a known one."""
        if trust is None:
            return reward
        low = self._reward_centre + UNKNOWN_REWARD * self._reward_scale
        wary: Array = np.minimum(reward, trust * reward + (1 - trust) * low)
        return wary

    def _caution(self, doubt: Array | float) -> Array | float:
        """In deviations of the reward. Without it, a policy would chase prizes that the model has made up."""
        return (CAUTION * doubt / self._reward_scale) ** 2
