"""What every algorithm's agent has: a model, policies in training, and random state. It knows no socket or disk."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

import numpy as np

from agent.experience import Experience
from agent.model.layouts import layout_of
from agent.model.quality import assess
from agent.model.team import Team
from agent.model.world import World
from agent.scouting import wandering
from agent.simulation import Rehearsal, Simulation
from agent.training import ROUND, Trainee
from agent.transitions import Transitions
from ogmarl.arrays import Array, Arrays, nested, under
from ogmarl.filters import UNFILTERED, ActionFilter
from ogmarl.names import derive_rng
from ogmarl.spaces import Spaces
from ogmarl.tasks import RewardFunction
from ogmarl.topology.schema import Topology
from ogmarl.v1.control_pb2 import FitReport, Quality

WARM_SHARE = 0.25  # of the run, that random actions may take


class Mind(ABC):
    roles: tuple[str, ...]  # of the policies that it trains

    def __init__(
        self,
        topology: Topology,
        name: str,
        spaces: Mapping[str, Spaces],
        rewards: Mapping[str, RewardFunction],
        action_filter: ActionFilter = UNFILTERED,
    ) -> None:
        self._topology, self._name, self._team_spaces, self._spaces = topology, name, spaces, spaces[name]
        self._layout, self._filter = layout_of(topology)(topology, name, spaces, rewards), action_filter
        self._trainees: dict[str, Trainee] = {}  # by role
        self._fitted: tuple[World, Transitions] | None = None  # with the own data that it was fitted on
        self.fitted_at: int | None = None
        self._improved = 0, 0  # the step, and the size of the model, that the policies were last trained for
        self._quality = Quality()

    @abstractmethod
    def act(self, observation: Array, step: int, episode: int) -> Array:
        """May be called while another thread trains. The server applies the action filter."""

    def fit(self, team: Team, own: Transitions, steps: int) -> FitReport:
        if self._fitted and self.fitted_at != steps:
            self._quality = assess(self._fitted[0], own[len(self._fitted[1]) :])
        self._fitted = self.fitted_at = None  # its matrices make room for the new ones
        world = self._layout.fit(team, own, lambda head: self._rng(head, steps))
        self._fitted, self.fitted_at = (world, own), steps
        return FitReport(
            quality=self._quality, pooled=world.moments.count, logged=len(own), difference=world.difference
        )

    def snapshot(self) -> Arrays:
        arrays = {"improved": np.array(self._improved)} | self._layout.snapshot()
        for role, trainee in self._trainees.items():
            arrays |= nested(f"trainee/{role}", trainee.snapshot())
        return arrays

    def restore(self, arrays: Arrays) -> None:
        self._improved = tuple(arrays["improved"].tolist())
        self._layout.restore(arrays)
        self.inherit(arrays)

    def inherit(self, arrays: Arrays) -> None:
        """Take the policies of a snapshot, which may be another run's. Those of another size are left."""
        saved = under("trainee", arrays)
        for role in self.roles:
            if (own := under(role, saved)) and (trainee := Trainee.restored(self._spaces, self._topology, own)):
                self._trainees[role] = trainee

    def _wander(self, step: int) -> Array:
        size = self._spaces.action.size
        return self._spaces.from_unit(
            wandering(lambda hold: self._rng("wander", hold, step // hold).standard_normal(size))
        )

    def _fixed_rounds(self, steps: int) -> int:
        """For `policy.updates`, or 0 without it and before the first step."""
        return math.ceil((self._topology.policy.updates or 0) * max(steps > 0, steps - self._improved[0]) / ROUND)

    def _exploit(
        self, role: str, simulation: Simulation, steps: int, last: bool, rivalled: Callable[[float], bool]
    ) -> Rehearsal:
        """Train a policy. A trained actor can be stuck where a fresh one is not, so one may then compete.

        `rivalled` decides that, from how far the actor has ended behind its best policy.
        """
        trainee, fixed = self._trainee(role, simulation, steps), self._fixed_rounds(steps)
        kept, latest = trainee.exploit(simulation, last, fixed)
        if not fixed and rivalled(kept.gain_over(latest)):
            rival = self._trainee(role, simulation, steps, afresh=True)
            best, _ = rival.exploit(simulation, last, fixed)
            if kept.gain_over(best) > 0:
                rival.policy = trainee.policy
            else:
                kept = best
        return kept

    def _trainee(self, role: str, experience: Experience, steps: int, afresh: bool = False) -> Trainee:
        """Also begun afresh if the observations have outgrown the scaling of its inputs."""
        if afresh or role not in self._trainees or not self._trainees[role].covers(experience.box):
            rng = self._rng(role, steps, afresh)
            self._trainees[role] = Trainee(self._spaces, self._topology, experience.box, rng)
        return self._trainees[role]

    def _rng(self, *purpose: str | int) -> np.random.Generator:
        return derive_rng(self._topology.seed, self._name, *purpose)
