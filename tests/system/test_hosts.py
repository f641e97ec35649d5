"""Every process on a host of its own, with Debian's Mosquitto and mutual TLS."""

import sys
from contextlib import ExitStack

import pytest

from benchmarks.learning import score
from tests.support.apart import CRAWLING, Apart
from tests.support.commands import wait_until
from tests.support.network import Network, shell

MOSQUITTO = "/usr/sbin/mosquitto"
# A lab's own listener, open to all, with ours included beside it.
LAB = "per_listener_settings true\nuser root\nlistener 1883\nallow_anonymous true\ninclude_dir {}\n"


class Lab(Apart):
    def __init__(self, commands, network, count, **keys):
        self.network, ip = network, network.ip
        hosts = [f"{ip[f'agent_{i}']}:7100" for i in range(count)]
        server, broker = {"address": f"{ip['server']}:7000"}, f"mqtts://{ip['broker']}:8883"
        super().__init__(commands, count, hosts, env_server=server, broker=broker, **keys)
        (self.folder / "lab.conf").write_text(LAB.format(self.folder / "tls/broker"))

    def start_agent(self, name):
        return super().start_agent(name, prefix=self.network.on(name))

    def start_broker(self):
        self.broker = self.commands.start(MOSQUITTO, "-c", "lab.conf", prefix=self.network.on("broker"))

    def start(self):
        on = self.network.on
        run = self.commands.start("orchestrator", "run", "topology.yaml", "--out", "run", prefix=on("laptop"))
        for name in self.names:
            self.start_agent(name)
        self.commands.start("env-server", "run", "topology.yaml", prefix=on("server"))
        self.start_broker()
        return run


@pytest.fixture
def lab(commands):
    with ExitStack() as stack:

        def build(count, **keys):
            hosts = ["laptop", "server", "broker", *(f"agent_{i}" for i in range(count))]
            return Lab(commands, stack.enter_context(Network(hosts)), count, **keys)

        yield build


def test_the_team_learns_although_the_stars_hub_is_killed(commands, lab):
    team = lab(5, graph="star", steps=300, policy={}, timeouts={"rejoin": 2})
    run = team.start()
    commands.reach(75)
    team.agents["agent_0"].kill()
    wait_until(lambda: commands.metrics()[-1]["consensus_parts"] == 4, "the leaves to learn alone")
    team.start_agent("agent_0")
    assert "agent_0 is up again" in run.finish()
    team.assert_whole_and_exact()
    assert score(commands.folder / "run") >= 0.95


def test_a_cut_edge_splits_the_team_until_it_heals(commands, lab, hold):
    team = lab(3, **CRAWLING | {"evaluate": {"episodes": 1}})
    run = team.start()
    commands.reach(26)
    team.network.drop("agent_1", f"ip saddr {team.network.ip['agent_2']}")
    run.says("the edge between agent_1 and agent_2 is broken")
    wait_until(lambda: commands.metrics()[-1]["consensus_parts"] == 2, "a consensus in two parts")
    split = commands.metrics()[-1]
    assert list(split["pooled"].values()) == [2 * split["steps"], 2 * split["steps"], split["steps"]]
    team.network.heal("agent_1")
    run.says("the edge between agent_1 and agent_2 has healed")
    hold.unlink()
    run.finish()
    team.assert_whole_and_exact()


def test_the_broker_restarts_and_an_agent_is_cut_off_from_it(commands, lab, hold):
    team = lab(3, **CRAWLING, timeouts={"rejoin": 1})
    run = team.start()
    commands.reach(5)
    team.network.drop("agent_0", f"ip saddr {team.network.ip['broker']}")
    run.says("agent_0 is down: cannot reach the broker")
    commands.reach(commands.status()["steps"] + 10)
    team.network.heal("agent_0")
    run.says("agent_0 is up again")
    team.broker.kill()
    run.says("agent_1 is down: cannot reach the broker")
    team.start_broker()
    hold.unlink()
    run.finish()
    team.assert_whole_and_exact()


def test_five_percent_of_packets_are_lost(commands, lab):
    team = lab(3, steps=60)
    for host in team.network.ip:
        team.network.drop(host, "numgen random mod 100 < 5")
    team.start().finish()
    team.assert_whole_and_exact()
    assert [len(team.log(name)) for name in team.names] == [60] * 3


def test_a_slow_link_is_not_taken_for_a_broken_one(commands, lab):
    team = lab(2, steps=25, model={"reward": "learned"})
    team.network.slow_down("agent_0", "agent_1", "1mbit")
    team.start().finish()
    assert "starts again" not in (commands.folder / "run/logs/orchestrator.log").read_text()
    team.assert_whole_and_exact()


PRY = """
import asyncio, sys, aiomqtt
host, port, bundle = sys.argv[1:]
files = {"ca_certs": "tls/orchestrator/ca.pem"}
if bundle:
    files |= {"certfile": f"{bundle}/cert.pem", "keyfile": f"{bundle}/key.pem"}
async def main():
    tls = aiomqtt.TLSParameters(**files) if port == "8883" else None
    try:
        async with aiomqtt.Client(host, int(port), tls_params=tls) as c:
            await c.subscribe("ogmarl/#")
            for _ in range(40):
                message = await anext(c.messages)
                _, session, topic = message.topic.value.split("/", 2)
                print(topic, "legible" if session.encode() in message.payload else "sealed")
                if bundle:
                    await c.publish(f"ogmarl/{session}/agent.agent_1/action", b"forged")
    except aiomqtt.MqttError:
        print("refused")
asyncio.run(main())
"""


def test_mosquitto_lets_no_stranger_in_and_keeps_agents_to_their_topics(commands, lab, hold):
    team = lab(2, **CRAWLING)
    commands.orchestrator("certs", commands.topology("other.yaml", tls={"dir": "foreign"}))
    run = team.start()
    commands.reach(1)

    def pry(port, bundle=""):
        command = [*team.network.on("laptop"), sys.executable, "-c", PRY, team.network.ip["broker"], port, bundle]
        return set(shell(*command, cwd=commands.folder, timeout=60).splitlines())

    assert pry("8883") == pry("8883", "foreign/agent.agent_0") == {"refused"}
    assert pry("8883", "tls/agent.agent_0") == {"agent.agent_0/percept sealed"}
    assert {line.split()[1] for line in pry("1883")} == {"sealed"}  # the lab's listener works, and learns nothing
    hold.unlink()
    run.finish()
    assert not [log for log in commands.folder.glob("output-*") if "is malformed" in log.read_text()]
    team.assert_whole_and_exact()


def test_a_full_disk_is_a_clear_error_and_the_run_resumes(commands):
    commands.orchestrator("run", commands.topology(steps=200), "--out", "whole")
    disk = commands.folder / "disk"
    disk.mkdir()
    shell("mount", "-t", "tmpfs", "-o", "size=160k", "tmpfs", disk)
    try:
        output = commands.orchestrator("run", "topology.yaml", "--out", "disk/run", status=1)
        assert "No space left on device" in output
        assert "Traceback" not in output
        assert commands.orchestrator("status", "disk/run").startswith("failed")
        shell("mount", "-o", "remount,size=50m", disk)
        commands.orchestrator("resume", "disk/run")
        assert commands.returns("disk/run") == commands.returns("whole")
    finally:
        shell("umount", "--lazy", disk)
