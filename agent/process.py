"""The agent as a process: its algorithm, log and neighbours, put on gRPC and MQTT."""

import asyncio
import ctypes
import gc
import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import grpc

from agent.algorithms import Algorithm, new_algorithm
from agent.data.history import LOG, first_transitions
from agent.data.log import Log, create_log, read_spaces, write_spaces
from agent.data.responder import Responder
from agent.gossip.exchange import GossipTeam
from agent.gossip.neighbours import Neighbours
from agent.seat import Seat
from ogmarl.arrays import Arrays
from ogmarl.contract.entry_points import load_role
from ogmarl.contract.groups import logged_spaces
from ogmarl.contract.spaces import Spaces
from ogmarl.runtime import rpc
from ogmarl.runtime.concurrency import Worker
from ogmarl.runtime.launch import Launch, Ready
from ogmarl.runtime.member import Member
from ogmarl.runtime.mqtt import action_topic, percept_topic
from ogmarl.runtime.storage import Checkpoints
from ogmarl.usercode.filters import ActionFilter
from ogmarl.usercode.references import locate
from ogmarl.usercode.rewards import known_rewards
from ogmarl.v1 import control_pb2 as pb
from ogmarl.v1.control_pb2_grpc import add_AgentServicer_to_server
from ogmarl.v1.gossip_pb2_grpc import add_GossipServicer_to_server
from ogmarl.v1.step_pb2 import Percept

SYNC_SECONDS = 1.0
# glibc keeps what is freed in the middle of its heap, which adds up in a large team on one machine.
release_free_memory = getattr(ctypes.CDLL(None), "malloc_trim", int)


class AgentProcess(Member):
    _algorithm: Algorithm
    _log: Log
    _team: GossipTeam | None = None

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self._neighbours = Neighbours(launch.bundle)
        self._open = ExitStack()
        self._worker = Worker()  # computing on the event loop would stop the heartbeats

    def register(self, server: grpc.aio.Server) -> None:
        add_AgentServicer_to_server(self, server)  # type: ignore[arg-type]
        add_GossipServicer_to_server(self._neighbours, server)  # type: ignore[arg-type]

    async def enter(self, settings: pb.Settings, folder: Path, rollback: int | None) -> pb.Joined:
        name, own = self.launch.name, self.launch.identity
        spaces = {agent: Spaces.model_validate_json(text) for agent, text in settings.spaces.items()}
        logged = logged_spaces(self.topology, name, spaces)
        origin = self.folder(settings.origin) if settings.origin else None
        self._log = await self._compute(lambda: self._open_log(folder / LOG, logged, origin, rollback))
        self._open.callback(self._log.close)
        self._algorithm = algorithm = await self._compute(lambda: self._begin(spaces, origin))
        if settings.equilibrium:
            algorithm.adopt(settings.equilibrium)
        if self.topology.env.period:
            await self._compute(_keep_out_of_the_way)
        self._neighbours.admit(settings.neighbours, self.topology.timeouts.phase)
        responder = Responder(settings.session, logged, self._log, algorithm.act)

        def receive(topic: str, percept: Percept) -> None:
            if answer := responder.respond(percept):
                self.connection.publish(action_topic(settings.session, own), answer)

        self.run_in_background(self.connection.serve([percept_topic(settings.session, own)], Percept, receive))
        self.run_in_background(self._keep_synced())
        return pb.Joined(steps=self._log.steps, warnings=self._log.warnings)

    async def snapshot(self) -> Arrays:
        await asyncio.to_thread(self._log.sync)
        return await self._compute(self._algorithm.snapshot)

    async def leave(self) -> None:
        self._open.close()

    @rpc.command
    async def Probe(self, request: pb.Addresses) -> pb.Names:
        self.require_session()
        return pb.Names(names=await self._neighbours.probe(request.addresses))

    @rpc.command
    async def Fit(self, meeting: pb.Meeting) -> pb.FitReport:
        self.require_session()
        log, algorithm = self._log, self._algorithm
        return await self._meet(meeting, lambda team: algorithm.fit(team, log.read(), meeting.steps))

    @rpc.command
    async def Improve(self, meeting: pb.Meeting) -> pb.Improved:
        self.require_session()
        if meeting.attempt and meeting.steps != self._algorithm.fitted_at:
            raise rpc.Unavailable("was restarted since the fit")
        return await self._meet(meeting, lambda team: self._algorithm.improve(team, meeting))

    @rpc.command
    async def Adopt(self, policies: pb.Policies) -> pb.Empty:
        self.require_session()
        self._algorithm.adopt(policies.equilibrium)
        return pb.Empty()

    def _open_log(self, path: Path, spaces: Spaces, origin: Path | None, rollback: int | None) -> Log:
        warnings: list[str] = []
        if not path.exists():
            data = self.topology.data.get(self.launch.name)
            first, warnings = first_transitions(spaces, origin, locate(data, self.launch.folder) if data else None)
            create_log(path, first)
        elif not read_spaces(path):
            write_spaces(path, spaces)
        log = Log(path, spaces, rollback)
        log.warnings += warnings
        return log

    def _begin(self, spaces: dict[str, Spaces], origin: Path | None) -> Algorithm:
        topology, folder = self.topology, self.launch.folder
        given = known_rewards(topology, folder, spaces), ActionFilter.load(topology.action_filter, folder)
        algorithm = new_algorithm(Seat(topology, self.launch.name, spaces, *given))
        if saved := self.checkpoints.latest():
            algorithm.restore(saved)
        elif origin and (earlier := Checkpoints(origin).latest()):
            algorithm.inherit(earlier)
        return algorithm

    async def _keep_synced(self) -> None:
        """On a thread, since a slow disk must not delay an action."""
        synced = self._log.steps
        while True:
            await asyncio.sleep(SYNC_SECONDS)
            if synced != (synced := self._log.steps):
                await asyncio.to_thread(self._log.sync)

    async def _compute[T](self, job: Callable[[], T], team: GossipTeam | None = None) -> T:
        """Commands come one at a time, so a meeting that is still open is one that the orchestrator has left."""
        if self._team:
            self._team.give_up()
        self._team = team
        return await self._worker.run(job)

    async def _meet[T: (pb.FitReport, pb.Improved)](self, meeting: pb.Meeting, work: Callable[[GossipTeam], T]) -> T:
        team = GossipTeam(self._neighbours.gossiper, meeting)
        try:
            reply = await self._compute(lambda: work(team), team)
            reply.traffic.CopyFrom(team.traffic)
            return reply
        finally:
            team.give_up()
            release_free_memory(0)


def _keep_out_of_the_way() -> None:
    """For the thread that learns. An import or a full collection would hold the interpreter for a whole tick."""
    load_role("tuning")
    gc.freeze()
    os.nice(10)  # on Linux, of this thread alone


def serve(launch: Launch, ready: Ready) -> None:
    asyncio.run(AgentProcess(launch).serve(ready))
