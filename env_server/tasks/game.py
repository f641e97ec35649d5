"""What the built-in tasks share: one state, rewards that are functions of it, and agents that finish together."""

from abc import ABC, abstractmethod
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from pettingzoo import ParallelEnv
from pydantic import AfterValidator, ValidationInfo, model_validator

from ogmarl.arrays import Array, Arrays
from ogmarl.contract.topology import Section, numbered
from ogmarl.tasks import RewardFunction


@AfterValidator
def one_each(values: Any, info: ValidationInfo) -> Any:
    """For an option that may be a list with an entry for each agent."""
    if isinstance(values, list) and info.context and len(values) != info.context:
        raise ValueError(f"{len(values)} entries for {info.context} agents")
    return values


class ForTwo(Section):
    """The options of a game that has none, and two players."""

    @model_validator(mode="after")
    def _two_agents(self, info: ValidationInfo) -> ForTwo:
        if info.context not in (None, 2):
            raise ValueError(f"this task is for two agents, not {info.context}")
        return self


class Game(ParallelEnv[str, Array, Array], ABC):
    def __init__(
        self, name: str, rewards: list[RewardFunction], state: Box, action: Box, horizon: int, sees: int = 0
    ) -> None:
        """Each agent observes the whole state, or else its own stretch of `sees` numbers."""
        self.metadata = {"name": name, "render_modes": []}
        self.possible_agents, self.rewards = numbered(len(rewards)), rewards
        self.state_space, self.horizon = state, horizon
        self._views = {name: slice(i * sees, (i + 1) * sees or None) for i, name in enumerate(self.possible_agents)}
        seen = {name: Box(state.low[view], state.high[view], dtype=np.float64) for name, view in self._views.items()}
        self.observation_spaces, self.action_spaces = dict(seen), {name: deepcopy(action) for name in seen}
        self._rng = np.random.default_rng(0)

    @abstractmethod
    def begin(self, rng: np.random.Generator) -> Array:
        """The first state."""

    @abstractmethod
    def advance(self, state: Array, actions: Array) -> tuple[Array, bool]:
        """The next state, given a row for each agent's action, and whether the game ends before its horizon."""

    def info(self, index: int) -> dict[str, Any]:
        return {}

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def state(self) -> Array:
        return self._state.copy()

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Arrays, dict[str, Any]]:
        self._rng = self._rng if seed is None else np.random.default_rng(seed)
        self.agents, self._state, self._time = list(self.possible_agents), self.begin(self._rng), 0
        return self._observations(), {name: {} for name in self.agents}

    def step(self, actions: Arrays) -> tuple[Any, Any, Any, Any, Any]:
        names, before, space = self.possible_agents, self._state, self.action_space(self.possible_agents[0])
        taken = np.clip([actions[name] for name in names], space.low, space.high)
        self._state, ended = self.advance(before, taken)
        self._time += 1
        over = self._time >= self.horizon
        self.agents = [] if ended or over else self.agents
        return (
            self._observations(),
            {n: self.rewards[i](before[None], taken[None, i], self._state[None]).item() for i, n in enumerate(names)},
            dict.fromkeys(names, ended),
            dict.fromkeys(names, over and not ended),
            {name: self.info(i) for i, name in enumerate(names)},
        )

    def _observations(self) -> Arrays:
        return {name: self._state[view].copy() for name, view in self._views.items()}
