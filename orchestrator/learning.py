"""One attempt at a cycle's learning: the fit, and then each agent's improvement or the search for an equilibrium."""

import os
from asyncio import Semaphore
from collections.abc import Callable

from ogmarl.concurrency import all_or_nothing
from ogmarl.equilibrium import Equilibrium
from ogmarl.v1 import control_pb2 as pb
from orchestrator.consensus import Consensus
from orchestrator.metrics import Totals
from orchestrator.runfolder import RunFolder
from orchestrator.search import Search
from orchestrator.team import Team

TURNS = 3 * (os.cpu_count() or 1)


class Learning:
    """Its methods raise Unavailable if a member drops out, and may then be called again."""

    def __init__(self, run: RunFolder, team: Team, say: Callable[[str], None]) -> None:
        self._run, self._team, self._say = run, team, say
        self._consensus = Consensus(team, run.topology, say)
        self._policies: dict[str, bytes] = {}

    @property
    def policies(self) -> pb.Policies:
        return pb.Policies(policies=self._policies, equilibrium=self._team.equilibrium)

    async def fit(self, members: list[str], totals: Totals) -> None:
        await self._consensus.convene(members)
        reports = await self._team.ask_each("Fit", self._consensus.meetings(totals.steps))
        for name in totals.shrunken_logs(reports):
            self._say(f"warning: {name} has lost transitions; has its --state folder changed?")
        totals.record_fit(reports, self._consensus.assignment)

    async def improve(self, members: list[str], totals: Totals, fitted: bool, coming: int) -> None:
        """Unless the team has just `fitted`, this only fetches the policies. The next fit is in `coming` steps."""
        if not self._run.topology.is_game:
            meetings = (
                self._consensus.meetings(totals.steps, coming) if fitted else dict.fromkeys(members, pb.Meeting())
            )
            # A large team on this machine trains in turns, to spare memory, unless it must talk meanwhile.
            is_here = all(peer.address.startswith("127.") for peer in self._team.agents.values())
            turns = Semaphore(TURNS if is_here and not self._run.topology.sees_state else len(members))
            calls = (self._improve(name, meeting, totals, turns) for name, meeting in meetings.items())
            totals.record_traffic(await all_or_nothing(*calls))
        elif fitted and (players := [name for name in members if totals.logged[name]]):
            team = self._team
            before = Equilibrium.from_bytes(team.equilibrium) if team.equilibrium else Equilibrium.pure({})
            found = await Search(team.ask_each, self._run.topology, players, totals.steps).run(before)
            team.equilibrium, totals.gaps = found.equilibrium.to_bytes(), found.gaps
            totals.updates += found.updates
            self._run.write_equilibrium(team.equilibrium)
            await self._team.ask_each("Adopt", dict.fromkeys(members, pb.Game(equilibrium=team.equilibrium)))

    async def _improve(self, name: str, meeting: pb.Meeting, totals: Totals, turns: Semaphore) -> pb.Traffic:
        async with turns:
            improved: pb.Improved = await self._team.ask(name, "Improve", meeting)
        totals.updates += improved.updates
        if improved.policy and improved.policy != self._policies.get(name):
            self._policies[name] = improved.policy
            self._run.write_policy(name, improved.policy)
        return improved.traffic
