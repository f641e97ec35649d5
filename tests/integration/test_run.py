import json
import os
import pty
import resource
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from benchmarks.learning import score
from ogmarl.contract.topology import Topology
from ogmarl.errors import BadInput
from ogmarl.runtime.concurrency import Worker
from orchestrator.loop import runs
from tests.support.commands import BIN, TINY, free_port, is_gone, wait_until


def test_five_agents_learn_the_papers_task_beside_a_users_own_modules(commands):
    for name in ("agent.py", "orchestrator.py", "env_server.py"):
        (commands.folder / name).write_text("raise SystemExit('the wrong module')")
    commands.orchestrator("init")
    assert "already exists" in commands.orchestrator("init", status=2)
    output = commands.orchestrator(
        "run", "topology.yaml", "--out", "run", "--set", "steps=75", "--set", "model.reward=known"
    )

    share, rows = score(commands.folder / "run"), commands.metrics()
    assert share > 0.85  # standing still scores 0.11
    assert [row["steps"] for row in rows] == [25, 50, 75]
    assert rows[-1]["eval_return"] == pytest.approx(sum(rows[-1]["agent_returns"].values()))
    assert rows[-1]["eval_return"] / share == pytest.approx(463, abs=5)
    assert (rows[-1]["agents_up"], rows[-1]["consensus_rounds"], rows[-1]["pooled"]["agent_3"]) == (5, 2, 375)
    assert "step 50/75  team return" in output
    assert "Finished: 75 real steps" in output
    assert "\x1b" not in output
    assert "orchestrator resume" in commands.orchestrator("run", "topology.yaml", "--out", "run", status=2)


def test_one_seed_gives_the_same_returns_side_by_side_and_however_often_it_is_evaluated(commands):
    commands.topology(steps=110, agents=2)
    variants = {"a": [], "b": ["--set", "evaluate.every=35"], "c": ["--seed", "1"]}
    for run in [
        commands.start("orchestrator", "run", "topology.yaml", "--out", out, *more) for out, more in variants.items()
    ]:
        run.finish()
    assert [row["steps"] for row in commands.metrics("b")] == [35, 70, 105, 110]
    assert commands.returns("a")[-1] == commands.returns("b")[-1] != commands.returns("c")[-1]


def test_a_terminal_gets_a_progress_bar_and_one_agent_is_a_team(commands):
    commands.topology(agents=1, steps=100)
    ours, theirs = pty.openpty()
    process = psutil.Popen(
        [BIN / "orchestrator", "run", "topology.yaml"],
        cwd=commands.folder,
        stdout=theirs,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    assert process.wait() == 0
    assert all(word in shown.decode() for word in ("━", "improve", "team return", " left", "Finished"))


def test_check_prints_the_plan(commands):
    commands.topology(agents=5)
    facts = json.loads(commands.orchestrator("check", "topology.yaml", "--json"))
    assert (facts["method"], facts["rounds"], facts["messages"]) == ("fitted", 4, 32)
    assert "mixing rate 0.8727" in commands.orchestrator("check", "topology.yaml")


def test_a_bad_topology_exits_2_before_anything_starts(commands):
    commands.topology(stpes=3)
    output = commands.orchestrator("run", "topology.yaml", "--out", "run", status=2)
    assert output.startswith("error: topology.yaml:")
    assert "Traceback" not in output
    assert not (commands.folder / "run").exists()


def test_an_unreachable_broker_is_named(commands):
    broker = f"mqtt://127.0.0.1:{free_port()}"
    commands.topology(broker=broker, agents=1)
    assert f"cannot reach the broker {broker}" in commands.orchestrator("run", "topology.yaml", status=1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_run_not_even_a_frozen_one(commands, number):
    commands.topology(steps=5000, agents=2)
    run = commands.start("orchestrator", "run", "topology.yaml", "--out", "run")
    commands.reach(25, phase="improve")
    started = run.children(recursive=True)
    assert len(started) == 5
    commands.agent_process(0).suspend()
    run.send_signal(number)
    run.finish(130 if number == signal.SIGINT else -signal.SIGKILL)
    wait_until(lambda: all(map(is_gone, started)), "the processes to end", timeout=20)


def test_a_dead_server_ends_the_run_by_name_with_the_metrics_so_far(commands):
    commands.topology(steps=5000, agents=2)
    run = commands.start("orchestrator", "run", "topology.yaml", "--out", "run")
    wait_until(commands.metrics, "an evaluation")
    (server,) = [child for child in run.children(recursive=True) if "env-server" in child.open_files()[0].path]
    server.kill()
    assert "env-server was killed by SIGKILL" in run.finish(1)
    assert commands.metrics()[0]["agents_up"] == 2
    assert json.loads(commands.orchestrator("status", "run", "--json"))["state"] == "failed"


def test_sigterm_to_every_process_is_a_stop(commands):
    run = commands.start("orchestrator", "run", commands.topology(steps=5000, agents=2), "--out", "run")
    commands.reach(25)
    for process in [run, *run.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    assert "Stopped" in run.finish(143)
    assert commands.orchestrator("status", "run").startswith("stopped")


def test_a_reader_that_has_left_is_no_error(commands):
    reading, writing = os.pipe()
    os.close(reading)
    command = [BIN / "orchestrator", "check", commands.topology()]
    done = subprocess.run(command, cwd=commands.folder, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


def test_too_few_open_files_are_named(commands):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))

    output = commands.start("orchestrator", "run", commands.topology(), preexec_fn=limit).finish(1)
    assert output == "error: 3 agents need 73 open files, and the limit is 40; raise it with `ulimit -n`\n"


@pytest.mark.parametrize(("rounds", "pooled"), [(0, [25, 25, 25]), (1, [50, 75, 50])])
def test_too_few_rounds_pool_only_what_they_reach(commands, rounds, pooled):
    commands.topology(steps=25, gossip={"method": "average", "rounds": rounds})
    commands.orchestrator("run", "topology.yaml", "--out", "run")
    (row,) = commands.metrics()
    assert list(row["pooled"].values()) == pooled
    assert bool(row["gossip_bytes"]) == bool(rounds)


def test_the_loop_runs_from_a_topology_and_a_folder_on_any_thread(commands):
    topology = Topology.model_validate(TINY | {"env": "lab:Meeting", "agents": 2, "model": {"points": 4}, "steps": 10})
    project = commands.with_environments().folder
    run = Worker().submit(lambda: runs.run(topology, project / "run", project)).result(300)
    assert (run.manifest.finished, run.metrics()[-1]["logged"]) == (True, {"007": 10, "b": 10})
    with pytest.raises(BadInput, match=r"^the topology: env: .*has no 'absent'"):
        runs.run(Topology(env="lab:absent", agents=1, graph="path"), project / "other", project)
