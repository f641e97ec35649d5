"""The loop of a run: collect, checkpoint, fit and gossip, improve, evaluate."""

import asyncio
import time
from contextlib import suppress

from ogmarl.errors import Failure
from ogmarl.runtime.concurrency import all_or_nothing
from ogmarl.runtime.rpc import Unavailable
from ogmarl.v1 import control_pb2 as pb
from orchestrator.loop import recovery
from orchestrator.loop.display import Display
from orchestrator.loop.fitting import Fitting
from orchestrator.loop.improvement import improvement_of
from orchestrator.loop.schedule import Schedule
from orchestrator.members.membership import BEAT_SECONDS, Members
from orchestrator.results.metrics import Totals, baselines
from orchestrator.results.runfolder import RunFolder

ATTEMPTS = 20  # at one cycle's learning
SLOW_BROKER = (
    "each step takes over 40 ms in the broker or on the network; if the broker is Mosquitto, "
    "add `set_tcp_nodelay true` to its configuration"
)


class Phases:
    def __init__(self, run: RunFolder, members: Members, display: Display) -> None:
        self._run, self._members, self._display = run, members, display
        self.schedule = Schedule(run.topology, run.is_primed)
        self._fitting, self._improve = Fitting(run.topology, members, display.say), improvement_of(run.topology)
        self._clock = time.monotonic()
        self._warned = False
        self.totals, members.played.equilibrium = recovery.latest(run)
        self.phase = "start"

    async def gather(self, resuming: bool) -> None:
        """A simulation resumes from a checkpoint. A live world keeps every step that a log holds."""
        holdings, is_live = await self._members.greet(), self._run.topology.env.is_live
        if resuming and not is_live:
            self.totals, self._members.played.equilibrium = recovery.roll_back(self._run, holdings, self._display.say)
            self._members.rollback = self.totals.steps
        await self._members.join()
        rows, totals = self._run.metrics(), self.totals
        if is_live:
            totals.steps = max(totals.steps, self._members.logged_steps)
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
        while not self._members.pause:
            steps = self.totals.steps
            if (learns := schedule.learns(fitted, steps)) or schedule.evaluates(after, steps):
                up = await self._learn(learns)
                if schedule.reports(after, steps):
                    evaluation = await self._evaluate() if schedule.evaluates(after, steps) else pb.Returns()
                    rows.append(self._timed().row(evaluation, topology, up))
                    if evaluation.returns and steps == topology.steps and not topology.env.is_live:
                        rows[-1] |= await self._compare(evaluation)
                    self._run.write_metrics(rows)
                    self._display.evaluated(rows[-1])
            if steps == topology.steps:
                await self._save_agents(steps + 1)  # with the last learning in it, for a run that carries this on
                await self._members.inform_server()
                return True
            if learns and not steps and topology.env.is_live:
                await self._save_agents(0)  # or one that restarts would act at random
            while self.totals.steps == steps and not self._members.pause:
                await self._collect()
            fitted = after = steps
        return False

    async def _collect(self) -> None:
        self._enter("collect")
        steps = self.totals.steps
        stretch = pb.Stretch(steps=self.schedule.next_stop(steps), halt=self.schedule.next_halt(steps), taken=steps)
        advanced = await self._members.ask_server("Advance", stretch)
        if advanced.slow_broker and self._run.topology.broker and not self._warned:
            self._warned = True
            self._display.say(SLOW_BROKER)
        if advanced.steps > steps:
            self.totals.record_steps(advanced)
            await self._checkpoint()
        elif not self._members.pause:  # the server is being suspended
            await asyncio.sleep(BEAT_SECONDS / 5)

    async def _flush(self) -> None:
        """Agents that have just come back get the steps that they missed."""
        await self._members.inform_server()
        steps = self.totals.steps
        advanced = await self._members.ask_server("Advance", pb.Stretch(steps=steps, halt=steps, taken=steps))
        self.totals.unlogged = dict(sorted(advanced.unlogged.items()))

    async def _checkpoint(self) -> None:
        """Taken before learning, which a resume repeats, so that an interruption there costs no real step."""
        server = self._members.ask_server("Checkpoint", pb.Moment(steps=self.totals.steps))
        self.totals.checkpointed, _ = await all_or_nothing(self._save_agents(self.totals.steps), server)
        recovery.save(self._run, self._timed(), self._members.played.equilibrium)

    async def _save_agents(self, steps: int) -> list[str]:
        """Returns those that have done it."""
        acknowledged = []

        async def save(name: str) -> None:
            with suppress(Unavailable):
                await self._members.ask(name, "Checkpoint", pb.Moment(steps=steps))
                acknowledged.append(name)

        await all_or_nothing(*map(save, self._members.presence.up))
        return acknowledged

    async def _learn(self, fits: bool) -> int:
        """Fit if a cycle has ended, and fetch the policies. Returns how many agents took part."""
        steps = self.totals.steps
        if steps == self._run.topology.steps:
            self._members.presence.wait_again(time.monotonic())  # the last chance for their data and their policies
        for _ in range(ATTEMPTS):
            self._enter("gossip")
            present = await self._members.settled()
            if steps == self._run.topology.steps and self._run.topology.env.is_live:
                await self._flush()
            began = time.monotonic()
            try:
                meetings = dict.fromkeys(present, pb.Meeting())
                if fits:
                    await self._fitting.fit(present, self.totals)
                    meetings = self._fitting.meetings(steps, self.schedule.next_fit(steps) - steps)
                self._enter("improve")
                await self._improve(self._run, self._members, meetings, self.totals)
                return len(present)
            except Unavailable as error:
                cause = str(error)
                if time.monotonic() - began >= self._run.topology.timeouts.phase:
                    raise Failure(f"{self.phase} took longer than timeouts.phase: {cause}") from None
                self._display.note(f"learning at step {steps} starts again: {cause}")
                await asyncio.sleep(2 * BEAT_SECONDS)  # for the heartbeats to show who is down
        raise Failure(f"learning at step {steps} failed {ATTEMPTS} times; the last cause: {cause}")

    async def _evaluate(self) -> pb.Returns:
        self._enter("evaluate")
        evaluation: pb.Returns = await self._members.ask_server("Evaluate", self._members.played)
        self.totals.eval_steps += evaluation.steps
        self._run.write_replay(evaluation.replay)
        return evaluation

    async def _compare(self, evaluation: pb.Returns) -> dict[str, float]:
        """With doing nothing, and with the random actions of a warm-up, in the same episodes."""
        idle = [await self._members.ask_server("Evaluate", pb.Policies(at_random=flag)) for flag in (False, True)]
        return baselines(evaluation, *idle)

    def _enter(self, phase: str) -> None:
        self._timed()
        self.phase = phase

    def _timed(self) -> Totals:
        now = time.monotonic()
        self.totals.record_time(self.phase, now - self._clock)
        self._clock = now
        return self.totals
