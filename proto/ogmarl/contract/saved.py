"""Where a run folder keeps its policies, and reading them. Needs no torch."""

import operator
from pathlib import Path

from ogmarl.contract.equilibrium import Equilibrium
from ogmarl.contract.names import slug
from ogmarl.contract.policy import Policy
from ogmarl.errors import BadInput

EQUILIBRIUM = "equilibrium.safetensors"


def policy_path(run: Path, name: str) -> Path:
    return run / "policies" / f"{slug(name)}.safetensors"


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
