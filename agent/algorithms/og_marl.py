"""OG-MARL: an explorer and an exploiter, trained in the pooled model. Without optimism it is MB-MARL."""

from copy import deepcopy

import numpy as np

from agent.algorithms.collector import EXPLOITER, EXPLORER, RANDOM, Collector
from agent.algorithms.learner import WARM_SHARE
from agent.control.coordination import adopted, share_policies
from agent.control.refinement import refine
from agent.control.trainer import Inputs
from agent.control.warm_up import plan_route
from agent.data.transitions import Transitions
from agent.gossip.team import Team
from agent.model.joint import JointWorld
from agent.model.layouts import Joint, Local
from agent.model.world import World
from agent.rollout.experience import Experience
from agent.rollout.imagination import Imagination
from agent.seat import Seat
from ogmarl.arrays import Array, Arrays

WARM = 0.1  # random actions go on while the steps that they lead to are at least this novel
LONG_WARM_SHARE = 0.75  # while a small space may still hide high rewards, and no trend points to them
FADED = 0.05  # below this novelty the bonus changes nothing, and the exploiter collects
BONUS = 2  # for a wholly novel step, in standard deviations of the reward


class OgMarl(Collector):
    inputs = Inputs(waves=32)
    _route: tuple[int, Array] = 0, np.zeros(0)  # the first step of a planned warm-up, and its actions in [−1, 1]

    def __init__(self, seat: Seat) -> None:
        super().__init__(seat, Joint if seat.topology.sees_state else Local)

    def snapshot(self) -> Arrays:
        return super().snapshot() | {"first": np.array(self._route[0]), "route": self._route[1]}

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        self._route = int(arrays["first"]), arrays["route"]

    def _wander(self, step: int) -> Array:
        first, route = self._route
        return self._spaces.from_unit(route[step - first]) if 0 <= step - first < len(route) else super()._wander(step)

    def _train(self, team: Team, world: World, own: Transitions, steps: int, coming: int) -> Experience | None:
        if isinstance(world, JointWorld):
            imagination = self._train_together(team, world, own, steps)
        else:
            imagination = self._train_in_model(world, own, steps) if self._is_news(world, steps) else None
        if coming and self._actor == RANDOM and self._topology.optimism.scale and imagination and imagination.is_small:
            self._route = steps, plan_route(imagination, coming)
        return imagination

    def _train_together(self, team: Team, world: JointWorld, own: Transitions, steps: int) -> Imagination | None:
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

    def _train_in_model(self, world: World, own: Transitions, steps: int) -> Imagination:
        imagination = Imagination(world, own, self._topology.policy, self._rng("imagine", steps), self._seat.filter)
        last, fixed = steps == self._topology.steps, self._fixed_rounds(steps)
        novelty, novelty_of_reward = imagination.novelty_anywhere()
        # Where no trend points to a high reward, a trained policy hardly notices a new one, and a fresh one does.
        searching = imagination.is_small and not world.reward_has_trend and novelty_of_reward > FADED
        shifting = searching or (imagination.is_small and isinstance(world, JointWorld))  # teammates take high rewards
        kept = self._exploit(EXPLOITER, imagination, steps, last, lambda _: last and shifting)
        exploiter = self._trainers[EXPLOITER]
        if last and imagination.is_small and self._topology.model.reward != "learned" and not fixed:
            exploiter.policy = refine(exploiter.policy, kept, imagination)  # a learned reward is too blurred for it
        warms = self._actor == RANDOM and self._may_warm_up(steps, share=LONG_WARM_SHARE if searching else WARM_SHARE)
        if not last and not (warms and imagination.novelty_of_wandering() > WARM):
            optimism = BONUS * self._topology.optimism.scale
            self._actor = EXPLORER if optimism and novelty > FADED else EXPLOITER
            if self._actor == EXPLORER:
                self._trainer(EXPLORER, imagination, steps, searching).explore(imagination, optimism, fixed)
        return imagination
