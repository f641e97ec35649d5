"""ReLU networks with an explicit backward pass, stacked so that twins run as one."""

import itertools
import math

import numpy as np

from ogmarl.arrays import Array


class Mlp:
    """All weights are views of one flat array. There are no biases: the input holds a constant."""

    def __init__(self, sizes: list[int], stack: tuple[int, ...], rng: np.random.Generator) -> None:
        self._shapes = [(*stack, fan_in, fan_out) for fan_in, fan_out in itertools.pairwise(sizes)]
        self.parameters: Array = np.zeros(sum(map(math.prod, self._shapes)), np.float32)
        self.gradient: Array = np.zeros_like(self.parameters)
        self._make_views()
        for layer in self.layers:
            layer[...] = rng.uniform(-1, 1, layer.shape) / math.sqrt(layer.shape[-2])
        self._inputs: list[Array] = []
        self._zero = np.zeros(0, np.float32)

    def __setstate__(self, state: dict[str, object]) -> None:
        """A copy of a view would be cut off from the copy of its array."""
        vars(self).update(state)
        self._make_views()

    def _make_views(self) -> None:
        ends = np.cumsum([math.prod(shape) for shape in self._shapes])
        self.layers, self._layer_gradients = (
            [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), self._shapes, strict=True)]
            for flat in (self.parameters, self.gradient)
        )

    def forward(self, x: Array) -> Array:
        self._inputs = [x]
        for layer in self.layers[:-1]:
            x = x @ layer
            if self._zero.shape != x.shape:
                self._zero = np.zeros_like(x)  # four times quicker to compare with than the scalar
            self._inputs.append(np.maximum(x, self._zero, out=x))
        output: Array = x @ self.layers[-1]
        return output

    def revive(self, x: Array, rng: np.random.Generator) -> None:
        """Draw anew the units that no row of `x` activates, without changing the output. Not for a stack."""
        for into, out_of in itertools.pairwise(self.layers):
            dead = (x @ into <= 0).all(0)
            into[:, dead] = rng.uniform(-1, 1, (len(into), dead.sum())) / math.sqrt(len(into))
            out_of[dead] = 0
            x = np.maximum(x @ into, 0)

    def backward(self, delta: Array) -> Array:
        """The flat gradient in the weights, given the gradient in the last `forward`'s output."""
        for i in reversed(range(len(self.layers))):
            np.matmul(self._inputs[i].mT, delta, out=self._layer_gradients[i])
            if i:
                delta = self._through(i, delta)
        return self.gradient

    def input_gradient(self, delta: Array, columns: slice) -> Array:
        """The gradient in some columns of the last `forward`'s input."""
        for i in reversed(range(1, len(self.layers))):
            delta = self._through(i, delta)
        gradient: Array = delta @ self.layers[0][..., columns, :].mT
        return gradient

    def _through(self, i: int, delta: Array) -> Array:
        transposed = self.layers[i].mT
        before: Array = delta * transposed if delta.shape[-1] == 1 else delta @ transposed
        before *= self._inputs[i] > self._zero
        return before
