"""Transitions that a user has logged, in an NPZ file."""

import math
import zipfile
import zlib
from pathlib import Path

import numpy as np

from ogmarl import limits
from ogmarl.arrays import Array, Arrays
from ogmarl.contract.spaces import Space, Spaces
from ogmarl.errors import BadInput

REQUIRED = ("observations", "actions", "next_observations", "rewards")
FLAGS = ("terminations", "truncations")
OTHER_WORDS = ("termination", "terminals", "terminal", "terminated", "dones", "done")
ROUNDING = 1e-3  # of the width of the bounds


def read_data(path: Path, spaces: Spaces | None) -> Arrays:
    """All of REQUIRED and FLAGS, as float64 of shape (n, width). Without `spaces`, any widths that agree will do."""
    try:
        arrays = _load(path)
        count, observed = arrays["observations"].shape
        observed, acted = (spaces.observation.size, spaces.action.size) if spaces else (observed, None)
        arrays = {name: arrays.get(name, np.zeros((count, 1))) for name in REQUIRED + FLAGS}
        for (name, values), width in zip(arrays.items(), (observed, acted, observed, 1, 1, 1), strict=True):
            _check(name, values, count, width)
        if spaces:
            _check_bounds("actions", arrays["actions"], spaces.action, tolerated=0)
            _check_bounds("observations", arrays["observations"], spaces.observation, tolerated=0.5)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    return arrays


def _load(path: Path) -> Arrays:
    arrays, place = {}, "it is no NPZ file, as numpy.savez writes"
    try:
        with path.open("rb") as raw, np.lib.npyio.NpzFile(raw, allow_pickle=False) as file:
            if file.zip and sum(entry.file_size for entry in file.zip.infolist()) > limits.DATA_BYTES:
                raise BadInput(f"unpacked, it is larger than the limit of {limits.DATA_BYTES >> 30} GiB")
            found = {key.lower(): key for key in file}
            for name in REQUIRED:
                if name not in found:
                    raise BadInput(f"the array {name} is missing; it has {', '.join(file) or 'none'}")
            for word in () if "terminations" in found else sorted(found.keys() & OTHER_WORDS):
                raise BadInput(f"{word} is ambiguous; call it terminations, and put any time limits in truncations")
            for name in sorted(found.keys() & {*REQUIRED, *FLAGS}):
                place = f"{name} is no readable array of numbers"
                values = np.atleast_1d(file[found[name]]).astype(np.float64, casting="same_kind")
                arrays[name] = values.reshape(len(values), math.prod(values.shape[1:]))
    except OSError as error:
        raise BadInput(error.strerror or str(error)) from None
    except (zipfile.BadZipFile, zlib.error, ValueError, TypeError, EOFError, MemoryError, RuntimeError) as error:
        raise BadInput(f"{place} ({error})") from None
    return arrays


def _check(name: str, values: Array, count: int, width: int | None) -> None:
    if len(values) != count:
        raise BadInput(
            f"{name} has {len(values)} rows and observations has {count}, so row {min(count, len(values))} is unmatched"
        )
    if not count:
        raise BadInput(f"{name} has no rows")
    if width not in (None, values.shape[1]):
        raise BadInput(f"{name} has the wrong width from row 0 on: {values.shape[1]} numbers, not {width}")
    for row in np.flatnonzero(~np.isfinite(values).all(1)) if name == "actions" else ():  # the rest are readings
        raise BadInput(f"{name} holds NaN or infinity in row {row}")
    for row in np.flatnonzero(~np.isin(values, (0, 1))) if name in FLAGS else ():
        raise BadInput(f"{name} holds {values[row, 0]:g} in row {row}, not true or false")


def _check_bounds(name: str, values: Array, space: Space, tolerated: float) -> None:
    """`tolerated` is the share of a column that may lie outside."""
    low, high = space.low, space.high
    slack = ROUNDING * np.nan_to_num(high - low, posinf=0)
    outside = (values < low - slack) | (values > high + slack)
    for column in np.flatnonzero(outside.mean(0) > tolerated):
        row = outside[:, column].argmax()
        raise BadInput(
            f"{name} holds {values[row, column]:g} in row {row}, column {column}, where the environment's bounds are "
            f"[{low[column]:g}, {high[column]:g}]; {outside[:, column].sum()} of its {len(values)} rows lie outside. "
            "Give what was really seen and applied, in the environment's own units"
        )
