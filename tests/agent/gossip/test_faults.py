"""Seeded schedules of drops, duplicates, reordering, crashes and partitions, against the protocol cores."""

import asyncio
import random

import numpy as np
import pytest

from agent.data.log import Log
from agent.data.responder import Responder
from agent.gossip.exchange import Exchange, Gossiper
from env_server.stepping.barrier import Barrier
from ogmarl.contract.codec import encode_array
from ogmarl.contract.graph import Network
from ogmarl.contract.meetings import assign
from ogmarl.runtime.concurrency import all_or_nothing
from ogmarl.runtime.rpc import Unavailable
from ogmarl.v1.step_pb2 import Percept, Transition
from orchestrator.members.presence import Presence
from tests.support.teams import box_spaces, topology_of

SPACES, STEPS, CYCLE, PATIENCE = box_spaces(1, 1), 12, 4, 2000
ZERO = encode_array(np.zeros(1))


class Simulation:
    """Each transition's reward is a number of its own, so a sum shows what was counted, and how often."""

    def __init__(self, seed, folder):
        self.rng, self.folder = random.Random(seed), folder
        graph = self.rng.choice(["cycle", "path", "star", "complete"])
        self.topology = topology_of(self.rng.randint(2, 5), graph, gossip={"method": self.rng.choice(["auto", "tree"])})
        self.names, self.network = self.topology.names, Network.of(self.topology)
        self.presence, self.now = Presence(self.names, rejoin=self.rng.choice([0, 3, 50])), 0
        self.in_flight, self.broken = [], set()
        self.acknowledged = {name: set() for name in self.names}
        self.logs, self.responders, self.gossipers = {}, {}, {}
        self.faulty = True
        for name in self.names:
            self.boot(name)

    def chance(self, probability):
        return self.faulty and self.rng.random() < probability

    def boot(self, name):
        self.logs[name] = Log(self.folder / name, SPACES)
        self.responders[name] = Responder("session", SPACES, self.logs[name], lambda *_: np.zeros(1))
        self.gossipers[name] = Gossiper(lambda receiver, share: self.send(name, receiver, share))

    def crash(self, name):
        self.logs.pop(name).close()
        del self.responders[name], self.gossipers[name]
        with (self.folder / name).open("ab") as file:
            file.write(bytes(self.rng.randrange(40)))  # a row that was being written

    def tick(self):
        self.now += 1
        assert self.now < PATIENCE, "it hangs"
        for name in self.names:
            if name in self.logs and self.chance(0.02):
                self.crash(name)
            elif name not in self.logs and not self.chance(0.7):
                self.boot(name)
            self.presence.report(name, "" if name in self.logs else "dead", self.now)

    def post(self, name, message):
        self.in_flight += [(name, message)] * (0 if self.chance(0.2) else 2 if self.chance(0.2) else 1)

    def take_step(self, step):
        percepts = {}
        for i, name in enumerate(self.names):
            last = Transition(steps=step, row=encode_array([0, 0, 0, i * STEPS + step - 1, 0, 0, 0]))
            percepts[name] = Percept(session="session", sequence=step, step=step, observation=ZERO, unlogged=[last])
        barrier = Barrier(percepts, dict.fromkeys(self.names, SPACES))
        while not barrier.is_open(self.presence.absent(self.now)):
            for name, percept in barrier.unanswered.items():
                self.post(name, percept)
            self.tick()
            for _ in range(3 * len(self.names)):
                if self.in_flight:
                    name, message = self.in_flight.pop(self.rng.randrange(len(self.in_flight)))
                    if not isinstance(message, Percept):
                        barrier.receive(name, message)
                    elif name in self.responders and (answer := self.responders[name].respond(message)):
                        self.acknowledged[name].add(int(np.frombuffer(message.unlogged[0].row)[3]))
                        self.post(name, answer)
        assert all(name in barrier.actions or name not in self.logs for name in self.names)

    async def send(self, sender, receiver, share):
        for _ in range(self.rng.randrange(4)):
            await asyncio.sleep(0)
        if self.chance(0.005) and receiver in self.logs:
            self.crash(receiver)
        if receiver not in self.logs or self.chance(0.01):
            raise Unavailable("lost")
        assert tuple(sorted([sender, receiver])) not in self.broken
        for _ in range(1 + self.chance(0.2)):
            await self.gossipers[receiver].deliver(sender, share)

    def counts(self, name):
        return np.bincount(self.logs[name].read().reward.astype(int), minlength=STEPS * len(self.names))

    async def consensus(self):
        edges = [tuple(sorted((self.names[a], self.names[b]))) for a, b in self.network.graph.edges]
        while True:
            self.tick()
            if not self.presence.is_settled(self.now):
                continue
            self.broken = {edge for edge in edges if self.chance(0.2)}
            parts = self.network.parts(self.presence.up, self.broken)
            requests = assign(parts, self.topology.gossip).requests
            own = {name: self.counts(name) for name in requests}
            runs = [
                self.gossipers[name].run(
                    Exchange(str(self.now), 0, request.total, b"", len(own[name])), 1.0 * own[name]
                )
                for name, request in requests.items()
            ]
            try:
                totals = dict(zip(requests, await asyncio.wait_for(all_or_nothing(*runs), 60), strict=True))
            except Unavailable:
                continue
            for part in parts:
                expected = sum(own[name] for name in part.names)
                assert expected.max() <= 1, "counted twice"
                assert all(np.abs(totals[name] - expected).max() < 1e-8 for name in part.names)
            return totals

    async def run(self):
        for step in range(1, STEPS + 1):
            self.take_step(step)
            if step % CYCLE == 0:
                await self.consensus()
        self.faulty = False
        totals = await self.consensus()
        assert list(totals) == self.names
        for total in totals.values():
            assert set(np.flatnonzero(total > 0.5)) == set().union(*self.acknowledged.values())
        for log in self.logs.values():
            log.close()


@pytest.mark.parametrize("hundred", range(10))
def test_nothing_is_counted_twice_nothing_logged_is_lost_and_nothing_hangs(hundred, tmp_path, monkeypatch):
    monkeypatch.setattr(Log, "sync", lambda _: None)
    for seed in range(100 * hundred, 100 * (hundred + 1)):
        asyncio.run(Simulation(seed, tmp_path / str(seed)).run())
