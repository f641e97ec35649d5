"""How many past steps a group's state must hold, by the pooled evidence of a small model."""

from dataclasses import replace

import numpy as np

from agent.data.states import as_states
from agent.data.transitions import Transitions
from agent.gossip.team import Team
from agent.model.gp.basis import Basis
from agent.model.gp.evidence import best_noise
from agent.model.gp.features import InducingPoints, Linear
from agent.model.gp.statistics import Statistics
from agent.model.heads import training_set
from agent.model.moments import agree_on_moments, reciprocal
from ogmarl.arrays import Array
from ogmarl.contract.view import View

POINTS = 48
FLOOR = 0.01  # of a change's variance: an error below this is no reason to remember
GAIN, KEPT_GAIN = 0.25, 0.1  # the least fall in the log of the error, for more memory and for keeping what there is


def agree_on_memory(team: Team, log: Transitions, view: View, most: int, rng: np.random.Generator) -> int:
    """`view.steps` is the length so far. Each fit looks at most twice as far back as that, or four steps."""
    lengths = sorted({min(most, length) for length in (0, 1, 2, 3, 4, max(4, 2 * int(view.steps)))})
    states, _, is_usable = as_states(replace(view, steps=np.array(lengths[-1])), log)
    moments = agree_on_moments(team, data := states[is_usable])
    width, step = data.spaces.observation.size, view.size + len(view.safe)
    now = [*range(view.present), *range(width, width + len(view.safe))]
    past = [Linear(list(range(start, start + step))) for start in range(view.present, width, step)]
    theta = team.spread({"points.0": moments.draw(now, POINTS, rng)})
    theta |= {"log_lengths.0": np.full(len(now), np.log(2 * len(now)) / 2), "log_weights": np.zeros(2 + len(past))}
    scales = moments.mean["inputs"], reciprocal(moments.deviation["inputs"])
    basis = Basis(*scales, (InducingPoints("matern", now), Linear(now), *past), theta)
    own = Statistics.of(basis, *training_set("dynamics", data, moments))
    sums, chosen = Statistics.unpack(team.gather({"sums": own.pack()})["sums"], basis.size), 0

    if team.leads and (varies := moments.deviation["dynamics"] > 0).any():
        sizes = [basis.size - (lengths[-1] - length) * (step + 1) for length in lengths]
        nested = (replace(sums, gram=sums.gram[:size, :size], cross=sums.cross[:size]) for size in sizes)
        errors = np.log([_held_out_error(each)[varies] + FLOOR for each in nested])
        loss = (errors - errors.min(0)).sum(1) / varies.sum() ** 0.5
        chosen = next(
            k
            for k, lost in zip(lengths, loss - loss.min(), strict=True)
            if lost < (KEPT_GAIN if k < view.steps else GAIN)
        )
    return int(team.spread({"steps": np.array(chosen)})["steps"])


def _held_out_error(sums: Statistics) -> Array:
    """By generalised cross-validation, at the ridge that the evidence prefers."""
    (values, vectors), (noise, signal) = sums.spectrum, best_noise(sums, 0.0)
    inverse, cross = 1 / (values[:, None] + noise / signal), (vectors.T @ sums.cross) ** 2
    residual = sums.square - (cross * inverse * (2 - values[:, None] * inverse)).sum(0)
    error: Array = sums.count * np.maximum(residual, 0) / np.maximum(sums.count - values @ inverse, 1e-3) ** 2
    return error
