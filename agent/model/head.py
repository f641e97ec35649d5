"""One head of a pool: how the team keeps its features suited to the data."""

import numpy as np

from agent.gossip.team import Team
from agent.model.gp.basis import Basis
from agent.model.gp.posterior import Posterior
from agent.model.kernel import Kernel
from agent.model.moments import Moments, plausible_box
from agent.model.spots import spot_basis, telling_columns
from agent.model.tuning import TUNING_ROWS, likeliest, tune
from ogmarl.arrays import Array, Arrays

RETUNE_GROWTH = 1.5  # a kernel is tuned again when the data, or the spread of an input, has grown this much
SURPRISE, EXACT = 3, 1e-3  # or when the noise has grown so many times, and by this share of the variance
ROWS_PER_POINT, LEAST_POINTS = 8, 32
LEAST_ENDINGS = 40  # a kernel that is tuned to fewer finds the risk only where they happened to fall
ROUGH = 0.003  # of a reward's variance. If the kernel misses more, a grid for small spots competes with it.
NONE = np.array([-1, -1])


class Head:
    """The leader's decisions and basis are copied to the rest at every fit, so members need no common history."""

    basis: Basis

    def __init__(self, name: str, kernel: Kernel, points: int) -> None:
        self._name, self._kernel, self._points = name, kernel, points
        self._tuned: Basis | None = None
        self._tuned_on = np.zeros(1)  # the size and the spreads of the data when that was tuned
        self._noise = np.array(np.inf)  # and the noise that it then had
        self._spots = NONE  # the columns of the grid, while that is in use
        self._is_fresh = False  # whether the kernel has been tuned since the head was last revised

    def snapshot(self) -> Arrays:
        own = {"tuned_on": self._tuned_on, "noise": self._noise, "spots": self._spots}
        return self._tuned.arrays() | own if self._tuned else {}

    def restore(self, saved: Arrays) -> None:
        if "spots" in saved:  # release 0.1.0 had other kernels, so its are tuned anew
            self._tuned_on, self._noise, self._spots = (saved.pop(key) for key in ("tuned_on", "noise", "spots"))
            self._tuned = Basis.from_arrays(self._kernel.blocks, saved)

    def agree(
        self, team: Team, moments: Moments, x: Array, y: Array, rng: np.random.Generator, afresh: bool = False
    ) -> None:
        """On this fit's basis."""
        kernel, basis = self._kernel, self._tuned
        if kernel.fixed:
            self.basis = self._tuned = basis or kernel.basis(moments, 0, rng, None)
            return
        extent = np.concatenate([[moments.count], moments.deviation["inputs"], moments.deviation[self._name]])
        stale = afresh or bool((extent > RETUNE_GROWTH * self._tuned_on).any())
        own = {"stale": np.array(stale), "tuned_on": extent if stale else self._tuned_on, "spots": self._spots}
        verdict = team.spread(own)
        self._tuned_on, self._spots = verdict["tuned_on"], verdict["spots"].astype(int)
        points = min(self._points, max(LEAST_POINTS, int(self._tuned_on[0] / ROWS_PER_POINT)))

        def agreed(own: Basis) -> Basis:
            return Basis.from_arrays(kernel.blocks, team.spread(own.arrays()))

        is_tunable = any(term.kind != "linear" for term in kernel.terms) and (
            self._name != "ending" or moments.mean["ending"][0] * moments.count >= LEAST_ENDINGS
        )
        if verdict["stale"] or not team.leads or basis is None:  # for the others, only to have its shapes
            basis = kernel.basis(moments, points, rng, basis)
        basis, self._is_fresh = agreed(basis), bool(verdict["stale"]) and is_tunable
        if self._is_fresh:
            starts = basis, agreed(kernel.basis(moments, points, rng, None))
            basis, self._spots = tune(team, starts, x, y, TUNING_ROWS / moments.count, rng), NONE
        self._tuned = basis
        self.basis = basis if self._spots.max() < 0 else self._grid(self._spots, moments)

    def revise(
        self, team: Team, fitted: Posterior, moments: Moments, x: Array, y: Array, rng: np.random.Generator
    ) -> bool:
        """Whether it has agreed on a better basis than the one that was `fitted`.

        A kernel that was tuned to other data can fail on the new, however few they are.
        """
        if self._kernel.fixed or self._spots.max() >= 0:
            return False
        if not self._is_fresh:
            is_surprised = (fitted.noise > SURPRISE * self._noise + EXACT).any()
            if is_surprised := bool(team.spread({"surprised": np.array(is_surprised)})["surprised"]):
                self.agree(team, moments, x, y, rng, afresh=True)
            return is_surprised and self._is_fresh
        self._noise, self._is_fresh = fitted.noise, False
        if not (self._kernel.may_have_spots and fitted.noise.item() > ROUGH):
            return False
        space = self._kernel.spaces.observation
        columns = telling_columns(team, fitted, x, y, plausible_box(space, moments), space.size - self._kernel.recalled)
        grid = self._grid(columns, moments)
        if is_better := likeliest(team, [self.basis, grid], x, y, TUNING_ROWS / moments.count, rng) is grid:
            self.basis, self._spots = grid, columns
        return is_better

    def _grid(self, columns: Array, moments: Moments) -> Basis:
        return spot_basis(np.unique(columns), self._kernel.spaces, moments)
