"""The whole team's world over the shared state, in which teammates act by their policies."""

from collections.abc import Mapping

import numpy as np

from agent.data.transitions import Transitions
from agent.model.pool import PooledModel
from agent.model.world import World
from ogmarl.arrays import Array, Arrays
from ogmarl.contract.policy import Policy
from ogmarl.tasks import RewardFunction

Parts = tuple[PooledModel, Transitions, RewardFunction | None, PooledModel, list[int] | slice]  # of one agent's World


class JointWorld(World):
    """Δs = Σᵢ fⁱ(s, aⁱ). What it inherits is about this agent's own term. A teammate with no policy is left still."""

    def __init__(self, name: str, parts: Mapping[str, Parts]) -> None:
        super().__init__(*parts[name])
        self.name, self.worlds = name, {agent: World(*own) for agent, own in parts.items()}
        self._explains = {agent: own.spaces.focus * (own.moments.count > 0) for agent, own in self.worlds.items()}
        self.teammates: Mapping[str, Policy] = {}

    def joint_step(self, state: Array, actions: Arrays) -> Array:
        """What nobody moves is explained by all, who are averaged."""
        change = sum(self.worlds[agent].step(state, action) - state for agent, action in actions.items())
        return state + change / np.maximum(sum(self._explains[agent] for agent in actions), 1)

    def step(self, observation: Array, action: Array) -> Array:
        return self.joint_step(observation, self._teammates_actions(observation) | {self.name: action})

    def outcome(self, observation: Array, action: Array, next_observation: Array) -> tuple[Array, Array]:
        """The agent's own reward, plus what its part of the state adds to each teammate's.

        That is judged against the part at its mean. The plain sum of rewards would bury an agent's own doing.
        """
        reward, ending = super().outcome(observation, action, next_observation)
        moves, elsewhere = list(self.spaces.moves), np.stack([observation, next_observation])
        elsewhere[..., moves] = self.moments.mean["inputs"][moves]
        for agent, theirs in self._teammates_actions(observation).items():
            payer = self.worlds[agent]
            if isinstance(payer.columns, slice):  # or it does not see this agent
                with_it, _ = payer.outcome(observation, theirs, next_observation)
                reward = reward + with_it - payer.outcome(elsewhere[0], theirs, elsewhere[1])[0]
        return reward, ending

    def _teammates_actions(self, state: Array) -> Arrays:
        return {agent: policy.act(state) for agent, policy in self.teammates.items() if agent != self.name}
