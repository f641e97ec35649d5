"""Experience from a model: short rollouts to learn from, and whole episodes to judge a policy by."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from agent.model.moments import reciprocal
from agent.rollout.experience import Batch, Experience
from agent.rollout.steps import WorldModel
from ogmarl.arrays import Array
from ogmarl.contract.policy import Encoder, Policy

RANDOM_ACTIONS = 0.3
LONGEST_SCORED = 160
SCORED_STEPS = 5120
FINEST_SPREAD = 0.02
CAUTION = 5  # a doubt of one such part of the reward's spread costs the whole spread
STRAYING, WORST = 0.3, 10  # in that spread: the least and the most that a step away from the logged data costs


@dataclass(frozen=True)
class Score:
    """Rewards are for one step, in units of the spread of the team's rewards."""

    from_beginnings: float  # the mean reward of episodes that start where real ones have
    spread: float  # of those rewards
    from_elsewhere: float
    visited: Array

    def gain_over(self, other: Score) -> float:
        """A good policy's rewards vary far less than the data's, so its own episodes are judged more finely."""
        near = (self.from_beginnings - other.from_beginnings) / np.clip(other.spread, FINEST_SPREAD, 1)
        return float(near + self.from_elsewhere - other.from_elsewhere) / 2


class ActorCritic(Protocol):
    def sample(self, state: Array, rng: np.random.Generator) -> Array: ...
    def value(self, state: Array) -> Array: ...


class Simulation(Experience, ABC):
    world: WorldModel
    _good: float | None = None  # a reward that only a tenth of the imagined steps among the data pass

    @abstractmethod
    def batch(self, size: int, encoder: Encoder, sac: ActorCritic, visited: Array, bonus: float) -> Batch:
        """About `size` transitions in random order, with `bonus` for a wholly novel one."""

    @abstractmethod
    def score(self, policy: Policy) -> Score:
        """Play whole episodes in the model, always from the same states, so that scores compare."""

    def _varied(self, unit: Array) -> Array:
        random = self.rng.random(len(unit)) < RANDOM_ACTIONS
        unit[random] = self.rng.uniform(-1, 1, unit[random].shape)
        return unit

    def _shuffled(self, steps: list[Batch]) -> Batch:
        columns = [np.concatenate(column) for column in zip(*steps, strict=True)]
        order = self.rng.permutation(len(columns[0]))
        return Batch(*(column[order] for column in columns))

    def _cautious(self, observation: Array, action: Array, following: Array, reward: Array) -> Array:
        """The reward, in its own units, for a policy that must not chase high rewards that the model has made up.

        With only logs to learn from, a step away from the data pays less than a good one among them. So a policy
        follows a trend out of the data only if it can stay nowhere good within them, and the dynamics are sure.
        """
        world = self.world
        scale, doubt = self._reward_scale, world.doubt(observation, action, following)
        cautious: Array = reward - scale * (CAUTION * doubt / scale) ** 2
        if (trust := world.trust(observation, action)) is None:
            return cautious
        if self._good is None:
            self._good = float(np.quantile(np.append(cautious[trust == 1], self._reward_centre), 0.9))
        excess = (reward - 2 * doubt - self._good) / scale
        unsure = (world.step_doubt(observation, action) * reciprocal(world.moments.deviation["dynamics"])).max(1)
        away = np.where(excess > 0, STRAYING / 2 * np.tanh(excess), excess) - STRAYING - (CAUTION * unsure) ** 2
        wary: Array = trust * cautious + (1 - trust) * (self._good + scale * np.maximum(away, -WORST))
        return wary
