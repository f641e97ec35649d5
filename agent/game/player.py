"""The agent of H-MARL: it values joint policies, responds to the others, and plays the team's draw."""

import itertools

import numpy as np

from agent.game.hallucination import Hallucination
from agent.mind import WARM_SHARE, Mind
from agent.model.team import Team
from agent.transitions import Transitions
from ogmarl.arrays import Array, Arrays, as_array
from ogmarl.codec import encode_array
from ogmarl.equilibrium import Equilibrium
from ogmarl.names import derive_seed
from ogmarl.policy import Policy
from ogmarl.v1.control_pb2 import FitReport, Improved, Payoffs

RESPONDER = "responder"
LOST = 2  # a loss, as rehearsals measure it, that an actor is not expected to make up
WARM_ROWS = 6  # random steps for each input of the model, since the policies that follow have no noise


class Player(Mind):
    roles = (RESPONDER,)
    equilibrium = Equilibrium.pure({})
    _primed = False  # by data from before the run, which takes the place of the warm-up
    _playing: tuple[int, Policy] | None = None  # an episode keeps its draw through a new equilibrium
    _game: Hallucination | None = None
    _values: dict[tuple[bytes, ...], float]  # of the joint policies that have been played in it

    def act(self, observation: Array, step: int, episode: int) -> Array:
        if not self._playing or self._playing[0] != episode:
            drawn = self.equilibrium.draw(derive_seed(self._topology.seed, "episode", episode))
            inputs = self._spaces.observation.size + sum(own.action.size for own in self._team_spaces.values())
            warm_up = 0 if self._primed else min(WARM_ROWS * inputs, WARM_SHARE * self._topology.steps)
            if self._name not in drawn or step < warm_up:
                return self._wander(step)
            self._playing = episode, drawn[self._name]
        return self._playing[1].act(observation)

    def fit(self, team: Team, own: Transitions, steps: int) -> FitReport:
        self._game, self._values, own = None, {}, own.with_fixed_horizon()
        self._primed |= not steps
        report = super().fit(team, own, steps)
        if self._fitted and len(own):
            world = self._fitted[0]
            self._game = Hallucination(world, own, self._topology, self._name, self._team_spaces, steps, self._filter)
        return report

    def respond(self, equilibrium: Equilibrium, patient: bool) -> Improved:
        assert self._game and self.fitted_at is not None
        game, steps, before = self._game, self.fitted_at, self._game.updates
        game.opponents = equilibrium
        self._exploit(RESPONDER, game, steps, patient, lambda behind: patient or behind > LOST)
        self._improved = steps, 0
        return Improved(policy=self._trainees[RESPONDER].policy.to_bytes(), updates=game.updates - before)

    def payoffs(self, equilibrium: Equilibrium) -> Payoffs:
        assert self._game
        keys = [[policy.to_bytes() for policy in population] for population in equilibrium.populations.values()]
        profiles = list(itertools.product(*(range(len(own)) for own in keys)))
        table = []
        for profile, key in zip(profiles, itertools.product(*keys), strict=True):
            if key not in self._values:
                self._values[key] = self._game.value(equilibrium.joint(profile))
            table.append(self._values[key])
        return Payoffs(table=encode_array(np.array(table)), tolerance=self._game.tolerance)

    def snapshot(self) -> Arrays:
        arrays = super().snapshot() | {"primed": np.array(self._primed)}
        if self._playing:
            episode, policy = self._playing
            arrays |= {"episode": np.array(episode), "playing": as_array(policy.to_bytes())}
        return arrays

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        self._primed = bool(arrays.get("primed"))
        if "playing" in arrays:
            self._playing = int(arrays["episode"]), Policy.from_bytes(arrays["playing"].tobytes())
