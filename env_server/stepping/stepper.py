"""Takes the real steps: once all actions are in, or with `env.period` at each tick."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from env_server.stepping.clock import Clock
from env_server.stepping.episodes import Episodes
from env_server.stepping.guard import Guard
from env_server.stepping.link import Link
from ogmarl.arrays import Arrays
from ogmarl.contract.topology import Topology
from ogmarl.errors import EnvironmentFailed
from ogmarl.v1.step_pb2 import Transition

CHECKPOINT_SECONDS = 30  # the orchestrator hears of the steps at least this often, and saves them
PATIENCE_SECONDS = 0.5  # with no clock, how long a command stays in force, unless the team always takes longer


class Stepper:
    def __init__(self, episodes: Episodes, link: Link, guard: Guard, topology: Topology) -> None:
        self._episodes, self._link, self._guard, self._topology = episodes, link, guard, topology
        self._clock = Clock(topology.env.period) if topology.env.period else None
        self._halt, self._until = 0, 0.0

    async def run(self, halt: int) -> None:
        """The last percepts ask for no action: in lock-step, the next one is chosen after the agents have learned."""
        self._halt, self._until = halt, time.monotonic() + (float("inf") if self._clock else CHECKPOINT_SECONDS)
        try:
            await self._take_steps()
        except BaseException:
            await self.rest_after_failure()
            raise
        if self._clock:  # whose episode ends with its ticks. Without one, an episode outlasts a pause.
            await self._rest()
        if self._topology.env.is_live:
            await self._link.flush()

    async def rest_after_failure(self) -> None:
        with suppress(EnvironmentFailed):  # what has hung may hang again, and the first place is the cause
            await self._rest()

    async def _rest(self) -> None:
        if self._topology.env.is_live:
            await self._guard.run_urgently("the safe action", self._episodes.environment.rest)

    async def _take_steps(self) -> None:
        link, actions = self._link, None
        while True:
            taken, observations = await self._in_environment(partial(self._turn, actions))
            link.send(taken, observations)
            is_fresh = bool(observations)
            if self._topology.env.is_live and not await self._stays_under_control(observations):
                await self._in_environment(self._episodes.hold)
                is_fresh = False
            if not self._clock and not await link.all_answer():
                return
            if not is_fresh and not self._goes_on():
                return
            actions = dict(link.barrier.actions) if is_fresh else None

    async def _stays_under_control(self, observations: Arrays) -> bool:
        """Wait for the next step. False if it is not coming soon."""
        if observations and self._clock:
            return await self._link.reach(self._clock.tick)
        patience = max(PATIENCE_SECONDS, 3 * self._link.usual_wait)
        return bool(observations) and await self._link.all_answer(patience)

    async def _in_environment[T](self, job: Callable[[], T]) -> T:
        return await self._guard.run(f"step {self._episodes.steps + 1}", job, self._topology.timeouts.step)

    def _goes_on(self) -> bool:
        return self._episodes.steps < self._halt and not self._link.roster.pause and time.monotonic() < self._until

    def _turn(self, actions: Arrays | None) -> tuple[dict[str, Transition], Arrays]:
        """All that the environment's thread does between two sets of percepts."""
        episodes, acting = self._episodes, set(self._episodes.environment.observations)
        taken = {} if actions is None else self._step(actions)
        if (actions is not None and self._pauses(acting)) or not self._goes_on():
            return taken, {}
        observations = episodes.observe()
        if self._clock and actions is None:
            self._clock.start(time.monotonic())
        return taken, observations

    def _pauses(self, acted: set[str]) -> bool:
        """Whether a live world must be held, as an agent has finished or a reset is due. Transitions leave first."""
        environment = self._episodes.environment
        if not self._topology.env.is_live:
            return False
        if not environment.is_fleet:
            return not acted <= set(environment.observations)
        return len(environment.observations) < (1 if self._clock else len(environment.spaces))

    def _step(self, actions: Arrays) -> dict[str, Transition]:
        """A step that overran its period would teach the model a wrong length of time, so no agent logs it."""
        if not self._clock:
            return self._episodes.step(actions)
        timing, began = self._episodes.timing, time.monotonic()
        taken = self._episodes.step(actions)
        timing.actions += len(taken)
        for name in taken.keys() - actions:
            timing.late[name] += 1
        if self._clock.overran(began, time.monotonic()):
            timing.overruns += 1
            return {}
        return taken
