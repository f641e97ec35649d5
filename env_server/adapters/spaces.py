"""Gymnasium's spaces as ours, or the reason why one cannot be used."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from ogmarl import limits
from ogmarl.arrays import Array
from ogmarl.contract.spaces import Leaf, Space, Spaces
from ogmarl.contract.topology import Topology
from ogmarl.errors import BadInput

Path = tuple[int | str, ...]
NO_BOUND = 1e30  # many environments write the largest float32 where they mean infinity
COUNTED = spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary


def describe(agent: str, observation: Any, action: Any, continuous_hint: str) -> Spaces:
    seen, done = list(_parts(observation, ())), list(_parts(action, ()))
    for _, part in done:
        if isinstance(part, COUNTED) or (isinstance(part, spaces.Box) and np.dtype(part.dtype).kind != "f"):
            raise BadInput(f"{agent} has discrete actions, {part}, and only continuous ones work; {continuous_hint}")
        if isinstance(part, spaces.Box) and np.abs([part.low, part.high]).max() >= NO_BOUND:
            raise BadInput(f"{agent} has unbounded actions, {part}; give the action space finite bounds")
    for _, part in seen:
        if isinstance(part, spaces.Box) and _is_image(part):
            raise BadInput(f"{agent} observes images, of shape {part.shape}; give it a vector of features instead")
    return Spaces(
        observation=_space(seen, f"the observation of {agent}", limits.OBSERVATION_SIZE),
        action=_space(done, f"the action of {agent}", limits.ACTION_SIZE),
    )


def safe_action(topology: Topology, agent: str, own: Spaces) -> Array:
    """Clipped to the bounds in a simulation. On hardware, the nearest bound may be anything but safe."""
    given = topology.safe_actions.get(agent, topology.safe_action)
    if np.size(given) not in (1, own.action.size):
        raise BadInput(f"safe_action needs {own.action.size} numbers for {agent}, or one for all")
    clipped = own.within_bounds(given)
    for i in np.flatnonzero(~np.isclose(clipped, given, 1e-6, 0)) if topology.env.physical else ():
        raise BadInput(
            f"safe_action is {np.resize(given, len(clipped))[i]:g}, but action[{i}] of {agent} lies in "
            f"[{own.action.low[i]:g}, {own.action.high[i]:g}]; set safe_action, or agents[].safe_action, within that"
        )
    return clipped


def _is_image(box: spaces.Box) -> bool:
    return len(box.shape) >= 2 and (box.dtype == np.uint8 or (len(box.shape) >= 3 and box.low.size > 64))


def _parts(space: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(space, spaces.Dict) and not all(isinstance(key, str) for key in space):
        raise BadInput(f"the keys of a Dict space must be text, and these are {list(space)}")
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _parts(inner, (*path, key))
    else:
        yield path, space


def _space(parts: list[tuple[Path, Any]], what: str, limit: int) -> Space:
    for _, part in parts:
        if not isinstance(part, spaces.Box | COUNTED):
            raise BadInput(f"{what} is {part}; use Box, or a Dict or Tuple of them")
    size = sum(int(np.prod(part.shape)) for _, part in parts)
    if not 1 <= size <= limit:
        raise BadInput(f"{what} has {size} numbers; the limit is 1 to {limit}")
    return Space(leaves=tuple(_leaf(path, part) for path, part in parts))


def _leaf(path: Path, part: Any) -> Leaf:
    if isinstance(part, spaces.Box):
        low, high = part.low, part.high
    elif isinstance(part, spaces.MultiBinary):
        low, high = np.zeros(part.shape), np.ones(part.shape)
    else:
        low, high = part.start, part.start + (part.n if isinstance(part, spaces.Discrete) else part.nvec) - 1
    low, high = (np.where(np.abs(b) >= NO_BOUND, np.copysign(np.inf, b), b) for b in np.array([low, high], np.float64))
    dtype: Any = "float64" if part.dtype == np.float64 else "float32"
    return Leaf(path=path, shape=part.shape, dtype=dtype, low=low.ravel().tolist(), high=high.ravel().tolist())
