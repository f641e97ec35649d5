"""Files that a crash or a full disk cannot spoil: atomic writes, and versioned checkpoints."""

import errno
import hashlib
import logging
import os
from pathlib import Path

import numpy as np
import safetensors.numpy

from ogmarl.arrays import Arrays
from ogmarl.errors import Failure

FORMAT = 1
KEPT = 3
PRIVATE = 0o600
log = logging.getLogger(__name__)


def cannot_write(path: Path, error: OSError) -> Failure:
    return Failure(f"cannot write {path}: {error.strerror}. What was saved before is intact.")


def sync_folder(folder: Path) -> None:
    """Or a power cut could undo a rename in it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems have nothing to sync
            raise
    finally:
        os.close(descriptor)


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Readers see the old file or the new one, whole."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
        sync_folder(path.parent)
    except OSError as error:
        if partial.exists():
            partial.unlink()
        raise cannot_write(path, error) from None


class Checkpoints:
    """The latest few, by step. Each is a safetensors file followed by its SHA-256."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, steps: int, arrays: Arrays) -> None:
        tensors = {key: np.array(value, order="C") for key, value in arrays.items()}
        data = safetensors.numpy.save(tensors | {"format": np.array(FORMAT)})
        write_atomically(self._path(steps), data + hashlib.sha256(data).digest(), PRIVATE)
        for old in self._listed()[:-KEPT]:
            self._path(old).unlink()

    def load(self, steps: int) -> Arrays:
        """Raises ValueError, naming the file, if it is damaged."""
        path = self._path(steps)
        content = path.read_bytes()
        if hashlib.sha256(content[:-32]).digest() != content[-32:]:
            raise ValueError(f"the checkpoint {path} is damaged")
        arrays = safetensors.numpy.load(content[:-32])
        if (found := arrays.pop("format").item()) != FORMAT:
            raise Failure(f"the checkpoint {path} has format {found} and this version reads {FORMAT}")
        return arrays

    def survey(self) -> tuple[list[int], list[str]]:
        """The steps of the sound checkpoints, oldest first, and a message for each damaged one."""
        sound, damaged = [], []
        for steps in self._listed():
            try:
                self.load(steps)
                sound.append(steps)
            except ValueError as error:
                damaged.append(str(error))
        return sound, damaged

    def latest(self) -> Arrays | None:
        sound, damaged = self.survey()
        for message in damaged:
            log.warning("%s", message)
        return self.load(sound[-1]) if sound else None

    def roll_back(self, steps: int) -> None:
        for later in self._listed():
            if later > steps:
                self._path(later).unlink()

    def _path(self, steps: int) -> Path:
        return self._folder / f"checkpoint-{steps:09}"

    def _listed(self) -> list[int]:
        return sorted(int(path.name[-9:]) for path in self._folder.glob("checkpoint-" + "[0-9]" * 9))
