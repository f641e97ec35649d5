"""Takes the real steps: once all actions are in, or with `env.period` at each tick."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from env_server.clock import Clock
from env_server.episodes import Episodes
from env_server.exchange import Exchange
from env_server.guard import Guard
from ogmarl.arrays import Arrays
from ogmarl.errors import EnvironmentFailed
from ogmarl.topology.schema import Topology
from ogmarl.v1.step_pb2 import Transition

CHECKPOINT_SECONDS = 30  # the orchestrator hears of the steps at least this often, and saves them


class Stepper:
    def __init__(self, episodes: Episodes, exchange: Exchange, guard: Guard, topology: Topology) -> None:
        self._episodes, self._exchange, self._guard, self._topology = episodes, exchange, guard, topology
        self._clock = Clock(topology.env.period) if topology.env.period else None
        self._halt, self._until = 0, 0.0

    async def run(self, halt: int) -> None:
        """The last percepts ask for no action: in lock-step, the next one is chosen after the agents have learned."""
        self._halt, self._until = halt, time.monotonic() + (float("inf") if self._clock else CHECKPOINT_SECONDS)
        try:
            await self._take_steps()
        except BaseException:
            with suppress(EnvironmentFailed):  # what has hung may hang again, and the first place is the cause
                await self._rest()
            raise
        await self._rest()
        if self._clock:
            await self._exchange.all_answer()

    async def _rest(self) -> None:
        if self._clock or (self._topology.env.physical and self._episodes.steps == self._topology.steps):
            await self._guard.run_urgently("the safe action", self._episodes.environment.rest)

    async def _take_steps(self) -> None:
        exchange, actions = self._exchange, None
        while True:
            place, turn = f"step {self._episodes.steps + 1}", partial(self._turn, actions)
            taken, observations = await self._guard.run(place, turn, self._topology.timeouts.step)
            exchange.send(taken, observations)
            if self._clock and observations:
                await asyncio.sleep(self._clock.tick - time.monotonic())
            elif not self._clock and not await exchange.all_answer():
                return
            if not observations and not self._goes_on():
                return
            actions = dict(exchange.barrier.actions) if observations else None

    def _goes_on(self) -> bool:
        return self._episodes.steps < self._halt and not self._exchange.roster.pause and time.monotonic() < self._until

    def _turn(self, actions: Arrays | None) -> tuple[dict[str, Transition], Arrays]:
        """All that the environment's thread does between two sets of percepts."""
        episodes, environment = self._episodes, self._episodes.environment
        taken = {} if actions is None else self._step(actions)
        # A live world's reset may take long, so an episode's last transitions leave before it.
        waiting = len(environment.observations) < (1 if self._clock else len(taken))
        if (actions is not None and self._topology.env.is_live and waiting) or not self._goes_on():
            return taken, {}
        observations = episodes.observe()
        if self._clock and actions is None:
            self._clock.start(time.monotonic())
        return taken, observations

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
