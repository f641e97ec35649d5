"""One agent's mind: its model, its two policies, and which of them acts. It knows no socket and no disk."""

import math
from collections.abc import Mapping
from copy import deepcopy

import numpy as np

from agent.coordination import adopted, share_policies
from agent.experience import Experience
from agent.imagination import Imagination
from agent.model.joint import JointWorld
from agent.model.layouts import new_layout
from agent.model.quality import assess
from agent.model.team import Team
from agent.model.world import World
from agent.training import ROUND, Trainee
from agent.transitions import Transitions
from agent.wandering import wander
from ogmarl.arrays import Array, Arrays, nested, under
from ogmarl.names import derive_rng
from ogmarl.policy import Policy
from ogmarl.spaces import Spaces
from ogmarl.tasks import RewardFunction
from ogmarl.topology.schema import Topology
from ogmarl.v1.control_pb2 import FitReport, Quality

RANDOM, EXPLORER, EXPLOITER = "random", "explorer", "exploiter"
ACTORS = (RANDOM, EXPLORER, EXPLOITER)
WARM = 0.1  # random actions go on while the steps that they lead to are at least this novel
WARM_SHARE = 0.25  # and for at most this share of the run
LONG_WARM_SHARE = 0.75  # while a small space may still hide prizes, and no trend points to them
MODEL_FREE_WARM = 1000  # steps at the most
FADED = 0.05  # below this novelty the bonus changes nothing, and the exploiter collects
BONUS = 2  # for a wholly novel step, in standard deviations of the reward


