"""What every algorithm's agent has: a model, policies in training, and random state."""

import math
from collections.abc import Callable

import numpy as np

from agent.control.trainer import ROUND, Inputs, Trainer
from agent.control.warm_up import wandering
from agent.data.states import as_states
from agent.data.transitions import Transitions
from agent.gossip.team import Team
from agent.model.layouts import Layout
from agent.model.quality import assess, summarised
from agent.model.world import World
from agent.rollout.experience import Experience
from agent.rollout.simulation import Score, Simulation
from agent.seat import Seat
from ogmarl.arrays import Array, Arrays, nested, under
from ogmarl.contract.names import derive_rng
from ogmarl.contract.view import View
from ogmarl.v1.control_pb2 import FitReport, Quality

WARM_SHARE = 0.25
SAVED_AS = "trainee"  # in checkpoints


class Learner:
    roles: tuple[str, ...]  # of the policies that it trains
    inputs = Inputs()

    def __init__(self, seat: Seat, layout: type[Layout]) -> None:
        self._seat, self._topology, self._name, self._spaces = seat, seat.topology, seat.name, seat.spaces[seat.name]
        self._layout = layout(seat)
        self._primed = False  # by data from before the run
        self._trainers: dict[str, Trainer] = {}  # by role
        self._fitted: tuple[World, Transitions] | None = None  # with the own data that it was fitted on
        self.fitted_at: int | None = None
        self._improved = 0, 0  # the step, and the size of the model, that the policies were last trained for
        self._quality, self._logged = Quality(), 0  # and the rows of the log at the latest fit
        self._view = View.plain(self._spaces, seat.safe_action)

    def fit(self, team: Team, log: Transitions, steps: int) -> FitReport:
        assessed, paid, fresh = None, log.reward[self._logged :], np.arange(self._logged, len(log))
        if self._fitted and self.fitted_at != steps:
            states, _, is_usable = as_states(self._view, log, fresh)
            assessed, fresh = assess(self._fitted[0], states[is_usable]), fresh[is_usable]
        self._fitted = self.fitted_at = None  # its matrices make room for the new ones
        world, own = self._fitted = self._layout.fit(team, log, lambda head: self._rng(head, steps))
        self.fitted_at, self._logged, self._view = steps, len(log), world.view
        world.is_wary = steps == self._topology.steps
        if not steps:
            self._primed, self._quality = world.moments.count > 0, summarised(assess(world, own, is_fitted=True))
        elif assessed is not None:  # without what has only now been found to be a bad reading
            self._quality = summarised(assessed, self._layout.is_usable[fresh])
        return FitReport(
            quality=self._quality,
            pooled=world.moments.count,
            logged=len(log),
            difference=world.difference,
            bad_readings=self._layout.bad_readings,
            memory=int(world.view.steps),
            angles=world.view.angles.tolist(),
            reward=paid.mean() if len(paid := paid[np.isfinite(paid)]) and not log.terminated.any() else None,
        )

    def snapshot(self) -> Arrays:
        arrays = {"improved": np.array(self._improved), "primed": np.array(self._primed)} | self._layout.snapshot()
        return arrays | nested({f"{SAVED_AS}/{role}": trainer.snapshot() for role, trainer in self._trainers.items()})

    def restore(self, arrays: Arrays) -> None:
        self._improved, self._primed = tuple(arrays["improved"].tolist()), bool(arrays.get("primed"))
        self._layout.restore(arrays)
        self.inherit(arrays)

    def inherit(self, arrays: Arrays) -> None:
        """Take the policies of a snapshot, which may be another run's. Those of another size are left."""
        for role in self.roles:
            own = under(f"{SAVED_AS}/{role}", arrays)
            if own and (trainer := Trainer.restored(self._seat, self.inputs, own)):
                self._trainers[role] = trainer

    def _may_warm_up(self, step: int, most: float = math.inf, share: float = WARM_SHARE) -> bool:
        """Random actions take at most so many steps, and that share of the run. Earlier data takes their place."""
        return not self._primed and step < min(most, share * self._topology.steps)

    def _wander(self, step: int) -> Array:
        size = self._spaces.action.size
        unit = wandering(lambda hold: self._rng("wander", hold, step // hold).standard_normal(size))
        return self._spaces.from_unit(unit)

    def _fixed_rounds(self, steps: int) -> int:
        """For `policy.updates`, or 0 without it and before the first step."""
        return math.ceil((self._topology.policy.updates or 0) * max(steps > 0, steps - self._improved[0]) / ROUND)

    def _exploit(
        self, role: str, simulation: Simulation, steps: int, last: bool, rivalled: Callable[[Score, float], bool]
    ) -> Score:
        """Train a policy. A trained actor can be stuck where a fresh one is not, so one may then compete.

        `rivalled` decides that, from the best policy's score and how far the actor has ended behind it.
        """
        trainer, fixed = self._trainer(role, simulation, steps), self._fixed_rounds(steps)
        kept, latest = trainer.exploit(simulation, last, fixed)
        if not fixed and rivalled(kept, kept.gain_over(latest)):
            rival = self._trainer(role, simulation, steps, afresh=True)
            best, _ = rival.exploit(simulation, last, fixed)
            if kept.gain_over(best) > 0:
                rival.policy = trainer.policy
            else:
                kept = best
        return kept

    def _trainer(self, role: str, experience: Experience, steps: int, afresh: bool = False) -> Trainer:
        """Also begun afresh if the states have other columns, or have outgrown the scaling of its inputs."""
        known, view = self._trainers.get(role), self._view_of_policies()
        if afresh or not (known and known.view.is_like(view) and known.covers(experience.box)):
            rng = self._rng(role, steps, afresh)
            self._trainers[role] = Trainer(self._seat, self.inputs, view, experience.box, rng)
        self._trainers[role].look_through(view)
        return self._trainers[role]

    def _view_of_policies(self) -> View:
        return self._view

    def _rng(self, *purpose: str | int) -> np.random.Generator:
        return derive_rng(self._topology.seed, self._name, *purpose)
