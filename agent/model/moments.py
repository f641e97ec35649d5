"""The scales of a group's data, agreed from sums alone."""

from dataclasses import dataclass

import numpy as np

from agent.data.transitions import Transitions
from agent.gossip.team import Team
from ogmarl.arrays import Array, Arrays
from ogmarl.contract.spaces import Space


@dataclass(frozen=True)
class Moments:
    """Means and standard deviations of each of `quantities`, and the correlation of the inputs.

    A deviation is exactly 0 for a column that has been constant.
    """

    count: int
    mean: Arrays
    deviation: Arrays
    correlation: Array

    def draw(self, columns: list[int], count: int, rng: np.random.Generator) -> Array:
        """Standardised inputs with the data's correlation. None of them is anybody's sample."""
        values, vectors = np.linalg.eigh(self.correlation[np.ix_(columns, columns)])
        drawn: Array = rng.standard_normal((count, len(columns))) @ (vectors * np.sqrt(np.maximum(values, 0))).T
        return drawn

    def spread(self, size: int, count: int, rng: np.random.Generator) -> Array:
        """Draws of the first `size` inputs less their means, in their own units."""
        return self.draw(list(range(size)), count, rng) * self.deviation["inputs"][:size]


def plausible_box(space: Space, moments: Moments) -> Array:
    """Rows low and high: the observation's bounds, cut down to the team's data where they are very loose."""
    both = np.array([moments.mean["inputs"], moments.deviation["inputs"]])
    before, after = both[:, : space.size], both[:, -space.size :]
    mean, deviation = np.where(after[1] > 0, after, before)  # a task of one step may always end in the same place
    bounds = np.array([space.low, space.high])
    near_data = np.clip([mean - 3 * deviation, mean + 3 * deviation], *bounds)
    return np.where(space.high - space.low <= 40 * deviation, bounds, near_data)


def reciprocal(deviation: Array) -> Array:
    """1/deviation, or 0 for a constant column, which then has no say."""
    return np.divide(1.0, deviation, out=np.zeros_like(deviation), where=deviation > 0)


def quantities(data: Transitions) -> Arrays:
    """The inputs, the outputs of each head under its name, and what else the scales depend on."""
    view, ended = data.view, data.terminated
    return {
        "inputs": data.inputs,
        "dynamics": view.change(data.observation, data.next_observation),
        "reward": (data.reward * ~ended)[:, None],
        "ending": np.stack([ended, data.reward * ended], axis=1),
        "any_reward": data.reward[:, None],
        "at_bound": (data.next_observation[:, None, : view.size] == view.bounds).any(1),
    }


def agree_on_moments(team: Team, data: Transitions) -> Moments:
    """Two passes, so that a small spread around a large mean survives rounding."""
    columns = quantities(data)
    sums = {name: values.sum(0, dtype=np.float64) for name, values in columns.items()}
    sums = team.spread(team.gather(sums | {"count": np.array(len(data))}))
    count = round(sums.pop("count").item())
    mean = {name: total / max(count, 1) for name, total in sums.items()}

    centred = {name: values - mean[name] for name, values in columns.items()}
    squares = {name: (values * values).sum(0) for name, values in centred.items()}
    squares = team.spread(team.gather(squares | {"products": centred["inputs"].T @ centred["inputs"]}))
    covariance = squares.pop("products") / max(count, 1)
    deviation = {name: np.sqrt(total / max(count, 1)) for name, total in squares.items()}
    for name, values in deviation.items():
        values[values <= 1e-11 * np.abs(mean[name])] = 0
    gain = reciprocal(deviation["inputs"])
    return Moments(count, mean, deviation, covariance * gain * gain[:, None])
