"""Coarse correlated equilibria of finite games. `payoffs` has an axis of players, then one for each one's choices."""

import numpy as np

from ogmarl.arrays import Array
from ogmarl.errors import Failure

NEGLIGIBLE = 1e-9


def deviations(payoffs: Array) -> list[Array]:
    """For each player, a row for each fixed choice: what it gains over each profile by playing that instead."""
    return [
        np.stack([(np.take(own, [choice], axis=i) - own).ravel() for choice in range(own.shape[i])])
        for i, own in enumerate(payoffs)
    ]


def gains(payoffs: Array, distribution: Array) -> Array:
    """The most that each player can gain by leaving the draw. None is above 0 at an equilibrium."""
    return np.array([(rows @ distribution.ravel()).max() for rows in deviations(payoffs)])


def best_cce(payoffs: Array) -> Array:
    """The equilibrium of the greatest welfare, as a distribution over profiles."""
    from scipy.optimize import linprog  # slow to import

    # The solver's tolerances are absolute, so each player's rows are freed of its units.
    rows = np.concatenate([own / (np.abs(own).max() or 1) for own in deviations(payoffs)])
    welfare = payoffs.sum(0).ravel()
    cost = (welfare.max() - welfare) / (np.ptp(welfare) or 1)
    result = linprog(cost, rows, np.zeros(len(rows)), np.ones((1, len(cost))), [1], method="highs")
    if result.x is None:
        raise Failure(f"no equilibrium was found: {result.message}")
    weights = np.where(result.x > NEGLIGIBLE, result.x, 0)
    distribution: Array = weights.reshape(payoffs.shape[1:]) / weights.sum()
    return distribution
