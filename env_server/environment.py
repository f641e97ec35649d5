"""A ParallelEnv behind flat arrays, with everything that it returns checked."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np

from env_server.building import build, continuous_hint
from env_server.fleet import Fleet
from env_server.spaces import describe
from env_server.state import state_space, with_moves
from ogmarl.arrays import Array, Arrays
from ogmarl.errors import BadInput, EnvironmentFailed
from ogmarl.filters import ActionFilter
from ogmarl.references import users_code
from ogmarl.topology.schema import Topology

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    next_observation: Array
    reward: float
    terminated: bool
    truncated: bool
    info: Any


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
        self._is_at_rest, self.refusal = True, ""  # of the safe action, in mid-episode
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
        if self._sees_state and not topology.is_game:
            self.spaces = with_moves(self.spaces, env, topology)
        self.safe_actions: Arrays = {}
        for name, spaces in self.spaces.items():
            if np.size(topology.safe_action) not in (1, spaces.action.size):
                raise BadInput(f"safe_action needs {spaces.action.size} numbers for {name}, or one for all")
            self.safe_actions[name] = spaces.within_bounds(topology.safe_action)

    @property
    def is_fleet(self) -> bool:
        return isinstance(self.raw, Fleet)

    def reset(self, seed: int) -> None:
        with self._stirring(), self.resetting(), users_code("the environment's reset"):
            observations = self._seen(self.raw.reset(seed=seed)[0])
            self.observations = {str(key): self._observation(str(key), observations) for key in self.raw.agents}
        if not self.observations:
            raise EnvironmentFailed("the environment has no agents after its reset")

    def restart(self, name: str, seed: int) -> Array:
        """A fleet's copy begins again by itself. Returns its first observation."""
        assert isinstance(self.raw, Fleet)
        with self._stirring():
            return self._observation(name, {name: self.raw.restart(name, seed)})

    def permitted(self, wanted: Arrays) -> Arrays:
        """What each body is to do: the wanted action or else the safe one, filtered, in its space's own precision."""
        actions = {}
        for name, observation in self.observations.items():
            spaces = self.spaces[name]
            action = self._filter(spaces, observation, spaces.within_bounds(wanted.get(name, self.safe_actions[name])))
            actions[name] = spaces.action.flatten(spaces.action.unflatten(action))
        return actions

    def step(self, actions: Arrays) -> dict[str, Outcome]:
        with self._stirring(), users_code("the environment's step"):
            observations, rewards, terminations, truncations, infos = self.raw.step(self._given(actions))
            observations = self._seen(observations)
            live = dict.fromkeys(map(str, self.raw.agents))
            outcomes = {}
            for name in actions:
                terminated = bool(self._entry(name, terminations, "termination"))
                truncated = bool(self._entry(name, truncations, "truncation")) or name not in live
                outcomes[name] = Outcome(
                    self._observation(name, observations),
                    self._reward(name, rewards),
                    terminated,
                    truncated and not terminated,
                    infos.get(self._keys[name]) if isinstance(infos, Mapping) else None,
                )
                if terminated or truncated:
                    live.pop(name, None)
            idle = {name: seen for name, seen in self.observations.items() if name not in actions}
            self.observations = idle | {
                name: outcomes[name].next_observation if name in outcomes else self._observation(name, observations)
                for name in live
            }
        return outcomes

    def rest(self) -> None:
        """End the episode with the safe action, so that no body goes on with its last one."""
        live, self.observations = list(self.observations), {}
        if not self._is_at_rest:
            self._is_at_rest = True
            if isinstance(self.raw, Fleet):
                self.raw.is_halted = True
            self.hold(list(self.spaces) if self.is_fleet or not live else live, live)

    def hold(self, names: list[str], live: Collection[str] = ()) -> None:
        """Give these the safe action, outside any episode. Only the `live` ones' environment has no right to refuse.

        Each copy of a fleet has a thread, so that one that hangs does not keep the action from the rest.
        """

        def send(step: Callable[[Any], object], given: Any, owners: list[str]) -> None:
            try:
                step(given)
            except Exception as error:
                log.warning("%s", message := f"the environment refused the safe action for {owners}: {error!r}")
                self.refusal = message if set(owners) & set(live) else self.refusal

        safe = self._given({name: self.safe_actions[name] for name in names})
        if not isinstance(self.raw, Fleet):
            return send(self.raw.step, safe, names)
        threads = [Thread(target=send, args=(self.raw.copies[n].step, safe[n], [n]), daemon=True) for n in names]
        for action in (Thread.start, Thread.join):
            for thread in threads:
                action(thread)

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
            self._is_at_rest = False  # a call that was stuck may have outlasted a `rest`

    def _given(self, actions: Arrays) -> dict[Any, Any]:
        return {self._keys[name]: self.spaces[name].action.unflatten(action) for name, action in actions.items()}

    def _seen(self, observations: Any) -> Any:
        return dict.fromkeys(self._keys.values(), self.raw.state()) if self._sees_state else observations

    def _entry(self, name: str, values: Any, what: str) -> Any:
        if self._keys[name] not in values:
            raise EnvironmentFailed(f"the environment returned no {what} for {name}")
        return values[self._keys[name]]

    def _observation(self, name: str, observations: Any) -> Array:
        try:
            flat = self.spaces[name].observation.flatten(self._entry(name, observations, "observation"))
        except ValueError as error:
            raise EnvironmentFailed(f"the observation of {name} {error}") from None
        if flat.ndim != 1:
            raise EnvironmentFailed(f"the observation of {name} has the wrong shape: extra axes {flat.shape[:-1]}")
        if not np.isfinite(flat).all():
            raise EnvironmentFailed(f"the observation of {name} holds NaN or infinity")
        return flat

    def _reward(self, name: str, rewards: Any) -> float:
        reward = self._entry(name, rewards, "reward")
        if isinstance(reward, dict) or np.size(reward) != 1:
            raise EnvironmentFailed(
                f"{name} got several rewards in one step, {reward}; return one number, or write a team "
                "with a reward for each agent as a PettingZoo ParallelEnv"
            )
        value = float(np.asarray(reward, np.float64).item())
        if not np.isfinite(value):
            raise EnvironmentFailed(f"the reward of {name} is NaN or infinite")
        return value
