"""The real steps that feed learning, episode after episode."""

from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial

import numpy as np

from env_server.adapters.environment import Environment
from env_server.adapters.reading import Outcome
from env_server.stepping.completions import count_completion
from ogmarl.arrays import Array, Arrays, as_array, nested, under
from ogmarl.contract.codec import encode_array
from ogmarl.contract.names import derive_seed, slug
from ogmarl.contract.topology import Topology
from ogmarl.runtime.concurrency import Worker
from ogmarl.v1.control_pb2 import Completions, Timing
from ogmarl.v1.step_pb2 import Transition

PROMPT_SECONDS = 0.005  # copies whose resets end within this begin together


class Episodes:
    """A fleet's copy that finishes begins again at once, so that no real step is spent waiting."""

    def __init__(self, environment: Environment, topology: Topology) -> None:
        self.environment, self._seed, self._names = environment, topology.seed, topology.names
        self.steps = 0
        self.episode = 0
        self.completions, self.timing = Completions(), Timing()
        self._shows_all_actions, self._is_live = topology.layout == "central", topology.env.is_live
        # On a clock, each copy is reset on a thread of its own, so that the others lose no tick.
        self._aside = {name: Worker() for name in self._names if topology.env.period and environment.is_fleet}
        self.pending: dict[str, Future[Array]] = {}
        self._stale: set[str] = set()  # agents whose observations are older than a pause
        self._has_clock = bool(topology.env.period)
        self._began = dict.fromkeys(self._names, 0)  # the step at which each agent's episode was reset
        self._actions: dict[str, list[Array]] = {name: [] for name in self._names}  # since then
        self._returns = dict.fromkeys(self._names, 0.0)
        self._finished = dict.fromkeys(self._names, np.nan)  # each agent's latest whole return

    @property
    def train_return(self) -> float | None:
        total = sum(self._finished.values())
        return None if np.isnan(total) else total

    def observe(self) -> Arrays:
        """The observations of the agents that are to act, after any reset that is due."""
        environment = self.environment
        if environment.is_fleet or not environment.observations:
            due = [name for name in self._names if name not in environment.observations and name not in self.pending]
            for name in due:
                self._began[name], self._actions[name], self._returns[name] = self.steps, [], 0.0
            self._stale -= set(due)
            (self._reset_aside if self._aside else self._reset)(due)
            self.episode += bool(due)
        if stale := self._stale & set(environment.observations):
            self._stale -= stale
            self._count(environment.look(stale), environment.safe_actions)
            return environment.observations or self.observe()
        return environment.observations

    def hold(self) -> None:
        """Pause a live world, by steps that do not count and that no transition spans."""
        self._count(self.environment.hold(), self.environment.safe_actions)
        self._stale = set(self.pending if self._has_clock else self.environment.observations)

    def step(self, given: Arrays) -> dict[str, Transition]:
        """The body of an agent that gave no action takes the safe one."""
        observations, actions = self.environment.observations, self.environment.permitted(given)
        transitions, everyones = {}, self.environment.safe_actions | actions
        joint = np.concatenate([everyones[name] for name in self._names])
        outcomes = self.environment.step(actions)
        for name, outcome in outcomes.items():
            inputs = observations[name], joint if self._shows_all_actions else actions[name], outcome.next_observation
            rest = outcome.reward, outcome.terminated, outcome.truncated, len(self._actions[name])
            transitions[name] = Transition(steps=self.steps + 1, row=encode_array(np.concatenate([*inputs, rest])))
        self._count(outcomes, actions)
        self.steps += 1
        return transitions

    def _count(self, outcomes: dict[str, Outcome], actions: Arrays) -> None:
        for name, outcome in outcomes.items():
            self._actions[name].append(actions[name])
            self._returns[name] += outcome.earned
            count_completion(self.completions, outcome, len(self._actions[name]))
            if outcome.is_last:
                self._finished[name] = self._returns[name]

    def snapshot(self) -> Arrays:
        """An environment cannot be saved, but its seed and the actions since its reset can."""
        arrays = {"steps": np.array(self.steps), "episode": np.array(self.episode)}
        for key, tally in (("completions", self.completions), ("timing", self.timing)):
            arrays[key] = as_array(tally.SerializeToString())
        for name in self._names:
            own = {
                "began": np.array(self._began[name]),
                "actions": np.array([] if self._is_live else self._actions[name]),
                "returns": np.array([self._returns[name], self._finished[name]]),
            }
            arrays |= nested({slug(name): own})
        return arrays

    def restore(self, arrays: Arrays) -> None:
        """Play the unfinished episodes again from their resets. A live world begins new ones instead."""
        self.steps, self.episode = int(arrays["steps"]), int(arrays["episode"])
        for key, tally in (("completions", self.completions), ("timing", self.timing)):
            tally.ParseFromString(bytes(arrays.get(key, b"")))
        for name in self._names:
            own = under(slug(name), arrays)
            self._began[name], self._actions[name] = int(own["began"]), list(own["actions"])
            self._returns[name], self._finished[name] = own["returns"].tolist()
        if not self.episode or self._is_live:
            return
        self._reset(self._names)
        remaining = {name: list(reversed(actions)) for name, actions in self._actions.items()}
        while acting := [name for name in self.environment.observations if remaining[name]]:
            if len(acting) < len(self.environment.observations) and not self.environment.is_fleet:
                self.environment.observations = {}  # it does not repeat itself, so begin a new episode
                return
            self.environment.step({name: remaining[name].pop() for name in acting})

    def _reset(self, names: list[str]) -> None:
        environment = self.environment
        for name in names if environment.is_fleet else []:
            with environment.resetting():
                environment.observations[name] = environment.restart(name, self._episode_seed(name))
        if names and not environment.is_fleet:
            environment.reset(self._episode_seed(names[0]))

    def _reset_aside(self, names: list[str]) -> None:
        environment = self.environment
        for name in names:
            self.pending[name] = self._aside[name].submit(partial(environment.restart, name, self._episode_seed(name)))
        if not environment.observations:
            with environment.resetting():
                wait(self.pending.values(), return_when=FIRST_COMPLETED)
        wait(self.pending.values(), PROMPT_SECONDS * bool(names))
        for name in [name for name, reset in self.pending.items() if reset.done()]:
            environment.observations[name] = self.pending.pop(name).result()

    def _episode_seed(self, name: str) -> int:
        return derive_seed(self._seed, "episode", self._began[name])

    def await_resets(self) -> None:
        """Before something else uses the world."""
        with self.environment.resetting():
            wait(self.pending.values())
        self.pending.clear()
