"""A head's features φ(x): blocks of them side by side, each whitened and weighted."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from agent.model.gp.features import Features, Theta
from ogmarl.arrays import Array, Arrays

COVERED_COLUMNS = 8


def _without_dust(values: Array, dtype: type) -> Array:
    """In float32, products of tiny numbers would be subnormal, which is slow."""
    return values if dtype is np.float64 else values.astype(dtype) + np.float32(1e-9) - np.float32(1e-9)


@dataclass(frozen=True)
class Basis:
    """`theta` holds the blocks' `log_weights`, and block i's own parameters under names that end in `.i`.

    Points and lengthscales are in the units of the scaled input, u = (x − centre) · gain.
    """

    centre: Any
    gain: Any
    blocks: tuple[Features, ...]
    theta: Mapping[str, Any]
    xp: Any = np

    @classmethod
    def from_arrays(cls, blocks: tuple[Features, ...], arrays: Arrays) -> Basis:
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
            weight**2 * block.prior_variance(self._scaled(block, x), self.xp)
            for block, weight in zip(self.blocks, self._weights, strict=True)
        )

    def projector(self, matrix: Array, dtype: type = np.float64) -> Callable[[Array], Array]:
        """The function x ↦ φ(x) @ matrix, with the whitening folded into the matrix once."""
        folded, start = np.empty(matrix.shape), 0
        for whitener in self._whiteners:
            rows = slice(start, start := start + len(whitener))
            np.matmul(whitener.T, matrix[rows], out=folded[rows])
        folded = _without_dust(folded, dtype)
        return lambda x: _without_dust(np.concatenate(self._kernels(x), axis=1), dtype) @ folded

    @cached_property
    def _weights(self) -> Any:
        """Amplitudes whose squares sum to one."""
        weights = self.xp.exp(self.theta["log_weights"])
        return weights / self.xp.sqrt((weights**2).sum())

    @cached_property
    def _thetas(self) -> list[Theta]:
        suffixes = (f".{i}" for i in range(len(self.blocks)))
        return [{key.removesuffix(own): v for key, v in self.theta.items() if key.endswith(own)} for own in suffixes]

    @cached_property
    def _whiteners(self) -> list[Any]:
        """Each block's amplitude times its L⁻¹."""
        return [self._weights[i] * block.whitener(self._thetas[i], self.xp) for i, block in enumerate(self.blocks)]

    def _kernels(self, x: Any) -> list[Any]:
        return [block.raw(self._scaled(block, x), self._thetas[i], self.xp) for i, block in enumerate(self.blocks)]

    def _scaled(self, block: Features, x: Any) -> Any:
        return (x[:, block.columns] - self.centre[block.columns]) * self.gain[block.columns]
