"""The wall time of each command, on a small input and a large one."""

import shutil
import signal
import time

import numpy as np

from benchmarks.learning import KNOWN
from benchmarks.trial import Figures, Trial, cpu_seconds
from ogmarl import load_policy
from orchestrator.results.runfolder import RunFolder
from tests.support.commands import Commands, wait_until


def _seconds(trial: Trial, *arguments: str) -> float:
    return trial.measure("orchestrator", *arguments)["wall_s"]


def _until_a_step(commands: Commands, *arguments: str) -> float:
    """The first real step is seen as an agent's log grows. The run is then stopped."""

    def logged() -> int:
        return sum(path.stat().st_size for path in commands.folder.glob("run/state/agent.agent_0/*/transitions"))

    before, began = logged(), time.monotonic()
    run = commands.start("orchestrator", *arguments)
    wait_until(lambda: logged() > before, "a step")
    seconds = time.monotonic() - began
    run.send_signal(signal.SIGINT)
    run.finish(130)
    return seconds


def start_up(trial: Trial) -> Figures:
    figures = {"help_s": _seconds(trial, "--help")}
    for name, keys in {
        "default": {},
        "game": {"env": "cournot", "agents": 2, "algorithm": "h-marl"},
        "pendulum": {"env": "gymnasium:Pendulum-v1"},
    }.items():
        trial.write(**keys, cycle=500)
        figures[f"check_{name}_s"] = _seconds(trial, "check", "topology.yaml")
        with Commands(trial.folder) as commands:
            figures[f"first_step_{name}_s"] = _until_a_step(commands, "run", "topology.yaml", "--out", "run")
            figures[f"resume_{name}_s"] = _until_a_step(commands, "resume", "run")
        shutil.rmtree(trial.folder / "run")
    trial.write(agents=1000)
    return figures | {"check_1000_agents_s": _seconds(trial, "check", "topology.yaml")}


def results(trial: Trial) -> Figures:
    """A sweep of two short runs, with narrow and wide policies, and what is done with results."""
    trial.write(agents=2, steps=25, model=KNOWN, policy={"updates": 1})
    varied = "--seeds", str(trial.seed), "--vary", "policy.width=64,512", "--out", "sweep"
    figures = {"sweep_s": _seconds(trial, "sweep", "topology.yaml", *varied)}
    for width in (64, 512):
        run = trial.folder / f"sweep/policy.width={width},seed={trial.seed}"
        figures[f"export_{width}_s"] = _seconds(trial, "export", str(run))
        code = f"from ogmarl import load_policy; load_policy({str(run)!r}, 'agent_0')"
        figures[f"load_policy_{width}_s"] = trial.measure("python", "-c", code)["wall_s"]
        policy, observation = load_policy(run, "agent_0"), np.zeros(2)
        figures[f"action_{width}_us"] = 1e6 * cpu_seconds(lambda: policy(observation), 1000)  # noqa: B023
    for seed in range(30):
        RunFolder.create(trial.folder / f"many/{seed}", RunFolder(run).topology.model_copy(update={"seed": seed}), run)
        for name in ("metrics.jsonl", "replay.json"):
            shutil.copy(run / name, trial.folder / f"many/{seed}")
    return figures | {
        "report_1_s": _seconds(trial, "report", str(run)),
        "report_30_s": _seconds(trial, "report", "many"),
    }


def detection(trial: Trial) -> Figures:
    """How long the orchestrator takes to notice a dead agent, and a frozen one."""
    figures = {}
    with Commands(trial.folder) as commands:
        commands.start("orchestrator", "run", commands.topology(steps=100_000, restarts=0), "--out", "run")
        commands.reach(1)
        for index, number in enumerate([signal.SIGKILL, signal.SIGSTOP]):
            commands.agent_process(index).send_signal(number)
            began = time.monotonic()
            wait_until(lambda index=index: not commands.status()["agents"][index]["up"], "the agent to be down")
            figures[f"{number.name}_s"] = time.monotonic() - began
    return figures


CASES = {"start-up": start_up, "results": results, "detection": detection}
