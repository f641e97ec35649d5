"""The predictive distribution, from the team's sums."""

from collections.abc import Callable

import numpy as np

from agent.gp.basis import Basis
from agent.gp.statistics import CHUNK, Statistics
from ogmarl.arrays import Array


def _in_chunks(function: Callable[[Array], Array], x: Array) -> Array:
    return np.concatenate([function(x[start : start + CHUNK]) for start in range(0, len(x) or 1, CHUNK)])


class Posterior:
    """Immutable. For each output, with Λ = I/s² + ΦᵀΦ/σ²:

    mean(x) = φᵀ Λ⁻¹ ΦᵀY / σ²        var(x) = s² (k(x, x) − φᵀφ) + φᵀ Λ⁻¹ φ
    """

    def __init__(self, basis: Basis, statistics: Statistics, noise: Array) -> None:
        self.basis = basis
        self.noise, self.signal = noise
        values, vectors = statistics.spectrum
        self._covariance = 1 / (1 / self.signal + values[:, None] / self.noise)  # eigenvalues of Λ⁻¹, (m, p)
        cross = vectors.T @ statistics.cross
        weights = self._covariance * cross / self.noise
        self._mean = basis.projector(vectors @ weights)
        self._rotated = basis.projector(vectors)

        # At the evidence's own optimum, σ² is the residual for each degree of freedom. Where the floor on the
        # ridge holds it above that, this share of the variance is what the residuals bear out. They
        # flatter the fit, so only three quarters of that cut is taken, on a log scale.
        residual = statistics.square - (weights * (2 * cross - values[:, None] * weights)).sum(0)
        freedom = statistics.count - values @ self._covariance / self.noise
        self._borne_out = np.clip(residual / np.maximum(freedom, 1) / self.noise, 1e-8, 1) ** 0.75
        self.scatter = self.noise * self._borne_out

    def mean(self, x: Array) -> Array:
        """Shape (n, p)."""
        return _in_chunks(self._mean, x)

    def variance(self, x: Array, strictness: float = 1.0) -> Array:
        """Of the function, without the noise. Shape (n, p). `strictness` weighs the formula's first term."""
        return _in_chunks(lambda rows: self._variance(rows, strictness), x)

    def observed_variance(self, x: Array, noisy: Array | bool = True) -> Array:
        """Of a new observation around the mean, with the noise of the `noisy` outputs. Shape (n, p)."""
        variance: Array = (self.variance(x) + self.noise * noisy) * self._borne_out
        return variance

    def factor(self, x: Array, noise: Array) -> Array:
        """F, with F Fᵀ the covariance within the basis, over each output's `noise` and averaged over the outputs."""
        factor: Array = _in_chunks(self._rotated, x) * np.sqrt((self._covariance / noise).mean(1))
        return factor

    def _variance(self, x: Array, strictness: float) -> Array:
        square = self._rotated(x) ** 2  # (Uᵀφ)², whose sum is φᵀφ
        outside = strictness * np.maximum(self.basis.prior_variance(x) - square.sum(1), 0)
        variance: Array = self.signal * outside[:, None] + square @ self._covariance
        return variance
