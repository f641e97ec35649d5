"""Which pools a team keeps, who feeds each with what, and how they make up one agent's world."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from agent.data.states import as_states
from agent.data.transitions import Transitions
from agent.gossip.team import Team, census
from agent.model.heads import DEFAULT_KERNELS
from agent.model.joint import JointWorld, Parts
from agent.model.kernel import Kernel
from agent.model.memory import agree_on_memory
from agent.model.pool import Pool, PooledModel, Random
from agent.model.sensors import agree_on_sensors
from agent.model.world import World
from agent.seat import Seat
from ogmarl.arrays import Arrays, nested, under
from ogmarl.contract.groups import Group, find_groups, logged_spaces
from ogmarl.contract.spaces import Space, Spaces
from ogmarl.contract.view import View
from ogmarl.tasks import shipped_kernels


class Layout(ABC):
    def __init__(self, seat: Seat) -> None:
        self._topology, self._name, self._spaces, self._rewards = seat.topology, seat.name, seat.spaces, seat.rewards
        self._shipped, self._safe = shipped_kernels(seat.topology), seat.safe_action
        self.is_usable, self.bad_readings = np.zeros(0, bool), 0  # of the log, at the latest fit
        self._pools: list[tuple[Group, Pool]] = []

    @abstractmethod
    def fit(self, team: Team, log: Transitions, rng: Random) -> tuple[World, Transitions]:
        """Agree with the team on every pool. Also returns the rows of the log that it took, as states."""

    def snapshot(self) -> Arrays:
        return nested({f"pool.{i}": pool.snapshot() for i, (_, pool) in enumerate(self._pools)})

    def restore(self, arrays: Arrays) -> None:
        for i, (_, pool) in enumerate(self._pools):
            pool.restore(under(f"pool.{i}", arrays))

    def _add(self, group: Group, heads: Collection[str]) -> tuple[Group, Pool]:
        self._pools.append((group, self._new_pool(group.spaces, heads)))
        return self._pools[-1]

    def _new_pool(self, spaces: Spaces, heads: Collection[str], recalled: int = 0) -> Pool:
        terms = {**DEFAULT_KERNELS, **self._shipped}
        learned = [head for head in heads if not (head == "reward" and self._rewards)]
        kernels = {
            head: Kernel(terms[head], spaces, recalled, head == "reward" and not self._shipped) for head in learned
        }
        return Pool(kernels, self._topology.model.points, "dynamics" in heads and not self._topology.steps)

    def _usable(self, view: View, log: Transitions) -> Transitions:
        states, is_bad, self.is_usable = as_states(view, log)
        self.bad_readings = int(is_bad.sum())
        return states[self.is_usable]

    def _fit(self, team: Team, group: Group, pool: Pool, own: Transitions, rng: Random) -> PooledModel:
        return pool.fit(team, own if self._name in group.members else Transitions.none(group.spaces), rng)


class Local(Layout):
    """Like agents agree on a view of their readings, and pool all heads. A task's own kernels take them as they are."""

    heads: Collection[str] = DEFAULT_KERNELS

    def __init__(self, seat: Seat) -> None:
        super().__init__(seat)
        self._groups = find_groups(seat.topology, seat.spaces)
        self._views = [View.plain(group.spaces) for group in self._groups]
        for group in self._groups:
            self._add(group, self.heads)

    def fit(self, team: Team, log: Transitions, rng: Random) -> tuple[World, Transitions]:
        for i, group in enumerate(self._groups):
            is_own = self._name in group.members
            data = log if is_own else Transitions.none(group.spaces)
            usual = group.spaces.within_bounds(self._topology.safe_actions[group.members[0]])
            view = replace(View.plain(group.spaces, usual), safe=self._safe if is_own else usual)
            if not self._shipped:
                view = replace(agree_on_sensors(team, data, view), steps=self._views[i].steps)
                most = self._topology.policy.memory
                steps = agree_on_memory(team, data, view, most, rng("memory")) if most else 0
                view = replace(view, steps=np.array(steps), bridges=np.array(view.bridges and most > 0))
            self._take_up(i, view)
            own = self._usable(view, data) if is_own else as_states(view, data)[0]
            pooled = self._pools[i][1].fit(team, own, rng)
            if is_own:
                fitted = World(pooled, own, self._rewards.get(self._name)), own
        return fitted

    def snapshot(self) -> Arrays:
        return super().snapshot() | nested({f"view.{i}": view.arrays() for i, view in enumerate(self._views)})

    def restore(self, arrays: Arrays) -> None:
        for i in range(len(self._views)):
            if saved := under(f"view.{i}", arrays):
                self._take_up(i, View.from_arrays(saved))
        super().restore(arrays)

    def _take_up(self, index: int, view: View) -> None:
        if not view.is_like(self._views[index]):
            group = self._groups[index]
            self._pools[index] = group, self._new_pool(view.state_spaces(group.spaces), self.heads, view.recalled)
        self._views[index] = view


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

    def fit(self, team: Team, log: Transitions, rng: Random) -> tuple[World, Transitions]:
        own = self._usable(View.plain(log.spaces, self._safe), log)
        state, following = own.observation, own.next_observation
        moved = own.seen_as(own.spaces, state, np.where(own.spaces.focus, following, state))
        movers = {agent: self._fit(team, *mover, moved, rng) for agent, mover in self._movers.items()}
        parts: dict[str, Parts] = {}
        columns = self._columns[self._name]
        for group, pool in self._payers:
            seen = own.seen_as(group.spaces, state[:, columns], following[:, columns])
            pooled = self._fit(team, group, pool, seen, rng)
            for agent in group.members:
                none = replace(Transitions.none(self._spaces[agent]), through=own.view if agent == self._name else None)
                parts[agent] = movers[agent], none, self._rewards.get(agent), pooled, self._columns[agent]
        return JointWorld(self._name, parts), own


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

    def fit(self, team: Team, log: Transitions, rng: Random) -> tuple[World, Transitions]:
        own = self._usable(log.view, log)
        names, known = self._topology.names, self._rewards.get(self._name)
        contributes = names[census(team, names, self._name, len(own)).argmax()] == self._name
        unpaid = Transitions(own.spaces, own.rows[: len(own) * contributes].copy())
        unpaid.reward[:] = 0  # or its moments would travel with the rest
        dynamics = self._dynamics.fit(team, unpaid, rng)
        reward = (lambda state, joint, following: known(state, joint[:, self._columns], following)) if known else None
        return World(dynamics, own[:0], reward, self._own.fit(Team(), own, rng)), own
