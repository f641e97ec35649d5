import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.data.history import export_log, first_transitions
from agent.data.log import create_log
from ogmarl.errors import BadInput
from ogmarl.usercode.logs import read_data
from tests.support.teams import box_spaces

SPACES = box_spaces(2, 1)
PATH = np.arange(14.0).reshape(7, 2)
GOOD = {
    "observations": PATH[[0, 1, 2, 4, 5]],
    "next_observations": PATH[[1, 2, 3, 5, 6]],
    "actions": np.linspace(-1, 1, 5)[:, None],
    "rewards": np.arange(5.0),
}


def read(data, origin=None, spaces=SPACES):
    return first_transitions(spaces, origin, data)[0]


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
    clean = read(write())
    assert clean.time.tolist() == [0, 1, 2, 0, 1]
    assert np.array_equal(read(write(**changes)).rows, clean.rows)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"actions": None}, "the array actions is missing"),
        ({"rewards": np.zeros(4)}, "rewards has 4 rows and observations has 5, so row 4"),
        ({"actions": np.zeros((5, 2))}, "actions has the wrong width from row 0 on: 2 numbers, not 1"),
        ({"actions": [0, 0, 0, np.nan, 0]}, "actions holds NaN or infinity in row 3"),
        ({"terminations": [0, 2, 0, 0, 0]}, "terminations holds 2 in row 1"),
        ({"actions": [0, 0, 40, 0, 0]}, r"actions holds 40 in row 2, column 0, where the environment's bounds are"),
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
    own = read(write(terminations=[0, 0, 1, 0, 0], truncations=[1, 0, 0, 0, 0]))
    create_log((origin := tmp_path / "agent.a/0123abcd") / "transitions", own)
    out = tmp_path / "out.npz"
    assert export_log(tmp_path, "a", None, out) == (5, [])
    for carried in (None, origin):
        assert np.array_equal(read(out, carried).rows, own.rows)
    with pytest.raises(BadInput, match="already exists"):
        export_log(tmp_path, "a", None, out)
    with pytest.raises(BadInput, match=r"observation\[0\] lay in \[-inf, inf\] and now lies in \[-3, 3\]"):
        read(None, origin, box_spaces(2, 1, bound=3))


def test_damaged_rows_are_never_left_out_in_silence(write, tmp_path):
    create_log(log := tmp_path / "agent.a/0123abcd/transitions", read(write()))
    content = bytearray(log.read_bytes())
    content[100] ^= 1
    log.write_bytes(content[:-3])
    warnings = [f"2 damaged rows of {log} are left out"]
    assert export_log(tmp_path, "a", None, tmp_path / "out.npz") == (3, warnings)
    assert first_transitions(SPACES, log.parent, None)[1] == warnings


@given(st.permutations(range(60)))
def test_rows_in_any_order_keep_their_places_in_their_episodes(tmp_path_factory, order):
    places = np.random.default_rng(0).normal(size=(3, 21, 2))
    time, path = np.tile(range(20), 3), tmp_path_factory.getbasetemp() / "shuffled.npz"
    arrays = {
        "observations": places[:, :-1].reshape(60, 2),
        "next_observations": places[:, 1:].reshape(60, 2),
        "actions": np.zeros((60, 1)),
        "rewards": np.zeros(60),
        "truncations": time == 19,
    }
    np.savez(path, **{name: values[order] for name, values in arrays.items()})
    assert read(path).time.tolist() == time[order].tolist()
    assert read(path).episode_length == 20
