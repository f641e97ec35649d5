from pathlib import Path

import numpy as np
import pytest

from agent.algorithms.h_marl import HMarl
from agent.control.mlp import Mlp
from agent.gossip.team import Team
from agent.rollout.hallucination import plausible
from agent.seat import Seat
from benchmarks.games import log_of, true_and_optimistic
from env_server.adapters.environment import Environment
from ogmarl.contract.equilibrium import Equilibrium
from ogmarl.contract.groups import logged_spaces
from tests.support.policies import constant_policy
from tests.support.teams import run_team, topology_of

GAME = topology_of(2, env="linear-quadratic", algorithm="h-marl", model={"points": 32})
SPACES = Environment(GAME, Path()).spaces


def new_player(name="agent_0"):
    return HMarl(Seat(GAME, name, SPACES, {}))


def test_the_optimistic_value_is_above_the_true_one_and_comes_down_with_data():
    (true, few), (_, many) = (true_and_optimistic(GAME, steps, policies=40) for steps in (25, 300))
    assert (few >= true).mean() >= 0.9
    assert (many >= true).mean() >= 0.9
    assert np.median(many - true) < np.median(few - true) / 2


def test_the_baselines_are_other_rows_of_eta():
    rows = {
        method: plausible(topology_of(2, algorithm="h-marl", optimism={"method": method}), 25, 3)
        for method in ("ucb", "mean", "thompson")
    }
    assert (rows["ucb"].shape, np.abs(rows["ucb"]).max(), set(rows["ucb"][:, -1])) == ((32, 4), 2, {2})
    assert rows["mean"].tolist() == [[0] * 4]
    assert rows["thompson"].shape == (1, 4)
    assert rows["thompson"].all()
    assert not plausible(GAME, GAME.steps, 3).any()


def test_the_longest_log_alone_feeds_the_dynamics_and_rewards_stay_private():
    logs, sent = [log_of(GAME, name, steps) for name, steps in [("agent_0", 20), ("agent_1", 30)]], []
    assert logs[0].spaces == logged_spaces(GAME, "agent_0", SPACES)
    players = [new_player(name) for name in GAME.names]
    reports = run_team(GAME, lambda i, team: players[i].fit(team, logs[i], 30), lambda *m: sent.append(m[2].values))
    assert [report.pooled for report in reports] == [30, 30]
    travelled = np.frombuffer(b"".join(sent))
    assert np.isclose(travelled, logs[1].observation[:, 0].sum()).any()
    assert not any(
        np.isclose(travelled, total).any() for log in logs for total in (log.reward.sum(), log.reward.mean())
    )


def test_an_episode_keeps_its_draw_through_a_new_equilibrium_and_a_restart():
    first, second, state = new_player(), new_player(), np.zeros(2)
    first.fit(Team(), log_of(GAME, "agent_0", 5)[:0], 5)
    first.equilibrium = Equilibrium.pure({"agent_0": constant_policy(1, 2)})
    assert first.act(state, 55, 2, None) == pytest.approx(1)
    second.restore(first.snapshot())
    for player in (first, second):
        player.equilibrium = Equilibrium.pure({"agent_0": constant_policy(-1, 2)})
        assert [player.act(state, 56, episode, None).item() for episode in (2, 3)] == pytest.approx([1, -1])


def test_dead_units_are_revived_without_changing_the_output():
    rng = np.random.default_rng(0)
    network, x = Mlp([3, 8, 8, 1], (), rng), np.ones((4, 3), np.float32)
    network.layers[1][:, 1:] = -1
    before = network.forward(x).copy()
    network.revive(x, rng)
    assert np.allclose(network.forward(x), before)
    assert np.count_nonzero(network.backward(np.ones((4, 1), np.float32))[-8:]) > 1
