from pathlib import Path

import numpy as np
import pytest

from env_server.adapters.environment import Environment
from env_server.stepping.episodes import Episodes
from tests.support import lab
from tests.support.teams import stepped, topology_of

TOPOLOGIES = {
    "one world": topology_of(2, env={"id": "goal-collection", "options": {"noise": 0.1, "horizon": 7}}),
    "fleet": topology_of(3, env={"id": "gymnasium:MountainCarContinuous-v0", "options": {"max_episode_steps": 9}}),
    "uneven fleet": topology_of(3, env="lab:ending_slider"),
    "early finishers": topology_of(lab.ODD_NAMES, env="lab:Awkward"),
}


def new_episodes(topology):
    return Episodes(Environment(topology, Path(lab.__file__).parent), topology)


def advance(episodes, until):
    taken = []
    while episodes.steps < until:
        rng, spaces = np.random.default_rng(episodes.steps), episodes.environment.spaces
        units = {name: rng.uniform(-1, 0.0, spaces[name].action.size) for name in spaces}
        taken.append(stepped(episodes, {name: spaces[name].from_unit(units[name]) for name in episodes.observe()}))
    return taken


def rows(taken):
    return [{name: each.rows.tolist() for name, each in step.items()} for step in taken]


@pytest.mark.parametrize("kind", TOPOLOGIES)
def test_a_snapshot_at_any_step_goes_on_as_if_nothing_had_happened(kind):
    whole = new_episodes(TOPOLOGIES[kind])
    expected = advance(whole, 45)
    for steps in range(30):
        first, second = new_episodes(TOPOLOGIES[kind]), new_episodes(TOPOLOGIES[kind])
        advance(first, steps)
        second.restore(first.snapshot())
        assert rows(advance(second, 45)) == rows(expected[steps:])
        assert second.train_return == whole.train_return


def test_a_fleets_copy_begins_again_at_once_and_copies_differ():
    taken = advance(new_episodes(TOPOLOGIES["uneven fleet"]), 40)
    assert all(len(step) == 3 for step in taken)
    assert any(len({transition.time.item() for transition in step.values()}) > 1 for step in taken)
    assert len({transition.observation.item() for transition in taken[0].values()}) == 3


def test_an_agent_that_terminates_waits_for_the_others_time_limit():
    taken = advance(new_episodes(TOPOLOGIES["early finishers"]), 21)
    first = [step[lab.ODD_NAMES[0]] for step in taken[:20] if lab.ODD_NAMES[0] in step]
    assert (len(first) < 20, first[-1].terminated, first[-1].truncated) == (True, True, False)
    assert (taken[19][lab.ODD_NAMES[2]].terminated, taken[19][lab.ODD_NAMES[2]].truncated) == (False, True)
    assert [transition.time for transition in taken[20].values()] == [0, 0, 0]


def test_an_absent_agents_body_takes_the_safe_action_clipped_to_its_bounds():
    episodes = new_episodes(TOPOLOGIES["early finishers"])
    episodes.observe()
    applied = [transition.action[0].tolist() for transition in stepped(episodes, {}).values()]
    assert applied == [[100], [100], [0, 0]]
