import asyncio
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ogmarl.contract.codec import encode_array
from ogmarl.contract.equilibrium import Equilibrium
from ogmarl.v1 import control_pb2 as pb
from orchestrator.equilibrium.cce import best_cce
from orchestrator.equilibrium.search import Search
from tests.support.policies import constant_policy
from tests.support.teams import topology_of

A, B = [[3, 1, 4], [1, 5, 0], [1, 0, 2]], [[3, 1, 1], [4, 2, 0], [1, 0, 5]]


def test_the_matrix_game_has_welfare_seven():
    payoffs = np.array([A, B], float)
    assert (best_cce(payoffs) * payoffs.sum(0)).sum() == pytest.approx(7)


@given(st.lists(st.integers(1, 4), min_size=2, max_size=4), st.integers(0, 2**32), st.booleans())
def test_no_player_gains_by_leaving_the_draw(shape, seed, with_ties):
    rng = np.random.default_rng(seed)
    plain = rng.normal(size=(len(shape), *shape)).round(0 if with_ties else 9)
    distribution = best_cce(np.array([own * 10.0 ** rng.integers(-6, 7) for own in plain]))
    assert distribution.min() >= 0
    assert distribution.sum() == pytest.approx(1)
    for player, own in enumerate(plain):
        for choice in range(shape[player]):
            instead = sum(p * own[(*at[:player], choice, *at[player + 1 :])] for at, p in np.ndenumerate(distribution))
            assert instead <= (distribution * own).sum() + 1e-6


def searched(game, players, before=None, cycles=1):
    """Agents that know a matrix game, and respond to it exactly. A choice is a constant action."""
    topology = topology_of(2, steps=1)

    def choices(joint):
        return [round(joint[name].act(np.zeros(1)).item()) if name in joint else 0 for name in topology.names]

    async def ask(names, query):
        return {name: answer(name, query) for name in names}

    def answer(name, request):
        i, against = topology.names.index(name), Equilibrium.from_bytes(request.equilibrium)
        assert all(len(population) <= 5 for population in against.populations.values())
        if request.payoffs:
            profiles = itertools.product(*(range(len(population)) for population in against.populations.values()))
            table = [game[i][tuple(choices(against.joint(profile)))] for profile in profiles]
            return pb.Improved(payoffs=encode_array(table), tolerance=1e-6)
        values = sum(w * np.take(game[i], choices(joint)[1 - i], 1 - i) for w, joint in against.support())
        return pb.Improved(policy=constant_policy(values.argmax()).to_bytes())

    equilibrium = before or Equilibrium.pure({})
    for _ in range(cycles):
        found = asyncio.run(Search(ask, topology, players, 1).run(equilibrium))
        equilibrium = found.equilibrium
    distribution = np.zeros(game.shape[1:])
    for weight, joint in equilibrium.support():
        distribution[tuple(choices(joint))] += weight
    return found, distribution


ROCK_PAPER_SCISSORS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0.0]]) * [[[1]], [[-1]]]


def test_best_responses_are_added_until_a_mixture_leaves_no_gap():
    found, distribution = searched(ROCK_PAPER_SCISSORS, ["agent_0", "agent_1"], cycles=3)
    assert np.allclose([distribution.sum(0), distribution.sum(1)], 1 / 3)
    assert found.gaps == pytest.approx({"agent_0": 0, "agent_1": 0}, abs=1e-6)


def test_an_absent_agent_keeps_its_policy_and_the_other_responds_to_it():
    before = Equilibrium.pure({"agent_0": constant_policy(1), "agent_1": constant_policy(1)})
    found, distribution = searched(ROCK_PAPER_SCISSORS, ["agent_1"], before)
    assert (distribution[1, 2], found.gaps) == (1, {"agent_1": 0})
