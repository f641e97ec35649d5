import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ogmarl import limits
from orchestrator.loop.schedule import cycle_ends
from orchestrator.members.presence import Presence


@given(st.integers(1, limits.STEPS))
def test_cycles_end_with_the_run_and_are_few(steps):
    ends = cycle_ends(steps)
    assert ends[-1] == steps
    assert (np.diff(ends, prepend=0) >= min(10, steps)).all()
    assert len(ends) <= 5 + 15 * np.log10(steps)


def test_an_agent_is_waited_for_then_absent_then_back():
    presence = Presence("ab", rejoin=10)
    assert presence.report("b", "dead", now=100)
    assert not presence.report("b", "still dead", now=105)
    assert (presence.is_settled(109), presence.absent(109)) == (False, [])
    assert (presence.is_settled(110), presence.absent(110), presence.up) == (True, ["b"], ["a"])
    assert presence.report("b", "", now=200)
    assert presence.up == ["a", "b"]


def test_the_run_does_not_go_on_with_nobody():
    presence = Presence("a", rejoin=0)
    presence.report("a", "dead", now=0)
    assert not presence.is_settled(1000)


def test_after_an_outage_of_all_the_first_one_back_waits_for_the_rest():
    presence = Presence("ab", rejoin=10)
    for name in "ab":
        presence.report(name, "no broker", now=0)
    presence.report("a", "", now=60)
    assert (presence.is_settled(69), presence.is_settled(70)) == (False, True)
