import threading
from pathlib import Path

import numpy as np
import pytest

from env_server.adapters.environment import Environment
from env_server.stepping.clock import Clock
from env_server.stepping.episodes import Episodes
from ogmarl.runtime.concurrency import Worker
from tests.support import lab
from tests.support.commands import wait_until
from tests.support.teams import stepped, topology_of


@pytest.mark.parametrize(
    ("began", "ended", "overran", "tick"),
    [(1.1, 1.9, False, 2), (1.0, 2.5, True, 3.5), (1.7, 1.8, True, 2.8)],
    ids=["on time", "too long", "too late"],
)
def test_ticks_do_not_drift_and_lost_time_is_not_made_up(began, ended, overran, tick):
    clock = Clock(1)
    clock.start(0)
    assert (clock.overran(began, ended), clock.tick) == (overran, tick)


def test_on_a_clock_a_fleet_goes_on_while_one_copy_waits_for_its_reset():
    topology, person = topology_of(2, env={"id": "lab:Slider", "period": 1}), threading.Event()
    episodes = Episodes(Environment(topology, Path(lab.__file__).parent), topology)
    slow = episodes.environment.raw.copies["agent_1"]
    slow.reset = lambda seed, reset=slow.reset: person.wait(60) and reset(seed=seed)
    for _ in range(3):
        assert list(episodes.observe()) == list(episodes.step({})) == ["agent_0"]
    person.set()
    wait_until(lambda: len(episodes.observe()) == 2, "the reset")
    assert {name: each.time for name, each in stepped(episodes, {}).items()} == {"agent_0": 3, "agent_1": 0}


def test_a_copy_that_hangs_neither_keeps_the_safe_action_from_the_others_nor_undoes_it():
    topology = topology_of(3, env={"id": "lab:Slider", "period": 1})
    environment, held, link = Environment(topology, Path(lab.__file__).parent), {}, threading.Event()
    environment.reset(0)
    for name, copy in environment.raw.copies.items():

        def step(action, name=name, step=copy.step):
            held[name] = action.item()
            assert name != "agent_1" or link.wait(60)
            return step(action)

        copy.step = step
    stuck = Worker().submit(lambda: environment.step(dict.fromkeys(topology.names, np.ones(1))))
    wait_until(lambda: "agent_1" in held, "the step to hang")
    Worker().submit(environment.rest)
    wait_until(lambda: held == dict.fromkeys(topology.names, 0), "the safe action")
    link.set()
    assert "the run has ended" in str(stuck.exception(60))
    assert held["agent_2"] == 0
