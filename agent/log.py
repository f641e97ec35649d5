"""An agent's own transitions on disk. The log is the truth; statistics are only a cache of it."""

import os
import time
from pathlib import Path

import numpy as np

from agent.transitions import Transitions
from ogmarl.arrays import Array
from ogmarl.codec import encode_array
from ogmarl.spaces import Spaces
from ogmarl.storage import cannot_write

SYNC_SECONDS = 1.0


class Log:
    """Rows of little-endian float64: the team's step count after the transition, then the transition."""

    def __init__(self, path: Path, spaces: Spaces, rollback: int | None = None) -> None:
        """Opens the log, dropping a torn last row and any steps after `rollback`."""
        self._path, self._spaces, self._width = path, spaces, 1 + Transitions.width(spaces)
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
        self._synced = time.monotonic()
        steps = self._rows()[:, 0]
        # A power cut can leave zeros where the last rows should be. Steps only ever grow.
        sound = np.logical_and.accumulate(np.diff(steps, prepend=0) > 0)
        self._count = int((sound & (steps <= (np.inf if rollback is None else rollback))).sum())
        self.steps = int(steps[self._count - 1]) if self._count else 0
        self._file.truncate(8 * self._width * self._count)

    def append(self, steps: int, row: Array) -> None:
        """A step that is already in the log is not entered again."""
        if steps <= self.steps:
            return
        try:
            self._file.write(encode_array(np.concatenate([[steps], row])))
            self._file.flush()
        except OSError as error:
            raise cannot_write(self._path, error) from None
        self._count, self.steps = self._count + 1, steps
        if time.monotonic() - self._synced > SYNC_SECONDS:
            self.sync()

    def read(self) -> Transitions:
        return Transitions(self._spaces, self._rows()[: self._count, 1:])

    def sync(self) -> None:
        os.fsync(self._file.fileno())
        self._synced = time.monotonic()

    def close(self) -> None:
        self.sync()
        self._file.close()

    def _rows(self) -> Array:
        values = np.fromfile(self._path, "<f8")
        return values[: len(values) - len(values) % self._width].reshape(-1, self._width)
