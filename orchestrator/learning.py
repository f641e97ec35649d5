"""One attempt at a cycle's learning: the fit, and then each agent's improvement or the search for an equilibrium."""

import os
import secrets
from asyncio import Semaphore
from collections.abc import Callable

from ogmarl.concurrency import all_or_nothing
from ogmarl.equilibrium import Equilibrium
from ogmarl.topology.schema import Gossip
from ogmarl.v1 import control_pb2 as pb
from orchestrator.consensus import Assignment, assign
from orchestrator.metrics import Totals
from orchestrator.runfolder import RunFolder
from orchestrator.search import Search
from orchestrator.team import Team

TURNS = 3 * (os.process_cpu_count() or 1)


class Learning:
    """Its methods raise Unavailable if a member drops out, and may then be called again."""

    def __init__(self, run: RunFolder, team: Team, say: Callable[[str], None]) -> None:
        self._run, self._topology, self._team, self._say = run, run.topology, team, say
        self._members: list[str] = []
        self._broken: set[tuple[str, str]] = set()
        self._assignment = Assignment({}, 0, 0, 0.0)
        self.policies: dict[str, bytes] = {}

    async def fit(self, members: list[str], totals: Totals) -> None:
        await self._convene(members)
        reports = await self._team.ask_each("Fit", self._meetings(totals.steps))
        for name, report in reports.items():
            if report.logged < totals.logged.get(name, 0):
                self._say(f"warning: {name} has lost transitions; has its --state folder changed?")
            report.pooled -= sum(reports[other].logged for other in self._out_of_reach(name))
        totals.record_fit(reports, self._assignment)

    async def improve(self, members: list[str], totals: Totals, fitted: bool, coming: int) -> None:
        """Unless the team has just `fitted`, this only fetches the policies. The next fit is in `coming` steps."""
        if not self._topology.is_game:
            meetings = self._meetings(totals.steps, coming) if fitted else dict.fromkeys(members, pb.Meeting())
            # A large team on this machine trains in turns, to spare memory, unless it must talk meanwhile.
            is_here = all(peer.address.startswith("127.") for peer in self._team.agents.values())
            turns = Semaphore(TURNS if is_here and not self._topology.sees_state else len(members))
            calls = (self._improve(name, meeting, totals, turns) for name, meeting in meetings.items())
            totals.record_traffic(await all_or_nothing(*calls))
        elif fitted and (players := [name for name in members if totals.logged[name]]):
            team = self._team
            before = Equilibrium.from_bytes(team.equilibrium) if team.equilibrium else Equilibrium.pure({})
            found = await Search(team.ask_each, self._topology, players, totals.steps).run(before)
            team.equilibrium, totals.gaps = found.equilibrium.to_bytes(), found.gaps
            totals.updates += found.updates
            self._run.write_equilibrium(team.equilibrium)
            await self._team.ask_each("Adopt", dict.fromkeys(members, pb.Game(equilibrium=team.equilibrium)))

    def _out_of_reach(self, name: str) -> list[str]:
        """Those of its group, and of its part of the team, whose statistics too few rounds do not bring to it."""
        if not (rounds := self._topology.gossip.rounds) or self._topology.sees_state:
            return []
        part = next(part for part in self._team.network.parts(self._members, self._broken) if name in part.names)
        group = next(group.members for group in self._team.groups if name in group.members)
        return [other for other in part.beyond(name, rounds) if other in group]

    async def _improve(self, name: str, meeting: pb.Meeting, totals: Totals, turns: Semaphore) -> pb.Traffic:
        async with turns:
            improved: pb.Improved = await self._team.ask(name, "Improve", meeting)
        totals.updates += improved.updates
        if improved.policy and improved.policy != self.policies.get(name):
            self.policies[name] = improved.policy
            self._run.write_policy(name, improved.policy)
        return improved.traffic

    async def _convene(self, members: list[str]) -> None:
        """Find which edges work, and plan for them. Agents that do not gossip use none."""
        if self._topology.is_model_free or self._topology.gossip.rounds == 0:
            self._assignment = assign([self._team.network.parts([name], ())[0] for name in members], Gossip())
            return
        broken = {edge for edges in await all_or_nothing(*(self._probe(n, members) for n in members)) for edge in edges}
        for a, b in sorted(broken ^ self._broken):
            if a in members and b in members:
                self._say(f"the edge between {a} and {b} {'is broken' if (a, b) in broken else 'has healed'}")
        if (members, broken) != (self._members, self._broken):
            self._assignment = assign(self._team.network.parts(members, broken), self._topology.gossip)
            self._members, self._broken = members, broken

    def _meetings(self, steps: int, coming: int = 0) -> dict[str, pb.Meeting]:
        """Each member's part in a new attempt. One that fails on the way is harmless to try again."""
        attempt = secrets.token_hex(8)
        for request in self._assignment.requests.values():
            request.attempt, request.steps, request.coming = attempt, steps, coming
        return self._assignment.requests

    async def _probe(self, name: str, members: list[str]) -> list[tuple[str, str]]:
        neighbours = [other for other in self._team.network.neighbours(name) if other in members]
        request = pb.Addresses(addresses={other: self._team.agents[other].address for other in neighbours})
        unreachable = await self._team.ask(name, "Probe", request)
        return [(min(name, other), max(name, other)) for other in unreachable.names]
