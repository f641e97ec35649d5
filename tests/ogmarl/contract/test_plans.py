import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ogmarl.contract.graph import GRAPHS, Network
from ogmarl.contract.plans import plan_consensus
from ogmarl.contract.topology import Gossip, Invalid
from tests.support.teams import run_team, topology_of


@st.composite
def connected(draw, most=24):
    count = draw(st.integers(1, most))
    edges = {(draw(st.integers(0, i - 1)), i) for i in range(1, count)}
    edges |= draw(st.sets(st.tuples(st.integers(0, count - 1), st.integers(0, count - 1)), max_size=2 * count))
    return count, {"edges": [[f"agent_{a}", f"agent_{b}"] for a, b in sorted(edges) if a != b]}


def plan(count, graph, **gossip):
    return plan_consensus(Network.of(topology_of(count, graph)), Gossip(**gossip))


@pytest.mark.parametrize(
    ("graph", "count", "fitted", "average"),
    [("cycle", 5, 2, 39), ("path", 5, 4, 174), ("star", 5, 2, 110), ("cycle", 32, 16, 1840)],
)
def test_rounds_to_exactness(graph, count, fitted, average):
    assert len(plan(count, graph, method="fitted").rounds) == fitted
    assert len(plan(count, graph, method="average").rounds) == pytest.approx(average, abs=1)


def test_one_round_on_a_star_is_exact_for_the_hub_alone():
    topology = topology_of(5, "star", gossip={"method": "average", "rounds": 1})
    sums = run_team(topology, lambda i, team: team.total({"x": np.array(2.0**i)}, b"")["x"].item())
    assert sums[0] == pytest.approx(31)
    assert all(abs(total - 31) > 1 for total in sums[1:])
    assert plan(5, "star", method="average", rounds=1).error > 1


def test_auto_takes_the_tree_once_fitted_is_dear():
    assert plan(5, "path").method == "fitted"
    assert (plan(32, "cycle").method, plan(32, "cycle").messages) == ("tree", 62)


def test_fitted_is_refused_where_rounding_defeats_it_and_auto_takes_the_tree(monkeypatch):
    monkeypatch.setattr("ogmarl.contract.plans.EXACT", 1e-20)
    with pytest.raises(Invalid, match="use tree"):
        plan(12, "grid", method="fitted")
    assert plan(5, "path").method == "tree"


@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize("count", [1, 2, 3, 7, 16])
def test_named_graphs_reach_an_exact_plan_at_any_size(name, count):
    assert plan(count, name).error <= 1e-10


@given(connected())
def test_metropolis_weights_are_doubly_stochastic_and_converge(team):
    network = Network.of(topology_of(*team))
    assert np.allclose(network.weights.sum(0), 1)
    assert np.array_equal(network.weights, network.weights.T)
    assert network.weights.min() >= 0
    assert network.mixing_rate < 1


@given(connected(most=10), st.sampled_from(["auto", "fitted", "tree"]))
def test_every_agent_ends_with_the_sum_and_talks_to_neighbours_only(team, method):
    topology = topology_of(*team, gossip={"method": method})
    network, sent = Network.of(topology), []
    vectors = np.random.default_rng(0).normal(size=(team[0], 3))
    sums = run_team(topology, lambda i, team: team.total({"x": vectors[i]}, b"")["x"], lambda *m: sent.append(m))
    assert np.abs(sums - vectors.sum(0)).max() < 1e-8
    assert all(receiver in network.neighbours(sender) for sender, receiver, _ in sent)
    assert len(sent) == plan_consensus(network, topology.gossip).messages
    assert len(sent) <= {"tree": 2, "auto": 8, "fitted": np.inf}[method] * max(1, team[0] - 1)


@pytest.mark.parametrize("method", ["average", "fitted"])
def test_weights_need_not_be_symmetric(method):
    weights = (0.5 * np.eye(4) + 0.5 * np.roll(np.eye(4), 1, axis=1)).tolist()
    topology = topology_of(4, {"name": "cycle", "weights": weights}, gossip={"method": method})
    sums = run_team(topology, lambda i, team: team.total({"x": np.array(2.0**i)}, b"")["x"])
    assert np.allclose(sums, 15, rtol=1e-9, atol=0)


def test_a_broken_team_falls_into_its_connected_parts():
    network = Network.of(topology_of(6, "cycle"))
    parts = network.parts(network.names[1:], {("agent_3", "agent_4")})
    assert [part.names for part in parts] == [network.names[1:4], network.names[4:]]
