"""Observation and action spaces as plain data, and their flat float64 form."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from ogmarl.arrays import Array


class Leaf(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    """One array of a space. `path` leads to it through dicts (str) and tuples (int)."""

    path: tuple[int | str, ...] = ()
    shape: tuple[int, ...]
    dtype: Literal["float32", "float64"] = "float64"
    low: tuple[float, ...]
    high: tuple[float, ...]


class Space(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    leaves: tuple[Leaf, ...]

    @classmethod
    def box(cls, low: Array, high: Array) -> Space:
        return cls(leaves=(Leaf(shape=low.shape, low=low.tolist(), high=high.tolist()),))

    @property
    def size(self) -> int:
        return sum(len(leaf.low) for leaf in self.leaves)

    @property
    def low(self) -> Array:
        return np.array([bound for leaf in self.leaves for bound in leaf.low])

    @property
    def high(self) -> Array:
        return np.array([bound for leaf in self.leaves for bound in leaf.high])

    def flatten(self, value: Any) -> Array:
        """Shape (..., size), where ... are any batch axes. A value that does not fit raises ValueError."""
        parts = []
        for leaf in self.leaves:
            part = value
            where = "".join(f"[{key!r}]" for key in leaf.path)
            try:
                for key in leaf.path:
                    part = part[key]
                part = np.asarray(part, dtype=np.float64)
            except LookupError, TypeError, ValueError:
                raise ValueError(f"has no array of numbers{where and ' at ' + where}") from None
            batch = part.shape[: max(0, part.ndim - len(leaf.shape))]
            if part.shape[len(batch) :] != leaf.shape:
                raise ValueError(f"has shape {part.shape}{where and ' at ' + where}, not {leaf.shape}")
            parts.append(part.reshape(*batch, math.prod(leaf.shape)))
        return np.concatenate(parts, axis=-1)

    def unflatten(self, flat: Array, *, cast: bool = True) -> Any:
        """The inverse of `flatten`, in the space's own dtypes unless `cast` is off."""
        entries, start = [], 0
        for leaf in self.leaves:
            part = flat[..., start : start + len(leaf.low)].reshape(flat.shape[:-1] + leaf.shape)
            entries.append((leaf.path, part.astype(leaf.dtype if cast else flat.dtype)))
            start += len(leaf.low)
        return _nest(entries)


def _nest(entries: list[tuple[tuple[int | str, ...], Array]]) -> Any:
    if not entries[0][0]:
        return entries[0][1]
    keys = dict.fromkeys(path[0] for path, _ in entries)
    nested = {key: _nest([(path[1:], part) for path, part in entries if path[0] == key]) for key in keys}
    return tuple(nested.values()) if isinstance(entries[0][0][0], int) else nested


@dataclass(eq=False)  # pydantic compares what a model has cached, which bare arrays would refuse
class _Bounds:
    low: Array
    high: Array


class Spaces(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    """What one agent sees and does."""

    observation: Space
    action: Space
    moves: tuple[int, ...] = ()  # where the observation is the shared state: the indices that this agent moves,
    others: tuple[int, ...] = ()  # and those that its teammates do

    @property
    def focus(self) -> Array:
        """A mask of the observation, without what teammates move."""
        return ~np.isin(range(self.observation.size), self.others)

    def difference_from(self, earlier: Spaces) -> str:
        """In words, or empty if what was learned there holds here."""
        for part in ("observation", "action"):
            was, now = getattr(earlier, part), getattr(self, part)
            if was.size != now.size:
                return f"its {part} had {was.size} numbers and now has {now.size}"
            if (layout := [(a.path, a.shape) for a in was.leaves]) != [(a.path, a.shape) for a in now.leaves]:
                return f"the parts of its {part} were {layout} and now are {[(a.path, a.shape) for a in now.leaves]}"
            for i in np.flatnonzero(~np.isclose([was.low, was.high], [now.low, now.high], 1e-6, 0).all(0)):
                bounds = (f"[{space.low[i]:g}, {space.high[i]:g}]" for space in (was, now))
                return f"its {part}[{i}] lay in {' and now lies in '.join(bounds)}"
        return ""

    @cached_property
    def _action_bounds(self) -> _Bounds:
        return _Bounds(self.action.low, self.action.high)

    def from_unit(self, unit: Array) -> Array:
        """Map actions in [−1, 1] onto the action bounds."""
        low, high = self._action_bounds.low, self._action_bounds.high
        return self.within_bounds((low + high) / 2 + (high - low) / 2 * unit)

    def within_bounds(self, given: float | list[float] | Array) -> Array:
        return np.clip(given, self._action_bounds.low, self._action_bounds.high)

    def to_unit(self, action: Array) -> Array:
        low, high = self._action_bounds.low, self._action_bounds.high
        unit: Array = (2 * action - low - high) / np.where(high > low, high - low, 1)
        return unit
