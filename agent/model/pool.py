"""The model that one group of like agents shares, and how the team keeps it fitted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from agent.data.transitions import Transitions
from agent.gossip.team import Team
from agent.model.calibration import UNCALIBRATED, Calibration, calibrate
from agent.model.gp.evidence import best_noise
from agent.model.gp.posterior import Posterior
from agent.model.gp.statistics import Statistics
from agent.model.head import Head
from agent.model.heads import training_set
from agent.model.kernel import Kernel
from agent.model.moments import Moments, agree_on_moments
from agent.model.support import fit_support
from ogmarl.arrays import Array, Arrays, nested, under

Random = Callable[[str], np.random.Generator]


@dataclass(frozen=True)
class PooledModel:
    """A head whose outputs have all been constant is absent."""

    moments: Moments
    heads: Mapping[str, Posterior]
    support: Posterior | None = None
    calibration: Calibration = UNCALIBRATED


class Pool:
    """Every agent keeps one for each group. For a group that is not its own it has no data, and relays."""

    def __init__(self, kernels: Mapping[str, Kernel], points: int, with_support: bool = False) -> None:
        self._heads = {name: Head(name, kernel, points) for name, kernel in kernels.items()}
        self._points, self._with_support = points, with_support

    def fit(self, team: Team, data: Transitions, rng: Random) -> PooledModel:
        """Sum the members' whole logs afresh, so that a repeat or a change of basis counts nothing twice."""
        moments = agree_on_moments(team, data)
        sets = {name: training_set(name, data, moments) for name in self._heads if moments.deviation[name].any()}
        for name, rows in sets.items():
            self._heads[name].agree(team, moments, *rows, rng(name))
        heads = self._pooled(team, sets)
        while sets := {
            name: rows
            for name, rows in sets.items()
            if self._heads[name].revise(team, heads[name], moments, *rows, rng(name))
        }:
            heads |= self._pooled(team, sets)
        support = fit_support(team, data, moments, self._points, rng("support")) if self._with_support else None
        if "ending" not in heads:
            return PooledModel(moments, heads, support)
        standard = heads["ending"].mean(data.inputs)[:, 0] if len(data) else np.zeros(0)
        fitted = moments.mean["ending"][0] + moments.deviation["ending"][0] * standard
        return PooledModel(moments, heads, support, calibrate(team, fitted, data.terminated))

    def snapshot(self) -> Arrays:
        return nested({name: head.snapshot() for name, head in self._heads.items()})

    def restore(self, arrays: Arrays) -> None:
        for name, head in self._heads.items():
            head.restore(under(name, arrays))

    def _pooled(self, team: Team, sets: Mapping[str, tuple[Array, Array]]) -> dict[str, Posterior]:
        bases = {name: self._heads[name].basis for name in sets}
        fingerprint = b"".join(basis.fingerprint for basis in bases.values())
        sums = team.total({name: Statistics.of(bases[name], *rows).pack() for name, rows in sets.items()}, fingerprint)
        pooled = {name: Statistics.unpack(sums.pop(name), basis.size) for name, basis in bases.items()}
        noise = {
            name: best_noise(own, bases[name].strictness) if team.leads else np.zeros((2, len(own.square)))
            for name, own in pooled.items()
        }
        noise = team.spread(noise, fingerprint)
        return {name: Posterior(bases[name], pooled[name], noise[name]) for name in sets}
