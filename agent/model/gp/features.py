"""The kinds of features. Formulas are written once for two libraries, `xp`: NumPy predicts, torch differentiates."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar, Protocol

JITTER = 1e-6
Theta = Mapping[str, Any]


class Features(Protocol):
    """φ(u) = L⁻¹ raw(u), over some columns u of the scaled input. Its weights have a standard normal prior."""

    has_trend: ClassVar[bool]  # whether it says anything of places far from the data

    @property
    def columns(self) -> list[int]: ...
    def raw(self, u: Any, theta: Theta, xp: Any) -> Any: ...
    def whitener(self, theta: Theta, xp: Any) -> Any: ...
    def prior_variance(self, u: Any, xp: Any) -> Any: ...


@dataclass(frozen=True)
class Linear:
    columns: list[int]
    has_trend: ClassVar[bool] = True

    def raw(self, u: Any, theta: Theta, xp: Any) -> Any:
        return xp.concatenate([u, xp.ones_like(u[:, :1])], axis=1) / (u.shape[1] + 1) ** 0.5

    def whitener(self, theta: Theta, xp: Any) -> Any:
        return xp.eye(len(self.columns) + 1, dtype=xp.float64)

    def prior_variance(self, u: Any, xp: Any) -> Any:
        return (self.raw(u, {}, xp) ** 2).sum(1)


def _whitener(k: Any, xp: Any) -> Any:
    return xp.linalg.inv(xp.linalg.cholesky(k + JITTER * xp.eye(len(k), dtype=xp.float64)))


def _rbf(xp: Any, square: Any) -> Any:
    return xp.exp(-0.5 * square)


def _matern(xp: Any, square: Any) -> Any:
    r = xp.sqrt(5 * square + 1e-18)
    return (1 + r + r * r / 3) * xp.exp(-r)


# Unit-variance stationary kernels, as functions of the squared distance in lengthscales.
PROFILES: dict[str, Callable[[Any, Any], Any]] = {"rbf": _rbf, "matern": _matern}


@dataclass(frozen=True)
class InducingPoints:
    """raw(u) = k(u, Z) and k(Z, Z) + εI = L Lᵀ. Its parameters are the `points` Z and the `log_lengths`.

    With a `mixing` matrix M, distances are between rows of u (I + M), so that k can follow a difference of columns.
    """

    profile: str
    columns: list[int]
    has_trend: ClassVar[bool] = False

    def raw(self, u: Any, theta: Theta, xp: Any) -> Any:
        """‖a − b‖² = [a, ‖a‖², 1] · [−2b, 1, ‖b‖²] is one product."""
        inverse = xp.exp(-theta["log_lengths"])
        a, b = (
            (each + each @ theta["mixing"] if "mixing" in theta else each) * inverse for each in (u, theta["points"])
        )
        left = xp.concatenate([a, (a * a).sum(1)[:, None], xp.ones_like(a[:, :1])], axis=1)
        right = xp.concatenate([-2 * b, xp.ones_like(b[:, :1]), (b * b).sum(1)[:, None]], axis=1)
        # The upper bound keeps products of kernel values clear of subnormal numbers, which are slow.
        return PROFILES[self.profile](xp, xp.clip(left @ right.T, 0.0, 200.0))

    def whitener(self, theta: Theta, xp: Any) -> Any:
        return _whitener(self.raw(theta["points"], theta, xp), xp)

    def prior_variance(self, u: Any, xp: Any) -> Any:
        return xp.ones_like(u[:, 0])


@dataclass(frozen=True)
class Grid:
    """An RBF kernel's inducing points at every combination of the `axes`. It is a product over them, so it is quick."""

    columns: list[int]
    has_trend: ClassVar[bool] = False

    def raw(self, u: Any, theta: Theta, xp: Any) -> Any:
        product, *others = (self._along(i, u[:, i], theta, xp) for i in range(len(self.columns)))
        for k in others:
            product = (product[:, :, None] * k[:, None]).reshape(len(u), product.shape[1] * k.shape[1])
        return product

    def whitener(self, theta: Theta, xp: Any) -> Any:
        return reduce(xp.kron, (_whitener(self._along(i, axis, theta, xp), xp) for i, axis in enumerate(theta["axes"])))

    def prior_variance(self, u: Any, xp: Any) -> Any:
        return xp.ones_like(u[:, 0])

    def _along(self, i: int, u: Any, theta: Theta, xp: Any) -> Any:
        distance = (u[:, None] - theta["axes"][i]) * xp.exp(-theta["log_lengths"][i])
        return _rbf(xp, xp.clip(distance**2, 0.0, 100.0))
