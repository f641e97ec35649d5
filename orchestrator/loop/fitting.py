"""One attempt at a cycle's fit: finding which edges work, planning for them, and asking each agent."""

import secrets
from collections.abc import Callable

from ogmarl.contract.meetings import Assignment, assign
from ogmarl.contract.topology import Gossip, Topology
from ogmarl.runtime.concurrency import all_or_nothing
from ogmarl.v1 import control_pb2 as pb
from orchestrator.members.membership import Members
from orchestrator.results.metrics import Totals


class Fitting:
    """Its methods raise Unavailable if a member drops out, and may then be called again."""

    def __init__(self, topology: Topology, members: Members, say: Callable[[str], None]) -> None:
        self._topology, self._members, self._say = topology, members, say
        self._present: list[str] = []
        self._broken: set[tuple[str, str]] = set()
        self._assignment = Assignment({}, 0, 0, 0.0)

    async def fit(self, present: list[str], totals: Totals) -> None:
        await self._convene(present)
        reports = await self._members.ask_each("Fit", self.meetings(totals.steps))
        for name, report in reports.items():
            if report.logged < totals.logged.get(name, 0):
                self._say(f"warning: {name} has lost transitions; has its --state folder changed?")
            report.pooled -= sum(reports[other].logged for other in self._out_of_reach(name))
        totals.record_fit(reports, self._assignment)

    def _out_of_reach(self, name: str) -> list[str]:
        """Those of its group, and of its part of the team, whose statistics too few rounds do not bring to it."""
        if not (rounds := self._topology.gossip.rounds) or self._topology.sees_state:
            return []
        part = next(part for part in self._members.network.parts(self._present, self._broken) if name in part.names)
        group = next(group.members for group in self._members.groups if name in group.members)
        return [other for other in part.beyond(name, rounds) if other in group]

    async def _convene(self, present: list[str]) -> None:
        """Find which edges work, and plan for them. Agents that do not gossip use none."""
        if not self._topology.gossips:
            self._assignment = assign([self._members.network.parts([name], ())[0] for name in present], Gossip())
            return
        broken = {edge for edges in await all_or_nothing(*(self._probe(n, present) for n in present)) for edge in edges}
        for a, b in sorted(broken ^ self._broken):
            if a in present and b in present:
                self._say(f"the edge between {a} and {b} {'is broken' if (a, b) in broken else 'has healed'}")
        if (present, broken) != (self._present, self._broken):
            self._assignment = assign(self._members.network.parts(present, broken), self._topology.gossip)
            self._present, self._broken = present, broken

    def meetings(self, steps: int, coming: int = 0) -> dict[str, pb.Meeting]:
        """Each member's part in a new attempt. One that fails on the way is harmless to try again."""
        attempt = secrets.token_hex(8)
        for request in self._assignment.requests.values():
            request.attempt, request.steps, request.coming = attempt, steps, coming
        return self._assignment.requests

    async def _probe(self, name: str, present: list[str]) -> list[tuple[str, str]]:
        neighbours = [other for other in self._members.network.neighbours(name) if other in present]
        request = pb.Addresses(addresses={other: self._members.agents[other].address for other in neighbours})
        unreachable = await self._members.ask(name, "Probe", request)
        return [(min(name, other), max(name, other)) for other in unreachable.names]
