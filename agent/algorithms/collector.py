"""An agent with policies of its own: one is saved, and one of them, or chance, collects."""

from abc import ABC, abstractmethod
from copy import deepcopy

import numpy as np

from agent.algorithms.learner import Learner
from agent.control.trainer import Trainer
from agent.data.states import current_state
from agent.data.transitions import Transitions
from agent.gossip.team import Team
from agent.model.world import World
from ogmarl.arrays import Array, Arrays
from ogmarl.contract.policy import Policy
from ogmarl.v1 import control_pb2 as pb

RANDOM, EXPLORER, EXPLOITER = ACTORS = "random", "explorer", "exploiter"


class Collector(Learner, ABC):
    roles = EXPLORER, EXPLOITER
    _actor = RANDOM
    _copy: Policy | None = None  # of the behaviour in its logs, if they support no better
    _acting: Trainer | None = None  # a copy of the actor, which another thread can use during training

    @property
    def policy(self) -> Policy | None:
        """The one that is evaluated and saved."""
        return self._copy or (self._trainers[EXPLOITER].policy if EXPLOITER in self._trainers else None)

    def act(self, observation: Array, step: int, episode: int, recent: Transitions) -> Array:
        acting = self._acting
        if (state := current_state(acting.view if acting else self._view, recent, observation)) is None:
            return self._seat.safe_action
        return acting.sample(state, self._rng("act", step)) if acting else self._wander(step)

    def improve(self, team: Team, meeting: pb.Meeting) -> pb.Improved:
        if meeting.together and self._fitted:
            return pb.Improved(updates=self._train_together(team, *self._fitted, meeting.steps))
        updates = 0
        if meeting.attempt and self._fitted and self._is_news(world := self._fitted[0], meeting.steps):
            updates = self._train_alone(*self._fitted, meeting.steps, meeting.coming)
            self._improved = meeting.steps, world.moments.count
            self._acting = deepcopy(self._trainers.get(self._actor))
        policy = self.policy.to_bytes() if self.policy else b""
        return pb.Improved(policy=policy, updates=updates, imitates=bool(self._copy))

    def adopt(self, equilibrium: bytes) -> None:
        """It plays none."""

    def snapshot(self) -> Arrays:
        return super().snapshot() | {"actor": np.array(ACTORS.index(self._actor))}

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        self._actor = ACTORS[int(arrays["actor"])]
        self._acting = deepcopy(self._trainers.get(self._actor))

    def _is_news(self, world: World, steps: int) -> bool:
        return bool(world.moments.count) and self._improved != (steps, world.moments.count)

    def _train_together(self, team: Team, world: World, own: Transitions, steps: int) -> int:
        """The part of a cycle's training that needs the team. Returns the number of updates."""
        return 0

    @abstractmethod
    def _train_alone(self, world: World, own: Transitions, steps: int, coming: int) -> int:
        """The rest of it, before `coming` more steps."""
