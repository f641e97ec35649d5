import json

import numpy as np
import onnxruntime
import pytest

from benchmarks.learning import score
from ogmarl import load_policy
from ogmarl.contract.names import slug
from tests.support import lab

LEARNED = {"points": 16}


def test_the_custom_example_learns_and_exports(commands):
    commands.orchestrator("init", "custom")
    commands.orchestrator("run", "topology.yaml", "--out", "run", "--set", "steps=100", "--set", "agents=2")
    assert score(commands.folder / "run") > -25  # doing nothing scores about -67

    commands.orchestrator("export", "run")
    observations = np.random.default_rng(0).normal(size=(50, 2))
    (actions,) = onnxruntime.InferenceSession(commands.folder / "run/onnx/agent_1.onnx").run(
        None, {"observation": observations}
    )
    assert np.allclose(actions, load_policy(commands.folder / "run", "agent_1")(observations), atol=1e-4)


def test_an_awkward_team_learns_under_its_own_names(commands):
    commands.with_environments().topology(
        env="lab:Awkward", model=LEARNED, policy={}, steps=100, evaluate={"every": 100}
    )
    facts = json.loads(commands.orchestrator("check", "topology.yaml", "--json"))
    assert facts["groups"] == [lab.ODD_NAMES[:2], lab.ODD_NAMES[2:]]
    commands.orchestrator("run", "topology.yaml", "--out", "run")

    (row,) = commands.metrics()
    assert row["pooled"][lab.ODD_NAMES[0]] == sum(row["logged"][name] for name in lab.ODD_NAMES[:2])
    assert min(row["agent_returns"].values()) > -1.5e5  # standing still costs 4e5 and 8e5
    assert load_policy(commands.folder / "run", lab.ODD_NAMES[1])({"mm": [2000.0], "id": 7}) < 150
    assert {path.stem for path in (commands.folder / "run/policies").iterdir()} == set(map(slug, lab.ODD_NAMES))


def test_a_users_module_may_be_called_agent_and_a_useless_model_is_reported(commands):
    commands.with_environments()
    (commands.folder / "lab.py").rename(commands.folder / "agent.py")
    env = {"id": "agent:Slider", "options": {"gain": 0, "noise": 0.1}}
    commands.topology(env=env, agents=2, steps=75, model={"reward": "agent:slider_reward", "points": 8})
    assert 'predicts no better than "no change"' in commands.orchestrator("run", "topology.yaml")


def test_agents_that_plainly_differ_are_reported(commands):
    commands.topology(env={"id": "goal-collection", "options": {"gains": [[1, 1], [1, 1], [1, 1], [0.2, 1]]}}, agents=4)
    assert "the dynamics of agent_3 plainly differ" in commands.orchestrator("run", "topology.yaml")


def options(name, **values):
    return {"env": {"id": name, "options": values}}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"env": "no_such_lab:make"}, "pip install no_such_lab"),
        ({"env": "lab:make"}, "the module lab has no 'make'"),
        ({"env": "broken:make"}, 'broken.py", line 1'),
        ({"env": "gymnasium:Pendulm-v1"}, "Did you mean: `Pendulum`"),
        ({"env": "gymnasium:MountainCar-v0"}, "use gymnasium:MountainCarContinuous-v0"),
        ({"env": "mpe2.simple_spread_v4:parallel_env"}, "set env.options.continuous_actions: true"),
        ({"env": "mpe2.simple_spread_v4:env"}, "name its parallel_env"),
        ({"env": "lab:Awkward", "agents": ["a", "b", "c"]}, "the environment's agents are ['Rover #1/α'"),
        ({"env": "lab:Awkward", "agents": [{"name": n, "group": "g"} for n in lab.ODD_NAMES]}, "different spaces"),
        (options("lab:with_spaces", observation="image"), "observes images"),
        (options("lab:with_spaces", observation="wide"), "has 5000 numbers; the limit"),
        (options("lab:with_spaces", observation="text"), "use Box"),
        (options("lab:with_spaces", action="unbounded"), "give the action space finite bounds"),
        (options("lab:with_spaces", action="huge"), "give the action space finite bounds"),
        ({"env": "lab:shared"}, "returned the same environment twice"),
        ({"safe_action": [0, 0, 0]}, "safe_action needs 2 numbers"),
        (options("lab:Slider", fault="rewards"), "several rewards"),
        (options("lab:Slider", colour=1), "unexpected keyword argument 'colour'"),
        ({"env": "lab:Slider", "model": {"reward": "lab:column_reward"}}, "returned shape (7, 1), not (7,)"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
def test_check_names_what_is_wrong_with_an_environment(commands, keys, cause):
    (commands.folder / "broken.py").write_text("1 / 0")
    commands.with_environments().topology(**{"model": {}} | keys)
    output = commands.orchestrator("check", "topology.yaml", status=2)
    assert output.startswith("error: topology.yaml:")
    assert cause in output


@pytest.mark.parametrize(
    ("fault", "causes"),
    [
        ("raise", ["the step of agent_0 raised", 'lab.py", line', "RuntimeError: the motor caught fire"]),
        ("hang", ["the environment hung", "time.sleep(3600)"]),
        ("shape", ["the observation of agent_0 has shape (3,), not (1,)"]),
    ],
)
def test_a_failing_environment_ends_the_run_with_its_place_and_the_results_so_far(commands, fault, causes):
    commands.with_environments().topology(
        **options("lab:Slider", fault=fault, at=30), agents=1, model=LEARNED, timeouts={"step": 3}
    )
    output = commands.orchestrator("run", "topology.yaml", "--out", "run", status=1)
    assert all(cause in output for cause in ["at step 30", *causes]), output
    assert [row["steps"] for row in commands.metrics()] == [25]
    assert load_policy(commands.folder / "run", "agent_0")([0.0]).shape == (1,)
