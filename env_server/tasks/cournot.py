"""Cournot competition, one round to an episode: each firm earns qᵢ (mᵢ − Σq). The state is the last quantities."""

from typing import Annotated, Any

import numpy as np
from gymnasium.spaces import Box
from pydantic import Field

from env_server.tasks.game import Game, one_each
from ogmarl.arrays import Array
from ogmarl.contract.equilibrium import Equilibrium
from ogmarl.contract.topology import Real, Section
from ogmarl.tasks import RewardFunction, Task


class Options(Section):
    margins: Annotated[list[Annotated[Real, Field(gt=0, le=2)]] | None, one_each] = None

    def margin(self, index: int) -> float:
        return self.margins[index] if self.margins else 1.0

    def reward(self, index: int) -> RewardFunction:
        return lambda _, action, quantities: action[:, 0] * (self.margin(index) - quantities.sum(1))


class Cournot(Game):
    def __init__(self, agents: int = 2, seed: int = 0, **options: Any) -> None:
        self.options = Options.model_validate(options, context=agents)
        rewards = [self.options.reward(i) for i in range(agents)]
        super().__init__("cournot", rewards, Box(0, 1, (agents,), np.float64), Box(0, 1, (1,), np.float64), horizon=1)

    def begin(self, rng: np.random.Generator) -> Array:
        return np.zeros(len(self.possible_agents))

    def advance(self, state: Array, actions: Array) -> tuple[Array, bool]:
        return actions[:, 0].copy(), False


def regrets(env: Cournot, equilibrium: Equilibrium) -> dict[str, float]:
    """The best fixed quantity is half of what the others leave of the margin, on average."""
    names, start = env.possible_agents, np.zeros(len(env.possible_agents))
    quantities = np.array([[joint[name].act(start).item() for name in names] for _, joint in equilibrium.support()])
    result = {}
    for i, name in enumerate(names):
        own = quantities[:, i]
        left = env.options.margin(i) - quantities.sum(1) + own
        best = np.clip(equilibrium.weights @ left / 2, 0, 1)
        result[name] = float(equilibrium.weights @ (best * (left - best) - own * (left - own)))
    return result


TASK = Task(
    make=Cournot,
    options=Options,
    reward=lambda topology, index: Options.model_validate(topology.env.options).reward(index),
    regrets=regrets,
)
