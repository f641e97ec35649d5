import errno
import os

import numpy as np
import pytest

from ogmarl.errors import Failure
from ogmarl.runtime.storage import Checkpoints, write_atomically


@pytest.fixture
def checkpoints(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    for steps in (10, 20, 30, 40):
        checkpoints.save(steps, {"x": np.array(steps)})
    return checkpoints


def test_the_latest_three_are_kept_and_a_rollback_drops_later_ones(checkpoints):
    assert checkpoints.survey() == ([20, 30, 40], [])
    checkpoints.roll_back(30)
    assert checkpoints.latest() == {"x": 30}


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-1], lambda data: b"", lambda data: data[:-40] + b"\7" + data[-39:]]
)
def test_a_damaged_checkpoint_is_named_and_the_one_before_is_used(checkpoints, tmp_path, damage):
    latest = max(tmp_path.iterdir())
    latest.write_bytes(damage(latest.read_bytes()))
    assert checkpoints.survey() == ([20, 30], [f"the checkpoint {latest} is damaged"])
    assert checkpoints.latest() == {"x": 30}


def test_a_full_disk_is_named_and_spoils_nothing(checkpoints, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = sorted(tmp_path.iterdir())
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(Failure, match=r"cannot write .*checkpoint-000000040: No space left"):
        checkpoints.save(40, {"x": np.array(0)})
    assert sorted(tmp_path.iterdir()) == before
    assert checkpoints.latest() == {"x": 40}


def test_a_rename_reaches_the_disk_with_its_folder(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    write_atomically(tmp_path / "file", b"data")
    assert synced == [(tmp_path / "file").stat().st_ino, tmp_path.stat().st_ino]
