"""What agents and the environment server have in common: joining a run, heartbeats, checkpoints and leaving."""

import asyncio
import logging
import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

import grpc
from pydantic import ValidationError

from ogmarl.arrays import Arrays
from ogmarl.contract.topology import Topology
from ogmarl.errors import BadInput, Failure, printable
from ogmarl.runtime import rpc
from ogmarl.runtime.concurrency import ending_signals
from ogmarl.runtime.launch import Launch, Ready
from ogmarl.runtime.mqtt import Connection
from ogmarl.runtime.storage import Checkpoints
from ogmarl.v1 import control_pb2 as pb
from ogmarl.v1 import control_pb2_grpc

BUSY_SECONDS = 5  # a run that has been heard from this lately keeps the member to itself
log = logging.getLogger(__name__)


def fixed_settings(topology: Topology) -> dict[str, object]:
    """What a host takes from its own file alone: who it talks to, what it imports or reads, and what is real."""
    edges = topology.graph.edges
    return {
        "agents": topology.names,
        **{f"the address of {agent.name}": agent.address for agent in topology.agents},
        "env_server.address": topology.env_server.address,
        "graph": sorted({tuple(sorted(edge)) for edge in edges}) if edges else topology.graph.name,
        "graph.weights": topology.graph.weights,
        "env": "built-in" if topology.env.built_in else topology.env.id,
        "env.physical": topology.env.physical,
        "action_filter": topology.action_filter,
        "agents[].data": topology.data,
        "model.reward": topology.model.function or "learned or known",
    }


class Member(ABC):
    topology: Topology  # the orchestrator's, once joined
    connection: Connection
    checkpoints: Checkpoints

    def __init__(self, launch: Launch) -> None:
        self.launch, self.topology = launch, launch.topology
        self.session = ""
        self._heard = time.monotonic()
        self.failure = ""  # of the work in the background
        self._tasks: list[asyncio.Task[None]] = []
        self._joining = asyncio.Lock()
        self._leaving: asyncio.Queue[str] = asyncio.Queue()

    @abstractmethod
    def register(self, server: grpc.aio.Server) -> None:
        """Add the member's own services."""

    @abstractmethod
    async def enter(self, settings: pb.Settings, folder: Path, rollback: int | None) -> pb.Joined:
        """Take up a session from the latest checkpoint, forgetting any steps after `rollback`."""

    @abstractmethod
    async def snapshot(self) -> Arrays:
        """What `enter` needs in order to go on from here."""

    @abstractmethod
    async def leave(self) -> None:
        """Save and release whatever a session, or an unfinished `enter`, holds."""

    def hear(self, roster: pb.Roster) -> pb.Health:
        """Act on a heartbeat, and answer with what only this kind of member knows."""
        return pb.Health()

    def run_in_background(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """For as long as the session lasts. If the work fails, the next heartbeat says so."""

        async def watched() -> None:
            try:
                await work
            except Exception as error:
                log.error("%s", error, exc_info=not isinstance(error, Failure))
                self.failure = printable(str(error) or repr(error))

        self._tasks = [*(task for task in self._tasks if not task.done()), asyncio.create_task(watched())]
        return self._tasks[-1]

    async def serve(self, ready: Ready) -> None:
        """Until the orchestrator says farewell or falls silent, or a signal arrives."""
        logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
        server, port = rpc.listen(self.launch.listen, self.launch.bundle)
        control_pb2_grpc.add_MemberServicer_to_server(self, server)  # type: ignore[arg-type]
        self.register(server)
        await server.start()
        for number in ending_signals():
            asyncio.get_running_loop().add_signal_handler(number, self._leaving.put_nowait, "")
        log.info("%s is waiting for the orchestrator on port %d", self.launch.name or self.launch.identity, port)
        ready(port)
        watchdog = asyncio.create_task(self._watch_orchestrator())
        failure = await self._leaving.get()
        watchdog.cancel()
        await server.stop(grace=0.5)
        await self._end_session()
        if failure:
            raise Failure(failure)

    @rpc.command
    async def Greet(self, greeting: pb.Greeting) -> pb.Holdings:
        self._accept(greeting)
        sound, damaged = Checkpoints(self.folder(greeting.run)).survey()
        return pb.Holdings(checkpoints=sound, damaged=damaged)

    @rpc.command
    async def Join(self, settings: pb.Settings) -> pb.Joined:
        async with self._joining:
            topology, folder = self._accept(settings.greeting), self.folder(settings.greeting.run)
            if self.session not in ("", settings.session) and time.monotonic() - self._heard < BUSY_SECONDS:
                raise rpc.Unavailable("busy with another run")
            await self._end_session()
            self.topology, self.failure = topology, ""
            self.checkpoints = Checkpoints(folder)
            self.connection = Connection(settings, self.launch.identity, self.launch.tls)
            rollback = settings.rollback if settings.HasField("rollback") else None
            if rollback is not None:
                self.checkpoints.roll_back(rollback)
            joined = await self.enter(settings, folder, rollback)
            self.session, self._heard, joined.pid = settings.session, time.monotonic(), os.getpid()
            log.info("joined run %s", settings.greeting.run)
            return joined

    @rpc.command
    async def Heartbeat(self, roster: pb.Roster) -> pb.Health:
        if self.session in ("", roster.session):
            self._heard = time.monotonic()
        if roster.session != self.session:
            return pb.Health(joined=False)
        health = self.hear(roster)
        health.joined, health.broker_trouble, health.failure = True, self.connection.trouble, self.failure
        return health

    @rpc.command
    async def Checkpoint(self, moment: pb.Moment) -> pb.Empty:
        self.require_session()
        await asyncio.to_thread(self.checkpoints.save, moment.steps, await self.snapshot())
        return pb.Empty()

    @rpc.command
    async def Finish(self, farewell: pb.Farewell) -> pb.Empty:
        self._leaving.put_nowait("the run failed; the orchestrator says why" if farewell.failed else "")
        return pb.Empty()

    def require_session(self) -> None:
        if not self.session:
            raise rpc.Unavailable("has not joined the run")

    def folder(self, run: str) -> Path:
        if not re.fullmatch(r"[0-9a-f]{8,32}", run):
            raise BadInput("the run's id is malformed")
        return self.launch.state / self.launch.identity / run

    def _accept(self, greeting: pb.Greeting) -> Topology:
        """The orchestrator's topology, unless it differs from this host's in what must be the same."""
        if greeting.protocol != rpc.PROTOCOL:
            raise BadInput(f"speaks protocol {rpc.PROTOCOL}, the orchestrator {greeting.protocol}; upgrade both")
        try:
            theirs = Topology.model_validate_json(greeting.topology)
        except ValidationError as error:
            raise BadInput(f"cannot read the orchestrator's topology; is it another version? {error}") from None
        own = fixed_settings(self.launch.topology)
        for key, value in fixed_settings(theirs).items():
            if own[key] != value:
                difference = f"its topology differs in {key}: it has {own[key]}, the orchestrator has {value}"
                log.error("%s", difference)
                raise BadInput(difference)
        return theirs

    async def _end_session(self) -> None:
        self.session = ""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._tasks.clear()
        await self.leave()

    async def _watch_orchestrator(self) -> None:
        while time.monotonic() - self._heard < (patience := self.topology.timeouts.orchestrator):
            await asyncio.sleep(min(1.0, patience / 4))
        self._leaving.put_nowait(
            f"no word from the orchestrator for {patience:g} s (timeouts.orchestrator); "
            f"the state is saved in {self.launch.state}"
        )
