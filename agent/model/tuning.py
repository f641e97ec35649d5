"""Lengthscales, term weights and inducing points, by ascent on the team's evidence."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from agent.adam import Adam
from agent.gossip.team import Team
from agent.model.gp.basis import Basis
from agent.model.gp.evidence import cost, slope
from agent.model.gp.statistics import Statistics
from ogmarl.arrays import Array, Arrays

RACED_STEPS, STEPS = 6, 18
TUNING_ROWS = 3000  # for the whole group, in one step
RATES = {"log_weights": 0.1, "log_lengths": 0.1, "points": 0.05, "mixing": 0.05}
LIMITS = {"log_weights": (-3.0, 3.0), "log_lengths": (-3.0, 6.0), "points": (-10.0, 10.0), "mixing": (-3.0, 3.0)}


def evidence_gradient(team: Team, basis: Basis, x: Array, y: Array) -> Arrays:
    """The gradient of the pooled evidence, at the leader. Only sums and slopes travel.

    The evidence depends on θ through the team's sums S = Σ Sᵢ(θ). With G = ∂evidence/∂S held fixed, its
    gradient is Σ ∂⟨G, Sᵢ(θ)⟩/∂θ. The sum of each agent's own evidence gradient would be wrong.
    """
    from agent.model.gp.gradient import share_of_gradient  # only tuning needs torch, which is slow to import

    message = team.gather({"sums": Statistics.of(basis, x, y).pack()}, basis.fingerprint)["sums"]
    if team.leads:
        message = slope(Statistics.unpack(message, basis.size), basis.strictness).pack()
    message = team.spread({"slope": message}, basis.fingerprint)["slope"]
    share = share_of_gradient(basis, x, y, Statistics.unpack(message, basis.size))
    return team.gather(share, basis.fingerprint)


def tune(team: Team, starts: Sequence[Basis], x: Array, y: Array, share: float, rng: np.random.Generator) -> Basis:
    """A kernel that was right for less data can be stuck where a plain one is not, so the starts first race.

    Each step uses a fresh `share` of every agent's rows, so its cost does not grow with the logs.
    """
    raced = [
        _ascend(team, start, x, y, share, rng, np.full(RACED_STEPS, 2.0 if i else 1.0))
        for i, start in enumerate(starts)
    ]
    basis = likeliest(team, raced, x, y, share, rng)
    return _ascend(team, basis, x, y, share, rng, np.minimum(1, 2 * (1 - np.arange(STEPS) / STEPS)))


def likeliest(team: Team, bases: Sequence[Basis], x: Array, y: Array, share: float, rng: np.random.Generator) -> Basis:
    """By the evidence of a `share` of the team's rows."""
    rows, best = rng.random(len(x)) < share, 0
    sums = team.gather({str(i): Statistics.of(basis, x[rows], y[rows]).pack() for i, basis in enumerate(bases)})
    if team.leads:
        costs = [cost(Statistics.unpack(sums[str(i)], basis.size), basis.strictness) for i, basis in enumerate(bases)]
        best = int(np.argmin(costs))
    return bases[int(team.spread({"best": np.array(best)})["best"])]


def _ascend(team: Team, basis: Basis, x: Array, y: Array, share: float, rng: np.random.Generator, pace: Array) -> Basis:
    theta = {key: value.copy() for key, value in basis.theta.items()}
    optimisers = {key: Adam(value) for key, value in theta.items()}
    for factor in pace:
        rows = rng.random(len(x)) < share
        gradient = evidence_gradient(team, basis, x[rows], y[rows])
        for key, optimiser in optimisers.items():
            kind = key.split(".")[0]
            optimiser.descend(-gradient[key], RATES[kind] * factor)
            np.clip(theta[key], *LIMITS[kind], out=theta[key])
        basis = replace(basis, theta=team.spread(theta))
    return basis
