"""An agent's own transitions on disk. The log is the truth; statistics are only a cache of it."""

import os
import zlib
from collections import deque
from pathlib import Path

import numpy as np

from agent.data.transitions import Transitions
from ogmarl import limits
from ogmarl.arrays import Array
from ogmarl.contract.codec import encode_array
from ogmarl.contract.spaces import Spaces
from ogmarl.contract.view import CREDIT
from ogmarl.runtime.storage import PRIVATE, cannot_write, write_atomically

RECENT = limits.MEMORY + CREDIT + 2


def _sealed(steps: int, row: Array) -> bytes:
    data = encode_array(np.concatenate([[steps], row]))
    return data + encode_array(np.array(zlib.crc32(data)))


def _rows(path: Path, spaces: Spaces) -> Array:
    values, width = np.fromfile(path, "<f8"), 2 + Transitions.width(spaces)
    return values[: len(values) - len(values) % width].reshape(-1, width)


def _are_sound(rows: Array) -> Array:
    return np.array([zlib.crc32(row[:-1].tobytes()) == row[-1] for row in rows], bool)


def _damage(path: Path, count: int) -> list[str]:
    return [f"{count} damaged rows of {path} are left out"] if count else []


def write_spaces(path: Path, spaces: Spaces) -> None:
    write_atomically(path.with_name("spaces.json"), spaces.model_dump_json().encode())


def read_spaces(path: Path) -> Spaces | None:
    """Those of the log at `path`, unless their file is missing or damaged."""
    try:
        return Spaces.model_validate_json(path.with_name("spaces.json").read_bytes())
    except FileNotFoundError, ValueError:
        return None


def create_log(path: Path, first: Transitions) -> None:
    """Transitions from before the run count as step 0. They are in the log if and only if it exists."""
    write_spaces(path, first.spaces)
    write_atomically(path, b"".join(_sealed(0, row) for row in first.rows), PRIVATE)


def read_log(path: Path, spaces: Spaces) -> tuple[Transitions, list[str]]:
    """The sound rows of any run's log, which is left as it is, and a warning of any others."""
    rows = _rows(path, spaces)
    sound, is_torn = _are_sound(rows), path.stat().st_size > rows.nbytes
    return Transitions(spaces, rows[sound, 1:-1]), _damage(path, int((~sound).sum()) + is_torn)


class Log:
    """Rows of little-endian float64: the team's step count, the transition, and the CRC-32 of those."""

    def __init__(self, path: Path, spaces: Spaces, rollback: int | None = None) -> None:
        """Opens the log, leaving out any rows that a crash has spoilt and any steps after `rollback`."""
        self._path, self._spaces = path, spaces
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(PRIVATE)
        rows = _rows(path, spaces)
        if not (sound := _are_sound(rows)).all():
            write_atomically(path.with_suffix(".damaged"), path.read_bytes(), PRIVATE)
            write_atomically(path, encode_array(rows := rows[sound]), PRIVATE)
        self.warnings = _damage(path, int((~sound).sum()))
        self._count = len(rows) if rollback is None else int((rows[:, 0] <= rollback).sum())
        self.steps = int(rows[self._count - 1, 0]) if self._count else 0
        self._recent = deque(rows[: self._count][-RECENT:, 1:-1].copy(), RECENT)
        self._file = path.open("ab")
        self._file.truncate(rows[: self._count].nbytes)

    def append(self, steps: int, row: Array) -> None:
        """A step that is already in the log is not entered again."""
        if steps <= self.steps:
            return
        try:
            self._file.write(_sealed(steps, row))
            self._file.flush()
        except OSError as error:
            raise cannot_write(self._path, error) from None
        self._count, self.steps = self._count + 1, steps
        self._recent.append(row)

    def recent(self) -> Transitions:
        return Transitions(self._spaces, np.reshape(self._recent, (-1, Transitions.width(self._spaces))))

    def read(self) -> Transitions:
        """May be called while another thread appends."""
        count = self._count
        return Transitions(self._spaces, _rows(self._path, self._spaces)[:count, 1:-1])

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self.sync()
        self._file.close()
