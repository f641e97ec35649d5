from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from env_server.adapters.environment import Environment
from env_server.tasks import cournot, lane_merge, linear_quadratic
from ogmarl.contract.equilibrium import Equilibrium
from ogmarl.usercode.rewards import known_rewards
from tests.support.policies import constant_policy
from tests.support.teams import topology_of


def constants(*actions):
    return Equilibrium.pure({f"agent_{i}": constant_policy(action, 2) for i, action in enumerate(actions)})


@pytest.mark.parametrize("task", [cournot, linear_quadratic, lane_merge])
def test_they_pass_pettingzoos_own_tests(task):
    parallel_api_test(task.TASK.make(), num_cycles=25)
    parallel_seed_test(task.TASK.make, num_cycles=25)


@pytest.mark.parametrize(
    ("margins", "quantities", "regret"),
    [([1, 1], [1 / 3] * 2, 0), ([1, 1], [0.25] * 2, 1 / 64), ([1, 0.8], [0.4, 0.2], 0)],
)
def test_cournots_regret_at_known_points(margins, quantities, regret):
    regrets = cournot.regrets(cournot.Cournot(margins=margins), constants(*quantities))
    assert list(regrets.values()) == pytest.approx([regret] * 2, abs=1e-9)


def test_doing_nothing_in_the_linear_quadratic_game_has_its_known_regret():
    regrets = linear_quadratic.regrets(linear_quadratic.LinearQuadratic(), constants(0, 0))
    assert list(regrets.values()) == pytest.approx([2.433, 0.512], abs=2e-3)


def test_the_dynamic_programme_responds_to_feedback():
    """Against one who holds the number at 0 unless pushed, as in a game where only the push counts."""
    holder = SimpleNamespace(act=lambda state: -3 * state[:, :1])
    assert linear_quadratic.best_value(0, holder) == pytest.approx(5 * -2 / 2.25, abs=2e-3)


def drive(speeds, turns):
    """Each car keeps to its speed, and heads for the goal lane from its step on. Returns the cars' outcomes."""
    env, outcomes = lane_merge.LaneMerge(), []
    for seed in range(10):
        env.reset(seed=seed)
        for step in range(lane_merge.HORIZON):
            sideways = [1, -1] * (step < np.array(turns))
            actions = np.column_stack([(np.array(speeds) - 20) / 10 + (speeds - env.state()[9:11]) / 2, sideways])
            *_, infos = env.step(dict(zip(env.agents, actions, strict=True)))
            if not env.agents:
                break
        outcomes += [info["is_success"] for info in infos.values()]
    return np.mean(outcomes)


def test_cars_that_merge_at_once_crash_and_so_does_one_that_stays_on_the_ramp():
    assert drive([22, 22], [0, 0]) < 0.3
    assert drive([22, 22], [99, 99]) == 0
    assert drive([29, 18], [6, 11]) > 0.7


@pytest.mark.parametrize("env", ["linear-quadratic", "lane-merge", {"id": "cournot", "options": {"margins": [1, 2]}}])
def test_known_rewards_are_what_each_agent_is_paid_in_any_order_of_agents(env):
    topology = topology_of(["agent_1", "agent_0"], env=env, algorithm="h-marl", model={"reward": "known"})
    world = Environment(topology, Path())
    world.reset(0)
    before, actions = world.observations, {name: np.full(own.action.size, 0.3) for name, own in world.spaces.items()}
    known = known_rewards(topology, Path(), world.spaces)
    for name, outcome in world.step(actions).items():
        step = before[name][None], actions[name][None], outcome.next_observation[None]
        assert known[name](*step).item() == pytest.approx(outcome.reward)
