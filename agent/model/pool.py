"""The model that one group of like agents shares, and how the team keeps it fitted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from agent.data.transitions import Transitions
from agent.gossip.team import Team
from agent.model.calibration import UNCALIBRATED, Calibration, calibrate
from agent.model.gp.basis import Basis
from agent.model.gp.evidence import best_noise
from agent.model.gp.posterior import Posterior
from agent.model.gp.statistics import Statistics
from agent.model.heads import training_set
from agent.model.kernel import Kernel
from agent.model.moments import Moments, agree_on_moments
from agent.model.support import fit_support
from agent.model.tuning import TUNING_ROWS, tune
from ogmarl.arrays import Array, Arrays, nested, under

RETUNE_GROWTH = 1.5  # bases are tuned again when the data, or the spread of an input, has grown this much
SURPRISE, EXACT = 3, 1e-3  # or when the noise has grown so many times, and by this share of the variance
ROWS_PER_POINT = 8
LEAST_POINTS = 32
Random = Callable[[str], np.random.Generator]


@dataclass(frozen=True)
class PooledModel:
    """A head whose outputs have all been constant is absent."""

    moments: Moments
    heads: Mapping[str, Posterior]
    support: Posterior | None = None
    calibration: Calibration = UNCALIBRATED


class Pool:
    """Every agent keeps one for each group. For a group that is not its own it has no data, and relays.

    The leader's bases are copied to the rest at every fit, so members need no common history.
    """

    def __init__(self, kernels: Mapping[str, Kernel], points: int, with_support: bool = False) -> None:
        self._kernels, self._points, self._with_support = kernels, points, with_support
        self._bases: dict[str, Basis] = {}
        self._tuned_on: Arrays = {}  # by head: the size and the spreads of the data when its basis was tuned
        self._noise: Arrays = {}  # and the noise that it then had

    def fit(self, team: Team, data: Transitions, rng: Random) -> PooledModel:
        """Sum the members' whole logs afresh, so that a repeat or a change of basis counts nothing twice."""
        moments = agree_on_moments(team, data)
        sets = {head: training_set(head, data, moments) for head in self._kernels if moments.deviation[head].any()}
        heads = self._fit_heads(team, moments, sets, rng, is_surprised=False)
        # A basis that has been tuned to other data can fail on the new, however few they are.
        surprised = {head: np.array((heads[head].noise > SURPRISE * self._noise[head] + EXACT).any()) for head in heads}
        again = {head: sets[head] for head, flag in team.spread(surprised).items() if flag}
        heads |= self._fit_heads(team, moments, again, rng, is_surprised=True)
        support = fit_support(team, data, moments, self._points, rng("support")) if self._with_support else None
        if "ending" not in heads:
            return PooledModel(moments, heads, support)
        standard = heads["ending"].mean(data.inputs)[:, 0] if len(data) else np.zeros(0)
        fitted = moments.mean["ending"][0] + moments.deviation["ending"][0] * standard
        return PooledModel(moments, heads, support, calibrate(team, fitted, data.terminated))

    def snapshot(self) -> Arrays:
        return nested({head: self._saved(head) for head in self._bases})

    def restore(self, arrays: Arrays) -> None:
        for head, kernel in self._kernels.items():
            if "noise" in (saved := under(head, arrays)):  # release 0.1.0 had other kernels, so its are tuned anew
                self._tuned_on[head], self._noise[head] = saved.pop("tuned_on"), saved.pop("noise")
                self._bases[head] = Basis.from_arrays(kernel.blocks, saved)

    def _saved(self, head: str) -> Arrays:
        return self._bases[head].arrays() | {"tuned_on": self._tuned_on[head], "noise": self._noise[head]}

    def _fit_heads(
        self, team: Team, moments: Moments, sets: Mapping[str, tuple[Array, Array]], rng: Random, is_surprised: bool
    ) -> dict[str, Posterior]:
        tuned = [
            head for head in sets if self._agree_on_basis(team, head, moments, *sets[head], rng(head), is_surprised)
        ]
        fingerprint = b"".join(self._bases[head].fingerprint for head in sets)
        sums = team.total({head: Statistics.of(self._bases[head], *sets[head]).pack() for head in sets}, fingerprint)
        pooled = {head: Statistics.unpack(sums.pop(head), self._bases[head].size) for head in sets}
        noise = {
            head: best_noise(own, self._bases[head].strictness) if team.leads else np.zeros((2, len(own.square)))
            for head, own in pooled.items()
        }
        noise = team.spread(noise, fingerprint)
        for head in sets:
            if head in tuned or head not in self._noise:
                self._noise[head] = noise[head][0] if head in tuned else np.array(np.inf)
        return {head: Posterior(self._bases[head], pooled[head], noise[head]) for head in sets}

    def _agree_on_basis(
        self, team: Team, head: str, moments: Moments, x: Array, y: Array, rng: np.random.Generator, is_surprised: bool
    ) -> bool:
        """Returns whether it was tuned."""
        kernel, basis = self._kernels[head], self._bases.get(head)
        extent = np.concatenate([[moments.count], moments.deviation["inputs"], moments.deviation[head]])
        if kernel.fixed:
            self._bases[head], self._tuned_on[head] = basis or kernel.basis(moments, 0, rng, None), extent
            return False

        tuned_on = self._tuned_on.get(head, 0 * extent)
        stale = is_surprised or bool((extent > RETUNE_GROWTH * tuned_on).any())
        verdict = team.spread({"stale": np.array(stale), "tuned_on": extent if stale else tuned_on})
        points = min(self._points, max(LEAST_POINTS, int(verdict["tuned_on"][0] / ROWS_PER_POINT)))

        def agreed(own: Basis) -> Basis:
            return Basis.from_arrays(kernel.blocks, team.spread(own.arrays()))

        if verdict["stale"] or not team.leads or basis is None:  # for the others, only to have its shapes
            basis = kernel.basis(moments, points, rng, basis)
        basis, is_tuned = agreed(basis), bool(verdict["stale"]) and any(term.kind != "linear" for term in kernel.terms)
        if is_tuned:
            starts = basis, agreed(kernel.basis(moments, points, rng, None))
            basis = tune(team, starts, x, y, TUNING_ROWS / moments.count, rng)
        self._bases[head], self._tuned_on[head] = basis, verdict["tuned_on"]
        return is_tuned
