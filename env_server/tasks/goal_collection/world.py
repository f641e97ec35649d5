"""The goals, the rewards and the dynamics."""

from typing import Annotated, Any

import numpy as np
from gymnasium.spaces import Box
from pettingzoo import ParallelEnv
from pydantic import Field, ValidationInfo, field_validator

from ogmarl.arrays import Array, Arrays
from ogmarl.names import derive_rng
from ogmarl.topology.schema import Real, Section, Whole

EDGE = 10.0
START_RADIUS = 6.0
GOAL_RADIUS = 0.5
GOALS = np.array([(x, y) for y in (-5, 0, 5) for x in (-6, -2, 2, 6)][:10], dtype=np.float64)
VALUES = np.resize([0.1, 0.5, 1.0], len(GOALS))

Gain = Annotated[Real, Field(gt=0)]


class Options(Section):
    gains: Gain | list[tuple[Gain, Gain]] | None = None
    penalty: bool = True
    exclusive: bool = False
    noise: Real = Field(0.0, ge=0)
    horizon: Whole = Field(100, ge=1)

    @field_validator("gains")
    @classmethod
    def _one_pair_each(cls, gains: Any, info: ValidationInfo) -> Any:
        if isinstance(gains, list) and info.context and len(gains) != info.context:
            raise ValueError(f"{len(gains)} pairs for {info.context} agents")
        return gains

    def reward(self, index: int, action: Array, positions: Array) -> Array:
        """Of the agent at `index`, for a batch of its actions and of everyone's positions, (n, agents, 2)."""
        x, y = positions[:, index, :1], positions[:, index, 1:]
        paid = (x - GOALS[:, 0]) ** 2 + (y - GOALS[:, 1]) ** 2 < GOAL_RADIUS**2
        if self.exclusive:
            rows, goals = paid.nonzero()
            paid[rows, goals] = ((positions[rows] - GOALS[goals, None]) ** 2).sum(2).argmin(1) == index
        reward: Array = paid @ VALUES - self.penalty * np.abs(action).sum(axis=1)
        return reward


class GoalCollection(ParallelEnv[str, Array, Array]):
    """Each agent moves by gain ⊙ action. `seed` draws the gains; the seed of `reset` drives the noise."""

    def __init__(self, agents: int = 5, seed: int = 0, **options: Any) -> None:
        self.options = Options.model_validate(options, context=agents)
        gains = self.options.gains
        drawn = derive_rng(seed, "gains").normal(1.0, 0.1, (agents, 2))
        self.gains = drawn if gains is None else np.broadcast_to(gains, (agents, 2))
        angles = 2 * np.pi * np.arange(agents) / agents
        self.starts = START_RADIUS * np.stack([np.cos(angles), np.sin(angles)], axis=1)

        self.possible_agents = [f"agent_{i}" for i in range(agents)]
        moves = {name: [2 * i, 2 * i + 1] for i, name in enumerate(self.possible_agents)}
        self.metadata = {"name": "goal-collection", "render_modes": [], "moves": moves}
        self.observation_spaces = {name: Box(-EDGE, EDGE, (2,), np.float64) for name in self.possible_agents}
        self.action_spaces = {name: Box(-1.0, 1.0, (2,), np.float64) for name in self.possible_agents}
        self.state_space = Box(-EDGE, EDGE, (2 * agents,), np.float64)
        self._rng = derive_rng(seed, "noise")
        self.reset()

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def state(self) -> Array:
        return np.concatenate(self._positions)

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Arrays, dict[str, Any]]:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        self._positions, self._time = self.starts, 0
        return self._by_agent(self._positions.copy()), {name: {} for name in self.agents}

    def step(self, actions: Arrays) -> tuple[Any, Any, Any, Any, Any]:
        action = np.clip([actions[name] for name in self.possible_agents], -1.0, 1.0)
        noise = self._rng.normal(0.0, self.options.noise, action.shape)
        self._positions = np.clip(self._positions + self.gains * action + noise, -EDGE, EDGE)
        rewards = [self.options.reward(i, own[None], self._positions[None]).item() for i, own in enumerate(action)]
        self._time += 1
        over = self._time >= self.options.horizon
        if over:
            self.agents = []
        return (
            self._by_agent(self._positions.copy()),
            self._by_agent(rewards),
            dict.fromkeys(self.possible_agents, False),
            dict.fromkeys(self.possible_agents, over),
            {name: {} for name in self.possible_agents},
        )

    def _by_agent(self, rows: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, rows, strict=True))
