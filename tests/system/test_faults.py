"""Real faults over real sockets. Each run must end with all agents up, and exact over all their logs."""

import json
import re
import signal
from pathlib import Path

import pytest

from tests.support.apart import CRAWLING, Apart
from tests.support.commands import free_port, wait_until

BROKER = Path(__file__).parents[1] / "support/brokers.py"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_the_team_goes_on_without_a_leaf_which_rejoins_with_its_log(commands, hold, number):
    team = Apart(commands, **CRAWLING, timeouts={"rejoin": 1})
    run = team.start()
    commands.reach(10)
    team.agents["agent_2"].send_signal(number)
    run.says("agent_2 is down")
    gone = commands.status()["steps"]
    now = commands.reach(gone + 30)
    assert [agent["up"] for agent in now["agents"]] == [True, True, False]
    if number == signal.SIGKILL:
        team.start_agent("agent_2")
    team.agents["agent_2"].resume()
    run.says("agent_2 is up again")
    hold.unlink()
    run.finish()
    team.assert_whole_and_exact()
    assert len(team.log("agent_0")) == 200
    assert (team.log("agent_2").time[:9] == range(9)).all()


def test_the_hub_dies_in_mid_gossip_and_the_broker_restarts_in_mid_episode(commands, hold):
    port = free_port()
    broker = commands.start("python", BROKER, port)
    team = Apart(commands, **CRAWLING, broker=f"mqtt://127.0.0.1:{port}")
    (commands.folder / "agent_1.die").touch()
    run = team.start()
    team.agents["agent_1"].finish(-signal.SIGKILL)
    team.start_agent("agent_1")
    commands.reach(30, phase="collect")
    broker.kill()
    run.says("cannot reach the broker")
    commands.start("python", BROKER, port)
    hold.unlink()
    run.finish()
    team.assert_whole_and_exact()
    assert [len(team.log(name)) for name in team.names] == [200] * 3


def test_run_restarts_what_it_launched_a_bounded_number_of_times(commands, hold):
    commands.topology(**CRAWLING, restarts=1)
    run = commands.start("orchestrator", "run", "topology.yaml", "--out", "run")
    commands.reach(5)
    (broker,) = [child for child in run.children(recursive=True) if "broker" in str(child.open_files())]
    broker.kill()
    run.says("broker was killed by SIGKILL; restarting it (1 of 1)")
    first = commands.agent_process(0)
    first.kill()
    run.says("agent_0 was killed by SIGKILL; restarting it (1 of 1)")
    commands.reach(commands.status()["steps"] + 25)
    wait_until(lambda: commands.status()["agents"][0]["pid"] != first.pid, "the new process")
    commands.agent_process(0).kill()
    run.says("the team goes on without it")
    hold.unlink()
    assert "absent at the end, so left with an earlier policy or none: agent_0" in run.finish()
    assert commands.metrics()[-1]["agents_up"] == 2


def test_hosts_start_in_any_order_take_the_orchestrators_settings_and_must_match_it(commands):
    team = Apart(commands, 2, env_server={"address": f"127.0.0.1:{free_port()}"})
    run = commands.start("orchestrator", "run", "topology.yaml", "--out", "refused")
    run.says("waiting for the environment server")
    team.start_agent("agent_1", commands.topology("other.yaml", **team.keys, graph="star"))
    assert "agent_1: its topology differs in graph: it has star, the orchestrator has path" in run.finish(2)
    team.agents["agent_1"].terminate()
    team.agents["agent_1"].finish()

    server = commands.start("env-server", "run", "topology.yaml")
    team.start("--set", "steps=27").finish()
    server.finish()
    team.assert_whole_and_exact()
    assert len(team.log("agent_1")) == 27
    assert [path.name for path in (commands.folder / "run/state").iterdir()] == ["orchestrator"]


def test_agents_that_lose_the_orchestrator_save_and_exit_and_the_run_resumes(commands):
    team = Apart(commands, 2, steps=300)
    run = team.start("--set", "timeouts.orchestrator=3")
    commands.reach(100)
    run.kill()
    for name in team.names:
        assert "no word from the orchestrator for 3 s" in team.agents[name].finish(1)
        team.start_agent(name)
    assert json.loads(commands.orchestrator("status", "run", "--json"))["state"] == "stopped"
    commands.orchestrator("resume", "run")
    team.assert_whole_and_exact()
    assert [len(team.log(name)) for name in team.names] == [300, 300]


def test_ctrl_c_saves_every_step_while_the_team_waits_for_a_dead_agent(commands, hold):
    team = Apart(commands, 2, **CRAWLING, timeouts={"rejoin": 600})
    run = team.start()
    commands.reach(3)
    team.agents["agent_1"].kill()
    run.says("agent_1 is down")
    run.send_signal(signal.SIGINT)
    saved = int(re.search(r"saved at step (\d+)", run.finish(130))[1])
    assert saved >= 3
    assert saved == len(team.log("agent_0"))


def test_an_agent_that_computes_for_long_is_not_dropped(commands):
    model = {"reward": "lab:pondered_reward", "points": 8}
    commands.with_environments().topology(env="lab:Slider", agents=2, model=model, timeouts={"rejoin": 0})
    assert "is down" not in commands.orchestrator("run", "topology.yaml", "--out", "run")
    assert (commands.folder / "pondered").exists()
    assert [row["agents_up"] for row in commands.metrics()] == [2, 2]


def test_a_stalled_broker_costs_no_step_on_a_clock(commands):
    env = {"id": "lab:Robots", "physical": True, "period": 0.04, "options": {"horizon": 1000}}
    commands.with_environments().topology(env=env, agents=2, steps=450, cycle=450, model={"points": 8}, evaluate={})
    run = commands.start("orchestrator", "run", "topology.yaml", "--out", "run")
    commands.reach(5)
    (broker,) = [child for child in run.children(recursive=True) if "broker.log" in str(child.open_files())]
    broker.suspend()
    commands.reach(commands.status()["steps"] + 300)
    broker.resume()
    run.finish()
    last = commands.metrics()[-1]
    assert last["logged"] == dict.fromkeys(["agent_0", "agent_1"], 450 - last["overruns"])
