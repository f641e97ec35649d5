import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from env_server.tasks.goal_collection.optimum import best_trips
from env_server.tasks.goal_collection.world import GoalCollection


def play(env, act):
    env.reset(seed=0)
    total, time = 0.0, 0
    while env.agents:
        _, rewards, terminated, *_ = env.step({name: act(i, time) for i, name in enumerate(env.agents)})
        assert not any(terminated.values())
        total, time = total + sum(rewards.values()), time + 1
    assert time == 100
    return total


def test_it_passes_pettingzoos_own_tests():
    parallel_api_test(GoalCollection(), num_cycles=250)
    parallel_seed_test(lambda: GoalCollection(noise=0.1))


def test_standing_still_scores_fifty():
    assert play(GoalCollection(), lambda *_: np.zeros(2)) == 50


def test_the_penalty_is_the_l1_norm_and_positions_are_clipped():
    def push(*_):
        return np.array([0.75, 0.25])

    env = GoalCollection(1, gains=2)
    assert play(env, push) == pytest.approx(play(GoalCollection(1, gains=2, penalty=False), push) - 100)
    assert env.state().tolist() == [10, 10]


@pytest.mark.parametrize("seed", range(3))
def test_the_optimum_is_reached_by_playing_its_trip(seed):
    env = GoalCollection(5, seed)
    trips = best_trips(env)
    played = play(env, lambda i, time: trips[i].action * (time < trips[i].steps))
    assert played == pytest.approx(sum(trip.value for trip in trips))
    assert 455 < played < 470


def test_an_exclusive_goal_pays_only_the_nearest_agent_within_its_radius():
    positions = np.array([[[2.3, -5], [2, -5.1], [-2, 0.6], [6, 0], [6, 0]]])

    def rewards(**options):
        return [GoalCollection(**options).options.reward(i)(None, np.zeros((1, 2)), positions).item() for i in range(5)]

    assert rewards() == [1, 1, 0, 0.5, 0.5]
    assert rewards(exclusive=True) == [0, 1, 0, 0.5, 0]


@pytest.mark.parametrize(("agents", "least", "most"), [(5, 370, 390), (12, 400, 490)])
def test_the_optimal_assignment_sends_agents_to_different_goals(agents, least, most):
    env = GoalCollection(agents, exclusive=True)
    trips = best_trips(env)
    best = sum(trip.value for trip in trips)
    assert least < best < most
    assert play(env, lambda i, time: trips[i].action * (time < trips[i].steps)) == pytest.approx(best, abs=1.1)
