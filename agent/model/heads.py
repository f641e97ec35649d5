"""What each head of the model predicts, from which transitions, and the basis that it starts with."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from agent.gp.basis import Basis, Block
from agent.model.moments import Moments, quantities, reciprocal
from agent.transitions import Transitions
from ogmarl.arrays import Array, Arrays
from ogmarl.spaces import Spaces
from ogmarl.tasks import Part, Term
import os
KIND = os.environ.get("KIND", "matern")

CAUSES: tuple[Part, ...] = ("observation", "action")
EVERYTHING: tuple[Part, ...] = (*CAUSES, "next_observation")
DEFAULT_KERNELS: Mapping[str, tuple[Term, ...]] = {
    "dynamics": (Term("linear", CAUSES), Term(KIND, CAUSES)),
    "reward": (Term("linear", EVERYTHING), Term(KIND, EVERYTHING)),
    "ending": (Term("linear", EVERYTHING), Term(KIND, EVERYTHING)),
}
RARELY = float(os.environ.get("RARELY", 0.2))


def training_set(head: str, data: Transitions, moments: Moments) -> tuple[Array, Array]:
    """The inputs and standardised outputs that a head learns from.

    - dynamics: the change in the observation. A step that ran into a bound hides how far it would have gone,
      so it is left out, and imagination clips. A column that often sits on a bound (a flag) hides nothing.
    - reward: the reward of steps that do not terminate.
    - ending: whether the step terminates, and that times its reward.
    """
    columns = quantities(data)
    left_out = {
        "dynamics": columns["at_bound"][:, moments.mean["at_bound"] < RARELY].any(1),
        "reward": data.terminated,
        "ending": np.zeros(len(data), bool),
    }[head]
    outputs = (columns[head] - moments.mean[head]) * reciprocal(moments.deviation[head])
    return data.inputs[~left_out], outputs[~left_out]


@dataclass(frozen=True)
class Kernel:
    """A head's terms, placed on the columns of a group's inputs."""

    terms: tuple[Term, ...]
    spaces: Spaces

    @property
    def tunable(self) -> bool:
        return any(term.kind != "linear" and not term.grid for term in self.terms)

    @property
    def fixed(self) -> bool:
        """A kernel on grids is given in the environment's units, and never changes."""
        return any(term.grid for term in self.terms)

    @property
    def blocks(self) -> tuple[Block, ...]:
        sizes = np.cumsum([0, self.spaces.observation.size, self.spaces.action.size, self.spaces.observation.size])
        columns = {part: range(sizes[i], sizes[i + 1]) for i, part in enumerate(EVERYTHING)}
        return tuple(Block(term.kind, [c for part in term.over for c in columns[part]]) for term in self.terms)

    def basis(self, moments: Moments, points: int, rng: np.random.Generator, last: Basis | None) -> Basis:
        """A basis on the current scales. It keeps what `last` has learned, and adds points up to `points`."""
        points = max(points, last.points if last else 0)
        theta: Arrays = {"log_weights": np.zeros(len(self.terms))}
        for i, (term, block) in enumerate(zip(self.terms, self.blocks, strict=True)):
            if term.kind != "linear":
                width = len(block.columns)
                theta[f"log_lengths.{i}"] = np.full(width, np.log(term.lengthscale or width**0.5))
                theta[f"points.{i}"] = self._grid(term, block) if term.grid else moments.draw(block.columns, points, rng)
        for key, learned in (last.theta if last else {}).items():
            theta[key][: len(learned)] = learned
        basis = Basis(moments.mean["inputs"], reciprocal(moments.deviation["inputs"]), self.blocks, theta)
        return replace(basis, centre=0 * basis.centre, gain=np.ones_like(basis.gain)) if self.fixed else basis

    def _grid(self, term: Term, block: Block) -> Array:
        spaces = self.spaces.observation, self.spaces.action, self.spaces.observation
        low, high = np.concatenate([[space.low, space.high] for space in spaces], axis=1)[:, block.columns]
        axes = np.meshgrid(*np.linspace(low, high, term.grid).T)
        return np.stack([axis.ravel() for axis in axes], axis=1)
