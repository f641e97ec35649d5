"""H-MARL: an agent values joint policies, responds to the others, and plays the team's draw."""

import itertools

import numpy as np

from agent.algorithms.learner import Learner
from agent.control.trainer import Inputs
from agent.data.transitions import Transitions
from agent.gossip.team import Team
from agent.model.layouts import Central
from agent.rollout.hallucination import Hallucination
from agent.seat import Seat
from ogmarl.arrays import Array, Arrays, as_array
from ogmarl.contract.codec import encode_array
from ogmarl.contract.equilibrium import Equilibrium
from ogmarl.contract.names import derive_seed
from ogmarl.contract.policy import Policy
from ogmarl.contract.view import View
from ogmarl.v1.control_pb2 import FitReport, Improved, Meeting

RESPONDER = "responder"
LOST = 2  # a loss, as scores measure it, that an actor is not expected to make up
WARM_ROWS = 6  # random steps for each input of the model, since the policies that follow have no noise


class HMarl(Learner):
    roles, inputs = (RESPONDER,), Inputs(hints=1)  # the step of the episode
    equilibrium = Equilibrium.pure({})
    _playing: tuple[int, Policy] | None = None  # an episode keeps its draw through a new equilibrium
    _game: Hallucination | None = None
    _values: dict[tuple[bytes, ...], float]  # of the joint policies that have been played in it

    def __init__(self, seat: Seat) -> None:
        super().__init__(seat, Central)

    def act(self, observation: Array, step: int, episode: int, recent: Transitions) -> Array:
        if not np.isfinite(observation).all():
            return self._seat.safe_action
        if not self._playing or self._playing[0] != episode:
            drawn = self.equilibrium.draw(derive_seed(self._topology.seed, "episode", episode))
            inputs = self._spaces.observation.size + sum(own.action.size for own in self._seat.spaces.values())
            if self._name not in drawn or self._may_warm_up(step, WARM_ROWS * inputs):
                return self._wander(step)
            self._playing = episode, drawn[self._name]
        return self._playing[1].act(observation)

    def fit(self, team: Team, log: Transitions, steps: int) -> FitReport:
        self._game, self._values = None, {}
        report = super().fit(team, log.with_fixed_horizon(), steps)
        if self._fitted and len(self._fitted[1]):
            self._game = Hallucination(*self._fitted, self._seat, steps)
        return report

    def improve(self, team: Team, meeting: Meeting) -> Improved:
        against = Equilibrium.from_bytes(meeting.query.equilibrium)
        return self.payoffs(against) if meeting.query.payoffs else self._respond(against, meeting.query.patient)

    def adopt(self, equilibrium: bytes) -> None:
        self.equilibrium = Equilibrium.from_bytes(equilibrium)

    def _view_of_policies(self) -> View:
        """That of the model has everyone's action."""
        return View.plain(self._spaces, self._seat.safe_action)

    def _respond(self, equilibrium: Equilibrium, patient: bool) -> Improved:
        assert self._game and self.fitted_at is not None
        game, steps, before = self._game, self.fitted_at, self._game.updates
        game.opponents = equilibrium
        self._exploit(RESPONDER, game, steps, patient, lambda _, behind: patient or behind > LOST)
        self._improved = steps, 0
        return Improved(policy=self._trainers[RESPONDER].policy.to_bytes(), updates=game.updates - before)

    def payoffs(self, equilibrium: Equilibrium) -> Improved:
        assert self._game
        keys = [[policy.to_bytes() for policy in population] for population in equilibrium.populations.values()]
        profiles = list(itertools.product(*(range(len(own)) for own in keys)))
        table = []
        for profile, key in zip(profiles, itertools.product(*keys), strict=True):
            if key not in self._values:
                self._values[key] = self._game.value(equilibrium.joint(profile))
            table.append(self._values[key])
        return Improved(payoffs=encode_array(np.array(table)), tolerance=self._game.tolerance)

    def snapshot(self) -> Arrays:
        arrays = super().snapshot()
        if self._playing:
            episode, policy = self._playing
            arrays |= {"episode": np.array(episode), "playing": as_array(policy.to_bytes())}
        return arrays

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        if "playing" in arrays:
            self._playing = int(arrays["episode"]), Policy.from_bytes(arrays["playing"].tobytes())
