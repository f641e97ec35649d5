"""OG-MARL: an explorer and an exploiter, trained in the pooled model. Without optimism it is MB-MARL."""

from copy import deepcopy

import numpy as np

from agent.algorithms.collector import ACTORS, EXPLOITER, EXPLORER, RANDOM, Collector
from agent.algorithms.learner import SAVED_AS, WARM_SHARE
from agent.algorithms.sharing import copy_from, trainer_for
from agent.control.coordination import adopted, share_policies
from agent.control.imitation import safest
from agent.control.refinement import refine
from agent.control.trainer import Inputs
from agent.control.warm_up import plan_route
from agent.data.transitions import Transitions
from agent.gossip.team import Team
from agent.model.joint import JointWorld
from agent.model.layouts import Joint, Local
from agent.model.world import World
from agent.rollout.imagination import Imagination
from agent.rollout.simulation import Score
from agent.seat import Seat
from ogmarl.arrays import Array, Arrays, nested
from ogmarl.v1.control_pb2 import FitReport

WARM = 0.1  # random actions go on while the steps that they lead to are at least this novel
LONG_WARM_SHARE = 0.75  # while a small space may still hide high rewards, and no trend points to them
FADED = 0.05  # below this novelty the bonus changes nothing, and the exploiter collects
BONUS = 2  # for a wholly novel step, in standard deviations of the reward
ADAPTING = 2  # rounds without progress, after which a copied policy is left as it is


