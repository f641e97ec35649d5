"""The sums that a sparse GP needs of its data. They add across agents."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from agent.model.gp.basis import Basis
from ogmarl.arrays import Array

CHUNK = 256  # rows featurised at once, which bounds memory and stays in the cache


@lru_cache(maxsize=16)
def _upper(size: int) -> Array:
    return ~np.tri(size, k=-1, dtype=bool)


@dataclass(frozen=True)
class Statistics:
    """Divided by the noise, `gram` and `cross` are the natural parameters of the likelihood."""

    gram: Array  # ΦᵀΦ, (m, m)
    cross: Array  # ΦᵀY, (m, p)
    square: Array  # ΣY², (p,)
    prior: float  # Σ k(x, x)
    count: float

    @classmethod
    def of(cls, basis: Basis, x: Array, y: Array) -> Statistics:
        gram, cross = np.zeros((basis.size, basis.size)), np.zeros((basis.size, y.shape[1]))
        for start in range(0, len(x), CHUNK):
            phi = basis.features(x[start : start + CHUNK])
            gram += phi.T @ phi
            cross += phi.T @ y[start : start + CHUNK]
        return cls(gram, cross, (y * y).sum(0), basis.prior_variance(x).sum(), len(x))

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        """λ and U, with ΦᵀΦ = U diag(λ) Uᵀ. This one factorisation serves every output and noise level."""
        values, vectors = np.linalg.eigh(self.gram)
        return np.maximum(values, 0), vectors

    def pack(self) -> Array:
        """One float64 vector, with only the upper triangle of `gram`."""
        triangle = self.gram[_upper(len(self.gram))]
        return np.concatenate([triangle, self.cross.ravel(), self.square, [self.prior, self.count]])

    @classmethod
    def unpack(cls, vector: Array, size: int) -> Statistics:
        triangle, rest = np.split(vector[:-2], [size * (size + 1) // 2])
        gram = np.empty((size, size))
        gram[_upper(size)] = gram.T[_upper(size)] = triangle
        rows = rest.reshape(size + 1, -1).copy()
        return cls(gram, rows[:-1], rows[-1], float(vector[-2]), float(vector[-1]))
