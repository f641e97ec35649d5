import numpy as np
import pytest

from ogmarl import load_policy

SLIDERS = {"env": "lab:Slider", "model": {"reward": "lab:slider_reward", "points": 16}}


def write_log(path, count, low=-4, high=4):
    rng = np.random.default_rng(count)
    x, action = rng.uniform(low, high, (count, 1)), rng.uniform(-1, 1, (count, 1))
    np.savez(path, observations=x, actions=action, next_observations=x + action / 2, rewards=-np.abs(x + action / 2))
    return path.name


def everything_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_from_logs_alone_a_policy_goes_as_far_as_the_data_and_no_further(commands):
    agents = [{"name": "agent_0", "data": write_log(commands.folder / "a.npz", 300, -4, 0)}, "agent_1"]
    model = {"reward": "lab:lure", "points": 32}
    commands.with_environments().topology(env="lab:Slider", agents=agents, steps=0, model=model, policy={})
    commands.orchestrator("run", "topology.yaml", "--out", "run")
    (row,) = commands.metrics()
    assert (row["steps"], row["logged"], row["pooled"]["agent_1"]) == (0, {"agent_0": 300, "agent_1": 0}, 300)
    for name in row["logged"]:
        policy, x = load_policy(commands.folder / "run", name), np.array([-3.0])
        for _ in range(30):
            x += policy(x) / 2
        assert -0.7 < x < 1  # the known reward is best at 5


def test_a_changed_team_carries_on_and_enters_nothing_twice(commands):
    first = {"name": "agent_0", "data": write_log(commands.folder / "a.npz", 40)}
    commands.with_environments().topology(**SLIDERS, agents=[first, "agent_1"], steps=10)
    commands.orchestrator("run", "topology.yaml", "--out", "old")
    before = everything_in(commands.folder / "old")

    commands.topology(**SLIDERS, agents=[first, "agent_1", "agent_2"], graph="cycle", steps=5)
    commands.orchestrator("run", "topology.yaml", "--from", "old", "--out", "run")
    assert [list(row["logged"].values()) for row in commands.metrics()] == [[50, 10, 0], [55, 15, 5]]
    old, new = (commands.metrics(run)[i]["agent_returns"] for run, i in (("old", -1), ("run", 0)))
    assert new["agent_0"] > old["agent_0"] - 1
    assert everything_in(commands.folder / "old") == before
    assert np.array_equal(commands.exported_log()["actions"][:40], np.load(commands.folder / "a.npz")["actions"])

    commands.topology(agents=2)
    refusal = commands.orchestrator("run", "topology.yaml", "--from", "old", "--out", "other", status=2)
    assert "agent_0 had other spaces in old: its observation had 1 numbers and now has 2" in refusal
    assert not (commands.folder / "other").exists()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"agents": [{"name": "agent_0", "data": "a.npz"}]}, "a.npz: observations has the wrong width from row 0"),
        ({"steps": 0}, "steps: with 0 there is nothing to learn from"),
        ({"action_filter": "lab:slider_reward"}, "the action filter lab:slider_reward raised"),
        ({"action_filter": "lab:absent"}, "action_filter: the module lab has no 'absent'"),
    ],
    ids=range(4),
)
def test_bad_data_or_a_bad_filter_is_refused_before_anything_starts(commands, keys, cause):
    write_log(commands.folder / "a.npz", 5)
    commands.with_environments().topology(**keys)
    assert cause in commands.orchestrator("run", "topology.yaml", "--out", "run", status=2)
    assert not (commands.folder / "run").exists()


@pytest.mark.parametrize(
    ("name", "factors", "cause"),
    [
        ("a.npz", {}, "a.npz repeats the data of agent_0, which would then count twice"),
        ("b.npz", {"actions": 100}, "b.npz: actions holds"),
        ("b.npz", dict.fromkeys(["observations", "next_observations"], 0.01), "seems to be in other units"),
    ],
    ids=["twice", "actions", "observations"],
)
def test_a_log_that_is_named_twice_or_is_in_other_units_is_refused(commands, name, factors, cause):
    log = np.load(commands.folder / write_log(commands.folder / "b.npz", 200))
    np.savez(commands.folder / "b.npz", **{key: values * factors.get(key, 1) for key, values in log.items()})
    agents = [{"name": "agent_0", "data": write_log(commands.folder / "a.npz", 300)}, {"name": "agent_1", "data": name}]
    output = commands.with_environments().orchestrator("check", commands.topology(**SLIDERS, agents=agents), status=2)
    assert all(words in output for words in ("agents[1].data", cause, "column 0" * bool(factors)))


def test_a_narrow_log_in_the_right_units_is_taken(commands):
    files = write_log(commands.folder / "a.npz", 300), write_log(commands.folder / "b.npz", 200, -0.01, 0.01)
    agents = [{"name": f"agent_{i}", "data": name} for i, name in enumerate(files)]
    assert "is valid" in commands.with_environments().orchestrator("check", commands.topology(**SLIDERS, agents=agents))
