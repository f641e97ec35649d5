"""From the `ending` head's smooth fit to the chance of terminating.

A smooth fit to zeros and ones ripples around a sure ending, and a ripple would be a place to wait for its reward. But
a small value may also be a true risk. So each value stands for the share of the team's like steps that ended.
"""

from dataclasses import dataclass

import numpy as np

from agent.gossip.team import Team
from ogmarl.arrays import Array

EDGES = np.array([0.002, 0.005, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])


@dataclass(frozen=True)
class Calibration:
    fitted: Array
    chance: Array

    def __call__(self, fitted: Array) -> Array:
        return np.interp(fitted, self.fitted, self.chance)


UNCALIBRATED = Calibration(np.array([0.0, 1.0]), np.array([0.0, 1.0]))


def calibrate(team: Team, fitted: Array, ended: Array) -> Calibration:
    """Isotonic regression on a histogram, which adds across agents."""
    from scipy.optimize import isotonic_regression  # slow to import

    bins = np.searchsorted(EDGES, fitted)
    own = np.stack([np.bincount(bins, weights, len(EDGES) + 1) for weights in (None, fitted.clip(0, 1), ended)])
    sums = team.spread(team.gather({"histogram": own}))["histogram"]
    count, fitted, ended = sums[:, sums[0] > 0]
    fitted, chance = fitted / count, isotonic_regression(ended / count, weights=count).x
    # Beyond the highest value that was met, the fit is taken at its word.
    return Calibration(np.append(fitted, max(1, fitted[-1]) + 1e-9), np.append(chance, 1))
