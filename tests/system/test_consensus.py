import numpy as np
import pytest

from ogmarl.v1.gossip_pb2 import Share
from tests.support.apart import Apart

NEIGHBOURS = {"cycle": {1, 4}, "path": {1}, "star": {1, 2, 3, 4}}


@pytest.mark.parametrize("graph", NEIGHBOURS)
def test_over_sockets_the_team_is_exact_and_an_agent_hears_only_what_is_its_own(commands, graph):
    team = Apart(commands, 5, graph=graph, steps=30, model={"reward": "learned"})
    team.start().finish()
    team.assert_whole_and_exact()
    assert all(agent.finish() for agent in team.agents.values())

    received = list(team.received("agent_0"))
    sources = {kind: {source for k, source, _ in received if k == kind} for kind in ("gossip", "control", "mqtt")}
    assert sources["gossip"] == {f"agent.agent_{i}" for i in NEIGHBOURS[graph]}
    assert sources["control"] == {"orchestrator"}
    assert {topic.split("/", 2)[2] for topic in sources["mqtt"]} == {"agent.agent_0/percept"}

    heard = b"".join(message for kind, _, message in received if kind != "gossip")
    vectors = np.frombuffer(
        b"".join(Share.FromString(message).values for kind, _, message in received if kind == "gossip")
    )

    def is_heard(name):
        log = team.log(name)
        private = np.concatenate([log.action.ravel(), log.reward])
        return np.isin(private, vectors) | [value.tobytes() in heard for value in private]

    assert is_heard("agent_0").all()
    assert not any(is_heard(name).any() for name in team.names[1:])
