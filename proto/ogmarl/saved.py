"""Where a run folder keeps its policies, and opening them. Needs no torch."""

import operator
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ogmarl.equilibrium import Equilibrium
from ogmarl.errors import BadInput
from ogmarl.filters import ActionFilter
from ogmarl.manifest import Manifest
from ogmarl.names import slug
from ogmarl.policy import Policy

EQUILIBRIUM = "equilibrium.safetensors"


def policy_path(run: Path, name: str) -> Path:
    return run / "policies" / f"{slug(name)}.safetensors"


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


def read_policy(run: Path, name: str, draw: int = 0) -> Policy:
    """Without its filter's function, so this imports nothing."""
    path = run / EQUILIBRIUM
    try:
        if path.exists():
            drawn = Equilibrium.from_bytes(path.read_bytes()).draw(operator.index(draw))
            if name in drawn:
                return drawn[name]
            saved = list(drawn)
        elif (path := policy_path(run, name)).exists():
            return Policy.from_bytes(path.read_bytes())
        else:
            saved = sorted(file.stem for file in path.parent.glob("*.safetensors"))
    except ValueError as error:
        raise BadInput(f"cannot open {path}: {error}; `orchestrator resume` makes a damaged policy anew") from None
    raise BadInput(f"{run} holds no policy for {name!r} (policies there: {', '.join(saved) or 'none'})")
