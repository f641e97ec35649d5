import json
import shutil

import pytest

from ogmarl.errors import BadInput
from ogmarl.runtime.credentials import Bundle
from orchestrator.launch.provision import provision


def write(folder, agents):
    topology = {"env": "goal-collection", "agents": agents, "graph": "path", "tls": {"dir": "tls"}}
    (folder / "t.yaml").write_text(json.dumps(topology | {"broker": "mqtts://lab.example"}))
    return folder / "t.yaml"


def test_run_again_it_adds_new_agents_under_the_same_authority(tmp_path):
    provision(write(tmp_path, 2))
    first = Bundle.read(tmp_path / "tls/agent.agent_0")
    report = provision(write(tmp_path, 3))
    assert Bundle.read(tmp_path / "tls/agent.agent_0") == first
    assert Bundle.read(tmp_path / "tls/agent.agent_2").authority == first.authority
    assert f"wrote {tmp_path}/tls/agent.agent_2" in report
    assert "listener 8883\n" in (tmp_path / "tls/broker/mosquitto.conf").read_text()
    assert {key.stat().st_mode & 0o777 for key in tmp_path.glob("tls/*/key.pem")} == {0o600}


def test_a_second_authority_is_never_mixed_in(tmp_path):
    provision(write(tmp_path, 2))
    shutil.rmtree(tmp_path / "tls/authority")
    with pytest.raises(BadInput, match="run this where they were made"):
        provision(write(tmp_path, 3))


@pytest.mark.parametrize("content", [b"-----BEGIN", b"\xff\xfe"])
def test_a_damaged_authority_is_named(tmp_path, content):
    provision(write(tmp_path, 2))
    (tmp_path / "tls/authority/key.pem").write_bytes(content)
    with pytest.raises(BadInput, match="authority is damaged"):
        provision(write(tmp_path, 3))
