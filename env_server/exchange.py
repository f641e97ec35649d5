"""Percepts out and actions in, over MQTT."""

import asyncio
import statistics
import time
from collections import deque
from contextlib import suppress

from env_server.barrier import Barrier
from env_server.episodes import Episodes
from ogmarl.arrays import Arrays
from ogmarl.codec import encode_array
from ogmarl.errors import BadPeer, Failure
from ogmarl.mqtt import KEEPALIVE, Connection, action_topic, percept_topic
from ogmarl.names import identity
from ogmarl.topology.schema import Topology
from ogmarl.v1.control_pb2 import Roster
from ogmarl.v1.step_pb2 import Action, Percept, Transition

REPEAT_SECONDS = 0.25
DELAYED_ACK_SECONDS = 0.04  # what a step takes when the broker leaves Nagle's algorithm on
BACKLOG = 100  # transitions that are kept for an agent that is late or away


class Exchange:
    def __init__(self, episodes: Episodes, topology: Topology, session: str, connection: Connection) -> None:
        self._episodes, self._topology, self._session, self._connection = episodes, topology, session, connection
        self._senders = {action_topic(session, identity(name)): name for name in topology.names}
        self._topics = {name: percept_topic(session, identity(name)) for name in topology.names}
        self._unlogged = {name: deque[Transition](maxlen=BACKLOG) for name in topology.names}
        self._sequence, self._news = 0, asyncio.Event()
        self._waits: deque[float] = deque(maxlen=25)
        self.barrier, self.roster = Barrier({}, {}), Roster()

    @property
    def is_slow(self) -> bool:
        return len(self._waits) == self._waits.maxlen and statistics.median(self._waits) > DELAYED_ACK_SECONDS

    async def listen(self) -> None:
        await self._connection.serve(list(self._senders), Action, self._receive)

    def hear(self, roster: Roster) -> None:
        if roster != self.roster:
            self.roster = roster
            self._news.set()

    def send(self, taken: dict[str, Transition], observations: Arrays) -> None:
        for name, unlogged in self._unlogged.items():
            if not self._topology.env.is_live:
                unlogged.clear()  # an absent agent's safe steps in a simulation are not worth keeping
            unlogged += [taken[name]] if name in taken else []
        self._sequence += 1
        percepts = {
            name: Percept(
                session=self._session,
                sequence=self._sequence,
                episode=self._episodes.episode,
                step=self._episodes.steps,
                observation=encode_array(observations[name]) if name in observations else None,
                unlogged=unlogged,
            )
            for name, unlogged in self._unlogged.items()
            if unlogged or name in observations
        }
        self.barrier = Barrier(percepts, self._episodes.environment.spaces)
        self._publish()

    async def all_answer(self) -> bool:
        """Repeat the percepts until all who are present have answered. False if a pause ends the wait."""
        began, timeouts, barrier = time.monotonic(), self._topology.timeouts, self.barrier
        while not barrier.is_open(self.roster.absent):
            if self.roster.pause and set(barrier.unanswered) <= set(self.roster.down):
                return False
            if time.monotonic() - began > timeouts.rejoin + timeouts.outage + 2 * KEEPALIVE:
                silent = f"no answer from {', '.join(barrier.unanswered)} through the broker"
                raise Failure(f"at step {self._episodes.steps + 1}: {self._connection.trouble or silent}")
            self._news.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(REPEAT_SECONDS):
                    await self._news.wait()
            self._publish()
        self._waits.append(time.monotonic() - began)
        return True

    def _publish(self) -> None:
        for name, percept in self.barrier.unanswered.items():
            self._connection.publish(self._topics[name], percept)

    def _receive(self, topic: str, answer: Action) -> None:
        if topic not in self._senders:
            raise BadPeer(f"{topic} is no agent's topic for actions")
        name = self._senders[topic]
        self.barrier.receive(name, answer)
        while (unlogged := self._unlogged[name]) and unlogged[0].steps <= answer.step:
            unlogged.popleft()
        if self.barrier.is_open(self.roster.absent):
            self._news.set()