class Learner:
    def __init__(
        self, topology: Topology, name: str, spaces: Mapping[str, Spaces], rewards: Mapping[str, RewardFunction]
    ) -> None:
        self._topology, self._name, self._spaces = topology, name, spaces[name]
        self._layout = new_layout(topology, name, spaces, rewards)
        self._trainees: dict[str, Trainee] = {}
        self._actor = RANDOM
        self._acting: Trainee | None = None  # a copy of the actor, which another thread can use during training
        self._fitted: tuple[World, Transitions] | None = None  # with the own data that it was fitted on
        self.fitted_at: int | None = None
        self._improved = 0, 0  # the step, and the size of the model, that the policies were last trained for
        self._quality = Quality()

    @property
    def policy(self) -> Policy | None:
        """The one that is evaluated and saved."""
        return self._trainees[EXPLOITER].policy if self._trainees else None

    def act(self, observation: Array, step: int) -> Array:
        if self._acting:
            return self._acting.sample(observation, self._rng("act", step))
        return wander(self._spaces, step, self._rng)

    def fit(self, team: Team, own: Transitions, steps: int) -> FitReport:
        if self._fitted and self.fitted_at != steps:
            self._quality = assess(self._fitted[0], own[len(self._fitted[1]) :])
        self._fitted = self.fitted_at = None  # its matrices make room for the new ones
        world = self._layout.fit(team, own, lambda head: self._rng(head, steps))
        self._fitted, self.fitted_at = (world, own), steps
        return FitReport(
            quality=self._quality, pooled=world.moments.count, logged=len(own), difference=world.difference
        )

    def improve(self, team: Team) -> int:
        """Train on the latest fit. Returns the number of updates."""
        assert self._fitted and self.fitted_at is not None
        (world, own), steps = self._fitted, self.fitted_at
        experience: Experience | None = None
        if isinstance(world, JointWorld):
            experience = self._train_together(team, world, own, steps)
        elif len(own) and self._improved != (steps, world.moments.count):
            train = self._train_on_log if self._topology.is_model_free else self._train_in_model
            experience = train(world, own, steps)
        self._improved = steps, world.moments.count
        self._acting = deepcopy(self._trainees.get(self._actor))
        return experience.updates if experience else 0

    def snapshot(self) -> Arrays:
        arrays = {"actor": np.array(ACTORS.index(self._actor)), "improved": np.array(self._improved)}
        for role, trainee in self._trainees.items():
            arrays |= nested(role, trainee.snapshot())
        return arrays | self._layout.snapshot()

    def restore(self, arrays: Arrays) -> None:
        self._actor = ACTORS[int(arrays["actor"])]
        self._improved = tuple(arrays["improved"].tolist())
        self._layout.restore(arrays)
        for role in (EXPLOITER, EXPLORER):
            if saved := under(role, arrays):
                self._trainees[role] = Trainee.restored(self._spaces, self._topology.policy, saved)
        self._acting = deepcopy(self._trainees.get(self._actor))

    def _train_on_log(self, world: World, own: Transitions, steps: int) -> Experience:
        experience = Experience(world.moments, own, self._topology.policy, self._rng("replay", steps))
        trainee = self._trainee(EXPLOITER, experience, steps)
        trainee.replay(experience, steps == self._topology.steps, self._fixed_rounds(steps))
        if steps >= min(MODEL_FREE_WARM, WARM_SHARE * self._topology.steps):
            self._actor = EXPLOITER
        return experience

    def _train_together(self, team: Team, world: JointWorld, own: Transitions, steps: int) -> Imagination | None:
        names, before = self._topology.names, deepcopy(self._trainees.get(EXPLOITER))
        world.teammates = share_policies(team, names, self._name, self.policy)
        imagination = self._train_in_model(world, own, steps) if len(own) else None
        proposed = share_policies(team, names, self._name, self.policy)
        if self._name not in adopted(team, names, world, proposed, imagination) and before:
            self._trainees[EXPLOITER] = before
        return imagination

    def _train_in_model(self, world: World, own: Transitions, steps: int) -> Imagination:
        imagination = Imagination(world, own, self._topology.policy, self._rng("imagine", steps))
        last, fixed = steps == self._topology.steps, self._fixed_rounds(steps)
        novelty, novelty_of_reward = imagination.novelty_anywhere()
        # Where no trend points to a prize, a trained policy hardly notices a new one, and a fresh one does.
        searching = imagination.is_small and not world.reward_has_trend and novelty_of_reward > FADED
        exploiter = self._trainee(EXPLOITER, imagination, steps)
        kept = exploiter.exploit(imagination, last, fixed)
        if last and searching and not fixed:
            rival = self._trainee(EXPLOITER, imagination, steps, afresh=True)
            if kept.gain_over(rival.exploit(imagination, last, fixed)) > 0:
                self._trainees[EXPLOITER] = exploiter
        if not last and not self._is_warming(imagination, steps, searching):
            optimism = BONUS * self._topology.optimism.scale
            self._actor = EXPLORER if optimism and novelty > FADED else EXPLOITER
            if self._actor == EXPLORER:
                self._trainee(EXPLORER, imagination, steps, searching).explore(imagination, optimism, fixed)
        return imagination

    def _is_warming(self, imagination: Imagination, steps: int, searching: bool) -> bool:
        longest = (LONG_WARM_SHARE if searching else WARM_SHARE) * self._topology.steps
        return self._actor == RANDOM and steps < longest and imagination.novelty_of_wandering() > WARM

    def _fixed_rounds(self, steps: int) -> int:
        """For `policy.updates`, or 0 without it."""
        updates = self._topology.policy.updates or 0
        return math.ceil(updates * max(1, steps - self._improved[0]) / ROUND)

    def _trainee(self, role: str, experience: Experience, steps: int, afresh: bool = False) -> Trainee:
        """Also begun afresh if the observations have outgrown the scaling of its inputs."""
        if afresh or role not in self._trainees or not self._trainees[role].covers(experience.box):
            rng = self._rng(role, steps, afresh)
            self._trainees[role] = Trainee(self._spaces, self._topology.policy, experience.box, rng)
        return self._trainees[role]

    def _rng(self, *purpose: str | int) -> np.random.Generator:
        return derive_rng(self._topology.seed, self._name, *purpose)
