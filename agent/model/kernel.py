"""A head's kernel, placed on the columns of a group's inputs, and the basis that it starts with."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from agent.model.gp.basis import COVERED_COLUMNS, Basis
from agent.model.gp.features import Features, Grid, InducingPoints, Linear
from agent.model.moments import Moments, reciprocal
from ogmarl.arrays import Array, Arrays
from ogmarl.contract.spaces import Spaces
from ogmarl.tasks import Term

MOST_WINDOWS = 24
WINDOW_SHARE = 16  # a window gets this fraction of the inducing points, within bounds that keep messages small


@dataclass(frozen=True)
class Kernel:
    terms: tuple[Term, ...]
    spaces: Spaces
    recalled: int = 0  # the last columns of an observation, which the next one only repeats
    may_have_spots: bool = False  # whether a fine grid may take its place

    @property
    def fixed(self) -> bool:
        """A kernel on grids is given in the environment's units, and never changes."""
        return any(term.grid for term in self.terms)

    @property
    def blocks(self) -> tuple[Features, ...]:
        return tuple(block for _, block in self._placed)

    def basis(self, moments: Moments, points: int, rng: np.random.Generator, last: Basis | None) -> Basis:
        """A basis on the current scales. It keeps what `last` has learned, and adds inducing points to it."""
        theta: Arrays = {"log_weights": np.zeros(len(self._placed))}
        windowed = any(term.windows for term, _ in self._placed)
        for i, (term, block) in enumerate(self._placed):
            if term.kind != "linear":
                width = len(block.columns)
                theta[f"log_lengths.{i}"] = np.full(width, np.log(term.lengthscale or width**0.5))
                if term.grid:
                    theta[f"axes.{i}"] = self._axes(term, block)
                    continue
                count = min(max(4, points // WINDOW_SHARE), 32) if term.windows else math.ceil(points / (1 + windowed))
                theta[f"points.{i}"] = moments.draw(block.columns, term.points or count, rng)
                if not (term.only or term.windows):
                    theta[f"mixing.{i}"] = np.zeros((width, width))
        for key, learned in (last.theta if last else {}).items():
            theta[key][: len(learned)] = learned[: len(theta[key])]
        basis = Basis(moments.mean["inputs"], reciprocal(moments.deviation["inputs"]), self.blocks, theta)
        return replace(basis, centre=0 * basis.centre, gain=np.ones_like(basis.gain)) if self.fixed else basis

    @cached_property
    def _placed(self) -> list[tuple[Term, Features]]:
        observed, acted = self.spaces.observation.size, self.spaces.action.size
        parts = {
            "observation": range(observed),
            "action": range(observed, observed + acted),
            "next_observation": range(observed + acted, 2 * observed + acted - self.recalled),
        }
        placed: list[tuple[Term, Features]] = []
        for term in self.terms:
            columns = [column for part in term.over for column in parts[part]]
            if term.kind != "linear" and "next_observation" in term.over:  # an outcome seldom turns on older steps
                columns = [column for column in columns if not observed - self.recalled <= column < observed]
            columns = [columns[i] for i in term.only] or columns
            kind = Grid if term.grid else Linear if term.kind == "linear" else partial(InducingPoints, term.kind)
            if not term.windows:
                placed.append((term, kind(columns)))
            elif len(columns) > COVERED_COLUMNS:
                stride = math.ceil(len(columns) / MOST_WINDOWS)
                starts = range(0, len(columns) - stride, stride)
                placed += [(term, kind(columns[start : start + 2 * stride])) for start in starts]
        return placed

    def _axes(self, term: Term, block: Features) -> Array:
        spaces = self.spaces.observation, self.spaces.action, self.spaces.observation
        low, high = np.concatenate([[space.low, space.high] for space in spaces], axis=1)[:, block.columns]
        return np.linspace(low, high, term.grid, axis=1)
