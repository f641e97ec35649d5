import json
import signal

from benchmarks.learning import score
from tests.support.commands import is_gone, wait_until

SWEEP = "sweep", "topology.yaml", "--out", "sweep"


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


def test_the_papers_table_runs(commands):
    commands.orchestrator("init", "paper")
    assert json.loads(commands.orchestrator("check", "topology.yaml", "--json"))["rounds"] == 100
    commands.orchestrator("run", "topology.yaml", "--out", "run", "--set", "steps=10", "--set", "policy.width=8")
    assert commands.metrics()[-1]["updates"] == 5 * 500
