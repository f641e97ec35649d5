"""Plans the gossip of one cycle: each connected part of the team runs a consensus of its own."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass

from ogmarl.codec import encode_schedules
from ogmarl.concurrency import all_or_nothing
from ogmarl.graph import Network
from ogmarl.plans import plan_consensus, plan_tree
from ogmarl.topology.schema import Gossip, Invalid, Topology
from ogmarl.v1 import control_pb2 as pb
from orchestrator.team import Team


@dataclass(frozen=True)
class Assignment:
    """What each member is to do, and what is known of the outcome beforehand."""

    requests: dict[str, pb.Meeting]
    parts: int
    rounds: int
    error: float


def assign(parts: list[Network], gossip: Gossip) -> Assignment:
    requests, plans = {}, []
    for part in parts:
        try:
            plans.append(plan_consensus(part, gossip))
        except Invalid:  # the method suited the whole graph, but not what is left of it
            plans.append(plan_consensus(part, Gossip(method="tree")))
        root, up, down = plan_tree(part)
        total, gather, spread = (encode_schedules(plan, part.names) for plan in (plans[-1], up, down))
        for name in part.names:
            requests[name] = pb.Meeting(total=total[name], gather=gather[name], spread=spread[name], leads=name == root)
    return Assignment(requests, len(parts), max(len(p.rounds) for p in plans), max(p.error for p in plans))


class Consensus:
    def __init__(self, team: Team, topology: Topology, say: Callable[[str], None]) -> None:
        self._team, self._topology, self._say = team, topology, say
        self._members: list[str] = []
        self.broken: set[tuple[str, str]] = set()
        self.assignment = Assignment({}, 0, 0, 0.0)

    async def convene(self, members: list[str]) -> None:
        """Find which edges work, and plan for them. Model-free agents use none."""
        if self._topology.is_model_free:
            self.assignment = assign([self._team.network.parts([name], ())[0] for name in members], Gossip())
            return
        broken = {edge for edges in await all_or_nothing(*(self._probe(n, members) for n in members)) for edge in edges}
        for a, b in sorted(broken ^ self.broken):
            if a in members and b in members:
                self._say(f"the edge between {a} and {b} {'is broken' if (a, b) in broken else 'has healed'}")
        if (members, broken) != (self._members, self.broken):
            self.assignment = assign(self._team.network.parts(members, broken), self._topology.gossip)
            self._members, self.broken = members, broken

    def meetings(self, steps: int, coming: int = 0) -> dict[str, pb.Meeting]:
        """Each member's part in a new attempt. One that fails on the way is harmless to try again."""
        attempt = secrets.token_hex(8)
        for request in self.assignment.requests.values():
            request.attempt, request.steps, request.coming = attempt, steps, coming
        return self.assignment.requests

    async def _probe(self, name: str, members: list[str]) -> list[tuple[str, str]]:
        neighbours = [other for other in self._team.network.neighbours(name) if other in members]
        request = pb.Addresses(addresses={other: self._team.agents[other].address for other in neighbours})
        unreachable = await self._team.ask(name, "Probe", request)
        return [(min(name, other), max(name, other)) for other in unreachable.names]
