import json
import signal

import pytest

from tests.support.commands import Commands

KEYS = {
    "env": {"id": "lab:Laggard", "options": {"noise": 0.05, "delay": 0.01}},
    "agents": 2,
    "steps": 150,
    "model": {"points": 8},
}


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    with Commands(tmp_path_factory.mktemp("whole")).with_environments() as commands:
        commands.orchestrator("run", commands.topology(**KEYS), "--out", "run")
        assert commands.metrics()[-1]["memory"]["agent_1"] > 0
        assert commands.metrics()[-1]["bad_readings"]["agent_1"] == 15
        return commands.returns()


def test_sigkill_in_any_phase_and_a_damaged_checkpoint_change_no_return(commands, uninterrupted):
    run = commands.with_environments().start("orchestrator", "run", commands.topology(**KEYS), "--out", "run")
    for steps, phase in [(1, "collect"), (50, "gossip"), (76, None)]:
        commands.reach(steps, phase=phase)
        run.kill()
        run.finish(-signal.SIGKILL)
        if steps == 76:
            damaged = max((commands.folder / "run/state/agent.agent_1").glob("*/checkpoint-*"))
            damaged.write_bytes(damaged.read_bytes()[:-9])
        run = commands.start("orchestrator", "resume", "run")
    assert f"the checkpoint {damaged} is damaged" in run.finish()
    assert commands.returns() == uninterrupted
    assert "already finished" in commands.orchestrator("resume", "run")


def test_ctrl_c_and_stop_keep_every_step_taken(commands, hold, uninterrupted):
    crawling = {"id": "lab:Laggard", "options": {"noise": 0.05, "delay": 0.2, "hold": "hold"}}
    run = commands.start("orchestrator", "run", commands.topology(**KEYS | {"env": crawling}), "--out", "run")
    taken = commands.reach(1, phase="collect")["steps"]
    run.send_signal(signal.SIGINT)
    assert "Go on with: orchestrator resume run" in run.finish(130)
    saved = commands.status()["steps"]
    assert saved >= taken

    run = commands.start("orchestrator", "resume", "run")
    commands.reach(saved + 1)
    (commands.folder / "run/report.html").unlink()
    assert "stopped" in commands.orchestrator("stop", "run")
    assert (commands.folder / "run/report.html").exists()
    assert f"resuming from step {saved}" in run.finish()
    status = json.loads(commands.orchestrator("status", "run", "--json"))
    assert status["agents"] == [{"name": f"agent_{i}", "up": False, "pid": None} for i in range(2)]

    hold.unlink()
    commands.orchestrator("resume", "run")
    assert commands.returns() == uninterrupted


def test_a_running_run_cannot_be_resumed_beside_itself(commands):
    run = commands.start("orchestrator", "run", commands.topology(steps=100_000, agents=1), "--out", "run")
    commands.reach(1)
    assert "run is running" in commands.orchestrator("resume", "run", status=2)
    status = json.loads(commands.orchestrator("status", "run", "--json"))
    assert (status["state"], status["agents"][0]["up"]) == ("running", True)
    assert status["agents"][0]["pid"] in [child.pid for child in run.children(recursive=True)]
