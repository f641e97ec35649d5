from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.data.states import as_states, current_state
from agent.gossip.team import Team
from agent.model.memory import agree_on_memory
from agent.model.sensors import agree_on_sensors
from benchmarks.devices import DEVICES, Carriage, Courier, Glitches, Hoist, Oven, Vehicle
from ogmarl.contract.view import CREDIT, View
from tests.support.devices import fitted_team, log_of


def view_of(log):
    return agree_on_sensors(Team(), log, View.plain(log.spaces))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "periods", "remembers"),
    [
        ("carriage", [0, 0], False),
        ("glitches", [0, 0], False),
        ("courier", [0], False),
        ("dock", [0, 0], False),
        ("house", [0, 0, 24, 0, 0], False),
        ("dish", [360, 0, 360], False),
        ("vehicle", [0, 0, 2 * np.pi], True),
        ("oven", [0], True),
    ],
)
def test_angles_and_the_need_for_memory_are_found_where_they_are_and_nowhere_else(name, periods, remembers, seed):
    view = view_of(log := log_of(DEVICES[name](), 10, seed))
    assert view.period.tolist() == periods
    assert view.bridges == (name == "glitches")
    assert (agree_on_memory(Team(), log, view, 8, np.random.default_rng(seed)) > 0) == remembers


@pytest.mark.parametrize(("most", "fitting"), [(0, {0}), (3, {3}), (8, {3, 4})])
def test_a_team_remembers_through_a_delay_as_far_as_it_may(most, fitting):
    team = fitted_team([log_of(Oven(), 2, seed) for seed in range(2)], policy={"memory": most})
    (chosen,) = {report.memory for _, report, _ in team}
    assert chosen in fitting


def test_bounds_that_the_readings_pass_are_dropped():
    assert np.isinf(view_of(log_of(Hoist(), 4)).bounds[:, 0]).all()
    assert view_of(log_of(Courier(), 4)).bounds.tolist() == [[0], [3]]


def test_bad_readings_are_counted_and_leave_the_model_as_good_as_a_clean_one():
    logs = [log_of(Glitches(), 6, seed) for seed in range(2)]
    (learner, report, _), _ = fitted_team(logs)
    clean, truth = log_of(Carriage(), 2, seed=9), log_of(Carriage(), 6, seed=0)
    assert report.bad_readings == (logs[0].next_observation != truth.next_observation).any(1).sum() > 5
    assert np.abs(learner._fitted[0].step(clean.observation, clean.action) - clean.next_observation).max() < 0.01


def test_an_infinity_that_lasts_means_out_of_range():
    log = log_of(Carriage(), 10)
    for readings in (log.observation, log.next_observation):
        readings[readings[:, 0] > 2, 0] = np.inf
    states, is_bad, is_usable = as_states(view_of(log), log)
    assert is_usable.all()
    assert not is_bad.any()
    assert states.observation[np.isinf(log.observation[:, 0]), 0] == pytest.approx(2, abs=0.2)


def test_a_rare_crash_is_never_taken_for_a_bad_reading():
    log = log_of(Courier(), 30, act=lambda time, seen: np.array([0.55]))
    assert 3 < log.terminated.sum() < len(log) / 20
    assert as_states(view_of(log), log)[2].all()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 58), st.integers(1, 8), st.sampled_from([np.nan, np.inf, 1e30])), max_size=4))
def test_an_agent_that_reads_its_log_has_the_state_that_a_saved_policy_would(faults):
    view = replace(view_of(log_of(Vehicle(), 10)), steps=np.array(2), jump=np.full(3, 5.0), reach=np.full(3, 50.0))
    log, memory = log_of(Vehicle(), 1), view.blank()
    for start, length, value in faults:
        log.next_observation[start : start + length, 0] = log.observation[start + 1 : start + 1 + length, 0] = value
    bad = 0
    for time, (reading, action) in enumerate(zip(log.observation, log.action, strict=True)):
        state, credit, memory = view.sense(memory, reading)
        memory, bad = view.note(memory, action), 0 if abs(reading[0]) < 50 else bad + 1
        acted_on = current_state(view, log[:time], reading)
        assert (acted_on is None) == (bad >= CREDIT) == (not credit.all())
        assert acted_on is None or (np.allclose(acted_on, state) and np.abs(state).max() < 50)
