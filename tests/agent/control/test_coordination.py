from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.control.coordination import adopted
from agent.gossip.team import share_bytes
from agent.model.layouts import Joint
from agent.seat import Seat
from env_server.adapters.environment import Environment
from ogmarl.contract.names import derive_rng
from ogmarl.usercode.rewards import known_rewards
from tests.support.teams import run_team, topology_of, transitions


def joint_worlds(actions, reward="known", **options):
    """Each agent's world, after the team has taken `actions`, (steps, agents, 2), from random states."""
    env = {"id": "goal-collection", "options": options}
    topology = topology_of(actions.shape[1], "path", env=env, model={"layout": "joint", "reward": reward})
    environment = Environment(topology, Path())
    spaces, rewards = environment.spaces, known_rewards(topology, Path(), environment.spaces)
    states = np.random.default_rng(0).uniform(-8, 8, (len(actions), actions[0].size))
    following = states + (environment.raw.gains * actions).reshape(states.shape)

    def fit(i, team):
        name = topology.names[i]
        paid = environment.raw.options.reward(i)(None, actions[:, i], following)
        log = transitions(spaces[name], states, actions[:, i], following, paid)
        return Joint(Seat(topology, name, spaces, rewards)).fit(team, log, lambda head: derive_rng(0, head))[0]

    return run_team(topology, fit), states, following


class Heading:
    """A policy that goes straight to a place."""

    def __init__(self, index, place):
        self.index, self.place = index, np.array(place)

    def act(self, state):
        return np.clip(self.place - state[:, 2 * self.index : 2 * self.index + 2], -1, 1)

    def to_bytes(self):
        return self.place.tobytes()


def test_the_bias_of_zero_padding_on_policy_is_gone():
    rng = np.random.default_rng(1)
    in_step = np.clip(rng.uniform(-1, 1, (200, 1, 2)) + rng.normal(0, 0.05, (200, 5, 2)), -1, 1)
    worlds, states, following = joint_worlds(in_step)
    gains = ((following - states) / in_step.reshape(200, -1))[0]
    alone = np.zeros((1, 5, 2))
    alone[0, 3] = 1, -1
    truth = gains * alone.reshape(1, -1)

    # Theorem 1: the whole change, regressed on each agent's zero-padded action. Everyone seems to move.
    padded = np.concatenate([(in_step * own[:, None]).reshape(200, -1) for own in np.eye(5)])
    theorem = alone.reshape(1, -1) @ np.linalg.lstsq(padded, np.tile(following - states, (5, 1)))[0]
    assert np.linalg.norm(theorem - truth) > np.linalg.norm(truth)

    for world in worlds:
        ours = world.joint_step(0 * truth, {f"agent_{i}": alone[:, i] for i in range(5)})
        assert np.abs(ours - truth).max() < 1e-5


@pytest.fixture(scope="module")
def rivals():
    return joint_worlds(np.random.default_rng(0).uniform(-1, 1, (30, 2, 2)), exclusive=True, gains=1)[0]


def test_taking_a_teammates_goal_earns_nothing(rivals):
    world = rivals[0]
    world.teammates = {"agent_1": Heading(1, (2.2, -5))}
    states, still = np.array([[2, -5, 2.2, -5], [-2, 0, 2.2, -5.0]]), np.zeros((2, 2))
    assert world.outcome(states, still, world.step(states, still))[0].tolist() == [0, 1]


def test_of_two_that_would_both_give_way_only_the_first_does(rivals):
    names = ["agent_0", "agent_1"]
    evaluation = SimpleNamespace(beginnings=np.zeros((1, 4)), horizon=50, reach=[-10, 10])
    for world in rivals:
        world.teammates = {name: Heading(i, (2, -5)) for i, name in enumerate(names)}
    proposed = {name: Heading(i, (-2, 0)) for i, name in enumerate(names)}
    verdicts = run_team(topology_of(2, "path"), lambda i, team: adopted(team, names, rivals[i], proposed, evaluation))
    assert verdicts == [{"agent_0"}] * 2


def test_the_tasks_own_reward_kernel_is_pooled_over_the_team():
    worlds, states, following = joint_worlds(np.random.default_rng(0).uniform(-1, 1, (150, 2, 2)), "learned")
    assert worlds[0].worlds["agent_0"].paid.moments.count == 300
    pushes = np.array([[0.0, 0.0], [0.8, -0.8]])
    reward, _ = worlds[0].outcome(states[:2], pushes, following[:2])
    assert reward[0] - reward[1] == pytest.approx(1.6, abs=0.4)


@given(st.lists(st.binary(max_size=23), min_size=1, max_size=4))
def test_everyone_gets_everyones_bytes(own):
    topology = topology_of(len(own), "path")
    shared = run_team(topology, lambda i, team: share_bytes(team, topology.names, topology.names[i], own[i]))
    assert shared == [{name: data for name, data in zip(topology.names, own, strict=True) if data}] * len(own)
