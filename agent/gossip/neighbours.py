"""Gossip on gRPC: the service that neighbours call, and the channels to them."""

import asyncio
import logging
from collections.abc import Iterable, Mapping

import grpc

from agent.gossip.exchange import Gossiper
from ogmarl.contract.names import identity
from ogmarl.errors import BadPeer
from ogmarl.runtime import rpc
from ogmarl.runtime.concurrency import first_of
from ogmarl.runtime.credentials import Bundle
from ogmarl.v1.gossip_pb2 import Receipt, Share
from ogmarl.v1.gossip_pb2_grpc import GossipStub

PROBE_SECONDS = 4
BUSY_PROBE_SECONDS = 30  # on a link that gossip may have filled
log = logging.getLogger(__name__)


class Neighbours:
    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._names: dict[str, str] = {}
        self._channels: dict[str, tuple[str, grpc.aio.Channel]] = {}
        self._deadline = 0.0
        self.gossiper = Gossiper(self._send)

    def admit(self, names: Iterable[str], deadline: float) -> None:
        """Take gossip from these agents and no others. `deadline` bounds each delivery, in seconds."""
        self._names, self._deadline = {identity(name): name for name in names}, deadline

    async def probe(self, addresses: Mapping[str, str]) -> list[str]:
        """Dial each neighbour where it now is. Returns those that cannot be reached."""
        reached = await asyncio.gather(*(self._reach(name, address) for name, address in addresses.items()))
        return [name for name, works in zip(addresses, reached, strict=True) if not works]

    async def Deliver(self, share: Share, context: rpc.Context) -> Receipt:
        sender = await self._sender(context)
        try:
            await asyncio.wait_for(self.gossiper.deliver(sender, share), self._deadline)
        except BadPeer as error:
            log.warning("refused: %s", error)
            await rpc.refuse(context, error)
        except TimeoutError:
            await rpc.refuse(context, rpc.Unavailable("never reached that exchange"))
        return Receipt()

    async def Ping(self, request: Receipt, context: rpc.Context) -> Receipt:
        await self._sender(context)
        return Receipt()

    async def _sender(self, context: rpc.Context) -> str:
        caller = rpc.caller(context)
        if not self._deadline:
            await rpc.refuse(context, rpc.Unavailable("has not joined the run"))
        if caller not in self._names:
            log.warning("refused: %s is not a neighbour", caller)
            await context.abort(grpc.StatusCode.PERMISSION_DENIED, f"{caller} is not a neighbour")
        return self._names[caller]

    async def _reach(self, name: str, address: str) -> bool:
        if name in self._channels and self._channels[name][0] != address:
            await self._channels.pop(name)[1].close()
        if name not in self._channels:
            self._channels[name] = address, rpc.dial(address, identity(name), self._bundle)
        try:
            await GossipStub(self._channels[name][1]).Ping(Receipt(), timeout=PROBE_SECONDS, wait_for_ready=True)
        except grpc.aio.AioRpcError as error:
            log.warning("the edge to %s at %s is broken: %s", name, address, error.details())
            await self._channels.pop(name)[1].close()  # a new connection notices healing sooner than TCP's back-off
            return False
        return True

    async def _send(self, name: str, share: Share) -> None:
        call = GossipStub(self._channels[name][1]).Deliver(share, timeout=self._deadline)
        await first_of(rpc.reply(call, f"gossip to {name}"), self._watch(name))

    async def _watch(self, name: str) -> None:
        """Raises Unavailable once the edge breaks. A connection of its own tells that from a slow delivery."""
        await asyncio.sleep(PROBE_SECONDS)
        async with rpc.dial(self._channels[name][0], identity(name), self._bundle) as channel:
            while True:
                ping = GossipStub(channel).Ping(Receipt(), timeout=BUSY_PROBE_SECONDS, wait_for_ready=True)
                await rpc.reply(ping, f"gossip to {name}")
                await asyncio.sleep(PROBE_SECONDS)
