import numpy as np
import pytest

from benchmarks.learning import score
from ogmarl import load_policy

JOINT = {"layout": "joint", "reward": "known"}
MOVES = {"007": [0], "b": [1]}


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


def meeting(**options):
    return {"env": {"id": "lab:Meeting", "options": options}}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (meeting(), "without them, use model.layout: local"),
        (meeting(moves=MOVES, has_state=False), "has no state(); add one, or use model.layout: local"),
        (meeting(moves={"007": [0], "b": [0, 1]}), "007 and b both move index 0; use model.layout: local"),
        (meeting(moves={"007": [0], "b": [2]}), "has index 2, but the state has 2 numbers"),
        (meeting(moves={"007": [0]}), "but the environment's agents are ['007', 'b']"),
        ({"env": "lab:Slider"}, "no shared state(); use model.layout: local"),
        ({"env": {"id": "goal-collection", "options": {"exclusive": True}}, "model": {"reward": "known"}}, "joint"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_check_refuses_a_task_that_the_layout_would_get_wrong(commands, keys, cause):
    commands.with_environments().topology(**{"agents": 2, "model": {"layout": "joint"}} | keys)
    assert cause in commands.orchestrator("check", "topology.yaml", status=2)
