"""From the `ending` head's smooth fit to the chance of terminating.

A smooth fit to zeros and ones ripples around a sure ending, and a ripple would be a place to wait for its reward. But
a small value may also be a true risk. So each value stands for the share of the team's like steps that ended.
"""

from dataclasses import dataclass

import numpy as np

from agent.gossip.team import Team
from ogmarl.arrays import Array

EDGES = np.geomspace(1e-4, 0.9, 80)


@dataclass(frozen=True)
class Calibration:
    fitted: Array
    chance: Array
    wary: Array  # in its place for a policy that will collect no more. One that does must go and see.

    def __call__(self, fitted: Array, is_wary: bool) -> Array:
        return np.interp(fitted, self.fitted, self.wary if is_wary else self.chance)


UNCALIBRATED = Calibration(*np.tile([0.0, 1.0], (3, 1)))


def calibrate(team: Team, fitted: Array, ended: Array) -> Calibration:
    """Isotonic regression on a histogram, which adds across agents."""
    from scipy.optimize import isotonic_regression  # slow to import

    bins = np.searchsorted(EDGES, fitted)
    own = np.stack([np.bincount(bins, weights, len(EDGES) + 1) for weights in (None, fitted.clip(0, 1), ended)])
    sums = team.spread(team.gather({"histogram": own}))["histogram"]
    count, fitted, ended = sums[:, sums[0] > 0]
    fitted, chance = fitted / count, isotonic_regression(ended / count, weights=count).x
    # A risk p that was met k times from some value on may begin below it. After n safe steps: p (1 + pn/k)^(−k).
    wary = chance.copy()
    if first := int((chance > 0).argmax()):
        met, tried = ended.sum(), count[first:].sum()
        between = count[:first][::-1].cumsum()[::-1] - count[:first] / 2
        wary[:first] = min(met / tried, chance[first]) * (1 + between / tried) ** -met
    # Beyond the highest value that was met, the fit is taken at its word.
    return Calibration(np.append(fitted, max(1, fitted[-1]) + 1e-9), np.append(chance, 1), np.append(wary, 1))
