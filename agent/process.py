"""The agent as a process: its learner, log and neighbours, put on gRPC and MQTT."""

import asyncio
from pathlib import Path

import grpc

from agent.acting import Responder
from agent.gossip import GossipTeam
from agent.learner import Learner
from agent.log import Log
from agent.neighbours import Neighbours
from ogmarl import rpc
from ogmarl.arrays import Arrays
from ogmarl.concurrency import Worker
from ogmarl.launch import Launch, Ready
from ogmarl.member import Member
from ogmarl.mqtt import action_topic, percept_topic
from ogmarl.rewards import known_reward
from ogmarl.spaces import Spaces
from ogmarl.v1 import control_pb2 as pb
from ogmarl.v1.control_pb2_grpc import add_AgentServicer_to_server
from ogmarl.v1.gossip_pb2_grpc import add_GossipServicer_to_server
from ogmarl.v1.step_pb2 import Percept


class AgentProcess(Member):
    _learner: Learner
    _log: Log

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self._neighbours = Neighbours(launch.bundle)
        self._worker = Worker()  # computing on the event loop would stop the heartbeats

    def register(self, server: grpc.aio.Server) -> None:
        add_AgentServicer_to_server(self, server)  # type: ignore[arg-type]
        add_GossipServicer_to_server(self._neighbours, server)  # type: ignore[arg-type]

    async def enter(self, settings: pb.Settings, folder: Path, rollback: int | None) -> pb.Joined:
        name, own = self.launch.name, self.launch.identity
        spaces = {agent: Spaces.model_validate_json(text) for agent, text in settings.spaces.items()}
        reward = await self._worker.run(lambda: known_reward(self.topology, self.launch.folder, spaces[name]))
        self._learner = Learner(self.topology, name, spaces, reward)
        if saved := self.checkpoints.latest():
            self._learner.restore(saved)
        self._log = Log(folder / "transitions", spaces[name], rollback)
        self._neighbours.admit(settings.neighbours, self.topology.timeouts.phase)
        responder = Responder(settings.session, spaces[name], self._log, self._learner.act)

        def receive(topic: str, percept: Percept) -> None:
            if answer := responder.respond(percept):
                self.connection.publish(action_topic(settings.session, own), answer)

        self.run_in_background(self.connection.serve([percept_topic(settings.session, own)], Percept, receive))
        return pb.Joined()

    async def snapshot(self) -> Arrays:
        self._log.sync()
        return await self._worker.run(self._learner.snapshot)

    async def leave(self) -> None:
        self._log.close()

    @rpc.command
    async def Probe(self, request: pb.Addresses) -> pb.Names:
        self.require_session()
        return pb.Names(names=await self._neighbours.probe(request.addresses))

    @rpc.command
    async def Fit(self, request: pb.FitRequest) -> pb.FitReport:
        self.require_session()
        team, data, learner = GossipTeam(self._neighbours.gossiper, request), self._log.read(), self._learner
        try:
            report = await self._worker.run(lambda: learner.fit(team, data, request.steps))
        finally:
            team.give_up()
        report.bytes, report.rounds, report.consensus_bytes = team.bytes, team.rounds, team.consensus_bytes
        return report

    @rpc.command
    async def Improve(self, moment: pb.Moment) -> pb.Improved:
        self.require_session()
        learner = self._learner
        policy = await self._worker.run(lambda: learner.improve(moment.steps))
        return pb.Improved(policy=policy.to_bytes() if policy else b"")


def serve(launch: Launch, ready: Ready) -> None:
    asyncio.run(AgentProcess(launch).serve(ready))
