"""Find-CCE: small populations of policies, a payoff table, a linear programme, and best responses."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ogmarl.arrays import Array
from ogmarl.contract.codec import decode_array
from ogmarl.contract.equilibrium import Equilibrium
from ogmarl.contract.policy import Policy
from ogmarl.contract.topology import Topology
from ogmarl.v1 import control_pb2 as pb
from orchestrator.equilibrium.cce import best_cce, gains

Ask = Callable[[list[str], pb.Query], Awaitable[dict[str, pb.Improved]]]
Populations = Mapping[str, Sequence[Policy]]
MOST_ROUNDS = {False: 2, True: 5}  # of best responses, by whether the cycle is the last
PATIENT_ROUNDS = 2  # of the last cycle. One response that finds nothing says little.


@dataclass(frozen=True)
class Found:
    equilibrium: Equilibrium
    gaps: dict[str, float]  # what each player's newest best response gains by leaving it, in the optimistic game
    updates: int


class Search:
    """One cycle's. An absent agent is expected to keep to its likeliest policy."""

    def __init__(self, ask: Ask, topology: Topology, players: list[str], steps: int) -> None:
        self._ask, self._topology, self._players = ask, topology, players
        self._is_last, self._updates = steps == topology.steps, 0

    async def run(self, before: Equilibrium) -> Found:
        """The result is the distribution with the least gap among those that a response has been tried against."""
        likeliest = before.joint(before.profiles[before.weights.argmax()])
        populations = {n: own if n in self._players else [likeliest[n]] for n, own in before.populations.items()}
        newcomers = [name for name in self._players if name not in populations]
        populations |= {name: [policy] for name, policy in (await self._responses(newcomers, before)).items()}
        table, tolerances = await self._table(populations)
        tried = []
        for round_ in range(MOST_ROUNDS[self._is_last]):
            if max(table.shape[1:]) >= self._topology.equilibrium.population:
                populations, table = self._pruned(populations, table)
            distribution = best_cce(table)
            patient = self._is_last and round_ < PATIENT_ROUNDS
            responses = await self._responses(self._players, _mixed(populations, distribution), patient)
            new = [
                n for n, policy in responses.items() if policy.to_bytes() not in map(Policy.to_bytes, populations[n])
            ]
            populations = {n: [*own, responses[n]] if n in new else own for n, own in populations.items()}
            table, _ = await self._table(populations)
            distribution = np.pad(distribution, [(0, name in new) for name in populations])
            gaps = np.maximum(gains(table, distribution), 0)
            tried.append(((gaps / tolerances).max(), _mixed(populations, distribution), gaps))
            if tried[-1][0] <= 1 and not (self._is_last and round_ + 1 < PATIENT_ROUNDS):
                break
        _, equilibrium, gaps = min(reversed(tried), key=lambda each: each[0])
        by_name = dict(zip(populations, gaps.tolist(), strict=True))
        return Found(equilibrium, {name: by_name[name] for name in self._players}, self._updates)

    async def _responses(self, names: list[str], against: Equilibrium, patient: bool = False) -> dict[str, Policy]:
        replies = await self._ask(names, pb.Query(equilibrium=against.to_bytes(), patient=patient))
        self._updates += sum(reply.updates for reply in replies.values())
        return {name: Policy.from_bytes(reply.policy) for name, reply in replies.items()}

    async def _table(self, populations: Populations) -> tuple[Array, Array]:
        """With the gain that is too small to matter to each agent."""
        shape = [len(population) for population in populations.values()]
        query = pb.Query(equilibrium=_mixed(populations, np.zeros(shape)).to_bytes(), payoffs=True)
        table, tolerances = np.zeros([len(shape), *shape]), np.ones(len(shape))
        for name, reply in (await self._ask(self._players, query)).items():
            i = list(populations).index(name)
            table[i].flat = decode_array(reply.payoffs, table[i].size, f"{name}'s payoffs")
            tolerances[i] = reply.tolerance
        return table, tolerances

    def _pruned(self, populations: Populations, table: Array) -> tuple[dict[str, Sequence[Policy]], Array]:
        """Makes room for the next responses. The least played goes, and of equals the oldest, but never the newest."""
        kept, distribution = [], best_cce(table)
        for axis, population in enumerate(populations.values()):
            played = np.moveaxis(distribution, axis, 0).reshape(len(population), -1).sum(1)
            played[-1] = np.inf
            kept.append(np.sort(np.argsort(played, kind="stable")[1 - self._topology.equilibrium.population :]))
        smaller = table[np.ix_(np.arange(len(table)), *kept)]
        return {n: [own[i] for i in k] for (n, own), k in zip(populations.items(), kept, strict=True)}, smaller


def _mixed(populations: Populations, distribution: Array) -> Equilibrium:
    return Equilibrium(populations, np.argwhere(distribution), distribution[distribution > 0])
