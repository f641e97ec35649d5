import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.history import export_log, first_transitions
from agent.log import create_log
from ogmarl.data import read_data
from ogmarl.errors import BadInput
from tests.support.teams import box_spaces

SPACES = box_spaces(2, 1)
PATH = np.arange(14.0).reshape(7, 2)
GOOD = {
    "observations": PATH[[0, 1, 2, 4, 5]],
    "next_observations": PATH[[1, 2, 3, 5, 6]],
    "actions": np.linspace(-1, 1, 5)[:, None],
    "rewards": np.arange(5.0),
}


@pytest.fixture
def write(tmp_path):
    def write(**changes):
        np.savez(tmp_path / "d.npz", **{name: value for name, value in (GOOD | changes).items() if value is not None})
        return tmp_path / "d.npz"

    return write


@pytest.mark.parametrize(
    "changes",
    [
        {name: np.float32(value) for name, value in GOOD.items()},
        {"rewards": np.arange(5)[:, None], "actions": GOOD["actions"][:, 0]},
        {"rewards": None, "Rewards": GOOD["rewards"], "terminations": np.zeros(5, bool), "notes": np.array(["a"])},
    ],
)
def test_the_usual_ways_of_saving_give_the_same_transitions(write, changes):
    clean = first_transitions(SPACES, None, write())
    assert clean.time.tolist() == [0, 1, 2, 0, 1]
    assert np.array_equal(first_transitions(SPACES, None, write(**changes)).rows, clean.rows)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"actions": None}, "the array actions is missing"),
        ({"rewards": np.zeros(4)}, "rewards has 4 rows and observations has 5, so row 4"),
        ({"actions": np.zeros((5, 2))}, "actions has the wrong width from row 0 on: 2 numbers, not 1"),
        ({"rewards": [0, 0, 0, np.nan, 0]}, "rewards holds NaN or infinity in row 3"),
        ({"terminations": [0, 2, 0, 0, 0]}, "terminations holds 2 in row 1"),
        ({"dones": np.zeros(5)}, "dones is ambiguous"),
        ({"rewards": np.array([{}] * 5)}, "rewards is no readable array of numbers"),
        ({"rewards": np.array(["1"] * 5)}, "rewards is no readable array of numbers"),
        ({name: value[:0] for name, value in GOOD.items()}, "observations has no rows"),
    ],
)
def test_a_bad_file_is_refused_by_file_array_and_row(write, changes, cause):
    with pytest.raises(BadInput, match=f"d.npz: {cause}"):
        read_data(write(**changes), SPACES)


@given(st.data())
def test_a_damaged_file_is_read_or_refused_in_words(tmp_path_factory, data):
    np.savez_compressed(path := tmp_path_factory.getbasetemp() / "damaged.npz", **GOOD)
    content = bytearray(path.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    path.write_bytes(content)
    try:
        assert np.array_equal(read_data(path, SPACES)["actions"], GOOD["actions"])
    except BadInput as error:
        assert str(path) in str(error)


def test_an_exported_log_reads_back_whole_and_adds_nothing_to_its_own_run(write, tmp_path):
    own = first_transitions(SPACES, None, write(terminations=[0, 0, 1, 0, 0], truncations=[1, 0, 0, 0, 0]))
    create_log((origin := tmp_path / "agent.a/0123abcd") / "transitions", own)
    out = tmp_path / "out.npz"
    assert export_log(tmp_path, "a", None, out) == 5
    for carried in (None, origin):
        assert np.array_equal(first_transitions(SPACES, carried, out).rows, own.rows)
    with pytest.raises(BadInput, match="already exists"):
        export_log(tmp_path, "a", None, out)
    with pytest.raises(BadInput, match=r"observation\[0\] lay in \[-inf, inf\] and now lies in \[-3, 3\]"):
        first_transitions(box_spaces(2, 1, bound=3), origin, None)
