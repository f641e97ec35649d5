"""Features for a reward that is flat but for small spots: a fine grid over the two columns that tell most of it."""

import itertools

import numpy as np

from agent.gossip.team import Team
from agent.model.gp.basis import Basis
from agent.model.gp.features import Grid
from agent.model.gp.posterior import Posterior
from agent.model.moments import Moments, plausible_box, reciprocal
from ogmarl.arrays import Array, Arrays
from ogmarl.contract.spaces import Spaces

FINE, COARSE = 29, 9  # points along each of those columns, and along each action for what it costs
CANDIDATES, CELLS = 6, 20
OVERLAP = 0.84  # the lengthscale, in steps of the grid


def telling_columns(team: Team, fitted: Posterior, x: Array, y: Array, box: Array, present: int) -> Array:
    """The two of the first `present` columns of the next observation in whose histogram the reward varies most.

    That is without what the action costs. Of many columns, only those that the `fitted` kernel minds most compete.
    """
    basis, size = fitted.basis, box.shape[1]
    mixed = (np.eye(len(basis.theta["mixing.1"])) + basis.theta["mixing.1"]) * np.exp(-basis.theta["log_lengths.1"])
    pace = np.bincount(basis.blocks[1].columns, (mixed**2).sum(1), len(basis.gain)) * (basis.gain > 0)
    minded = np.sort(np.argsort(-(pace[:size] + pace[-size:])[:present], kind="stable")[:CANDIDATES])
    pairs = list(itertools.combinations(minded, 2)) or [(0, 0)]

    in_the_middle = np.tile(basis.centre, (len(x), 1))
    in_the_middle[:, size:-size] = x[:, size:-size]
    rest = (y - fitted.mean(in_the_middle))[:, 0] if len(x) else y[:, 0]
    cells = ((x[:, -size:] - box[0]) * reciprocal(box[1] - box[0]) * CELLS).clip(0, CELLS - 1).astype(int)
    own = [
        [np.bincount(CELLS * cells[:, i] + cells[:, j], each, CELLS**2) for i, j in pairs]
        for each in (None, rest, rest**2)
    ]
    count, total, square = team.gather({"histograms": np.array(own)})["histograms"]
    agreement = ((total**2 - square) / np.maximum(count, 1)).sum(1)  # of different rows in one cell
    return team.spread({"columns": np.array(pairs[agreement.argmax()])})["columns"].astype(int)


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
