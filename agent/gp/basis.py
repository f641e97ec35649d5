"""Whitened features of a sum of kernels: φ(x) = L⁻¹ k(Z, x), with k(Z, Z) + εI = L Lᵀ for each term.

The formulas are written once for two array libraries, `xp`: NumPy to predict, torch to differentiate.
"""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ogmarl.arrays import Array, Arrays

JITTER = 1e-6
COVERED_COLUMNS = 8


def _rbf(xp: Any, square: Any) -> Any:
    return xp.exp(-0.5 * square)


def _matern(xp: Any, square: Any) -> Any:
    r = xp.sqrt(5 * square + 1e-18)
    return (1 + r + r * r / 3) * xp.exp(-r)


# Unit-variance stationary kernels, as functions of the squared distance in lengthscales.
PROFILES: dict[str, Callable[[Any, Any], Any]] = {"rbf": _rbf, "matern": _matern}


@dataclass(frozen=True)
class Block:
    """One term of the kernel, over some columns of the scaled input."""

    kind: str
    columns: list[int]


@dataclass(frozen=True)
class Basis:
    """`theta` holds the terms' `log_weights` and, for stationary term i, `points.i` and `log_lengths.i`.

    Points and lengthscales are in the units of the scaled input, u = (x − centre) · gain.
    """

    centre: Any
    gain: Any
    blocks: tuple[Block, ...]
    theta: Mapping[str, Any]
    xp: Any = np

    @classmethod
    def from_arrays(cls, blocks: tuple[Block, ...], arrays: Arrays) -> Basis:
        theta = {key: arrays[key] for key in sorted(arrays.keys() - {"centre", "gain"})}
        return cls(arrays["centre"], arrays["gain"], blocks, theta)

    def arrays(self) -> Arrays:
        return {"centre": self.centre, "gain": self.gain, **dict(sorted(self.theta.items()))}

    @property
    def strictness(self) -> float:
        """How far to count the prior variance that the inducing points leave out.

        In full, where they can cover the input. In many dimensions they cannot, and counting it all would
        flatten the model and make every step look new.
        """
        return min(1.0, (COVERED_COLUMNS / max(len(block.columns) for block in self.blocks)) ** 3)

    @cached_property
    def size(self) -> int:
        return sum(len(whitener) for whitener in self._whiteners)

    @cached_property
    def fingerprint(self) -> bytes:
        arrays = self.arrays().values()
        return hashlib.sha256(repr(self.blocks).encode() + b"".join(a.tobytes() for a in arrays)).digest()

    def features(self, x: Any) -> Any:
        """φ(x), of shape (n, size)."""
        return self.xp.concatenate(
            [k @ whitener.T for k, whitener in zip(self._kernels(x), self._whiteners, strict=True)], axis=1
        )

    def prior_variance(self, x: Any) -> Any:
        """k(x, x), of shape (n,)."""
        return sum(
            weight**2 * ((self._linear(block, x) ** 2).sum(1) if block.kind == "linear" else 1 + 0 * x[:, 0])
            for block, weight in zip(self.blocks, self._weights, strict=True)
        )

    def projector(self, matrix: Array) -> Callable[[Array], Array]:
        """The function x ↦ φ(x) @ matrix, with the whitening folded into the matrix once."""
        folded, start = np.empty(matrix.shape), 0
        for whitener in self._whiteners:
            rows = slice(start, start := start + len(whitener))
            np.matmul(whitener.T, matrix[rows], out=folded[rows])
        return lambda x: np.concatenate(self._kernels(x), axis=1) @ folded

    @cached_property
    def _weights(self) -> Any:
        """Amplitudes whose squares sum to one."""
        weights = self.xp.exp(self.theta["log_weights"])
        return weights / self.xp.sqrt((weights**2).sum())

    @cached_property
    def _whiteners(self) -> list[Any]:
        """Each term's amplitude times its L⁻¹."""
        xp, whiteners = self.xp, []
        for i, block in enumerate(self.blocks):
            if block.kind == "linear":
                whitener = xp.eye(len(block.columns) + 1, dtype=xp.float64)
            else:
                k = self._stationary(i, self.theta[f"points.{i}"])
                whitener = xp.linalg.inv(xp.linalg.cholesky(k + JITTER * xp.eye(len(k), dtype=xp.float64)))
            whiteners.append(self._weights[i] * whitener)
        return whiteners

    def _kernels(self, x: Any) -> list[Any]:
        return [
            self._linear(block, x) if block.kind == "linear" else self._stationary(i, self._scaled(block, x))
            for i, block in enumerate(self.blocks)
        ]

    def _scaled(self, block: Block, x: Any) -> Any:
        return (x[:, block.columns] - self.centre[block.columns]) * self.gain[block.columns]

    def _linear(self, block: Block, x: Any) -> Any:
        u = self._scaled(block, x)
        return self.xp.concatenate([u, self.xp.ones_like(u[:, :1])], axis=1) / (u.shape[1] + 1) ** 0.5

    def _stationary(self, i: int, u: Any) -> Any:
        """k(u, Z) of term i, with ‖a − b‖² = [a, ‖a‖², 1] · [−2b, 1, ‖b‖²] as one product."""
        xp = self.xp
        inverse = xp.exp(-self.theta[f"log_lengths.{i}"])
        a, b = u * inverse, self.theta[f"points.{i}"] * inverse
        left = xp.concatenate([a, (a * a).sum(1)[:, None], xp.ones_like(a[:, :1])], axis=1)
        right = xp.concatenate([-2 * b, xp.ones_like(b[:, :1]), (b * b).sum(1)[:, None]], axis=1)
        # The upper bound keeps products of kernel values clear of subnormal numbers, which are slow.
        return PROFILES[self.blocks[i].kind](xp, xp.clip(left @ right.T, 0.0, 200.0))