class OgMarl(Collector):
    inputs = Inputs(waves=32)
    _route: tuple[int, Array] = 0, np.zeros(0)  # the first step of a planned warm-up, and its actions in [−1, 1]

    _imagination: Imagination | None = None  # if it has trained with the team since the latest fit
    _follows = False  # another agent's training

    def __init__(self, seat: Seat) -> None:
        super().__init__(seat, Joint if seat.topology.sees_state else Local)

    def fit(self, team: Team, log: Transitions, steps: int) -> FitReport:
        self._imagination = None
        return super().fit(team, log, steps)

    def snapshot(self) -> Arrays:
        return super().snapshot() | {"first": np.array(self._route[0]), "route": self._route[1]}

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        self._route = int(arrays["first"]), arrays["route"]

    def _wander(self, step: int) -> Array:
        first, route = self._route
        return self._spaces.from_unit(route[step - first]) if 0 <= step - first < len(route) else super()._wander(step)

    def _train_together(self, team: Team, world: World, own: Transitions, steps: int) -> int:
        if isinstance(world, JointWorld):
            self._imagination = self._coordinate(team, world, own, steps)
        elif self._topology.policy.updates:  # which are for each agent's own policies
            return 0
        else:
            return self._share(team, world, own, steps)
        return self._imagination.updates if self._imagination else 0

    def _train_alone(self, world: World, own: Transitions, steps: int, coming: int) -> int:
        imagination, self._imagination = self._imagination, None
        if isinstance(world, JointWorld) and not imagination:
            return 0
        before, last = imagination.updates if imagination else 0, steps == self._topology.steps
        if not (imagination or self._follows):
            imagination = self._train_in_model(world, own, steps)
        elif not imagination and last:  # to its own starts, and to its own correction of the dynamics
            imagination = self._imagine(world, own, steps)
            if not imagination.is_local:
                self._refine(self._trainers[EXPLOITER].exploit(imagination, last, 0, ADAPTING)[0], imagination)
        if imagination and len(own) and not self._topology.steps:
            trained, most = self._trainers[EXPLOITER].policy, self._topology.policy.memory
            chosen = safest(trained, own, imagination, 0 if self._topology.sees_state else most)
            self._copy = None if chosen is trained else chosen
        if coming and self._actor == RANDOM and self._topology.optimism.scale:
            imagination = imagination or self._imagine(world, own, steps)
            self._route = (steps, plan_route(imagination, coming)) if imagination.is_small else self._route
        return imagination.updates - before if imagination else 0

    def _share(self, team: Team, world: World, own: Transitions, steps: int) -> int:
        """Critics travel only in the last cycle, when each agent adapts the policy."""
        trainer, arrays, updates = trainer_for(team, self._seat, world), {}, 0
        if trainer == self._name:
            if not self._imagination and self._is_news(world, steps):
                updates = (imagination := self._train_in_model(world, own, steps)).updates
                self._imagination = imagination
            last = steps == self._topology.steps
            roles = [role for role in self._trainers if role in (EXPLOITER, None if last else self._actor)]
            arrays = nested({role: self._trainers[role].snapshot(to_train=last) for role in roles})
            arrays["actor"] = np.array(ACTORS.index(self._actor))
        arrays = copy_from(team, self._seat, trainer, arrays)
        self._follows = trainer not in (None, self._name)
        if self._follows and self._is_news(world, steps):
            self._actor = ACTORS[int(arrays["actor"])]
            self.inherit(nested({SAVED_AS: arrays}))
        return updates

    def _coordinate(self, team: Team, world: JointWorld, own: Transitions, steps: int) -> Imagination | None:
        names, before = self._topology.names, deepcopy(self._trainers.get(EXPLOITER))
        world.teammates = share_policies(team, names, self._name, self.policy, self._seat.filter)
        imagination = self._train_in_model(world, own, steps) if len(own) else None
        proposed, trained = self.policy, self._trainers.get(EXPLOITER)
        if before:  # until the team has agreed, which a fault may keep it from
            self._trainers[EXPLOITER] = before
        proposals = share_policies(team, names, self._name, proposed, self._seat.filter)
        standing = adopted(team, names, world, proposals, imagination)
        if trained and self._name in standing:
            self._trainers[EXPLOITER] = trained
        return imagination

    def _imagine(self, world: World, own: Transitions, steps: int) -> Imagination:
        return Imagination(world, own, self._rng("imagine", steps), self._seat)

    def _train_in_model(self, world: World, own: Transitions, steps: int) -> Imagination:
        imagination = self._imagine(world, own, steps)
        last, fixed = steps == self._topology.steps, self._fixed_rounds(steps)
        novelty, novelty_of_reward = imagination.novelty_anywhere()
        # Where no trend points to a high reward, a trained policy hardly notices a new one, and a fresh one does.
        searching = imagination.is_small and not world.reward_has_trend and novelty_of_reward > FADED
        shifting = searching or (imagination.is_small and isinstance(world, JointWorld))  # teammates take goals
        if imagination.is_local:
            self._trainer(EXPLOITER, imagination, steps).practise(imagination, last, fixed)
        else:
            always, logged = shifting or self._is_exact(imagination), imagination.logged_reward
            kept = self._exploit(
                EXPLOITER, imagination, steps, last, lambda best, _: last and (always or best.from_beginnings < logged)
            )
            if last and not fixed:
                self._refine(kept, imagination)
        share = LONG_WARM_SHARE if searching else WARM_SHARE
        warms = (self._actor == RANDOM or searching) and self._may_warm_up(steps, share=share)
        if not last and warms and imagination.novelty_of_wandering() > WARM:
            self._actor = RANDOM
        elif not last:
            optimism = BONUS * self._topology.optimism.scale
            self._actor = EXPLORER if optimism and novelty > FADED and not imagination.is_local else EXPLOITER
            if self._actor == EXPLORER:
                self._trainer(EXPLORER, imagination, steps, searching).explore(imagination, optimism, fixed)
        return imagination

    def _is_exact(self, imagination: Imagination) -> bool:
        """Whether the model repays a search for the last per cent. A learned reward is too blurred."""
        return imagination.is_small and self._topology.model.reward != "learned"

    def _refine(self, score: Score, imagination: Imagination) -> None:
        if self._is_exact(imagination):
            self._trainers[EXPLOITER].policy = refine(self._trainers[EXPLOITER].policy, score, imagination)
