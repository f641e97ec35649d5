"""Gathers the members of a run, and keeps watch on them by heartbeat."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from ogmarl.contract.graph import Network
from ogmarl.contract.groups import Group, find_groups
from ogmarl.contract.names import ENV_SERVER, identity
from ogmarl.contract.spaces import Spaces
from ogmarl.contract.topology import Invalid
from ogmarl.errors import BadInput, Failure
from ogmarl.runtime import rpc
from ogmarl.runtime.concurrency import all_or_nothing, first_of
from ogmarl.runtime.mqtt import action_topic, percept_topic
from ogmarl.v1 import control_pb2 as pb
from orchestrator.members.deployment import Deployment
from orchestrator.members.peer import Peer
from orchestrator.members.presence import Presence
from orchestrator.results.runfolder import RunFolder

BEAT_SECONDS = 0.5
SILENCE_SECONDS = 7  # a heartbeat that takes longer has stopped
POLL_SECONDS = 0.02
LOCAL_BROKER_SECONDS = 10  # how long a run with no other machines waits for its broker at the start


class Members:
    def __init__(self, run: RunFolder, deployment: Deployment, say: Callable[[str], None]) -> None:
        self._run, self._deployment, self._say = run, deployment, say
        self._timeouts = run.topology.timeouts
        self.network = Network.of(run.topology)
        self.server = Peer("the environment server", ENV_SERVER, deployment)
        self.agents = {name: Peer(name, identity(name), deployment) for name in run.topology.names}
        self.presence = Presence(self.agents, self._timeouts.rejoin)
        self.steps, self.waits_for_reset = 0, False  # as the server last reported
        self.logged_steps = 0  # the latest in any agent's log as it joined
        self.pause = self.is_suspended = False
        self.warnings: list[str] = []
        self.rollback: int | None = None  # the step that a resumed simulation goes back to
        self.played = pb.Policies()  # an agent is given any equilibrium as it joins
        self._peers = [self.server, *self.agents.values()]
        self._greeting = pb.Greeting(
            protocol=rpc.PROTOCOL, run=run.manifest.id, topology=run.topology.model_dump_json()
        )
        self._session = secrets.token_hex(8)
        self._keys: dict[str, bytes] = {}
        self._spaces: dict[str, str] = {}
        self.groups: list[Group] = []

    async def greet(self) -> dict[str, pb.Holdings]:
        """Wait until every member answers, saying for whom. Returns their checkpoints, by identity."""
        holdings: dict[str, pb.Holdings] = {}

        async def greet(peer: Peer) -> None:
            holdings[peer.identity] = await peer.call("Greet", self._greeting, SILENCE_SECONDS)

        await self._insist(self._peers, greet, self._timeouts.start)
        return holdings

    async def join(self) -> None:
        """The server first, since the agents need its spaces. Then wait until all have reached the broker."""
        await self._insist([self.server], self._join, self._timeouts.start)
        spaces = {name: Spaces.model_validate_json(text) for name, text in self._spaces.items()}
        try:
            self.groups = find_groups(self._run.topology, spaces)
        except Invalid as error:
            raise BadInput(f"{self._run.source}: agents: {error}") from None
        await self._insist(self._peers[1:], self._join, self._timeouts.start)

        async def connected(peer: Peer) -> None:
            if trouble := await self._beat(peer):
                raise rpc.Unavailable(trouble)

        topology = self._run.topology
        patience = self._timeouts.start if topology.has_addresses or not topology.broker else LOCAL_BROKER_SECONDS
        await self._insist(self._peers, connected, min(patience, self._timeouts.start))

    async def watch(self) -> None:
        """For ever. Raises if a member fails, or if the server or the whole team stays away too long."""
        await all_or_nothing(self._watch_server(), *(self._watch_agent(peer) for peer in self.agents.values()))

    async def settled(self) -> list[str]:
        """The agents that are up, once no other is still waited for."""
        while not self.presence.is_settled(time.monotonic()):
            await asyncio.sleep(POLL_SECONDS)
        return self.presence.up

    async def ask(self, name: str, method: str, request: object) -> Any:
        """Call an agent. Raises Unavailable if it cannot be reached, or turns absent in the meantime."""

        async def turns_absent() -> None:
            while name not in self.presence.absent(time.monotonic()):
                await asyncio.sleep(BEAT_SECONDS)
            raise rpc.Unavailable(f"{name} is absent")

        return await first_of(self.agents[name].call(method, request, self._timeouts.phase), turns_absent())

    async def ask_each(self, method: str, requests: Mapping[str, object]) -> dict[str, Any]:
        replies = await all_or_nothing(*(self.ask(name, method, request) for name, request in requests.items()))
        return dict(zip(requests, replies, strict=True))

    async def ask_server(self, method: str, request: object) -> Any:
        """Its calls can be repeated, and `watch` ends the run if it stays away."""
        topology = self._run.topology
        resets = max(1, topology.evaluate.episodes) * topology.env.physical
        deadline = time.monotonic() + self._timeouts.phase + min(resets * self._timeouts.reset, 1e8)
        while (left := deadline - time.monotonic()) > 0:
            with suppress(rpc.Unavailable):
                return await self.server.call(method, request, left)
            await asyncio.sleep(BEAT_SECONDS)
        raise Failure(f"{self.server.name} did not finish {method} in {self._timeouts.phase:g} s (timeouts.phase)")

    async def inform_server(self) -> None:
        """Tell it now who is absent and whether to pause, and hear its warnings."""
        if self.server.pid:
            await self._beat(self.server)

    async def dismiss(self, failed: bool) -> None:
        """Those that do not hear this leave by themselves, after `timeouts.orchestrator`."""
        farewell = pb.Farewell(failed=failed)
        joined = [peer for peer in self._peers if peer.pid]
        await asyncio.gather(*(peer.call("Finish", farewell, 2) for peer in joined), return_exceptions=True)
        await asyncio.gather(*(peer.close() for peer in self._peers))

    async def _insist(self, peers: list[Peer], attempt: Callable[[Peer], Awaitable[None]], patience: float) -> None:
        """Repeat `attempt` for each peer until it is no longer unavailable."""
        waiting = dict.fromkeys(peers, "no answer yet")

        async def insist(peer: Peer) -> None:
            pause = POLL_SECONDS
            while peer in waiting:
                try:
                    await attempt(peer)
                    del waiting[peer]
                except rpc.Unavailable as error:
                    waiting[peer] = str(error).removeprefix(f"{peer.name}: ")
                    await asyncio.sleep(pause := min(2 * pause, BEAT_SECONDS))

        async def complain() -> None:
            deadline, said = time.monotonic() + patience, ""
            while (left := deadline - time.monotonic()) > 0:
                await asyncio.sleep(min(2, left))
                whom = ", ".join(f"{peer.name} ({peer.address})" for peer in waiting)
                if whom != said:
                    self._say(f"waiting for {(said := whom)}: {next(iter(waiting.values()), '')}")
            causes = "".join(f"\n  {peer.name} ({peer.address}): {cause}" for peer, cause in waiting.items())
            raise Failure(f"gave up after {patience:g} s of waiting for:{causes}")

        async def reassure(peer: Peer) -> None:
            """Or those that are ready would take the wait for a lost orchestrator."""
            while True:
                await asyncio.sleep(2 * BEAT_SECONDS)
                with suppress(rpc.Unavailable):
                    await peer.call("Heartbeat", pb.Roster(session=self._session), SILENCE_SECONDS)

        await first_of(all_or_nothing(*map(insist, peers)), complain(), *map(reassure, self._peers))

    async def _join(self, peer: Peer) -> None:
        is_server, origin = peer is self.server, self._run.manifest.origin
        owners = [agent.identity for agent in self.agents.values()] if is_server else [peer.identity]
        topics = [topic(self._session, owner) for owner in owners for topic in (percept_topic, action_topic)]
        settings = pb.Settings(
            greeting=self._greeting,
            session=self._session,
            rollback=None if peer.pid else self.rollback,
            broker=self._deployment.broker,
            broker_password=self._deployment.passwords.get(peer.identity, ""),
            keys={t: self._keys.setdefault(t, secrets.token_bytes(32)) for t in topics},
            spaces=self._spaces,
            equilibrium=b"" if is_server else self.played.equilibrium,
            origin=origin.id if origin and not is_server and peer.name in origin.agents else "",
            neighbours=[] if is_server else self.network.neighbours(peer.name),
        )
        joined = await peer.call("Join", settings, self._timeouts.start)
        peer.pid, self.logged_steps = joined.pid, max(self.logged_steps, joined.steps)
        self._spaces |= joined.spaces
        self._warn(joined.warnings)

    def _warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            if warning not in self.warnings:
                self.warnings.append(warning)
                self._say(f"warning: {warning}")

    async def _rejoin(self, peer: Peer) -> str:
        """An agent that comes back with another topology, or a broken disk, does not end the others' run."""
        try:
            await self._join(peer)
        except Failure as error:
            return f"it cannot rejoin: {str(error).removeprefix(f'{peer.name}: ')}"
        return "it is rejoining"

    async def _beat(self, peer: Peer) -> str:
        """What is wrong with the peer, if anything. An agent that has restarted is brought back in."""
        roster = pb.Roster(session=self._session, pause=self.pause or self.is_suspended, down=self.presence.troubles)
        roster.absent.extend(self.presence.absent(time.monotonic()))
        try:
            health = await peer.call("Heartbeat", roster, SILENCE_SECONDS)
            if not health.joined and peer is self.server:
                raise Failure(f"{peer.name} was restarted, and its episode is lost")
            if not health.joined:
                return await self._rejoin(peer)
        except rpc.Unavailable:
            return "its heartbeat has stopped"
        if health.failure:
            raise Failure(f"{peer.name}: {health.failure}")
        if peer is self.server:
            self._warn(health.warnings)
            self.steps, self.waits_for_reset = health.steps, health.resetting
        return str(health.broker_trouble)

    async def _watch_agent(self, peer: Peer) -> None:
        said = ""
        self._run.record_presence(peer.name, "", self.steps)  # ends an outage from before a resume
        while True:
            trouble = await self._beat(peer)
            if self.presence.report(peer.name, trouble, time.monotonic()) or (
                "cannot rejoin" in trouble and trouble != said
            ):
                self._say(f"{peer.name} is down: {(said := trouble)}" if trouble else f"{peer.name} is up again")
                self._run.record_presence(peer.name, trouble, self.steps)
                if self.played.equilibrium and not trouble:  # it may have missed one
                    with suppress(rpc.Unavailable):
                        await peer.call("Adopt", self.played, SILENCE_SECONDS)
            if peer.identity in self._deployment.given_up:
                self.presence.give_up(peer.name)
            await asyncio.sleep(BEAT_SECONDS / 5 if trouble else BEAT_SECONDS)

    async def _watch_server(self) -> None:
        working = time.monotonic()
        while True:
            trouble = await self._beat(self.server)
            if not trouble and self.presence.up:
                working = time.monotonic()
            elif time.monotonic() - working > self._timeouts.outage:
                whom = f"{self.server.name} is" if trouble else "all agents are"
                cause = trouble or next(iter(self.presence.troubles.values()))
                raise Failure(f"{whom} down after {self._timeouts.outage:g} s (timeouts.outage): {cause}")
            await asyncio.sleep(BEAT_SECONDS)
