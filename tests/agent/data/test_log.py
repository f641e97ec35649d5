import numpy as np
import pytest

from agent.data.log import Log
from tests.support.teams import box_spaces

SPACES = box_spaces(1, 1)


@pytest.fixture
def path(tmp_path):
    log = Log(tmp_path / "log", SPACES)
    for steps in (1, 2, 2, 5, 3):
        log.append(steps, np.full(7, steps))
    log.close()
    return tmp_path / "log"


def rewards(path, rollback=None, append=None):
    log = Log(path, SPACES, rollback)
    if append:
        log.append(append, np.full(7, append))
    log.close()
    return log.read().reward.tolist()


def test_a_step_is_logged_once_even_across_restarts(path):
    assert rewards(path, append=5) == [1, 2, 5]
    assert path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("tail", [b"torn", bytes(200)])
def test_a_crash_in_mid_write_costs_only_that_row(path, tail):
    path.write_bytes(path.read_bytes() + tail)
    assert rewards(path, append=6) == [1, 2, 5, 6]


@pytest.mark.parametrize(("row", "left"), [(0, [2, 5]), (2, [1, 2])])
def test_a_spoilt_row_is_left_out_and_the_rest_are_kept(path, row, left):
    rows = np.fromfile(path).reshape(3, -1)
    rows[row, 3:] = 0
    rows.tofile(path)
    assert rewards(path) == left
    assert path.with_suffix(".damaged").read_bytes() == rows.tobytes()


def test_a_rollback_takes_the_later_steps_again(path):
    assert rewards(path, rollback=2, append=3) == [1, 2, 3]
