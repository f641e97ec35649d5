"""The shared state as every agent's observation, and who moves which part of it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from pydantic import TypeAdapter, ValidationError

from env_server.adapters.fleet import Fleet
from ogmarl.contract.spaces import Spaces
from ogmarl.contract.topology import Index, Name, Topology
from ogmarl.errors import BadInput
from ogmarl.usercode.references import users_code

INSTEAD = "use model.layout: local, with algorithm: og-marl"


def state_space(env: Any, topology: Topology) -> Any:
    """The one that the environment declares, or else an unbounded one of the state's shape."""
    if isinstance(env, Fleet):
        raise BadInput(f"a fleet's copies have no shared state(); {INSTEAD}")
    if topology.env.physical:  # which is not reset just for this
        if getattr(env, "state_space", None) is None:
            raise BadInput(f"a physical environment must declare the state_space of its state(); or {INSTEAD}")
        return env.state_space
    with users_code("the environment's state()", BadInput):
        env.reset(seed=topology.seed)
        try:
            state = env.state()
        except NotImplementedError:
            raise BadInput(f"the environment has no state(); add one, or {INSTEAD}") from None
        declared = getattr(env, "state_space", None)
        return Box(-np.inf, np.inf, np.shape(state), np.float64) if declared is None else declared


def with_moves(spaces: Mapping[str, Spaces], env: Any, topology: Topology) -> dict[str, Spaces]:
    """Raises BadInput unless each agent has indices of its own: only then can it explain them by its own action."""
    where = "model.moves" if topology.model.moves else 'env.metadata["moves"]'
    declared = topology.model.moves or getattr(env, "metadata", {}).get("moves")
    if not declared:
        raise BadInput(
            'model.layout: joint needs model.moves or env.metadata["moves"], which maps each agent to the indices '
            f"of the state that it alone moves; without them, {INSTEAD}"
        )
    try:
        moves = TypeAdapter(dict[Name, list[Index]]).validate_python(declared)
    except ValidationError:
        raise BadInput(f"{where} must map each agent's name to a list of indices from 0") from None
    if set(moves) != set(spaces):
        raise BadInput(f"{where} names {list(moves)}, but the environment's agents are {list(spaces)}")
    movers: dict[int, str] = {}
    for name, indices in moves.items():
        for index in indices:
            if index >= spaces[name].observation.size:
                raise BadInput(f"{where} has index {index}, but the state has {spaces[name].observation.size} numbers")
            if movers.setdefault(index, name) != name:
                raise BadInput(f"{where}: {movers[index]} and {name} both move index {index}; {INSTEAD}, or h-marl")
    return {
        name: Spaces(
            observation=own.observation,
            action=own.action,
            moves=tuple(dict.fromkeys(moves[name])),
            others=tuple(sorted(movers.keys() - set(moves[name]))),
        )
        for name, own in spaces.items()
    }
