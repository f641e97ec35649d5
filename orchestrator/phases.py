"""The loop of a run: collect, checkpoint, fit and gossip, improve, evaluate."""

import asyncio
import time
from contextlib import suppress
from typing import Any

import numpy as np

from ogmarl.concurrency import all_or_nothing
from ogmarl.equilibrium import Equilibrium
from ogmarl.errors import Failure
from ogmarl.names import ENV_SERVER, identity
from ogmarl.rpc import Unavailable
from ogmarl.storage import KEPT
from ogmarl.v1 import control_pb2 as pb
from ogmarl.v1.control_pb2_grpc import AgentStub, EnvironmentStub, MemberStub
from orchestrator.consensus import Consensus
from orchestrator.display import Display
from orchestrator.metrics import Totals, rate_and_time
from orchestrator.runfolder import RunFolder
from orchestrator.schedule import Schedule
from orchestrator.search import Search
from orchestrator.team import BEAT_SECONDS, Team

ATTEMPTS = 20  # at one cycle's learning
SLOW_BROKER = (
    "each step takes over 40 ms in the broker or on the network; if the broker is Mosquitto, "
    "add `set_tcp_nodelay true` to its configuration"
)


class Phases:
    def __init__(self, run: RunFolder, team: Team, display: Display) -> None:
        self._run, self._team, self._display = run, team, display
        self._schedule = Schedule(run.topology)
        self._consensus = Consensus(team, run.topology, display.say)
        self._policies: dict[str, bytes] = {}
        self._clock = time.monotonic()
        self._warned = False
        sound, _ = run.checkpoints.survey()
        self.totals = self._load(sound[-1]) if sound else Totals()
        self.phase = "start"

    def roll_back(self, holdings: dict[str, pb.Holdings]) -> None:
        """Go back to the latest checkpoint that is sound everywhere, or else to the beginning."""
        sound, damaged = self._run.checkpoints.survey()
        beginning_is_next = 0 < len(sound) + len(damaged) < KEPT
        damaged += [message for held in holdings.values() for message in held.damaged]
        for message in damaged:
            self._display.say(message)
        for steps in reversed(sound):
            totals = self._load(steps)
            if all(steps in holdings[own].checkpoints for own in [ENV_SERVER, *map(identity, totals.checkpointed)]):
                self.totals = totals
                self._team.equilibrium = self._run.checkpoints.load(steps)["equilibrium"].tobytes()
                break
        else:
            under_way = sound or self._run.metrics() or any(len(held.checkpoints) > 1 for held in holdings.values())
            if under_way and not (damaged and beginning_is_next):
                raise Failure(
                    "no checkpoint is sound on every process, and starting again would erase the agents' logs; "
                    f"is {self._run.state} complete, and was each process started with the same --state as before?"
                )
            self.totals = Totals()
        self._display.say(f"resuming from step {self.totals.steps}")
        self._run.update(rollbacks=[*self._run.manifest.rollbacks, self.totals.steps])
        self._run.checkpoints.roll_back(self.totals.steps)
        self._run.write_metrics([row for row in self._run.metrics() if row["steps"] < self.totals.steps])

    async def drive(self) -> bool:
        """Until the last step, or until the team is paused. Returns whether the run is finished."""
        rows = self._run.metrics()
        while not self._team.pause:
            steps = self.totals.steps
            if self._schedule.learns_at(steps) or self._schedule.evaluates_at(steps):
                up = await self._learn(steps)
                if self._schedule.evaluates_at(steps):
                    evaluation = await self._evaluate()
                    rows.append(self._timed().row(evaluation, self._run.topology.names, up))
                    self._run.write_metrics(rows)
                    self._display.evaluated(rows[-1])
            if steps == self._run.topology.steps:
                return True
            while self.totals.steps == steps and not self._team.pause:
                await self._collect(self._schedule.next_stop(steps))
        return False

    @property
    def share_done(self) -> float:
        return self._schedule.share_done(self.totals.steps)

    async def _collect(self, until: int) -> None:
        self._enter("collect")
        advanced = await self._team.ask_server(EnvironmentStub, "Advance", pb.Moment(steps=until))
        if advanced.slow_broker and self._run.topology.broker and not self._warned:
            self._warned = True
            self._display.say(SLOW_BROKER)
        if advanced.steps > self.totals.steps:
            self.totals.steps = advanced.steps
            self.totals.train_return = advanced.train_return if advanced.HasField("train_return") else None
            self.totals.completions = rate_and_time(advanced.completions)
            await self._checkpoint()

    async def _checkpoint(self) -> None:
        """Taken before learning, which a resume repeats, so that an interruption there costs no real step."""
        moment, acknowledged = pb.Moment(steps=self.totals.steps), []

        async def save(name: str) -> None:
            with suppress(Unavailable):
                await self._team.ask(name, MemberStub, "Checkpoint", moment)
                acknowledged.append(name)

        server = self._team.ask_server(MemberStub, "Checkpoint", moment)
        await all_or_nothing(server, *map(save, self._team.presence.up))
        self.totals.checkpointed = acknowledged
        saved = {"totals": self._timed().model_dump_json().encode(), "equilibrium": self._team.equilibrium}
        self._run.checkpoints.save(moment.steps, {key: np.frombuffer(data, np.uint8) for key, data in saved.items()})

    async def _learn(self, steps: int) -> int:
        """Fit if a cycle ends here, and fetch the policies. Returns how many agents took part."""
        if steps == self._run.topology.steps:
            self._team.presence.wait_again(time.monotonic())  # the last chance for their data and their policies
        for _ in range(ATTEMPTS):
            self._enter("gossip")
            members = await self._team.settled()
            began = time.monotonic()
            try:
                if learns := self._schedule.learns_at(steps):
                    await self._fit(members, steps)
                self._enter("improve")
                if not self._run.topology.is_game:
                    meetings = self._consensus.meetings(steps) if learns else dict.fromkeys(members, pb.Meeting())
                    self.totals.record_traffic(await all_or_nothing(*map(self._improve, meetings, meetings.values())))
                elif learns:
                    await self._find_equilibrium(members, steps)
                return len(members)
            except Unavailable as error:
                cause = str(error)
                if time.monotonic() - began >= self._run.topology.timeouts.phase:
                    raise Failure(f"{self.phase} took longer than timeouts.phase: {cause}") from None
                self._display.note(f"learning at step {steps} starts again: {cause}")
                await asyncio.sleep(2 * BEAT_SECONDS)  # for the heartbeats to show who is down
        raise Failure(f"learning at step {steps} failed {ATTEMPTS} times; the last cause: {cause}")

    async def _fit(self, members: list[str], steps: int) -> None:
        await self._consensus.convene(members)
        meetings = self._consensus.meetings(steps)
        calls = (self._team.ask(name, AgentStub, "Fit", meetings[name]) for name in members)
        reports = dict(zip(members, await all_or_nothing(*calls), strict=True))
        for name in self.totals.shrunken_logs(reports):
            self._display.say(f"warning: {name} has lost transitions; has its --state folder changed?")
        self.totals.record_fit(reports, self._consensus.assignment)

    async def _improve(self, name: str, meeting: pb.Meeting) -> pb.Traffic:
        improved: pb.Improved = await self._team.ask(name, AgentStub, "Improve", meeting)
        self.totals.updates += improved.updates
        if improved.policy and improved.policy != self._policies.get(name):
            self._policies[name] = improved.policy
            self._run.write_policy(name, improved.policy)
        return improved.traffic

    async def _find_equilibrium(self, members: list[str], steps: int) -> None:
        async def ask(name: str, method: str, game: pb.Game) -> Any:
            return await self._team.ask(name, AgentStub, method, game)

        team, players = self._team, [name for name in members if self.totals.logged[name]]
        before = Equilibrium.from_bytes(team.equilibrium) if team.equilibrium else Equilibrium.pure({})
        if players:
            found = await Search(ask, self._run.topology, players, steps).run(before)
            team.equilibrium, self.totals.gaps = found.equilibrium.to_bytes(), found.gaps
            self.totals.updates += found.updates
            self._run.write_equilibrium(team.equilibrium)
            await all_or_nothing(*(ask(name, "Adopt", pb.Game(equilibrium=team.equilibrium)) for name in members))

    async def _evaluate(self) -> pb.Returns:
        self._enter("evaluate")
        policies = pb.Policies(policies=self._policies, equilibrium=self._team.equilibrium)
        evaluation: pb.Returns = await self._team.ask_server(EnvironmentStub, "Evaluate", policies)
        self._run.write_replay(evaluation.replay)
        return evaluation

    def _load(self, steps: int) -> Totals:
        return Totals.model_validate_json(self._run.checkpoints.load(steps)["totals"].tobytes())

    def _enter(self, phase: str) -> None:
        self._timed()
        self.phase = phase

    def _timed(self) -> Totals:
        now = time.monotonic()
        self.totals.record_time(self.phase, now - self._clock)
        self._clock = now
        return self.totals
