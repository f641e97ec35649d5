"""A user's bounds on what an agent may do."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ogmarl.arrays import Array
from ogmarl.errors import EnvironmentFailed
from ogmarl.references import load_callable, users_code
from ogmarl.spaces import Spaces


@dataclass(frozen=True)
class ActionFilter:
    """Without a `function` it changes nothing. A policy that is read from bytes has only the name."""

    name: str = ""
    function: Any = None

    @classmethod
    def load(cls, name: str | None, folder: Path) -> ActionFilter:
        return cls(name, load_callable(name, folder)) if name else cls()

    def __call__(self, spaces: Spaces, observation: Array, action: Array) -> Array:
        """For flat arrays with any batch axes. The user's function always gets one."""
        if not self.function or not action.size:
            return action
        seen, wanted = observation.reshape(-1, observation.shape[-1]), action.reshape(-1, action.shape[-1])
        what = f"the action filter {self.name}"
        with users_code(what):
            result = self.function(
                spaces.observation.unflatten(seen, cast=False), spaces.action.unflatten(wanted, cast=False)
            )
        try:
            permitted = spaces.action.flatten(result)
        except ValueError as error:
            raise EnvironmentFailed(f"each action that {what} returns {error}") from None
        if permitted.shape != wanted.shape:
            raise EnvironmentFailed(f"{what} returned shape {permitted.shape}, not {wanted.shape}")
        if not (finite := np.isfinite(permitted).all(1)).all():
            row = finite.argmin()
            raise EnvironmentFailed(f"{what} returned NaN or infinity for {seen[row]}, {wanted[row]}")
        return spaces.within_bounds(permitted).reshape(action.shape)


UNFILTERED = ActionFilter()
