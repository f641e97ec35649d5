import numpy as np
import pytest

from agent.gossip.exchange import Exchange
from ogmarl.contract.codec import encode_array
from ogmarl.errors import BadPeer
from ogmarl.v1.control_pb2 import PlanPart
from ogmarl.v1.gossip_pb2 import Share
from tests.support.teams import run_team, topology_of


def new_exchange():
    schedule = PlanPart(rounds=[PlanPart.Round(own=1, receive={"a": 1, "b": 1, "c": 1})], scale=1)
    return Exchange("attempt", 0, schedule, b"print", size=1)


def share(*values, **changes):
    return Share(**{"fingerprint": b"print", "values": encode_array(np.array(values))} | changes)


@pytest.mark.parametrize(
    ("sender", "bad", "cause"),
    [
        ("a", share(1, 2), "from a has the wrong size"),
        ("a", share(1, fingerprint=b"other"), "from a has the wrong fingerprint"),
        ("a", share(np.nan), "from a holds NaN"),
        ("a", share(np.inf), "from a holds NaN or infinity"),
        ("a", share(1, round=1), "no message from a in round 1"),
        ("z", share(1), "no message from z"),
    ],
)
def test_a_bad_share_is_refused_by_name_and_never_enters_the_sum(sender, bad, cause):
    exchange = new_exchange()
    with pytest.raises(BadPeer, match=cause):
        exchange.accept(sender, bad)
    for name in "abc":
        assert not exchange.is_ready()
        exchange.accept(name, share(10))
    assert exchange.mix(np.ones(1), np.ones(1)) == 31


def test_order_and_duplicates_do_not_change_even_the_last_bit():
    values, sums = {"a": 1e16, "b": 1.0, "c": -1e16}, set()
    for order in ("abc", "acb", "cab", "ccabba", "aabc"):
        exchange = new_exchange()
        for name in order:
            exchange.accept(name, share(values[name]))
        sums.add(exchange.mix(np.zeros(1), np.zeros(1)).item())
    assert len(sums) == 1


def test_agents_with_different_bases_cannot_gossip():
    with pytest.raises(BadPeer, match="wrong fingerprint"):
        run_team(topology_of(3), lambda i, team: team.total({"x": np.ones(2)}, b"odd" if i == 1 else b"even"))


def test_the_leaders_numbers_are_copied_bit_for_bit():
    values = np.random.default_rng(0).normal(size=(7, 4))
    results = run_team(topology_of(7, "grid"), lambda i, team: (team.leads, team.spread({"x": values[i]})["x"]))
    (leader,) = [i for i, (leads, _) in enumerate(results) if leads]
    assert all(np.array_equal(copy, values[leader]) for _, copy in results)
