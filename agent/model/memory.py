"""How many past steps a group's state must hold, by the pooled evidence of a small model."""

from dataclasses import replace

import numpy as np

from agent.data.states import as_states
from agent.data.transitions import Transitions
from agent.gossip.team import Team
from agent.model.gp.basis import Basis
from agent.model.gp.evidence import best_noise
from agent.model.gp.features import Linear
from agent.model.gp.statistics import Statistics
from agent.model.heads import CAUSES, training_set
from agent.model.kernel import Kernel
from agent.model.moments import agree_on_moments
from agent.model.tuning import TUNING_ROWS, tune
from ogmarl.arrays import Array
from ogmarl.contract.view import View
from ogmarl.tasks import Term

POINTS, TUNED_POINTS = 48, 128
SETTLED = 600  # rows, beyond which a need for memory is not confirmed again
FLOOR = 0.02  # of a change's variance: an error below this is no reason to remember
GAIN, KEPT_GAIN = 0.35, 0.1  # the least fall in the log of an error, for more memory and for keeping what there is


def agree_on_memory(team: Team, log: Transitions, view: View, most: int, rng: np.random.Generator) -> int:
    """`view.steps` is the length so far. Each fit looks at most twice as far back as that, or four steps.

    Past steps also make up for a kernel that is too plain, so a tuned one must confirm that there is any need.
    """
    view = replace(view, **team.spread({"steps": view.steps}))  # a member that was away may have another
    lengths = sorted({min(most, length) for length in (0, 1, 2, 3, 4, int(view.steps), 2 * int(view.steps))})
    states, _, is_usable = as_states(replace(view, steps=np.array(lengths[-1])), log)
    moments = agree_on_moments(team, data := states[is_usable])
    if not (varies := moments.deviation["dynamics"] > 0).any():
        return 0
    width, step = data.spaces.observation.size, view.size + len(view.safe)
    now = (*range(view.present), *range(width, width + len(view.safe)))
    kernel = Kernel((Term("matern", CAUSES, only=now), Term("linear", CAUSES, only=now)), data.spaces)
    past = [Linear(list(range(start, start + step))) for start in range(view.present, width, step)]
    x, y = training_set("dynamics", data, moments)

    def drawn(points: int) -> Basis:
        return Basis.from_arrays(kernel.blocks, team.spread(kernel.basis(moments, points, rng, None).arrays()))

    def choose(present: Basis) -> int:
        weights = np.append(present.theta["log_weights"], [present.theta["log_weights"].max()] * len(past))
        basis = replace(present, blocks=(*present.blocks, *past), theta={**present.theta, "log_weights": weights})
        sums, chosen = (
            Statistics.unpack(team.gather({"sums": Statistics.of(basis, x, y).pack()})["sums"], basis.size),
            0,
        )
        if team.leads:
            sizes = [basis.size - (lengths[-1] - length) * (step + 1) for length in lengths]
            nested = (replace(sums, gram=sums.gram[:size, :size], cross=sums.cross[:size]) for size in sizes)
            errors = np.log([_held_out_error(each)[varies] + FLOOR for each in nested])
            loss = (errors - errors.min(0)).max(1)
            enough = loss - loss.min() < np.where(np.less(lengths, view.steps), KEPT_GAIN, GAIN)
            chosen = lengths[enough.argmax()]
        return int(team.spread({"steps": np.array(chosen)})["steps"])

    chosen = choose(drawn(POINTS))
    if not chosen or (view.steps and moments.count > SETTLED):
        return chosen
    points = int(np.clip(moments.count // 8, POINTS // 2, TUNED_POINTS))
    return choose(tune(team, [drawn(points)], x, y, TUNING_ROWS / moments.count, rng))


def _held_out_error(sums: Statistics) -> Array:
    """By generalised cross-validation, at the ridge that the evidence prefers."""
    (values, vectors), (noise, signal) = sums.spectrum, best_noise(sums, 0.0)
    inverse, cross = 1 / (values[:, None] + noise / signal), (vectors.T @ sums.cross) ** 2
    residual = sums.square - (cross * inverse * (2 - values[:, None] * inverse)).sum(0)
    error: Array = sums.count * np.maximum(residual, 0) / np.maximum(sums.count - values @ inverse, 1e-3) ** 2
    return error
