import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ogmarl import load_policy
from ogmarl.contract.equilibrium import Equilibrium
from ogmarl.contract.names import slug
from ogmarl.contract.saved import EQUILIBRIUM, policy_path
from ogmarl.errors import BadInput
from ogmarl.runtime.storage import write_atomically
from ogmarl.usercode.references import load_callable
from tests.support.policies import NESTED, constant_policy, random_policy


@pytest.fixture
def run(tmp_path):
    write_atomically(policy_path(tmp_path, "Rover/1"), random_policy(NESTED).to_bytes())
    return tmp_path


def test_a_saved_policy_acts_as_before_within_bounds_and_takes_batches(run):
    flat = np.random.default_rng(0).normal(0, 500, (6, NESTED.observation.size))
    batch = load_policy(run, "Rover/1")(NESTED.observation.unflatten(flat))
    for i, row in enumerate(flat):
        action = random_policy(NESTED)(NESTED.observation.unflatten(row))
        assert np.allclose(action["wheels"], batch["wheels"][i], rtol=1e-4)
        assert action["wheels"].dtype == np.float32
        assert (action["wheels"] >= 10).all()
        assert (action["wheels"] <= 30).all()


def test_loading_needs_no_torch(run):
    code = f"import ogmarl, sys; ogmarl.load_policy({str(run)!r}, 'Rover/1'); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_missing_or_damaged_policy_is_named(run):
    with pytest.raises(BadInput, match="no policy for 'rover'"):
        load_policy(run, "rover")
    policy_path(run, "Rover/1").write_bytes(b"\x00" * 20)
    with pytest.raises(BadInput, match="damaged"):
        load_policy(run, "Rover/1")


def test_a_bad_observation_gets_no_action():
    policy, good = random_policy(NESTED), NESTED.observation.unflatten(np.zeros(NESTED.observation.size))
    with pytest.raises(ValueError, match=r"has shape \(3,\) at \['arm'\]"):
        policy(good | {"arm": np.zeros(3)})
    with pytest.raises(ValueError, match="NaN"):
        policy(good | {"arm": np.full((2, 2), np.nan)})


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=6, max_size=6))
@example([3.4e38] * 6)
def test_any_finite_observation_gets_a_finite_action(flat):
    policy = random_policy(NESTED)
    policy.encoder.gain[:] = 50
    action = policy(NESTED.observation.unflatten(np.array(flat), cast=False))
    assert 10 <= action["wheels"].min() <= action["wheels"].max() <= 30


@given(st.text(min_size=1), st.text(min_size=1))
def test_names_become_distinct_safe_slugs(a, b):
    assert re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,40}", slug(a))
    assert (slug(a) == slug(b)) == (a == b)


def test_one_draw_gives_all_agents_the_same_sample_of_the_equilibrium(tmp_path):
    populations = {name: [constant_policy(action) for action in (1, 2, 3)] for name in ("a/b", "c")}
    equilibrium = Equilibrium(populations, np.array([[0, 2], [2, 1]]), np.array([0.25, 0.75]))
    write_atomically(tmp_path / EQUILIBRIUM, equilibrium.to_bytes())
    drawn = [tuple(round(load_policy(tmp_path, n, d)([0]).item()) for n in populations) for d in np.arange(200)]
    assert set(drawn) == {(1, 3), (3, 2)}
    assert 35 < drawn.count((1, 3)) < 65
    with pytest.raises(BadInput, match="policies there: a/b, c"):
        load_policy(tmp_path, "d")


@pytest.mark.parametrize("module", ["guards", "guard_package.rules"])
def test_each_folder_gets_its_own_module_of_one_name(tmp_path, module):
    for number in (1, 2):
        file = tmp_path / str(number) / f"{module.replace('.', '/')}.py"
        file.parent.mkdir(parents=True)
        (file.parent / "__init__.py").touch()
        file.write_text(f"def number(): return {number}")
    assert [load_callable(f"{module}:number", tmp_path / str(number))() for number in (1, 2, 1)] == [1, 2, 1]
