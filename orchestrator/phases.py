"""The loop of a run: collect, checkpoint, fit and gossip, improve, evaluate."""

import asyncio
import time
from contextlib import suppress

from ogmarl.concurrency import all_or_nothing
from ogmarl.errors import Failure
from ogmarl.rpc import Unavailable
from ogmarl.v1 import control_pb2 as pb
from orchestrator import recovery
from orchestrator.display import Display
from orchestrator.learning import Learning
from orchestrator.metrics import Totals
from orchestrator.runfolder import RunFolder
from orchestrator.schedule import Schedule
from orchestrator.team import BEAT_SECONDS, Team

ATTEMPTS = 20  # at one cycle's learning
SLOW_BROKER = (
    "each step takes over 40 ms in the broker or on the network; if the broker is Mosquitto, "
    "add `set_tcp_nodelay true` to its configuration"
)


class Phases:
    def __init__(self, run: RunFolder, team: Team, display: Display) -> None:
        self._run, self._team, self._display = run, team, display
        self.schedule = Schedule(run.topology, run.is_primed)
        self._learning = Learning(run, team, display.say)
        self._clock = time.monotonic()
        self._warned = False
        self.totals, team.equilibrium = recovery.latest(run)
        self.phase = "start"

    async def gather(self, resuming: bool) -> None:
        """A simulation resumes from a checkpoint. A live world keeps every step that a log holds."""
        holdings, is_live = await self._team.greet(), self._run.topology.env.is_live
        if resuming and not is_live:
            self.totals, self._team.equilibrium = recovery.roll_back(self._run, holdings, self._display.say)
            self._team.rollback = self.totals.steps
        await self._team.join()
        rows, totals = self._run.metrics(), self.totals
        if is_live:
            totals.steps = max(totals.steps, self._team.logged_steps)
            totals.eval_steps = max([totals.eval_steps, *(row["eval_steps"] for row in rows)])
        if resuming:
            self._display.say(f"resuming from step {totals.steps}")
            self._run.write_metrics([row for row in rows if row["steps"] < totals.steps])

    async def drive(self) -> bool:
        """Until the last step, or until the team is paused. Returns whether the run is finished."""
        rows, topology, schedule = self._run.metrics(), self._run.topology, self.schedule
        fitted = after = self.totals.steps - 1
        if topology.env.is_live:  # the agents' checkpoints are older than their logs, so they learn before they act
            fitted, after = -1, rows[-1]["steps"] if rows else -1
        while not self._team.pause:
            steps = self.totals.steps
            if (learns := schedule.learns(fitted, steps)) or schedule.evaluates(after, steps):
                up = await self._learn(learns)
                if schedule.reports(after, steps):
                    evaluation = await self._evaluate() if schedule.evaluates(after, steps) else pb.Returns()
                    rows.append(self._timed().row(evaluation, topology, up))
                    self._run.write_metrics(rows)
                    self._display.evaluated(rows[-1])
            if steps == topology.steps:
                await self._save_agents(steps + 1)  # with the last learning in it, for a run that carries this on
                await self._team.inform_server()
                return True
            if learns and not steps and topology.env.is_live:
                await self._save_agents(0)  # or one that restarts would act at random
            while self.totals.steps == steps and not self._team.pause:
                await self._collect()
            fitted = after = steps
        return False

    async def _collect(self) -> None:
        self._enter("collect")
        steps = self.totals.steps
        stretch = pb.Stretch(steps=self.schedule.next_stop(steps), halt=self.schedule.next_halt(steps), taken=steps)
        advanced = await self._team.ask_server("Advance", stretch)
        if advanced.slow_broker and self._run.topology.broker and not self._warned:
            self._warned = True
            self._display.say(SLOW_BROKER)
        if advanced.steps > steps:
            self.totals.record_steps(advanced)
            await self._checkpoint()
        elif not self._team.pause:  # the server is being suspended
            await asyncio.sleep(BEAT_SECONDS / 5)

    async def _flush(self) -> None:
        """Agents that have just come back get the steps that they missed."""
        await self._team.inform_server()
        steps = self.totals.steps
        advanced = await self._team.ask_server("Advance", pb.Stretch(steps=steps, halt=steps, taken=steps))
        self.totals.unlogged = dict(sorted(advanced.unlogged.items()))

    async def _checkpoint(self) -> None:
        """Taken before learning, which a resume repeats, so that an interruption there costs no real step."""
        server = self._team.ask_server("Checkpoint", pb.Moment(steps=self.totals.steps))
        self.totals.checkpointed, _ = await all_or_nothing(self._save_agents(self.totals.steps), server)
        recovery.save(self._run, self._timed(), self._team.equilibrium)

    async def _save_agents(self, steps: int) -> list[str]:
        """Returns those that have done it."""
        acknowledged = []

        async def save(name: str) -> None:
            with suppress(Unavailable):
                await self._team.ask(name, "Checkpoint", pb.Moment(steps=steps))
                acknowledged.append(name)

        await all_or_nothing(*map(save, self._team.presence.up))
        return acknowledged

    async def _learn(self, fits: bool) -> int:
        """Fit if a cycle has ended, and fetch the policies. Returns how many agents took part."""
        steps = self.totals.steps
        if steps == self._run.topology.steps:
            self._team.presence.wait_again(time.monotonic())  # the last chance for their data and their policies
        for _ in range(ATTEMPTS):
            self._enter("gossip")
            members = await self._team.settled()
            if steps == self._run.topology.steps and self._run.topology.env.is_live:
                await self._flush()
            began = time.monotonic()
            try:
                if fits:
                    await self._learning.fit(members, self.totals)
                self._enter("improve")
                await self._learning.improve(members, self.totals, fits, self.schedule.next_fit(steps) - steps)
                return len(members)
            except Unavailable as error:
                cause = str(error)
                if time.monotonic() - began >= self._run.topology.timeouts.phase:
                    raise Failure(f"{self.phase} took longer than timeouts.phase: {cause}") from None
                self._display.note(f"learning at step {steps} starts again: {cause}")
                await asyncio.sleep(2 * BEAT_SECONDS)  # for the heartbeats to show who is down
        raise Failure(f"learning at step {steps} failed {ATTEMPTS} times; the last cause: {cause}")

    async def _evaluate(self) -> pb.Returns:
        self._enter("evaluate")
        policies = pb.Policies(policies=self._learning.policies, equilibrium=self._team.equilibrium)
        evaluation: pb.Returns = await self._team.ask_server("Evaluate", policies)
        self.totals.eval_steps += evaluation.steps
        self._run.write_replay(evaluation.replay)
        return evaluation

    def _enter(self, phase: str) -> None:
        self._timed()
        self.phase = phase

    def _timed(self) -> Totals:
        now = time.monotonic()
        self.totals.record_time(self.phase, now - self._clock)
        self._clock = now
        return self.totals
