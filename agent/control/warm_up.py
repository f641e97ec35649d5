"""The warm-up: persistent random actions, and once there is a model, those among them that would teach most."""

from collections.abc import Callable

import numpy as np
from scipy.special import erf

from agent.rollout.imagination import Imagination
from ogmarl.arrays import Array

HOLDS = (1, 3, 8)  # steps for which each part of a random action lasts
CANDIDATES, LOOKAHEAD, COMMITTED = 40, 14, 7
REMEMBERED = 128  # planned steps that later ones keep away from
LONGEST_ROUTE = 500


def wandering(noise: Callable[[int], Array]) -> Array:
    """Uniform in [−1, 1] at each step, but persistent in time: white noise would only shake a body on the spot.

    `noise(hold)` is standard normal, and changes every `hold` steps.
    """
    unit: Array = erf(sum(map(noise, HOLDS)) / np.sqrt(2 * len(HOLDS)))
    return unit


def plan_route(imagination: Imagination, length: int) -> Array:
    """Actions in [−1, 1] for the next steps, chosen a few at a time by their information gain.

    With F the steps' factors of the posterior covariance over the noise, and G those of the steps already planned,
    the gain is ½ log det(I + F Fᵀ − F Gᵀ (I + G Gᵀ)⁻¹ G Fᵀ). So a route does not visit one unknown place twice.
    """
    rng, size = imagination.rng, imagination.world.spaces.action.size
    start, route = imagination.present, []
    planned: list[Array] = []

    def noise(hold: int) -> Array:
        return rng.standard_normal((LOOKAHEAD, CANDIDATES, size))[np.arange(LOOKAHEAD) // hold]

    for _ in range(0, min(length, LONGEST_ROUTE), COMMITTED):
        units = wandering(noise)
        steps = imagination.follow(np.tile(start, (CANDIDATES, 1)), units)
        factors = imagination.world.unknowns(*steps).reshape(LOOKAHEAD, CANDIDATES, -1).swapaxes(0, 1)
        covariance = np.eye(LOOKAHEAD) + factors @ factors.mT
        if planned:
            earlier = np.concatenate(planned)[-REMEMBERED:]
            shared = factors @ earlier.T
            covariance -= shared @ np.linalg.inv(np.eye(len(earlier)) + earlier @ earlier.T) @ shared.mT
        best = np.linalg.slogdet(covariance).logabsdet.argmax()
        route.append(units[:COMMITTED, best])
        planned.append(factors[best, :COMMITTED].copy())
        start = steps[2].reshape(LOOKAHEAD, CANDIDATES, -1)[COMMITTED - 1, best]
    return np.concatenate(route)
