"""What follows a fit. Nothing else in the loop asks which algorithm runs."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping
from copy import deepcopy

from ogmarl.contract.equilibrium import Equilibrium
from ogmarl.contract.topology import Topology
from ogmarl.runtime.concurrency import all_or_nothing
from ogmarl.v1 import control_pb2 as pb
from orchestrator.equilibrium.search import Search
from orchestrator.members.membership import Members
from orchestrator.results.metrics import Totals
from orchestrator.results.runfolder import RunFolder

TURNS = 3 * (os.process_cpu_count() or 1)
Improve = Callable[[RunFolder, Members, Mapping[str, pb.Meeting], Totals], Awaitable[None]]


def improvement_of(topology: Topology) -> Improve:
    """Its meetings are empty unless the team has just fitted. It raises Unavailable if a member drops out."""
    return _seek_equilibrium if topology.algorithm == "h-marl" else _improve_each


async def _improve_each(run: RunFolder, members: Members, meetings: Mapping[str, pb.Meeting], totals: Totals) -> None:
    if any(meeting.attempt for meeting in meetings.values()):
        together = {name: deepcopy(meeting) for name, meeting in meetings.items()}
        for meeting in together.values():
            meeting.together = True
        replies = (await members.ask_each("Improve", together)).values()
        totals.updates += sum(reply.updates for reply in replies)
        totals.record_traffic([reply.traffic for reply in replies])
    # For the rest, a large team on this machine takes turns, to spare memory.
    is_here = all(peer.address.startswith("127.") for peer in members.agents.values())
    turns = asyncio.Semaphore(TURNS if is_here else len(meetings))

    async def improve(name: str) -> None:
        async with turns:
            improved: pb.Improved = await members.ask(name, "Improve", meetings[name])
        totals.updates += improved.updates
        totals.imitating |= {name} if improved.imitates else set()
        if improved.policy and improved.policy != members.played.policies.get(name):
            members.played.policies[name] = improved.policy
            run.write_policy(name, improved.policy)

    await all_or_nothing(*map(improve, meetings))


async def _seek_equilibrium(
    run: RunFolder, members: Members, meetings: Mapping[str, pb.Meeting], totals: Totals
) -> None:
    async def ask(names: list[str], query: pb.Query) -> dict[str, pb.Improved]:
        meeting = pb.Meeting(attempt=meetings[players[0]].attempt, steps=totals.steps, query=query)
        return await members.ask_each("Improve", dict.fromkeys(names, meeting))

    if players := [
        name for name in members.agents if name in meetings and meetings[name].attempt and totals.logged[name]
    ]:
        played = members.played
        before = Equilibrium.from_bytes(played.equilibrium) if played.equilibrium else Equilibrium.pure({})
        found = await Search(ask, run.topology, players, totals.steps).run(before)
        played.equilibrium, totals.gaps = found.equilibrium.to_bytes(), found.gaps
        totals.updates += found.updates
        run.write_equilibrium(played.equilibrium)
        await members.ask_each("Adopt", dict.fromkeys(meetings, played))
