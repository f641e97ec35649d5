"""The evidence as a function of the sums alone: its best noise, and its slope in the sums.

For one output, with A = ΦᵀΦ, b = Φᵀy, ridge ρ = σ²/s² and w = (A + ρI)⁻¹ b,

    −2 log p(y) = (yᵀy − bᵀw)/σ² + log det(I + A/ρ) + n log σ² + constant.
"""

import numpy as np

from agent.gp.statistics import Statistics
from ogmarl.arrays import Array
import os
VFE = float(os.environ.get("VFE", 1))

# Below this share of tr(ΦᵀΦ), a ridge lets the rounding in the sums show in the predictions.
RIDGE_FLOOR = 1e-7
RIDGES = RIDGE_FLOOR * np.logspace(0, 9, 91)
LEAST_NOISE = 1e-12


def best_noise(statistics: Statistics) -> Array:
    """Rows σ² and s², one column for each output, that maximise the evidence."""
    values, vectors = statistics.spectrum
    count = max(statistics.count, 1.0)
    ridges = RIDGES * max(values.sum(), 1.0)
    explained = (1 / (values + ridges[:, None])) @ (vectors.T @ statistics.cross) ** 2
    noise = np.maximum((statistics.square - explained) / count, LEAST_NOISE)  # the best σ² for each ρ
    cost = count * np.log(noise) + np.log1p(values / ridges[:, None]).sum(1, keepdims=True)
    cost += VFE * (statistics.prior - values.sum()) / ridges[:, None]
    best = cost.argmin(0)
    chosen = noise[best, np.arange(len(best))]
    return np.stack([chosen, chosen / ridges[best]])


def slope(statistics: Statistics, noise: Array) -> Statistics:
    """G = ∂(log evidence per sample)/∂S at fixed σ² and s², summed over outputs, in the form of the sums."""
    values, vectors = statistics.spectrum
    variance, ridge = noise[0], noise[0] / noise[1]
    inverse = 1 / (values[:, None] + ridge)
    weights = vectors @ (inverse * (vectors.T @ statistics.cross))
    say = variance ** (0.5 * float(os.environ.get("SAY", 1)))
    say /= 2 * say.sum() * max(statistics.count, 1.0)
    trace = VFE * (say / ridge).sum()
    gram = trace * np.eye(len(values)) - (weights * say / variance) @ weights.T - (vectors * (inverse @ say)) @ vectors.T
    return Statistics(gram, 2 * weights * say / variance, -say / variance, -trace, 0.0)
