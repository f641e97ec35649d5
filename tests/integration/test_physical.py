import json
import signal

import numpy as np
import psutil
import pytest

from ogmarl import load_policy
from ogmarl.errors import BadInput
from tests.support.commands import is_gone, wait_until

SAFE = 0.125


def robots(commands, period=None, options=None, **keys):
    env = {"id": "lab:Robots", "physical": True, "period": period, "options": options or {}}
    usual = {"agents": 2, "evaluate": {}, "safe_action": SAFE, "model": {"reward": "lab:slider_reward", "points": 8}}
    return commands.with_environments().topology(env=env, **usual | keys)


def assert_left_safe(commands, times=1):
    wait_until(lambda: len(commands.journal("close")) == times, "the environment to be closed", timeout=40)
    assert commands.journal()[-2].get("actions") == [SAFE, SAFE]
    assert len(commands.journal("build")) == times


def test_one_world_is_built_once_never_evaluated_and_kept_out_of_a_forbidden_region(commands):
    checked = commands.orchestrator("check", robots(commands, steps=40, action_filter="lab:keep_left"))
    assert "not built or tried, since it is physical" in checked
    assert not commands.journal()
    assert "in training" in commands.orchestrator("run", "topology.yaml", "--out", "run")
    assert_left_safe(commands)
    steps = [step for step in commands.journal("step") if step["actions"] != [SAFE, SAFE]]
    assert (len(steps), len(commands.journal("reset"))) == (40, 3)
    assert np.max([step["x"] for step in steps]) == pytest.approx(-1)
    assert commands.exported_log()["actions"].ravel().tolist() == [step["actions"][0] for step in steps]
    assert [(row["steps"], row["eval_return"], row["eval_steps"]) for row in commands.metrics()] == [
        (25, None, 0),
        (40, None, 0),
    ]

    run = commands.folder / "run"
    assert load_policy(run, "agent_0")([-0.6]) <= -0.8
    assert "lab:keep_left" in commands.orchestrator("export", "run", status=2)
    assert "agent_1.unfiltered.onnx" in commands.orchestrator("export", "run", "--unfiltered")
    assert "one world" in commands.orchestrator("sweep", "topology.yaml", "--seeds", "1", "--out", "s", status=2)
    policy = run / "policies/agent_0.safetensors"
    policy.write_bytes(policy.read_bytes().replace(b"lab:keep_left", b"lab:keep_away"))
    with pytest.raises(BadInput, match="needs its action filter"):
        load_policy(run, "agent_0")
    assert load_policy(run, "agent_0", action_filter=lambda _, action: 0 * action + 0.5)([3.0]) == 0.5


def test_a_kill_leaves_the_world_safe_and_a_resume_keeps_every_step_and_waits_for_the_reset(commands):
    robots(commands, period=0.05, steps=120, evaluate={"episodes": 1})
    run = commands.start("orchestrator", "run", "topology.yaml", "--out", "run")
    commands.reach(30)
    started = run.children(recursive=True)
    run.kill()
    assert_left_safe(commands)
    wait_until(lambda: all(map(is_gone, started)), "the processes to end")
    before, entries = commands.exported_log()["actions"], len(commands.journal())

    (commands.folder / "busy").touch()
    run = commands.start("orchestrator", "resume", "run")
    run.says("waiting for reset")
    assert json.loads(commands.orchestrator("status", "run", "--json"))["phase"] == "waiting for reset"
    assert [entry["event"] for entry in commands.journal()[entries:]] == ["build", "reset"]
    (commands.folder / "busy").unlink()
    assert "Evaluation took 20 more real steps" in run.finish()
    assert_left_safe(commands, times=2)
    after = commands.exported_log()["actions"]
    assert len(before) < len(after) <= 120
    assert np.array_equal(after[: len(before)], before)
    assert [row["eval_return"] is None for row in commands.metrics()][-2:] == [True, False]


def test_the_clock_runs_past_a_frozen_agent_which_then_logs_what_was_applied_but_no_overrun(commands):
    robots(commands, period=0.1, steps=90, options={"slow": [7], "horizon": 1000})
    run = commands.start("orchestrator", "run", "topology.yaml", "--out", "run")
    commands.reach(10)
    (frozen := commands.agent_process(0)).suspend()
    since = len(commands.journal("step")) + 2
    wait_until(lambda: len(commands.journal("step")) > since + 15, "steps without it")
    frozen.resume()
    run.finish()
    applied = [step["actions"][0] for step in commands.journal("step")]
    assert set(applied[since : since + 15]) == {SAFE}
    last, logged = commands.metrics()[-1], commands.exported_log()["actions"].ravel().tolist()
    assert last["agent_late_actions"]["agent_0"] == applied[:90].count(SAFE)
    assert last["pooled"]["agent_1"] == 2 * len(logged) == 2 * (90 - last["overruns"]) < 180
    assert applied[6] == SAFE or applied[6] not in logged
    assert_left_safe(commands)


@pytest.mark.parametrize("period", [None, 0.05])
def test_ctrl_z_takes_effect_once_the_world_is_safe(commands, period):
    robots(commands, period=period, steps=100_000, cycle=100_000, options={"horizon": 100_000})
    run = commands.start("orchestrator", "run", "topology.yaml", "--out", "run")
    commands.reach(3)
    run.send_signal(signal.SIGTSTP)
    wait_until(lambda: run.status() == psutil.STATUS_STOPPED, "the orchestrator to stop")
    wait_until(lambda: commands.journal()[-1].get("actions") == [SAFE, SAFE], "the safe action", timeout=20)
    steps = len(commands.journal("step"))
    run.resume()
    wait_until(lambda: len(commands.journal("step")) > steps + 5, "more steps")
    commands.orchestrator("stop", "run")
    assert_left_safe(commands)


@pytest.mark.parametrize("ending", ["raise", "hang", "no reset", "ctrl-c in a reset"])
def test_however_it_ends_the_world_gets_the_safe_action_and_is_closed(commands, ending):
    options = {"fault": ending, "at": 5 * (ending in ("raise", "hang"))}
    timeouts = {"step": 2, "reset": 3 if ending == "no reset" else 1000}
    robots(commands, period=0.2, options=options | {"horizon": 10}, steps=1000, timeouts=timeouts)
    run = commands.start("orchestrator", "run", "topology.yaml", "--out", "run")
    if "reset" in ending:
        wait_until(lambda: commands.journal("step"), "a step")
        (commands.folder / "busy").touch()
        run.says("waiting for reset")
    if "ctrl-c" in ending:
        run.send_signal(signal.SIGINT)
    cause = {"raise": "caught fire", "hang": "hung", "no reset": "timeouts.reset"}.get(ending, "Stopped")
    assert cause in run.finish(130 if "ctrl-c" in ending else 1)
    assert_left_safe(commands)
