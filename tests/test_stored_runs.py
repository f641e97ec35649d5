"""Small projects whose runs each release has written, finished and stopped, must open in every later one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from ogmarl import load_policy
from ogmarl.contract.manifest import FORMAT
from ogmarl.contract.policy import Policy

STORED = Path(__file__).with_name("stored_runs")
OBSERVATIONS = [[0, 0], [2, 1], [-3, 0.5]]


def unpack(commands, version=FORMAT):
    """The project then lies elsewhere than where its runs were written. Returns what is expected of each."""
    shutil.copytree(STORED / f"format-{version}", commands.folder, dirs_exist_ok=True)
    return json.loads((commands.folder / "expected.json").read_text())


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
@pytest.mark.parametrize("kind", ["local", "physical", "game"])
@pytest.mark.parametrize("state", ["finished", "stopped"])
def test_everything_works_on_a_stored_run(commands, version, kind, state):
    expected, run = unpack(commands, version)[f"{kind}-{state}"], f"runs/{kind}-{state}"
    assert np.allclose(load_policy(commands.folder / run, "agent_1")(OBSERVATIONS), expected["actions"], atol=1e-5)
    status = json.loads(commands.orchestrator("status", run, "--json"))
    assert (status["state"], status["steps"]) == (state, expected["steps"])
    assert "agent_1." in commands.orchestrator("export", run, "--unfiltered")
    assert len(commands.exported_log("agent_1", run)["actions"]) == expected["steps"]
    commands.orchestrator("report", run)
    assert (commands.folder / run / "report.csv").read_text().count("\n") == 1 + len(before := commands.metrics(run))

    if state == "finished":
        commands.orchestrator("run", f"{kind}.yaml", "--from", run, "--set", "steps=10", "--out", "next")
        assert commands.metrics("next")[-1]["logged"] == {"agent_0": 85, "agent_1": 85}
    else:
        assert f"resuming from step {expected['steps']}" in commands.orchestrator("resume", run)
        assert commands.metrics(run)[0] == before[0]
        assert commands.metrics(run)[-1]["logged"] == {"agent_0": 75, "agent_1": 75}


def test_a_stored_policy_with_memory_acts_as_it_did():
    policy = Policy.from_bytes((STORED / "policies/format-2.safetensors").read_bytes())
    policy.reset()
    actions = [policy(reading).item() for reading in ([350, 0, 1], [5, 1, np.inf], [20, np.nan, 2])]
    assert actions == pytest.approx([0.03661, -0.19047, -0.20846], abs=1e-4)


@pytest.mark.parametrize("state", ["finished", "stopped"])
def test_whatever_can_be_derived_is_rebuilt(commands, state):
    unpack(commands)
    run = commands.folder / f"runs/local-{state}"
    (run / "outages.json").touch()
    for name in ("rollbacks", "outages.json", "status.json", "spaces.json", "replay.json", "agent_1.safetensors"):
        for path in run.rglob(name):
            path.write_bytes(b"")
    (run / "metrics.jsonl").write_bytes((run / "metrics.jsonl").read_bytes()[:-40])

    assert state in commands.orchestrator("status", run)
    commands.orchestrator("report", run)
    assert "metrics.jsonl is damaged" in (run / "report.html").read_text()
    assert "`orchestrator resume` makes a damaged policy anew" in commands.orchestrator("export", run, status=2)
    commands.orchestrator("resume", run)
    assert [row["steps"] for row in commands.metrics(run)][-2:] == [50, 75]
    assert np.isfinite(load_policy(run, "agent_1")(OBSERVATIONS)).all()
    assert len(commands.exported_log("agent_1", run)["actions"]) == 75


def test_resume_never_erases_the_logs_for_want_of_its_own_checkpoints(commands):
    unpack(commands)
    run = commands.folder / "runs/local-stopped"
    shutil.rmtree(run / "state/orchestrator")
    logs = {path: path.read_bytes() for path in run.rglob("transitions")}
    assert "would erase the agents' logs" in commands.orchestrator("resume", run, status=1)
    assert len(logs) == 2
    assert all(path.read_bytes() == data for path, data in logs.items())
