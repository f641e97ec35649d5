"""A small run folder of each format version, stopped half way, must open in every later release."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from ogmarl import load_policy
from ogmarl.manifest import FORMAT

STORED = Path(__file__).with_name("stored_runs")


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
@pytest.mark.parametrize(("kind", "pooled"), [("", 400), ("-game", 200)])
def test_a_stored_run_acts_exports_resumes_and_reports(commands, version, kind, pooled):
    run = shutil.copytree(STORED / f"format-{version}{kind}", commands.folder / "run")
    expected = json.loads((STORED / f"format-{version}{kind}.json").read_text())
    assert np.allclose(load_policy(run, "agent_1")(expected["observations"]), expected["actions"], atol=1e-5)
    assert json.loads(commands.orchestrator("status", "run", "--json"))["steps"] == expected["steps"]
    assert "agent_1.onnx" in commands.orchestrator("export", "run")

    before = commands.metrics()
    assert f"resuming from step {expected['steps']}" in commands.orchestrator("resume", "run")
    assert commands.metrics()[0] == before[0]
    assert commands.metrics()[-1]["pooled"] == {"agent_0": pooled, "agent_1": pooled}
    assert (run / "report.csv").read_text().count("\n") == 1 + len(commands.metrics())


def test_resume_never_erases_the_logs_for_want_of_its_own_checkpoints(commands):
    run = shutil.copytree(STORED / f"format-{FORMAT}", commands.folder / "run")
    shutil.rmtree(run / "state/orchestrator")
    logs = {path: path.read_bytes() for path in run.rglob("transitions")}
    assert "would erase the agents' logs" in commands.orchestrator("resume", "run", status=1)
    assert len(logs) == 2
    assert all(path.read_bytes() == data for path, data in logs.items())
