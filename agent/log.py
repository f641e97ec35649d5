"""An agent's own transitions on disk. The log is the truth; statistics are only a cache of it."""

import logging
import os
import time
import zlib
from pathlib import Path

import numpy as np

from agent.transitions import Transitions
from ogmarl.arrays import Array
from ogmarl.codec import encode_array
from ogmarl.spaces import Spaces
from ogmarl.storage import PRIVATE, cannot_write, write_atomically

SYNC_SECONDS = 1.0
log = logging.getLogger(__name__)


class Log:
    """Rows of little-endian float64: the team's step count, the transition, and the CRC-32 of those."""

    def __init__(self, path: Path, spaces: Spaces, rollback: int | None = None) -> None:
        """Opens the log, leaving out any rows that a crash has spoilt and any steps after `rollback`."""
        self._path, self._spaces, self._width = path, spaces, 2 + Transitions.width(spaces)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(PRIVATE)
        rows = self._rows()
        sound = np.array([zlib.crc32(row[:-1].tobytes()) == row[-1] for row in rows], bool)
        if not sound.all():
            write_atomically(path.with_suffix(".damaged"), path.read_bytes(), PRIVATE)
            write_atomically(path, encode_array(rows := rows[sound]), PRIVATE)
            log.warning("%d damaged rows of %s are left out; the file as it was is beside it", (~sound).sum(), path)
        self._count = len(rows) if rollback is None else int((rows[:, 0] <= rollback).sum())
        self.steps = int(rows[self._count - 1, 0]) if self._count else 0
        self._file = path.open("ab")
        self._file.truncate(8 * self._width * self._count)
        self._synced = time.monotonic()

    def append(self, steps: int, row: Array) -> None:
        """A step that is already in the log is not entered again."""
        if steps <= self.steps:
            return
        data = encode_array(np.concatenate([[steps], row]))
        try:
            self._file.write(data + encode_array(np.array(zlib.crc32(data))))
            self._file.flush()
        except OSError as error:
            raise cannot_write(self._path, error) from None
        self._count, self.steps = self._count + 1, steps
        if time.monotonic() - self._synced > SYNC_SECONDS:
            self.sync()

    def read(self) -> Transitions:
        return Transitions(self._spaces, self._rows()[: self._count, 1:-1])

    def sync(self) -> None:
        os.fsync(self._file.fileno())
        self._synced = time.monotonic()

    def close(self) -> None:
        self.sync()
        self._file.close()

    def _rows(self) -> Array:
        values = np.fromfile(self._path, "<f8")
        return values[: len(values) - len(values) % self._width].reshape(-1, self._width)
