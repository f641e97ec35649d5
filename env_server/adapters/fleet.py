"""Copies of a single-agent environment, one for each agent, as one ParallelEnv."""

from contextlib import ExitStack
from typing import Any

import gymnasium
import numpy as np
from pettingzoo import ParallelEnv

from ogmarl.contract.names import derive_seed
from ogmarl.errors import EnvironmentFailed
from ogmarl.usercode.references import users_code


class Fleet(ParallelEnv[str, Any, Any]):
    def __init__(self, copies: dict[str, gymnasium.Env[Any, Any]]) -> None:
        self.copies = copies
        self.possible_agents = list(copies)
        self.is_halted = False  # once set by another thread, a step that was stuck sends no more of its actions

    def observation_space(self, agent: str) -> Any:
        return self.copies[agent].observation_space

    def action_space(self, agent: str) -> Any:
        return self.copies[agent].action_space

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        self.agents = list(self.possible_agents)
        return {name: self.restart(name, seed or 0) for name in self.agents}, {name: {} for name in self.agents}

    def restart(self, agent: str, seed: int) -> Any:
        """Begin a new episode in one copy, while the others go on."""
        with users_code(f"the reset of {agent}"):
            observation, _ = self.copies[agent].reset(seed=derive_seed(seed, agent))
        return observation

    def step(self, actions: dict[str, Any]) -> tuple[Any, Any, Any, Any, Any]:
        seen, rewards, ended, cut_off, infos = {}, {}, {}, {}, {}
        self.is_halted = False
        for name, action in actions.items():
            if self.is_halted:
                raise EnvironmentFailed("the run has ended")
            with users_code(f"the step of {name}"):
                seen[name], rewards[name], ended[name], cut_off[name], infos[name] = self.copies[name].step(action)
        self.agents = [name for name in actions if not (np.any(ended[name]) or np.any(cut_off[name]))]
        return seen, rewards, ended, cut_off, infos

    def step_copy(self, agent: str, actions: dict[str, Any]) -> None:
        """Apart from the others, and from any episode."""
        self.copies[agent].step(actions[agent])

    def close(self) -> None:
        with ExitStack() as every:  # also after one has raised
            for copy in self.copies.values():
                every.callback(copy.close)
