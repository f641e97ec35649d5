"""Features for a reward that is flat but for small spots: a fine grid over the two columns that tell most of it."""

import numpy as np

from agent.model.gp.basis import Basis
from agent.model.gp.features import Grid
from agent.model.moments import Moments, plausible_box, reciprocal
from ogmarl.arrays import Array, Arrays
from ogmarl.contract.spaces import Spaces

FINE, COARSE = 29, 9  # points along each of those columns, and along each action for what it costs
OVERLAP = 0.84  # the lengthscale, in steps of the grid


def telling_columns(tuned: Basis, spaces: Spaces, present: int) -> Array:
    """Of the observation: those along which a tuned kernel changes fastest, before a step or after it."""
    theta, size = tuned.theta, spaces.observation.size
    pace = np.zeros(len(tuned.gain))
    mixed = (np.eye(len(theta["mixing.1"])) + theta["mixing.1"]) * np.exp(-theta["log_lengths.1"])
    pace[tuned.blocks[1].columns] = (mixed**2).sum(1)
    pace *= tuned.gain > 0
    return np.sort(np.argsort(-(pace[:size] + pace[-size:])[:present], kind="stable")[:2])


def spot_basis(columns: Array, spaces: Spaces, moments: Moments) -> Basis:
    """It has no trend, so it is unsure of every place that nobody has visited."""
    size, actions, box = spaces.observation.size, spaces.action.size, plausible_box(spaces.observation, moments)
    low, high = np.hstack([box, [spaces.action.low, spaces.action.high], box])
    grids = [((size + actions + columns).tolist(), FINE), *(([size + i], COARSE) for i in range(actions))]
    theta: Arrays = {"log_weights": np.zeros(len(grids))}
    for i, (over, count) in enumerate(grids):
        theta[f"axes.{i}"] = np.tile(np.linspace(-1, 1, count), (len(over), 1))
        theta[f"log_lengths.{i}"] = np.full(len(over), np.log(OVERLAP * (1 + bool(i) / 2) * 2 / (count - 1)))
    return Basis((low + high) / 2, 2 * reciprocal(high - low), tuple(Grid(over) for over, _ in grids), theta)
