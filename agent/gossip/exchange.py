"""The executor of gossip plans. It opens no socket: shares leave through `send` and come in through `deliver`."""

import asyncio
import hashlib
from bisect import bisect_left
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import numpy as np

from agent.gossip.team import Team
from ogmarl.arrays import Array, Arrays
from ogmarl.contract.codec import decode_array, encode_array
from ogmarl.errors import BadPeer, Failure
from ogmarl.runtime.concurrency import all_or_nothing, first_of
from ogmarl.v1.control_pb2 import Meeting, PlanPart, Traffic
from ogmarl.v1.gossip_pb2 import Share

Send = Callable[[str, Share], Awaitable[None]]


@dataclass
class Exchange:
    """One run of one plan, and the vectors that have arrived for its coming rounds."""

    attempt: str
    number: int
    plan: PlanPart
    fingerprint: bytes
    size: int
    done: int = 0  # of the agent's own rounds
    inbox: dict[tuple[int, str], Array] = field(default_factory=dict)

    def accept(self, sender: str, share: Share) -> None:
        """A duplicate changes nothing. Raises BadPeer for a share that must not enter the sum."""
        rounds = self.plan.rounds
        index = bisect_left(rounds, share.round, key=lambda round_: round_.number)
        if index == len(rounds) or rounds[index].number != share.round or sender not in rounds[index].receive:
            raise BadPeer(f"the plan has no message from {sender} in round {share.round}")
        if share.fingerprint != self.fingerprint:
            raise BadPeer(f"the message from {sender} has the wrong fingerprint: it is of another model")
        values = decode_array(share.values, self.size, f"the message from {sender}")
        if index >= self.done:
            self.inbox.setdefault((index, sender), values)

    def is_ready(self) -> bool:
        return all((self.done, sender) in self.inbox for sender in self.plan.rounds[self.done].receive)

    def mix(self, x: Array, before: Array) -> Array:
        """End the round. Senders are added in the order of their names, whatever order they came in."""
        round_ = self.plan.rounds[self.done]
        mixed = round_.own * x
        if round_.previous:
            mixed += round_.previous * before
        for sender in sorted(round_.receive):
            mixed += round_.receive[sender] * self.inbox.pop((self.done, sender))
        self.done += 1
        return mixed


class Gossiper:
    def __init__(self, send: Send) -> None:
        self._send = send
        self._exchange: Exchange | None = None
        self._changed = asyncio.Condition()

    async def deliver(self, sender: str, share: Share) -> None:
        """Wait until this agent reaches the share's exchange, so that it can be checked before it is kept."""
        async with self._changed:
            while not (now := self._exchange) or now.attempt != share.attempt or now.number < share.exchange:
                await self._changed.wait()
            if now.number == share.exchange:
                now.accept(sender, share)
                self._changed.notify_all()

    async def run(self, exchange: Exchange, x: Array) -> Array:
        async with self._changed:
            self._exchange = exchange
            self._changed.notify_all()
        before = x
        for round_ in exchange.plan.rounds:
            if round_.send:
                share = Share(
                    attempt=exchange.attempt,
                    exchange=exchange.number,
                    round=round_.number,
                    fingerprint=exchange.fingerprint,
                    values=encode_array(x),
                )
                await all_or_nothing(*(self._send(neighbour, share) for neighbour in round_.send))
            async with self._changed:
                await self._changed.wait_for(exchange.is_ready)
            x, before = exchange.mix(x, before), x
        return x * exchange.plan.scale


class GossipTeam(Team):
    """The team of one meeting, for the thread that computes. The gossip itself runs on the event loop."""

    def __init__(self, gossiper: Gossiper, request: Meeting) -> None:
        self._gossiper, self._request, self._loop = gossiper, request, asyncio.get_running_loop()
        self._exchanges = 0
        self._given_up = asyncio.Event()
        self.leads = request.leads
        self.traffic = Traffic()

    def total(self, parts: Arrays, basis: bytes) -> Arrays:
        before = self.traffic.bytes
        totals = self._run(self._request.total, parts, basis)
        self.traffic.consensus_bytes += self.traffic.bytes - before
        return totals

    def gather(self, parts: Arrays, basis: bytes = b"") -> Arrays:
        return self._run(self._request.gather, parts, basis)

    def spread(self, parts: Arrays, basis: bytes = b"") -> Arrays:
        return self._run(self._request.spread, parts, basis)

    def give_up(self) -> None:
        """Make the computing thread raise Failure at its current or next exchange."""
        self._given_up.set()

    def _run(self, plan: PlanPart, parts: Arrays, basis: bytes) -> Arrays:
        if not parts:
            return {}
        shapes = {name: np.shape(part) for name, part in parts.items()}
        fingerprint = hashlib.sha256(repr(shapes).encode() + basis).digest()[:16]
        vector = np.concatenate([np.ravel(part) for part in parts.values()], dtype=np.float64)
        exchange = Exchange(self._request.attempt, self._exchanges, plan, fingerprint, len(vector))
        self._exchanges += 1
        result = asyncio.run_coroutine_threadsafe(self._unless_given_up(exchange, vector), self._loop).result()
        self.traffic.rounds += plan.length
        self.traffic.bytes += vector.nbytes * sum(len(round_.send) for round_ in plan.rounds)
        pieces = np.split(result, np.cumsum([np.size(part) for part in parts.values()])[:-1])
        return {name: piece.reshape(shape) for (name, shape), piece in zip(shapes.items(), pieces, strict=True)}

    async def _unless_given_up(self, exchange: Exchange, vector: Array) -> Array:
        async def given_up() -> Array:
            await self._given_up.wait()
            raise Failure("the meeting was given up")

        return await first_of(given_up(), self._gossiper.run(exchange, vector))
