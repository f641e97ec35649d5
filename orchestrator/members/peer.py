"""The orchestrator's line to one agent, or to the environment server."""

from typing import Any

import grpc

from ogmarl.runtime import rpc
from ogmarl.v1.control_pb2_grpc import AgentStub, EnvironmentStub, MemberStub
from orchestrator.members.deployment import Deployment


class Peer:
    def __init__(self, name: str, identity: str, deployment: Deployment) -> None:
        self.name, self.identity, self._deployment = name, identity, deployment
        self.pid: int | None = None
        self._channel: grpc.aio.Channel | None = None
        self._dialled = ""

    @property
    def address(self) -> str:
        return self._deployment.addresses[self.identity] or ""

    async def call(self, method: str, request: Any, timeout: float) -> Any:
        """Raises Unavailable if the peer cannot be reached in time, or else whatever it raised."""
        if self._dialled != self.address:  # a restarted process has a new port
            self._dialled = self.address
            self._channel = rpc.dial(self.address, self.identity, self._deployment.bundle, rpc.WATCHFUL)
            stubs = MemberStub(self._channel), AgentStub(self._channel), EnvironmentStub(self._channel)
            self._methods = {name: call for stub in stubs for name, call in vars(stub).items()}
        return await rpc.reply(self._methods[method](request, timeout=timeout), self.name)

    async def close(self) -> None:
        if self._channel:
            await self._channel.close()
