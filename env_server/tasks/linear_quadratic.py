"""Two players pull one number towards different targets, for five steps. The state is that number and the step."""

import numpy as np
from gymnasium.spaces import Box

from env_server.tasks.game import ForTwo, Game
from ogmarl.arrays import Array
from ogmarl.contract.equilibrium import Equilibrium
from ogmarl.contract.policy import Policy
from ogmarl.tasks import RewardFunction, Task

DECAY, GAINS, TARGETS, COSTS = 0.9, (0.5, 0.3), (1.0, -0.5), (2.0, 1.0)
HORIZON, FORCE = 5, 2.0
PLACES = np.linspace(-4, 4, 801)  # the grid of the dynamic programme


def _earned(index: int, force: Array, x: Array) -> Array:
    earned: Array = -((x - TARGETS[index]) ** 2) - COSTS[index] * force**2
    return earned


def _reward(index: int) -> RewardFunction:
    return lambda _, action, following: _earned(index, action[:, 0], following[:, 0])


class LinearQuadratic(Game):
    def __init__(self, agents: int = 2, seed: int = 0) -> None:
        state = Box(np.array([-np.inf, 0]), np.array([np.inf, HORIZON]), dtype=np.float64)
        action = Box(-FORCE, FORCE, (1,), np.float64)
        super().__init__("linear-quadratic", [_reward(0), _reward(1)], state, action, HORIZON)

    def begin(self, rng: np.random.Generator) -> Array:
        return np.zeros(2)

    def advance(self, state: Array, actions: Array) -> tuple[Array, bool]:
        return np.array([DECAY * state[0] + actions[:, 0] @ GAINS, state[1] + 1]), False


def best_value(index: int, other: Policy) -> float:
    """Of the best response to a known policy, by dynamic programming over the next place."""
    value = np.zeros(len(PLACES))
    for step in reversed(range(HORIZON)):
        pull = other.act(np.column_stack([PLACES, np.full_like(PLACES, step)]))
        force = (PLACES - DECAY * PLACES[:, None] - GAINS[1 - index] * pull) / GAINS[index]
        value = np.where(np.abs(force) <= FORCE, _earned(index, force, PLACES) + value, -1e9).max(1)
    return float(value[len(PLACES) // 2])


def values(env: LinearQuadratic, policies: list[Policy]) -> Array:
    state, total = np.zeros(2), np.zeros(2)
    for _ in range(HORIZON):
        forces = np.array([policy.act(state) for policy in policies])
        state, _ = env.advance(state, forces)
        total += [_earned(i, forces[i], state[:1]).item() for i in range(2)]
    return total


def regrets(env: LinearQuadratic, equilibrium: Equilibrium) -> dict[str, float]:
    """The best response is told the other's draw, so for a mixture this is an upper bound."""
    total = np.zeros(2)
    for weight, joint in equilibrium.support():
        policies = [joint[name] for name in env.possible_agents]
        total += weight * (np.array([best_value(i, policies[1 - i]) for i in range(2)]) - values(env, policies))
    return dict(zip(env.possible_agents, total.tolist(), strict=True))


TASK = Task(make=LinearQuadratic, options=ForTwo, reward=lambda _, index: _reward(index), regrets=regrets)
