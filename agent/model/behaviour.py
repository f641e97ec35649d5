"""What acted in an agent's log, as a GP of the action."""

from dataclasses import replace

import numpy as np

from agent.data.states import as_states
from agent.data.transitions import Transitions
from agent.gossip.team import Team
from agent.model.gp.evidence import best_noise
from agent.model.gp.posterior import Posterior
from agent.model.gp.statistics import Statistics
from agent.model.kernel import Kernel
from agent.model.moments import agree_on_moments, reciprocal
from agent.model.tuning import TUNING_ROWS, tune
from ogmarl.arrays import Array
from ogmarl.contract.view import View
from ogmarl.tasks import Term

LINEAR, CURVED = Term("linear", ("observation",)), Term("matern", ("observation",))
POINTS = 64
LENGTHS = 0, 1, 2, 4  # of memory. A PID's action follows from its last one and two past steps.
LEAST_ROWS = 4  # for each column of a state that remembers


class Behaviour:
    """Actions lie in [−1, 1]. `chance` is the deviation of each that the state leaves unexplained."""

    def __init__(self, states: Transitions, is_linear: bool, rng: np.random.Generator) -> None:
        self.view, self.states, self.is_linear = states.view, states.observation, is_linear
        unit = states.spaces.to_unit(states.action)
        self._mean, self._deviation = unit.mean(0), unit.std(0)
        kept = (np.abs(unit) < 1).all(1) | (not is_linear)  # an action at its bound hides what a linear law asked for
        x, y = states.inputs[kept], ((unit - self._mean) * reciprocal(self._deviation))[kept]
        kernel = Kernel((LINEAR,) if is_linear else (LINEAR, CURVED), states.spaces)
        basis = kernel.basis(agree_on_moments(Team(), states), POINTS, rng, None)
        basis = basis if is_linear else tune(Team(), [basis], x, y, TUNING_ROWS / len(x), rng)
        statistics = Statistics.of(basis, x, y)
        self._posterior = Posterior(basis, statistics, best_noise(statistics, basis.strictness))
        missed = (self(self.states).clip(-1, 1) - unit).std(0)
        self.chance = np.maximum(missed, self._deviation * np.sqrt(self._posterior.scatter))

    def __call__(self, state: Array) -> Array:
        """Before it is clipped. It reads only the first columns of a state that remembers more."""
        unit: Array = self._mean + self._deviation * self._posterior.mean(state)
        return unit


def behaviours(log: Transitions, view: View, most: int, rng: np.random.Generator) -> list[Behaviour]:
    """From the plainest on, each that leaves at most half as much to chance as the one before.

    Their episodes begin as if the usual action had been in force.
    """
    found: list[Behaviour] = []
    for length in (length for length in LENGTHS if length <= most):
        states, _, is_usable = as_states(replace(view, steps=np.array(length), usual=log.action.mean(0)), log)
        states = states[is_usable & (log.depth >= length)]
        for is_linear in (
            (True, False) if len(states) > LEAST_ROWS * states.spaces.observation.size * bool(length) else ()
        ):
            behaviour = Behaviour(states, is_linear, rng)
            if not found or 2 * behaviour.chance.sum() < found[-1].chance.sum():
                found.append(behaviour)
    return found
