import csv
import json
import signal

import pytest

from benchmarks.learning import score
from tests.support.commands import is_gone, wait_until

SWEEP = "sweep", "topology.yaml", "--out", "sweep"


def test_the_presets_of_the_one_loop(commands):
    commands.topology(agents=2, steps=40, cycle=20, policy={"width": 8, "updates": 25, "batch": 16, "buffer": 500})
    commands.orchestrator(*SWEEP, "--seeds", "3", "--vary", "algorithm=og-marl,mb-marl,sac")
    og, mb, sac = (commands.metrics(f"sweep/algorithm={name},seed=3") for name in ("og-marl", "mb-marl", "sac"))
    assert [row["steps"] for row in og] == [20, 40]
    assert og[-1]["updates"] >= mb[-1]["updates"] == sac[-1]["updates"] == 2 * 40 * 25
    assert og[-1]["pooled"] == mb[-1]["pooled"] == {"agent_0": 80, "agent_1": 80}
    assert mb[-1]["consensus_error"] == 0
    assert (sac[-1]["gossip_bytes"], sac[-1]["gossip_rounds"], sac[-1]["pooled"]["agent_0"]) == (0, 0, 40)
    with (commands.folder / "sweep/report.csv").open() as file:
        assert {row["settings"] for row in csv.DictReader(file)} == {"og-marl", "mb-marl", "sac"}


def test_the_model_free_baseline_learns_from_its_own_log(commands):
    commands.with_environments().topology(env="lab:Slider", agents=1, algorithm="sac", steps=200, cycle=100)
    commands.orchestrator("run", "topology.yaml", "--out", "run", "--set", "policy={updates: 15}", "--set", "model={}")
    assert score(commands.folder / "run") > -6  # doing nothing scores -30


def test_a_failed_run_stops_no_other_and_a_killed_sweep_goes_on(commands):
    env = {"id": "lab:Slider", "options": {"at": 30, "delay": 0.2, "hold": "hold"}}
    commands.with_environments().topology(env=env, agents=1, algorithm="sac", model={}, policy={"updates": 1})
    arguments = *SWEEP, "--seeds", "0", "--vary", "env.options.fault=raise,null"
    good, bad = "sweep/env.options.fault=null,seed=0", "sweep/env.options.fault=raise,seed=0"
    (commands.folder / "hold").touch()
    sweep = commands.start("orchestrator", *arguments)
    commands.reach(1, good)
    started = sweep.children(recursive=True)
    sweep.kill()
    sweep.finish(-signal.SIGKILL)
    wait_until(lambda: all(map(is_gone, started)), "the processes to end")
    (commands.folder / "hold").unlink()

    output = commands.orchestrator(*arguments, status=1)
    assert "the motor caught fire" in output
    assert f"tries them again: {bad}\n" in output
    assert (commands.metrics(good)[-1]["steps"], commands.metrics(bad)[-1]["steps"]) == (50, 25)
    for page in ("sweep", bad):
        assert "seed=0 failed, at step 2" in (commands.folder / page / "report.html").read_text()

    finished = (commands.folder / good / "metrics.jsonl").read_bytes()
    assert "1 runs, 0 still to do" in commands.orchestrator(*SWEEP, "--seeds", "0", "--vary", "env.options.fault=null")
    assert "steps=50, not 60" in commands.orchestrator(*arguments, "--set", "steps=60", status=2)
    assert (commands.folder / good / "metrics.jsonl").read_bytes() == finished


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (
            ["--vary", "optimism.sacle=0,1"],
            "--vary optimism.sacle=0: optimism.sacle: unknown key; did you mean 'scale'",
        ),
        (["--vary", "graph=cycle,blob"], "--vary graph=blob: graph: must be"),
        (["--vary", "safe_action=[0,0],[0,0,0]"], "safe_action needs 2 numbers"),
        (["--vary", "steps"], "expected key=value,value"),
        (["--vary", "seed=1,2"], "already varied by --seeds"),
        (["--seeds", "1,x"], "expected whole numbers"),
    ],
    ids=range(6),
)
def test_bad_arguments_are_refused_before_any_run_starts(commands, arguments, cause):
    commands.topology()
    assert cause in commands.orchestrator(*SWEEP, "--seeds", "0", *arguments, status=2)
    assert not (commands.folder / "sweep").exists()


def test_reproduce_consensus_shows_the_star_is_not_exact_after_one_round(commands):
    assert commands.orchestrator("reproduce", "consensus", "--out", "out").startswith("This takes")
    with (commands.folder / "out/report.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["seed"] == "0"]
    error = {(row["graph"], int(row["rounds"])): float(row["error"]) for row in rows}
    assert error["cycle", 50] < 1e-13 < error["star", 50] < error["path", 50] < 1e-3 < error["star", 1]
    assert len(list((commands.folder / "out/report-figures").glob("fig*.svg"))) == 8
    assert "did you mean 'learning'" in commands.orchestrator("reproduce", "lerning", "--out", "out", status=2)


def test_the_papers_table_runs(commands):
    commands.orchestrator("init", "paper")
    assert json.loads(commands.orchestrator("check", "topology.yaml", "--json"))["rounds"] == 100
    commands.orchestrator("run", "topology.yaml", "--out", "run", "--set", "steps=10", "--set", "policy.width=8")
    assert commands.metrics()[-1]["updates"] == 5 * 500
