"""Where a run folder keeps its policies, and opening them. Needs no torch."""

import operator
import os
from pathlib import Path

from ogmarl.equilibrium import Equilibrium
from ogmarl.errors import BadInput
from ogmarl.names import slug
from ogmarl.policy import Policy

EQUILIBRIUM = "equilibrium.safetensors"


def policy_path(run: Path, name: str) -> Path:
    return run / "policies" / f"{slug(name)}.safetensors"


def load_policy(run: str | os.PathLike[str], name: str, draw: int = 0) -> Policy:
    """Open the policy of the agent called `name` from a run folder.

    Under h-marl it is drawn from the equilibrium. Give all agents the same `draw`, and a new one for each episode.
    """
    path = Path(run) / EQUILIBRIUM
    try:
        if path.exists():
            drawn = Equilibrium.from_bytes(path.read_bytes()).draw(operator.index(draw))
            if name in drawn:
                return drawn[name]
            saved = list(drawn)
        elif (path := policy_path(Path(run), name)).exists():
            return Policy.from_bytes(path.read_bytes())
        else:
            saved = sorted(file.stem for file in path.parent.glob("*.safetensors"))
    except ValueError as error:
        raise BadInput(f"cannot open {path}: {error}") from None
    raise BadInput(f"{run} holds no policy for {name!r} (policies there: {', '.join(saved) or 'none'})")
