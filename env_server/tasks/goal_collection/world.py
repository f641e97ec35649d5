"""The goals, the rewards and the dynamics."""

from typing import Annotated, Any

import numpy as np
from gymnasium.spaces import Box
from pydantic import Field

from env_server.tasks.game import Game, one_each
from ogmarl.arrays import Array
from ogmarl.contract.names import derive_rng, derive_seed
from ogmarl.contract.topology import Real, Section, Whole
from ogmarl.tasks import RewardFunction

EDGE = 10.0
START_RADIUS = 6.0
GOAL_RADIUS = 0.5
GOALS = np.array([(x, y) for y in (-5, 0, 5) for x in (-6, -2, 2, 6)][:10], dtype=np.float64)
VALUES = np.resize([0.1, 0.5, 1.0], len(GOALS))

Gain = Annotated[Real, Field(gt=0)]


class Options(Section):
    gains: Annotated[Gain | list[tuple[Gain, Gain]] | None, one_each] = None
    penalty: bool = True
    exclusive: bool = False
    noise: Real = Field(0.0, ge=0)
    horizon: Whole = Field(100, ge=1)

    def reward(self, index: int) -> RewardFunction:
        """Of the agent at `index` among the positions that follow a step."""

        def reward(_: Array, action: Array, following: Array) -> Array:
            positions = following.reshape(len(action), -1, 2)
            x, y = positions[:, index, :1], positions[:, index, 1:]
            paid = (x - GOALS[:, 0]) ** 2 + (y - GOALS[:, 1]) ** 2 < GOAL_RADIUS**2
            if self.exclusive:
                rows, goals = paid.nonzero()
                paid[rows, goals] = ((positions[rows] - GOALS[goals, None]) ** 2).sum(2).argmin(1) == index
            earned: Array = paid @ VALUES - self.penalty * np.abs(action).sum(axis=1)
            return earned

        return reward


class GoalCollection(Game):
    """Each agent moves by gain ⊙ action. `seed` draws the gains; the seed of `reset` drives the noise."""

    def __init__(self, agents: int = 5, seed: int = 0, **options: Any) -> None:
        self.options = Options.model_validate(options, context=agents)
        gains = self.options.gains
        drawn = derive_rng(seed, "gains").normal(1.0, 0.1, (agents, 2))
        self.gains = drawn if gains is None else np.broadcast_to(gains, (agents, 2))
        angles = 2 * np.pi * np.arange(agents) / agents
        self.starts = START_RADIUS * np.stack([np.cos(angles), np.sin(angles)], axis=1)
        state, action = Box(-EDGE, EDGE, (2 * agents,), np.float64), Box(-1, 1, (2,), np.float64)
        rewards = [self.options.reward(i) for i in range(agents)]
        super().__init__("goal-collection", rewards, state, action, self.options.horizon, sees=2)
        self.metadata["moves"] = {name: [2 * i, 2 * i + 1] for i, name in enumerate(self.possible_agents)}
        self.reset(derive_seed(seed, "noise"))

    def begin(self, rng: np.random.Generator) -> Array:
        return np.ravel(self.starts).copy()

    def advance(self, state: Array, actions: Array) -> tuple[Array, bool]:
        noise = self._rng.normal(0.0, self.options.noise, len(state))
        return np.clip(state + (self.gains * actions).ravel() + noise, -EDGE, EDGE), False
