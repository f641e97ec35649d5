"""The predictive distribution, from the team's sums."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, lapack

from agent.model.gp.basis import Basis
from agent.model.gp.statistics import CHUNK, Statistics
from ogmarl.arrays import Array


def _in_chunks(function: Callable[[Array], Array], x: Array) -> Array:
    return np.concatenate([function(x[start : start + CHUNK]) for start in range(0, len(x) or 1, CHUNK)])


class _Solved(NamedTuple):
    weights: Array
    rotated: Callable[[Array], Array]  # Uᵀφ
    covariance: Array  # the eigenvalues of Λ⁻¹, (m, p)
    borne_out: Array


class Posterior:
    """Immutable. For each output, with Λ = I/s² + ΦᵀΦ/σ²:

    mean(x) = φᵀ Λ⁻¹ ΦᵀY / σ²        var(x) = s² (k(x, x) − φᵀφ) + φᵀ Λ⁻¹ φ
    """

    def __init__(self, basis: Basis, statistics: Statistics, noise: Array) -> None:
        self.basis, self._statistics = basis, statistics
        self.noise, self.signal = noise
        # The variance at the data that the inducing points leave out, for each output
        self.left_out = self.signal * (statistics.prior - statistics.gram.trace()) / max(statistics.count, 1)

    @cached_property
    def _solved(self) -> _Solved:
        """On first use, so that an agent never factors a pool that it only relays, nor a whole team at once."""
        statistics = self._statistics
        values, vectors = statistics.spectrum
        covariance = 1 / (1 / self.signal + values[:, None] / self.noise)
        cross = vectors.T @ statistics.cross
        weights = covariance * cross / self.noise

        # At the evidence's own optimum, σ² is the residual for each degree of freedom. Where the floor on the
        # ridge holds it above that, this share of the variance is what the residuals bear out. They
        # flatter the fit, so only three quarters of that cut is taken, on a log scale.
        residual = statistics.square - (weights * (2 * cross - values[:, None] * weights)).sum(0)
        freedom = statistics.count - values @ covariance / self.noise
        borne_out = np.clip(residual / np.maximum(freedom, 1) / self.noise, 1e-8, 1) ** 0.75
        return _Solved(vectors @ weights, self.basis.projector(vectors), covariance, borne_out)

    @cached_property
    def _cholesky(self) -> Array:
        """Of σ² Λ, for the noisiest output. Far quicker than the spectrum, and all that most agents need."""
        gram, ridge = self._statistics.gram, (self.noise / self.signal)[self.noise.argmax()]
        lower: Array = np.linalg.cholesky(gram + ridge * np.eye(len(gram)))
        return lower

    @cached_property
    def _mean(self) -> Callable[[Array], Array]:
        is_single = len(self.noise) == 1
        return self.basis.projector(
            cho_solve((self._cholesky, True), self._statistics.cross) if is_single else self._solved.weights
        )

    @cached_property
    def _factor(self) -> Callable[[Array], Array]:
        return self.basis.projector(lapack.dtrtri(self._cholesky, lower=True)[0].T, np.float32)

    @property
    def scatter(self) -> Array:
        """The variance of the noise, as far as the residuals bear it out."""
        scatter: Array = self.noise * self._solved.borne_out
        return scatter

    def mean(self, x: Array) -> Array:
        """Shape (n, p)."""
        return _in_chunks(self._mean, x)

    def variance(self, x: Array, strictness: float = 1.0) -> Array:
        """Of the function, without the noise. Shape (n, p). `strictness` weighs the formula's first term."""
        return _in_chunks(lambda rows: self._variance(rows, strictness), x)

    def observed_variance(self, x: Array, noisy: Array | bool = True) -> Array:
        """Of a new observation around the mean, with the noise of the `noisy` outputs. Shape (n, p)."""
        variance: Array = (self.variance(x) + self.noise * noisy) * self._solved.borne_out
        return variance

    def leverage(self, x: Array) -> Array:
        """How far each fitted row draws the mean to itself. An error over 1 less this is the one with it left out."""
        leverage: Array = np.minimum(self.variance(x, 0.0) / self.noise, 0.99)
        return leverage

    def factor(self, x: Array, floor: float) -> Array:
        """F in float32, with F Fᵀ the noisiest output's covariance within the basis, over its noise and a `floor`."""
        factor: Array = _in_chunks(self._factor, x) * float(self.noise.max() / (self.noise.max() + floor)) ** 0.5
        return factor

    def _variance(self, x: Array, strictness: float) -> Array:
        square = self._solved.rotated(x) ** 2  # whose sum is φᵀφ
        outside = strictness * np.maximum(self.basis.prior_variance(x) - square.sum(1), 0)
        variance: Array = self.signal * outside[:, None] + square @ self._solved.covariance
        return variance
