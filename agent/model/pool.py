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
from agent.model.tuning import tune
from ogmarl.arrays import Array, Arrays, nested, under

RETUNE_GROWTH = 1.5  # bases are tuned again when the data, or the spread of an input, has grown this much
TUNING_ROWS = 3000  # for the whole group, in one step
ROWS_PER_POINT = 8
LEAST_POINTS = 32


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

    def fit(self, team: Team, data: Transitions, rng: Callable[[str], np.random.Generator]) -> PooledModel:
        """Sum the members' whole logs afresh, so that a repeat or a change of basis counts nothing twice."""
        moments = agree_on_moments(team, data)
        sums = {}
        for head in self._kernels:
            if moments.deviation[head].any():
                x, y = training_set(head, data, moments)
                self._bases[head], self._tuned_on[head] = self._agree_on_basis(team, head, moments, x, y, rng(head))
                sums[head] = Statistics.of(self._bases[head], x, y).pack()

        fingerprint = b"".join(self._bases[head].fingerprint for head in sums)
        sums = team.total(sums, fingerprint)
        pooled = {head: Statistics.unpack(sums.pop(head), self._bases[head].size) for head in list(sums)}
        noise = {
            head: best_noise(statistics, self._bases[head].strictness)
            if team.leads
            else np.zeros((2, len(statistics.square)))
            for head, statistics in pooled.items()
        }
        noise = team.spread(noise, fingerprint)
        support = fit_support(team, data, moments, self._points, rng("support")) if self._with_support else None
        heads = {head: Posterior(self._bases[head], pooled[head], noise[head]) for head in pooled}
        if "ending" not in heads:
            return PooledModel(moments, heads, support)
        standard = heads["ending"].mean(data.inputs)[:, 0] if len(data) else np.zeros(0)
        fitted = moments.mean["ending"][0] + moments.deviation["ending"][0] * standard
        return PooledModel(moments, heads, support, calibrate(team, fitted, data.terminated))

    def snapshot(self) -> Arrays:
        return nested({head: own.arrays() | {"tuned_on": self._tuned_on[head]} for head, own in self._bases.items()})

    def restore(self, arrays: Arrays) -> None:
        for head, kernel in self._kernels.items():
            if saved := under(head, arrays):
                self._tuned_on[head] = saved.pop("tuned_on")
                self._bases[head] = Basis.from_arrays(kernel.blocks, saved)

    def _agree_on_basis(
        self, team: Team, head: str, moments: Moments, x: Array, y: Array, rng: np.random.Generator
    ) -> tuple[Basis, Array]:
        kernel, basis = self._kernels[head], self._bases.get(head)
        extent = np.concatenate([[moments.count], moments.deviation["inputs"], moments.deviation[head]])
        if kernel.fixed:
            return basis or kernel.basis(moments, 0, rng, None), extent

        tuned_on = self._tuned_on.get(head, 0 * extent)
        stale = bool((extent > RETUNE_GROWTH * tuned_on).any())
        verdict = team.spread({"stale": np.array(stale), "tuned_on": extent if stale else tuned_on})
        if verdict["stale"] or not team.leads or basis is None:  # for the others, only to have its shapes
            points = min(self._points, max(LEAST_POINTS, int(verdict["tuned_on"][0] / ROWS_PER_POINT)))
            basis = kernel.basis(moments, points, rng, basis)
        basis = Basis.from_arrays(kernel.blocks, team.spread(basis.arrays()))
        if verdict["stale"] and any(term.kind != "linear" for term in kernel.terms):
            basis = tune(team, basis, x, y, TUNING_ROWS / moments.count, rng)
        return basis, verdict["tuned_on"]
