"""Strangers and misbehaving members, against a run of the test's own."""

import asyncio
import socket
from datetime import timedelta
from urllib.parse import urlsplit

import aiomqtt
import grpc
import pytest

from ogmarl import limits
from ogmarl.runtime import rpc
from ogmarl.runtime.credentials import Bundle
from ogmarl.v1 import control_pb2 as pb
from ogmarl.v1.control_pb2_grpc import AgentStub, MemberStub
from ogmarl.v1.gossip_pb2 import Receipt
from ogmarl.v1.gossip_pb2_grpc import GossipStub
from orchestrator.launch.certs import Authority
from tests.support.apart import Apart
from tests.support.commands import Commands, wait_until

Code = grpc.StatusCode


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """A path of three that crawls until the tests are over. It must then finish as if nothing had happened."""
    with Commands(tmp_path_factory.mktemp("guards")).with_environments() as commands:
        env = {"id": "lab:Slider", "options": {"delay": 0.3, "hold": "hold"}}
        team = Apart(commands, env=env, steps=100, model={"reward": "lab:slider_reward", "points": 8})
        commands.start("orchestrator", "check", "topology.yaml").finish()
        (commands.folder / "hold").touch()
        run = team.start()
        commands.reach(1)
        yield team
        assert run.poll() is None
        (commands.folder / "hold").unlink()
        assert "is down" not in run.finish()
        team.assert_whole_and_exact()
        assert [len(team.log(name)) for name in team.names] == [100] * 3


def bundle(team, identity):
    return Bundle.read(team.folder / "tls" / identity)


def status(connect, call):
    async def attempt():
        async with connect() as channel:
            try:
                await call(channel)
            except grpc.aio.AioRpcError as error:
                return error.code()
            return Code.OK

    return asyncio.run(attempt())


def holding(team, credentials, peer="agent.agent_0"):
    return lambda: rpc.dial(team.addresses["agent_0"], peer, credentials)


def ping(channel):
    return GossipStub(channel).Ping(Receipt(), timeout=30)


def test_gossip_is_taken_from_neighbours_alone(team):
    assert status(holding(team, bundle(team, "agent.agent_1")), ping) == Code.OK
    for identity in ("agent.agent_2", "orchestrator", "env-server"):
        assert status(holding(team, bundle(team, identity)), ping) == Code.PERMISSION_DENIED


def test_phases_are_taken_from_the_orchestrator_alone(team):
    neighbour = holding(team, bundle(team, "agent.agent_1"))
    assert status(neighbour, lambda channel: MemberStub(channel).Finish(pb.Farewell())) == Code.PERMISSION_DENIED
    assert status(neighbour, lambda channel: AgentStub(channel).Improve(pb.Meeting())) == Code.PERMISSION_DENIED


def test_a_missing_foreign_or_expired_certificate_is_refused(team):
    address, ours = team.addresses["agent_0"], Authority.kept_in(team.folder / "tls")
    trusted = bundle(team, "agent.agent_1").authority
    options = [*rpc.OPTIONS, ("grpc.ssl_target_name_override", "agent.agent_0")]
    for connect in (
        lambda: grpc.aio.insecure_channel(address, rpc.OPTIONS),
        lambda: grpc.aio.secure_channel(address, grpc.ssl_channel_credentials(trusted.encode()), options),
        holding(team, Authority.new().issue("agent.agent_1").model_copy(update={"authority": trusted})),
        holding(team, ours.issue("agent.agent_1", life=timedelta(days=-1))),
    ):
        assert status(connect, ping) == Code.UNAVAILABLE


def test_one_agent_cannot_pass_for_another(team):
    assert status(holding(team, bundle(team, "agent.agent_1"), peer="agent.agent_2"), ping) == Code.UNAVAILABLE


@pytest.mark.parametrize("size", [7, limits.MESSAGE_BYTES + 1])
def test_a_malformed_or_oversized_message_is_refused(team, size):
    def deliver(channel):
        return channel.unary_unary("/ogmarl.v1.Gossip/Deliver")(b"\xff" * size, timeout=60)

    code = status(holding(team, bundle(team, "agent.agent_1")), deliver)
    assert code in ((Code.UNKNOWN, Code.INTERNAL) if size == 7 else (Code.RESOURCE_EXHAUSTED,))


def test_another_protocol_version_is_refused(team):
    greeting = team.settings("agent_0").greeting
    greeting.protocol += 1
    orchestrator = holding(team, bundle(team, "orchestrator"))
    assert status(orchestrator, lambda channel: MemberStub(channel).Greet(greeting)) == Code.INVALID_ARGUMENT


def client(team, **login):
    return aiomqtt.Client("127.0.0.1", urlsplit(team.settings("agent_0").broker).port, **login)


@pytest.mark.parametrize("login", [{}, {"username": "agent.agent_0", "password": "guess"}, {"username": "env-server"}])
def test_the_broker_refuses_a_client_without_the_runs_password(team, login):
    async def connect():
        async with client(team, **login):
            pass

    with pytest.raises(aiomqtt.MqttError, match=r"Not authorized|Bad user name"):
        asyncio.run(connect())


def test_an_agent_can_neither_read_nor_forge_anothers_messages(team):
    own = team.settings("agent_0")
    prefix = f"ogmarl/{own.session}"
    assert not [topic for topic in own.keys if "agent_1" in topic]

    async def pry():
        async with client(team, username="agent.agent_0", password=own.broker_password) as mqtt:
            for topic in (
                "#",
                f"{prefix}/+/percept",
                f"{prefix}/agent.agent_1/percept",
                f"{prefix}/agent.agent_1/action",
            ):
                assert (await mqtt.subscribe(topic))[0].is_failure
            await mqtt.subscribe(f"{prefix}/agent.agent_0/percept")
            for topic in ("agent.agent_1/action", "agent.agent_1/percept", "agent.agent_0/action"):
                await mqtt.publish(f"{prefix}/{topic}", b"rubbish", qos=1)
            return {(await anext(mqtt.messages)).topic.value for _ in range(2)}

    assert asyncio.run(pry()) == {f"{prefix}/agent.agent_0/percept"}
    log = team.folder / "run/logs/env-server.log"
    wait_until(lambda: "agent.agent_0/action is malformed" in log.read_text(), "the refusal")
    assert "agent_1" not in log.read_text()
    assert "refused" not in team.agents["agent_1"].output


def test_no_secret_is_in_the_run_folder_or_the_output(team):
    own = team.settings("agent_0")
    files = [*(team.folder / "run").rglob("*"), *team.folder.glob("output-*")]
    text = b"".join(file.read_bytes() for file in files if file.is_file() and "partial" not in file.name)
    assert not [
        secret for secret in (own.broker_password.encode(), b"PRIVATE KEY", *own.keys.values()) if secret in text
    ]


def test_a_busy_port_is_named(team):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        address = f"127.0.0.1:{busy.getsockname()[1]}"
        agent = team.commands.start("agent", "run", "topology.yaml", "--name", "agent_0", "--listen", address)
        assert f"cannot listen on {address}: the port is busy" in agent.finish(1)
