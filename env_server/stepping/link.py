"""Percepts out and actions in, over MQTT."""

import asyncio
import math
import statistics
import time
from collections import deque
from contextlib import suppress

from env_server.stepping.backlog import Backlog
from env_server.stepping.barrier import Barrier
from env_server.stepping.episodes import Episodes
from ogmarl.arrays import Arrays
from ogmarl.contract.codec import encode_array
from ogmarl.contract.names import identity
from ogmarl.contract.topology import Topology
from ogmarl.errors import BadPeer, Failure
from ogmarl.runtime.mqtt import KEEPALIVE, Connection, action_topic, percept_topic
from ogmarl.v1.control_pb2 import Roster
from ogmarl.v1.step_pb2 import Action, Percept, Transition

REPEAT_SECONDS = 0.25
DELAYED_ACK_SECONDS = 0.04  # what a step takes when the broker leaves Nagle's algorithm on


class Link:
    def __init__(self, episodes: Episodes, topology: Topology, session: str, connection: Connection) -> None:
        self._episodes, self._topology, self._session, self._connection = episodes, topology, session, connection
        self._senders = {action_topic(session, identity(name)): name for name in topology.names}
        self._topics = {name: percept_topic(session, identity(name)) for name in topology.names}
        self.backlogs = {name: Backlog(len(topology.names)) for name in topology.names}
        self._sequence, self._sent_at, self._news = 0, 0.0, asyncio.Event()
        self._waits: deque[float] = deque(maxlen=25)
        self.barrier, self.roster = Barrier({}, {}), Roster()

    @property
    def is_slow(self) -> bool:
        return len(self._waits) == self._waits.maxlen and statistics.median(self._waits) > DELAYED_ACK_SECONDS

    @property
    def usual_wait(self) -> float:
        """The shortest of the last three waits for the team's answers."""
        return min(list(self._waits)[-3:]) if len(self._waits) >= 3 else 0.0

    async def listen(self) -> None:
        await self._connection.serve(list(self._senders), Action, self._receive)

    def hear(self, roster: Roster) -> None:
        if roster != self.roster:
            self.roster = roster
            self._news.set()

    def send(self, taken: dict[str, Transition], observations: Arrays) -> None:
        for name, backlog in self.backlogs.items():
            if not self._topology.env.is_live:  # an absent agent's safe steps in a simulation are not worth keeping
                backlog.acknowledge(self._episodes.steps)
            if name in taken:
                backlog.add(taken[name])
        self._sequence += 1
        percepts = {
            name: Percept(
                session=self._session,
                sequence=self._sequence,
                episode=self._episodes.episode,
                step=self._episodes.steps,
                observation=encode_array(observations[name]) if name in observations else None,
                unlogged=backlog.oldest(),
            )
            for name, backlog in self.backlogs.items()
            if backlog or name in observations
        }
        self.barrier = Barrier(percepts, self._episodes.environment.spaces)
        self._sent_at = time.monotonic()
        self._publish()

    async def all_answer(self, patience: float = math.inf) -> bool:
        """Repeat the percepts until all who are present have answered. False after `patience`, or at a pause."""
        began, timeouts, barrier = self._sent_at, self._topology.timeouts, self.barrier
        while not barrier.is_open(self.roster.absent):
            waited = time.monotonic() - began
            if waited >= patience or (self.roster.pause and set(barrier.unanswered) <= set(self.roster.down)):
                return False
            if waited > timeouts.rejoin + timeouts.outage + 2 * KEEPALIVE:
                silent = f"no answer from {', '.join(barrier.unanswered)} through the broker"
                raise Failure(f"at step {self._episodes.steps + 1}: {self._connection.trouble or silent}")
            await self._await_news(min(REPEAT_SECONDS, patience - waited))
            self._publish()
        self._waits.append(time.monotonic() - began)
        return True

    async def reach(self, tick: float) -> bool:
        """Wait for that time. False if a pause comes first."""
        await asyncio.sleep(0)
        while not self.roster.pause and (left := tick - time.monotonic()) > 0:
            await self._await_news(left)
        return not self.roster.pause

    async def flush(self) -> None:
        """Until every step is in the logs of those who are present."""
        while any(backlog for name, backlog in self.backlogs.items() if name not in self.roster.absent):
            self.send({}, {})
            if not await self.all_answer():
                return

    async def _await_news(self, seconds: float) -> None:
        self._news.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._news.wait()

    def _publish(self) -> None:
        for name, percept in self.barrier.unanswered.items():
            self._connection.publish(self._topics[name], percept)

    def _receive(self, topic: str, answer: Action) -> None:
        if topic not in self._senders:
            raise BadPeer(f"{topic} is no agent's topic for actions")
        name = self._senders[topic]
        self.barrier.receive(name, answer)
        self.backlogs[name].acknowledge(answer.logged)
        if self.barrier.is_open(self.roster.absent):
            self._news.set()
