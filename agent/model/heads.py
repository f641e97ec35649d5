"""What each head of the model predicts, from which transitions, and with what kernel by default."""

from collections.abc import Mapping

import numpy as np

from agent.data.transitions import Transitions
from agent.model.moments import Moments, quantities, reciprocal
from ogmarl.arrays import Array
from ogmarl.tasks import Part, Term

CAUSES: tuple[Part, ...] = ("observation", "action")
EVERYTHING: tuple[Part, ...] = ("observation", "action", "next_observation")
_OUTCOME = (Term("linear", EVERYTHING), Term("matern", EVERYTHING))
DEFAULT_KERNELS: Mapping[str, tuple[Term, ...]] = {
    "dynamics": (Term("linear", CAUSES), Term("matern", CAUSES)),
    "reward": (*_OUTCOME, Term("matern", ("action", "next_observation"), windows=True)),
    "ending": _OUTCOME,
}
RARELY = 0.2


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
