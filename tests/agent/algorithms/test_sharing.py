import pytest

from benchmarks.devices import Carriage
from ogmarl.v1.control_pb2 import Meeting
from tests.support.devices import fitted_team, log_of

POLICY = {"width": 8, "effort": 0.01}


def improve(learner, team):
    together = learner.improve(team, Meeting(attempt="a", steps=1000, together=True))
    return together.updates, learner.policy and learner.policy.to_bytes()


def towards(goal):
    return lambda before, action, after: -abs(after[:, 0] - goal)


@pytest.mark.parametrize(
    ("keys", "trainers", "copies"),
    [
        ({}, [0], [1, 2]),
        ({"agents": [{"name": "agent_0", "group": "odd"}, "agent_1", "agent_2"]}, [1], [2]),
        ({"policy": POLICY | {"updates": 1}}, [], []),
    ],
    ids=["like", "groups", "counted"],
)
def test_one_of_the_like_agents_trains_and_the_others_get_its_policy(keys, trainers, copies):
    logs = [log_of(Carriage(), 2, seed) for seed in range(3)]
    results = [result for _, _, result in fitted_team(logs, improve, **{"policy": POLICY} | keys)]
    assert [i for i, (updates, _) in enumerate(results) if updates] == trainers
    assert [i for i, (updates, policy) in enumerate(results) if policy and not updates] == copies
    assert len({policy for _, policy in results if policy}) == len(trainers)


def test_agents_with_other_known_rewards_do_not_share():
    logs, rewards = [log_of(Carriage(), 2, seed) for seed in range(3)], [towards(1), towards(-1), towards(1)]
    topology = {"env": "goal-collection", "model": {"reward": "known"}, "policy": POLICY}
    team = fitted_team(logs, improve, {f"agent_{i}": reward for i, reward in enumerate(rewards)}, **topology)
    first, second, third = (policy for _, _, (_, policy) in team)
    assert first == third
    assert second is None
