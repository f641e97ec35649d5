"""Worlds over the shared state. In the whole team's, teammates act by their policies."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from agent.model.pool import PooledModel
from agent.model.world import World
from agent.transitions import Transitions
from ogmarl.arrays import Array, Arrays
from ogmarl.policy import Policy
from ogmarl.spaces import Spaces


@dataclass(frozen=True)
class Payer:
    """One agent's reward and termination, over some columns of the state."""

    world: World
    columns: list[int] | slice

    def seen(self, state: Array, action: Array, following: Array) -> tuple[Array, Array, Array]:
        return state[:, self.columns], action, following[:, self.columns]

    def outcome(self, state: Array, action: Array, following: Array) -> tuple[Array, Array]:
        return self.world.outcome(*self.seen(state, action, following))


class SplitWorld(World):
    """The dynamics of one pool, and the reward and termination of another."""

    def __init__(self, dynamics: PooledModel, spaces: Spaces, payer: Payer) -> None:
        super().__init__(dynamics, Transitions.none(spaces), None)
        self.payer = payer

    def outcome(self, observation: Array, action: Array, next_observation: Array) -> tuple[Array, Array]:
        return self.payer.outcome(observation, action, next_observation)

    @property
    def reward_has_trend(self) -> bool:
        return self.payer.world.reward_has_trend

    def doubt(self, observation: Array, action: Array, next_observation: Array) -> Array | float:
        return self.payer.world.doubt(*self.payer.seen(observation, action, next_observation))

    def ignorance(self, observation: Array, action: Array, next_observation: Array) -> tuple[Array, Array]:
        dynamics, _ = super().ignorance(observation, action, next_observation)
        return dynamics, self.payer.world.ignorance(*self.payer.seen(observation, action, next_observation))[1]

    def unknowns(self, observation: Array, action: Array, next_observation: Array) -> Array:
        own = self.payer.world.unknowns(*self.payer.seen(observation, action, next_observation))
        return np.hstack([super().unknowns(observation, action, next_observation), own])


class JointWorld(SplitWorld):
    """Δs = Σᵢ fⁱ(s, aⁱ). What it inherits is about this agent's own term. A teammate with no policy is left still."""

    def __init__(
        self, name: str, spaces: Mapping[str, Spaces], movers: Mapping[str, PooledModel], payers: Mapping[str, Payer]
    ) -> None:
        super().__init__(movers[name], spaces[name], payers[name])
        self._movers = {agent: World(pooled, Transitions.none(spaces[agent]), None) for agent, pooled in movers.items()}
        self._name, self.payers = name, payers
        self._explains = {agent: spaces[agent].focus * (pooled.moments.count > 0) for agent, pooled in movers.items()}
        self.teammates: Mapping[str, Policy] = {}

    def joint_step(self, state: Array, actions: Arrays) -> Array:
        """What nobody moves is explained by all, who are averaged."""
        change = sum(self._movers[agent].step(state, action) - state for agent, action in actions.items())
        following: Array = state + change / np.maximum(sum(self._explains[agent] for agent in actions), 1)
        return following

    def step(self, observation: Array, action: Array) -> Array:
        return self.joint_step(observation, self._teammates_actions(observation) | {self._name: action})

    def outcome(self, observation: Array, action: Array, next_observation: Array) -> tuple[Array, Array]:
        """The agent's own reward, plus what its part of the state adds to each teammate's.

        That is judged against the part at its mean. The plain sum of rewards would bury an agent's own doing.
        """
        reward, ending = super().outcome(observation, action, next_observation)
        moves, elsewhere = list(self.spaces.moves), np.stack([observation, next_observation])
        elsewhere[..., moves] = self.moments.mean["inputs"][moves]
        for agent, theirs in self._teammates_actions(observation).items():
            payer = self.payers[agent]
            if isinstance(payer.columns, slice):  # or it does not see this agent
                with_it, _ = payer.outcome(observation, theirs, next_observation)
                reward = reward + with_it - payer.outcome(elsewhere[0], theirs, elsewhere[1])[0]
        return reward, ending

    def _teammates_actions(self, state: Array) -> Arrays:
        return {agent: policy.act(state) for agent, policy in self.teammates.items() if agent != self._name}
