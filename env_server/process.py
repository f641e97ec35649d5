"""The environment server as a process: its stepper and evaluation, put on gRPC."""

import asyncio
import os
import signal
import time
from functools import partial
from pathlib import Path

import grpc

from env_server.adapters.environment import Environment
from env_server.stepping.backlog import Backlog
from env_server.stepping.episodes import Episodes
from env_server.stepping.evaluation import evaluate
from env_server.stepping.guard import Guard
from env_server.stepping.link import Link
from env_server.stepping.stepper import CHECKPOINT_SECONDS, PATIENCE_SECONDS, Stepper
from ogmarl.arrays import Arrays, nested, under
from ogmarl.contract.equilibrium import Equilibrium
from ogmarl.contract.names import slug
from ogmarl.contract.policy import Policy
from ogmarl.errors import Failure
from ogmarl.runtime import rpc
from ogmarl.runtime.launch import Launch, Ready
from ogmarl.runtime.member import Member
from ogmarl.v1 import control_pb2 as pb
from ogmarl.v1.control_pb2_grpc import add_EnvironmentServicer_to_server

POLL_SECONDS = 0.05


class ServerProcess(Member):
    _stepping: asyncio.Task[None] | None = None
    _instances: tuple[Environment, ...] = ()  # for learning, and unless the world is live, for evaluation
    _is_suspending = False

    def register(self, server: grpc.aio.Server) -> None:
        add_EnvironmentServicer_to_server(self, server)  # type: ignore[arg-type]
        if self.topology.env.is_live:
            asyncio.get_running_loop().add_signal_handler(
                signal.SIGTSTP, lambda: self.run_in_background(self._suspend())
            )

    async def enter(self, settings: pb.Settings, folder: Path, rollback: int | None) -> pb.Joined:
        self._guard = Guard(self.topology)
        environment = await self._build()
        self._episodes = episodes = Episodes(environment, self.topology)
        self._link = Link(episodes, self.topology, settings.session, self.connection)
        if saved := self.checkpoints.latest():
            await self._guard.run("the replay", lambda: episodes.restore(saved), self.topology.timeouts.phase)
            for name, backlog in self._link.backlogs.items():
                backlog.restore(under(f"backlog.{slug(name)}", saved))
        self._stepper = Stepper(episodes, self._link, self._guard, self.topology)
        self.run_in_background(self._link.listen())
        return pb.Joined(spaces={name: spaces.model_dump_json() for name, spaces in environment.spaces.items()})

    async def snapshot(self) -> Arrays:
        backlogs = {f"backlog.{slug(name)}": backlog.snapshot() for name, backlog in self._backlogs.items()}
        return self._episodes.snapshot() | nested(backlogs)

    async def leave(self) -> None:
        instances, self._instances = self._instances, ()
        for instance in instances:
            instance.is_retired = True
            try:
                if self.topology.env.is_live:
                    await self._guard.run_urgently("the safe action", instance.rest)
            finally:
                await self._guard.run_urgently("the end", instance.close)
        if instances and self._stepping and any(self._backlogs.values()):  # a resume delivers them
            self.checkpoints.save(self._episodes.steps, await self.snapshot())

    def hear(self, roster: pb.Roster) -> pb.Health:
        roster.pause |= self._is_suspending
        self._link.hear(roster)
        resetting = self._guard.waits_for_reset or (self.topology.env.physical and bool(self._episodes.pending))
        warnings = dict.fromkeys(warning for instance in self._instances for warning in instance.warnings)
        return pb.Health(steps=self._episodes.steps, resetting=resetting, warnings=warnings)

    @rpc.command
    async def Advance(self, stretch: pb.Stretch) -> pb.Advanced:
        self.require_session()
        episodes = self._episodes
        # A call that is cut off must not lose a step, so the work goes on, and a repeated call awaits it.
        if not self.failure and (not self._stepping or self._stepping.done()):
            episodes.steps = max(episodes.steps, stretch.taken)
            self._stepping = self.run_in_background(self._stepper.run(stretch.halt))
        due, runs_on, steps = time.monotonic() + CHECKPOINT_SECONDS, bool(self.topology.env.period), episodes.steps
        while self._stepping and not self._stepping.done():
            if runs_on and steps < stretch.halt and (steps >= stretch.steps or time.monotonic() > due):
                break
            await asyncio.wait([self._stepping], timeout=POLL_SECONDS if runs_on else None)
            steps = episodes.steps
        if self.failure:
            raise Failure(self.failure)
        return pb.Advanced(
            steps=steps,
            train_return=episodes.train_return,
            slow_broker=self._link.is_slow,
            completions=episodes.completions,
            timing=episodes.timing,
            unlogged={name: backlog.unlogged for name, backlog in self._backlogs.items() if backlog.unlogged},
        )

    @rpc.command
    async def Evaluate(self, request: pb.Policies) -> pb.Returns:
        self.require_session()
        policies = {name: Policy.from_bytes(data) for name, data in request.policies.items()}
        played = Equilibrium.from_bytes(request.equilibrium) if request.equilibrium else Equilibrium.pure(policies)
        if not self.topology.env.is_live and len(self._instances) == 1:
            await self._build()
        environment = self._instances[-1]

        def job() -> pb.Returns:
            self._episodes.await_resets()
            progress, is_paused = self._guard.progress, lambda: self._link.roster.pause
            return evaluate(environment, played, self.topology, progress, is_paused, request.at_random)

        try:
            return await self._guard.run("the evaluation", job, self.topology.timeouts.step)
        except Failure:
            await self._stepper.rest_after_failure()
            raise

    @property
    def _backlogs(self) -> dict[str, Backlog]:
        return self._link.backlogs if self.topology.env.is_live else {}

    async def _suspend(self) -> None:
        """Ctrl-Z takes effect once no body is left on a command."""
        if self.session:
            self._is_suspending, deadline = True, time.monotonic() + self.topology.timeouts.step
            self.hear(pb.Roster(absent=self._link.roster.absent, down=self._link.roster.down))
            while time.monotonic() < deadline:
                await asyncio.sleep(PATIENCE_SECONDS + POLL_SECONDS)  # a step that was under way has then been sent
                if not self._episodes.environment.moving:
                    break
        os.kill(os.getpid(), signal.SIGSTOP)
        if self.session:
            self._is_suspending = False
            self._guard.progress()

    async def _build(self) -> Environment:
        first = self._instances[0] if self._instances else None
        build = partial(Environment, self.topology, self.launch.folder, first, self._guard.resetting)
        self._instances += (await self._guard.run("the start", build, self.topology.timeouts.start),)
        return self._instances[-1]


def serve(launch: Launch, ready: Ready) -> None:
    asyncio.run(ServerProcess(launch).serve(ready))
