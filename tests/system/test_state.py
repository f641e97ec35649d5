"""Whole runs of teams that see the state."""

import json
import signal

import numpy as np

from benchmarks.learning import score
from ogmarl import load_policy
from tests.support.commands import wait_until

JOINT = {"layout": "joint", "reward": "known"}
GAME = {"algorithm": "h-marl", "agents": 2, "model": {"points": 8}}


def test_two_agents_that_start_nearest_to_one_goal_divide_the_goals(commands):
    env = {"id": "goal-collection", "options": {"exclusive": True, "gains": 1}}
    commands.topology(env=env, agents=3, model=JOINT, policy={}, steps=100)
    commands.orchestrator("run", "topology.yaml", "--out", "run")
    assert score(commands.folder / "run") > 0.75
    assert min(commands.metrics()[-1]["agent_returns"].values()) > 30


def test_a_users_team_learns_from_the_state_with_the_reward_learned(commands):
    commands.with_environments().topology(env="lab:Meeting", agents=2, model={"points": 16}, policy={"effort": 1})
    joint = "--set", "model.layout=Joint", "--set", "model.moves={007: [0], b: [1]}", "--set", "steps=75"
    commands.orchestrator("run", "topology.yaml", "--out", "run", *joint)
    assert score(commands.folder / "run") > -25  # doing nothing scores about -80
    towards_the_other = load_policy(commands.folder / "run", "007")(np.array([[0.0, 2], [0, -2]]))
    assert np.sign(towards_the_other).tolist() == [[1], [-1]]


def test_a_users_game_is_resumed_to_the_same_returns_and_a_restarted_agent_plays_on(commands):
    env = {"id": "lab:Meeting", "options": {"delay": 0.02}}
    commands.with_environments().topology(**GAME, env=env, steps=90, cycle=30, policy={"width": 8, "updates": 1})
    runs = {out: commands.start("orchestrator", "run", "topology.yaml", "--out", out) for out in ("whole", "run")}
    commands.reach(60)
    runs["run"].kill()
    runs["run"].finish(-signal.SIGKILL)
    commands.orchestrator("resume", "run")
    runs["whole"].finish()
    assert commands.returns() == commands.returns("whole")

    run = commands.start("orchestrator", "run", "topology.yaml", "--out", "faulty")
    wait_until(lambda: commands.metrics("faulty"), "the first equilibrium")
    commands.agent_process(0, "faulty").kill()
    assert "007 is up again" in run.finish()
    last = commands.metrics("faulty")[-1]
    assert (last["logged"], last["agent_gaps"].keys()) == ({"007": 90, "b": 90}, {"007", "b"})
    assert [each["name"] for each in json.loads((commands.folder / "faulty/outages.json").read_text())] == ["007"]
