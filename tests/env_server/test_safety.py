"""Seeded faults against the whole server, with a rig that keeps a journal and agents in memory."""

import asyncio
import random
from pathlib import Path

import numpy as np
import pytest

from agent.data.log import Log
from agent.data.responder import Responder
from env_server.adapters.environment import Environment
from env_server.process import ServerProcess
from ogmarl.contract.names import ENV_SERVER, identity
from ogmarl.errors import BadInput, Failure
from ogmarl.runtime.launch import Launch
from ogmarl.runtime.mqtt import action_topic, percept_topic
from ogmarl.runtime.storage import Checkpoints
from ogmarl.v1 import control_pb2 as pb
from tests.support import bodies
from tests.support.bodies import HIGH, LOW, SAFE
from tests.support.policies import random_policy
from tests.support.teams import topology_of

FOLDER, SESSION = Path(bodies.__file__).parent, "session"


async def eventually(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.001)


class Scenario:
    """It is the server's broker too."""

    trouble = ""

    def __init__(self, seed, kind, period, folder):
        self.rng, self.folder, self.frozen = random.Random(seed), folder, set()
        options = {"breaks_at": self.rng.choice([0, 0, self.rng.randrange(1, 60)])}
        env = {"id": f"bodies:{kind}", "physical": True, "period": period, "options": options}
        self.topology = topology_of(3, env=env, safe_action=SAFE, seed=seed, evaluate={"episodes": 2, "length": 8})
        self.names = self.topology.names

    async def serve(self, topics, kind, receive):
        self.receive = receive

    def publish(self, topic, percept):
        name = next(name for name in self.names if topic == percept_topic(SESSION, identity(name)))
        if name not in self.frozen and self.rng.random() > 0.05 and (answer := self.responders[name].respond(percept)):
            asyncio.get_running_loop().call_soon(self.receive, action_topic(SESSION, identity(name)), answer)

    def act(self, observation, step, episode, recent):
        return np.array([self.rng.choice([np.nan, np.inf, -1e9, *[self.policy.act(observation).item()] * 5])])

    async def run(self):
        self.server = server = ServerProcess(Launch(identity=ENV_SERVER, topology=self.topology, folder=FOLDER))
        server.connection, server.checkpoints, server.session = self, Checkpoints(self.folder), SESSION
        await server.enter(pb.Settings(session=SESSION), self.folder, None)
        environment = server._instances[0]
        self.bodies, spaces = environment.raw.copies, environment.spaces[self.names[0]]
        self.policy, self.logs = random_policy(spaces), {name: Log(self.folder / name, spaces) for name in self.names}
        self.responders = {name: Responder(SESSION, spaces, log, self.act) for name, log in self.logs.items()}
        self.advanced = pb.Advanced()
        try:
            for _ in range(5):
                await self.disturbed(self.evaluate() if self.rng.random() < 0.25 else self.collect())
                self.all_must_be_safe("while the team learns")
            await self.collect()
            self.assert_no_step_is_lost()
        except Failure as error:
            assert "caught fire" in str(error)
        else:
            last = asyncio.ensure_future(self.collect())
            await asyncio.sleep(self.rng.random() / 100)
            last.cancel()
        await server._end_session()
        self.all_must_be_safe("at the end")
        self.assert_journals()

    async def collect(self):
        steps = self.advanced.steps + self.rng.randint(1, 10)
        self.advanced = await ServerProcess.Advance.__wrapped__(self.server, pb.Stretch(steps=steps, halt=steps))

    async def evaluate(self):
        policies = pb.Policies(policies=dict.fromkeys(self.names, self.policy.to_bytes()))
        await ServerProcess.Evaluate.__wrapped__(self.server, policies)

    async def disturbed(self, work):
        work, first = asyncio.ensure_future(work), self.bodies[self.names[0]]
        moment = len(first.commands) + self.rng.randrange(5)
        await eventually(lambda: work.done() or len(first.commands) >= moment)
        match self.rng.choice(["freeze", "lose the broker", "pause", "nothing"]):
            case "freeze":
                self.frozen = {self.rng.choice(self.names)}
            case "lose the broker":
                self.frozen = set(self.names)
            case "pause":
                self.server.hear(pb.Roster(pause=True))
                await self.settle(self.names)
        await self.settle(self.frozen)
        self.frozen = set()
        self.server.hear(pb.Roster())
        await work

    async def settle(self, names):
        """A command that was on its way may still arrive, so look again."""
        for _ in range(2):
            await asyncio.sleep(0.005)
            await eventually(lambda: self.server.failure or all(self.bodies[name].is_safe for name in names))

    def all_must_be_safe(self, occasion):
        for body in self.bodies.values():
            body.must_be_safe(occasion)

    def assert_no_step_is_lost(self):
        logged = {step for name in self.names for step in np.fromfile(self.folder / name).reshape(-1, 11)[:, 0]}
        assert len(logged) == self.advanced.steps - self.advanced.timing.overruns
        assert not self.advanced.unlogged

    def assert_journals(self):
        for name, body in self.bodies.items():
            assert not body.stale, name
            assert all(LOW <= command <= HIGH for command in body.commands), name
            log = self.logs[name].read()
            count = log.observation[:, 1].astype(int)
            assert (log.next_observation[:, 1] == count + 1).all(), "a transition spans another step"
            assert log.action[:, 0].tolist() == [body.commands[i] for i in count]
            self.logs[name].close()


@pytest.mark.parametrize("period", [None, 0.004])
@pytest.mark.parametrize("kind", ["Body", "World"])
def test_no_action_is_non_finite_and_no_body_is_left_on_a_stale_command(kind, period, tmp_path, monkeypatch):
    monkeypatch.setattr("env_server.stepping.stepper.PATIENCE_SECONDS", 0.01)
    monkeypatch.setattr("env_server.stepping.link.REPEAT_SECONDS", 0.005)
    monkeypatch.setattr("env_server.stepping.evaluation.PAUSE_SECONDS", 0.002)
    for seed in range(25):
        asyncio.run(Scenario(seed, kind, period, tmp_path / str(seed)).run())


def test_on_hardware_a_safe_action_outside_the_bounds_is_refused_and_each_agent_may_have_its_own():
    env = {"id": "bodies:Body", "physical": True}
    with pytest.raises(BadInput, match=r"safe_action is 0, but action\[0\] of agent_0 lies in \[1000, 2000\]"):
        Environment(topology_of(1, env=env), FOLDER)
    agents = ["agent_0", {"name": "agent_1", "safe_action": 1100}]
    safe = Environment(topology_of(agents, env=env, safe_action=1500), FOLDER).safe_actions
    assert [action.item() for action in safe.values()] == [1500, 1100]
