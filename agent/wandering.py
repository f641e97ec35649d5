"""Random actions for the warm-up."""

from collections.abc import Callable

import numpy as np
from scipy.special import erf

from ogmarl.arrays import Array
from ogmarl.spaces import Spaces

HOLDS = (1, 3, 8)  # steps for which each part of a random action lasts


def wander(spaces: Spaces, step: int, rng: Callable[..., np.random.Generator]) -> Array:
    """Uniform at each step, but persistent in time: white noise would only shake a body on the spot."""
    noise = sum(rng("wander", hold, step // hold).standard_normal(spaces.action.size) for hold in HOLDS)
    return spaces.from_unit(erf(noise / np.sqrt(2 * len(HOLDS))))
