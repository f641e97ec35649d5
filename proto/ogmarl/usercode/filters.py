"""A user's bounds on what an agent may do, and a saved policy behind them."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ogmarl.arrays import Array
from ogmarl.contract.manifest import Manifest
from ogmarl.contract.policy import Filter, Policy
from ogmarl.contract.saved import read_policy
from ogmarl.contract.spaces import Spaces
from ogmarl.errors import BadInput, EnvironmentFailed
from ogmarl.usercode.references import load_callable, users_code


@dataclass(frozen=True)
class ActionFilter(Filter):
    function: Any = None

    @classmethod
    def load(cls, name: str | None, folder: Path) -> Filter:
        return cls(name, load_callable(name, folder)) if name else Filter()

    def __call__(self, spaces: Spaces, observation: Array, action: Array) -> Array:
        """For flat arrays with any batch axes. The user's function always gets one."""
        if not action.size:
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


def load_policy(
    run: str | os.PathLike[str], name: str, draw: int = 0, action_filter: Callable[[Any, Any], Any] | None = None
) -> Policy:
    """Open the policy of the agent called `name` from a run folder.

    Under h-marl it is drawn from the equilibrium. Give all agents the same `draw`, and a new one for each episode.
    A policy that was trained with an action filter imports and applies it, unless you pass the function.
    """
    policy = read_policy(Path(run), name, draw)
    if action_filter:
        return replace(policy, filter=ActionFilter(policy.filter.name or "action_filter", action_filter))
    if not policy.filter.name:
        return policy
    try:
        manifest = Manifest.read(Path(run))
        if manifest.action_filter != policy.filter.name:  # the policy's bytes came over the network
            raise BadInput(f"the run does not name {policy.filter.name}")
        return replace(policy, filter=ActionFilter.load(manifest.action_filter, manifest.source.parent))
    except BadInput as error:
        raise BadInput(f"the policy needs its action filter, or that function as action_filter=; {error}") from None
