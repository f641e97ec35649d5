"""The evidence as a function of the sums alone: its best noise, and its slope in the sums.

For one output, with A = ΦᵀΦ, b = Φᵀy, ridge ρ = σ²/s² and w = (A + ρI)⁻¹ b,

    −2 log p(y) = (yᵀy − bᵀw)/σ² + log det(I + A/ρ) + n log σ² + c (Σ k(x, x) − tr A)/ρ + constant.

The last term is Titsias's charge for the prior variance that the inducing points leave out. Its weight c is
the basis's `strictness`.
"""

import numpy as np

from agent.model.gp.statistics import Statistics
from ogmarl.arrays import Array

# Below this share of tr(ΦᵀΦ), a ridge lets the rounding in the sums show in the predictions.
RIDGE_FLOOR = 1e-7
RIDGES = RIDGE_FLOOR * np.logspace(0, 9, 91)
LEAST_NOISE = 1e-12


def best_noise(statistics: Statistics, strictness: float = 1.0) -> Array:
    """Rows σ² and s², one column for each output, that maximise the evidence."""
    return _best(statistics, strictness)[:2]


def cost(statistics: Statistics, strictness: float = 1.0) -> float:
    """The sum over outputs of what `slope` descends: σ, in effect, with the evidence's charges."""
    return float(np.exp(_best(statistics, strictness)[2] / (2 * max(statistics.count, 1.0))).sum())


def _best(statistics: Statistics, strictness: float) -> Array:
    """With a third row, of −2 log p(y) less a constant."""
    values, vectors = statistics.spectrum
    count = max(statistics.count, 1.0)
    ridges = RIDGES[:, None] * max(values.sum(), 1.0)
    explained = (1 / (values + ridges)) @ (vectors.T @ statistics.cross) ** 2
    noise = np.maximum((statistics.square - explained) / count, LEAST_NOISE)  # the best σ² for each ρ
    costs = count * np.log(noise) + np.log1p(values / ridges).sum(1, keepdims=True)
    costs += strictness * (statistics.prior - values.sum()) / ridges
    best = costs.argmin(0)
    chosen = noise[best, np.arange(len(best))]
    return np.stack([chosen, chosen / ridges[best, 0], costs.min(0)])


def slope(statistics: Statistics, strictness: float = 1.0) -> Statistics:
    """G = ∂(log evidence per sample)/∂S at the best noise, in the form of the sums.

    Outputs share a basis, and each has a say in proportion to its σ. With equal say, those that are already
    exact would outvote those that need the help.
    """
    values, vectors = statistics.spectrum
    noise, signal = best_noise(statistics, strictness)
    say = np.sqrt(noise) / (2 * np.sqrt(noise).sum() * max(statistics.count, 1.0))
    inverse = 1 / (values[:, None] + noise / signal)
    weights = vectors @ (inverse * (vectors.T @ statistics.cross))
    charge = strictness * (say * signal / noise).sum()
    gram = charge * np.eye(len(values)) - (weights * say / noise) @ weights.T - (vectors * (inverse @ say)) @ vectors.T
    return Statistics(gram, 2 * weights * say / noise, -say / noise, -charge, 0.0)
