"""Adam on one flat array, in place."""

import numpy as np

from ogmarl.arrays import Array, Arrays


class Adam:
    def __init__(self, parameters: Array) -> None:
        self.parameters = parameters
        self._first, self._second = np.zeros_like(parameters), np.zeros_like(parameters)
        self._steps = np.zeros(())

    def state(self) -> Arrays:
        """The live arrays: copy them to save it, and write into them to restore it."""
        return {"parameters": self.parameters, "first": self._first, "second": self._second, "steps": self._steps}

    def descend(self, gradient: Array, rate: float) -> None:
        """Take one step. `gradient` is used up as scratch space."""
        first, second = self._first, self._second  # the usual moments over 1 − β, with β = (0.9, 0.99)
        self._steps[()] = steps = self._steps.item() + 1
        gradient += 1e-9  # stands in for ε, and keeps idle weights' moments clear of slow subnormal numbers
        first *= 0.9
        first += gradient
        second *= 0.99
        gradient *= gradient
        second += gradient
        np.sqrt(second, out=gradient)
        gradient += 1e-7
        np.divide(first, gradient, out=gradient)
        gradient *= rate * (1 - 0.99**steps) ** 0.5 / (1 - 0.9**steps)
        self.parameters -= gradient
