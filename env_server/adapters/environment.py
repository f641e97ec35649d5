"""A ParallelEnv behind flat arrays. In a live world, each body is under control or at its safe action."""

import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np

from env_server.adapters.building import build, continuous_hint
from env_server.adapters.fleet import Fleet
from env_server.adapters.reading import Outcome, Reader
from env_server.adapters.spaces import describe, safe_action
from env_server.adapters.state import state_space, with_moves
from ogmarl.arrays import Array, Arrays
from ogmarl.contract.topology import Topology
from ogmarl.errors import BadInput, EnvironmentFailed
from ogmarl.usercode.filters import ActionFilter
from ogmarl.usercode.references import users_code

MOST_WARNINGS = 20
log = logging.getLogger(__name__)


class Environment:
    def __init__(
        self,
        topology: Topology,
        folder: Path,
        first: Environment | None = None,
        resetting: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        """`first` is an instance that is already in use, and that this one must not disturb."""
        self._filter, self.resetting = ActionFilter.load(topology.action_filter, folder), resetting
        self.observations: Arrays = {}  # of the agents that are to act
        self.is_retired = False  # it then takes nothing but the safe action
        self._is_live, self._is_physical, self._is_at_rest = topology.env.is_live, topology.env.physical, True
        self.moving: set[str] = set()  # in a live world, the bodies that are not at their safe action
        self.warnings: list[str] = []
        self.raw = build(topology, folder)
        try:
            self._describe(topology, first)
        except BadInput:
            with suppress(Exception):
                self.raw.close()
            raise

    def _describe(self, topology: Topology, first: Environment | None) -> None:
        env = self.raw
        instances = list(env.copies.values()) if isinstance(env, Fleet) else [env]
        self._ids: list[int] = [id(instance.unwrapped) for instance in instances] + (first._ids if first else [])
        if len(set(self._ids)) < len(self._ids):
            raise BadInput(f"{topology.env.id} returned the same environment twice; it must build a new one each time")
        self._sees_state = topology.sees_state
        shared = state_space(env, topology) if self._sees_state else None
        with users_code("reading the environment's agents and spaces", BadInput):
            self._keys = {str(key): key for key in env.possible_agents}  # PettingZoo's names need not be text
            found = {
                name: (shared if self._sees_state else env.observation_space(key), env.action_space(key))
                for name, key in self._keys.items()
            }
        hint = continuous_hint(topology, env)
        self.spaces = {name: describe(name, *pair, hint) for name, pair in found.items()}
        if topology.layout == "joint":
            self.spaces = with_moves(self.spaces, env, topology)
        self._read = Reader(self._keys, self.spaces)
        self.safe_actions = {name: safe_action(topology, name, spaces) for name, spaces in self.spaces.items()}

    @property
    def is_fleet(self) -> bool:
        return isinstance(self.raw, Fleet)

    def reset(self, seed: int) -> None:
        if self.moving:
            self.rest()
        with self._stirring(), self.resetting(), users_code("the environment's reset"):
            observations = self._seen(self.raw.reset(seed=seed)[0])
            self.observations = {str(key): self._read.observation(str(key), observations) for key in self.raw.agents}
        if not self.observations:
            raise EnvironmentFailed("the environment has no agents after its reset")

    def restart(self, name: str, seed: int) -> Array:
        """A fleet's copy begins again by itself. Returns its first observation."""
        assert isinstance(self.raw, Fleet)
        self._stop(self.moving & {name})
        with self._stirring():
            return self._read.observation(name, {name: self.raw.restart(name, seed)})

    def permitted(self, wanted: Arrays) -> Arrays:
        """The one gate: what passes is finite, within bounds, filtered, and in its space's own precision.

        The safe action stands in for one that is missing or is not a number.
        """
        actions = {}
        for name, observation in self.observations.items():
            spaces, action = self.spaces[name], wanted.get(name, self.safe_actions[name])
            if not np.isfinite(action).all():
                self._warn(f"{name} chose an action with NaN or infinity, and its body took the safe one")
                action = self.safe_actions[name]
            if self._filter.name and np.isnan(observation).any():  # which the filter cannot judge
                action = self.safe_actions[name]
            else:
                action = self._filter(spaces, observation, spaces.within_bounds(action))
            actions[name] = spaces.action.flatten(spaces.action.unflatten(action))
        return actions

    def step(self, actions: Arrays) -> dict[str, Outcome]:
        """Takes `permitted` or safe actions. Those of agents that have finished have no outcome."""
        with self._stirring(), users_code("the environment's step"):
            with self._commanding(actions):
                observations, *rest = self.raw.step(self._given(actions))
            observations = self._seen(observations)
            live = dict.fromkeys(map(str, self.raw.agents))
            outcomes = {}
            for name in filter(self.observations.__contains__, actions):
                outcomes[name] = self._read.outcome(name, name in live, observations, *rest)
                if outcomes[name].is_last:
                    live.pop(name, None)
            idle = {name: seen for name, seen in self.observations.items() if name not in actions}
            self.observations = idle | {
                name: outcomes[name].next_observation
                if name in outcomes
                else self._read.observation(name, observations)
                for name in live
                if name in outcomes or name not in actions
            }
        return outcomes

    def hold(self) -> dict[str, Outcome]:
        """Put every body at its safe action, and let the episode go on."""
        finished = self.moving - set(self.observations)
        if self.is_fleet or not self.observations:
            self._stop(finished)
        elif finished:
            try:
                return self.step(self.safe_actions)
            except EnvironmentFailed as error:
                self._refused(finished, str(error).splitlines()[-1])
        return self.look(self.observations) if self.moving & set(self.observations) else {}

    def look(self, names: Collection[str]) -> dict[str, Outcome]:
        """A step with the safe action, which brings these agents' observations up to date."""
        safe = {name: self.safe_actions[name] for name in self.observations if name in names}
        return self.step(safe) if safe else {}

    def stop_finished(self) -> dict[str, Outcome]:
        """For bodies whose episodes have ended. In one world, that takes a step of them all."""
        if not self.is_fleet:
            return self.hold()
        self._stop(self.moving - set(self.observations))
        return {}

    def rest(self) -> None:
        """End the episode with the safe action. Another thread may call this while a step or reset is stuck."""
        live, self.observations = set(self.observations), {}
        if self._is_at_rest:
            return
        self._is_at_rest = True
        if isinstance(self.raw, Fleet):
            self.raw.is_halted = True
        if self.is_fleet or not live or self.moving - live:
            self._stop(set(self.spaces))
            live &= set() if self.is_fleet else self.moving  # for a world that takes no action of the finished
        if live:
            self._send(self.raw.step, live)

    def _stop(self, names: set[str]) -> None:
        """Outside their episodes. Each copy of a fleet has a thread, so that one that hangs holds up no other."""
        if not isinstance(self.raw, Fleet):
            return self._send(self.raw.step, set(self.spaces)) if names else None
        steps = {name: partial(self.raw.step_copy, name) for name in names}
        threads = [Thread(target=self._send, args=(step, {name}), daemon=True) for name, step in steps.items()]
        for action in (Thread.start, Thread.join):
            for thread in threads:
                action(thread)

    def _send(self, step: Callable[[Any], object], names: set[str]) -> None:
        """The safe action, whatever comes of it."""
        safe = {name: action for name, action in self.safe_actions.items() if name in names}
        try:
            with self._commanding(safe):
                step(self._given(safe))
        except Exception as error:
            self._refused(names, repr(error))

    def _refused(self, names: set[str], cause: str) -> None:
        message = f"the environment refused the safe action for {sorted(names)}: {cause}"
        if self._is_physical:
            self._warn(f"{message}. Its step must take that action also after an agent's episode has ended.")
        else:
            log.info("%s", message)

    def _warn(self, message: str) -> None:
        if message not in self.warnings and len(self.warnings) < MOST_WARNINGS:
            log.warning("%s", message)
            self.warnings.append(message)

    @contextmanager
    def _commanding(self, actions: Arrays) -> Iterator[None]:
        """A command counts from when it may have been sent, and the safe action only once it has been taken."""
        safe = {name for name, action in actions.items() if action is self.safe_actions[name]}
        moved = set(actions) - safe if self._is_live else set()
        self.moving |= moved
        try:
            yield
            self.moving -= safe
        finally:
            self.moving |= moved  # a call that was stuck may have outlasted a `rest`

    def close(self) -> None:
        with users_code("the environment's close()"):
            self.raw.close()

    @contextmanager
    def _stirring(self) -> Iterator[None]:
        if self.is_retired:
            raise EnvironmentFailed("the run has ended")
        self._is_at_rest = False
        try:
            yield
        finally:
            self._is_at_rest = False

    def _given(self, actions: Arrays) -> dict[Any, Any]:
        return {self._keys[name]: self.spaces[name].action.unflatten(action) for name, action in actions.items()}

    def _seen(self, observations: Any) -> Any:
        return dict.fromkeys(self._keys.values(), self.raw.state()) if self._sees_state else observations
