"""Which pools a team keeps, who feeds each with what, and how they make up one agent's world."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection

import numpy as np

from agent.data.transitions import Transitions
from agent.gossip.team import Team, census
from agent.model.heads import DEFAULT_KERNELS
from agent.model.joint import JointWorld, Parts
from agent.model.kernel import Kernel
from agent.model.pool import Pool, PooledModel
from agent.model.world import World
from agent.seat import Seat
from ogmarl.arrays import Arrays, nested, under
from ogmarl.contract.groups import Group, find_groups, logged_spaces
from ogmarl.contract.spaces import Space, Spaces
from ogmarl.tasks import shipped_kernels

Random = Callable[[str], np.random.Generator]


class Layout(ABC):
    def __init__(self, seat: Seat) -> None:
        self._topology, self._name, self._spaces, self._rewards = seat.topology, seat.name, seat.spaces, seat.rewards
        self._shipped = shipped_kernels(seat.topology)
        self._pools: list[tuple[Group, Pool]] = []

    @abstractmethod
    def fit(self, team: Team, own: Transitions, rng: Random) -> World:
        """Agree with the team on every pool."""

    def snapshot(self) -> Arrays:
        return nested({f"pool.{i}": pool.snapshot() for i, (_, pool) in enumerate(self._pools)})

    def restore(self, arrays: Arrays) -> None:
        for i, (_, pool) in enumerate(self._pools):
            pool.restore(under(f"pool.{i}", arrays))

    def _add(self, group: Group, heads: Collection[str]) -> tuple[Group, Pool]:
        terms = {**DEFAULT_KERNELS, **self._shipped}
        kernels = {
            head: Kernel(terms[head], group.spaces) for head in heads if not (head == "reward" and self._rewards)
        }
        with_support = "dynamics" in heads and not self._topology.steps
        self._pools.append((group, Pool(kernels, self._topology.model.points, with_support)))
        return self._pools[-1]

    def _fit(self, team: Team, group: Group, pool: Pool, own: Transitions, rng: Random) -> PooledModel:
        return pool.fit(team, own if self._name in group.members else Transitions.none(group.spaces), rng)


class Local(Layout):
    """Like agents pool all heads."""

    heads: Collection[str] = DEFAULT_KERNELS

    def __init__(self, seat: Seat) -> None:
        super().__init__(seat)
        for group in find_groups(seat.topology, seat.spaces):
            self._add(group, self.heads)

    def fit(self, team: Team, own: Transitions, rng: Random) -> World:
        for group, pool in self._pools:
            pooled = self._fit(team, group, pool, own, rng)
            if self._name in group.members:
                world = World(pooled, own, self._rewards.get(self._name))
        return world


class ScalesOnly(Local):
    heads = ()


class Joint(Layout):
    """Each agent explains what it moves, from the state and its own action, and all keep everyone's heads.

    The zeros that the paper pads an action with would be constant columns of such a head, so they are left out.
    A task's own reward kernel is over an agent's own part of the state, and there all agents pool the reward.
    """

    def __init__(self, seat: Seat) -> None:
        super().__init__(seat)
        topology, name, spaces = seat.topology, seat.name, seat.spaces
        alone = {agent: Group([agent], spaces[agent]) for agent in topology.names}
        self._movers = {agent: self._add(group, ["dynamics"]) for agent, group in alone.items()}
        self._columns: dict[str, list[int] | slice] = dict.fromkeys(alone, slice(None))
        paid = list(alone.values())
        if "reward" in self._shipped and not self._rewards:
            self._columns = {agent: list(spaces[agent].moves) for agent in alone}
            state, columns = spaces[name].observation, self._columns[name]
            part = Space.box(state.low[columns], state.high[columns])
            paid = [Group(topology.names, Spaces(observation=part, action=spaces[name].action))]
        self._payers = [self._add(group, ["reward", "ending"]) for group in paid]

    def fit(self, team: Team, own: Transitions, rng: Random) -> World:
        state, following = own.observation, own.next_observation
        moved = own.seen_as(own.spaces, state, np.where(own.spaces.focus, following, state))
        movers = {agent: self._fit(team, *mover, moved, rng) for agent, mover in self._movers.items()}
        parts: dict[str, Parts] = {}
        columns = self._columns[self._name]
        for group, pool in self._payers:
            seen = own.seen_as(group.spaces, state[:, columns], following[:, columns])
            pooled = self._fit(team, group, pool, seen, rng)
            for agent in group.members:
                none = Transitions.none(self._spaces[agent])
                parts[agent] = movers[agent], none, self._rewards.get(agent), pooled, self._columns[agent]
        return JointWorld(self._name, parts)


class Central(Layout):
    """Over the state and the joint action. All see the same steps, so the longest log alone feeds the dynamics.

    Each agent keeps its reward to itself.
    """

    def __init__(self, seat: Seat) -> None:
        super().__init__(seat)
        topology, name, spaces = seat.topology, seat.name, seat.spaces
        group = Group([name], logged_spaces(topology, name, spaces))
        (_, self._dynamics), (_, self._own) = self._add(group, ["dynamics"]), self._add(group, ["reward", "ending"])
        sizes = [spaces[agent].action.size for agent in topology.names[: topology.names.index(name) + 1]]
        self._columns = slice(sum(sizes[:-1]), sum(sizes))

    def fit(self, team: Team, own: Transitions, rng: Random) -> World:
        names, known = self._topology.names, self._rewards.get(self._name)
        contributes = names[census(team, names, self._name, len(own)).argmax()] == self._name
        unpaid = Transitions(own.spaces, own.rows[: len(own) * contributes].copy())
        unpaid.reward[:] = 0  # or its moments would travel with the rest
        dynamics = self._dynamics.fit(team, unpaid, rng)
        reward = (lambda state, joint, following: known(state, joint[:, self._columns], following)) if known else None
        return World(dynamics, own[:0], reward, self._own.fit(Team(), own, rng))
