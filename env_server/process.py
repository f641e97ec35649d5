"""The environment server as a process: episodes and the barrier, put on gRPC and MQTT."""

import asyncio
import statistics
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import grpc

from env_server.barrier import Barrier
from env_server.environment import Environment
from env_server.episodes import Episodes
from env_server.evaluation import evaluate
from env_server.guard import Guard
from ogmarl import rpc
from ogmarl.arrays import Array, Arrays
from ogmarl.codec import encode_array
from ogmarl.equilibrium import Equilibrium
from ogmarl.errors import BadPeer, Failure
from ogmarl.launch import Launch, Ready
from ogmarl.member import Member
from ogmarl.mqtt import KEEPALIVE, action_topic, percept_topic, state_topic
from ogmarl.names import identity
from ogmarl.policy import Policy
from ogmarl.v1 import control_pb2 as pb
from ogmarl.v1.control_pb2_grpc import add_EnvironmentServicer_to_server
from ogmarl.v1.step_pb2 import Action, Percept, State, Transition

REPEAT_SECONDS = 0.25
CHECKPOINT_SECONDS = 30  # an Advance ends early after this long, so that its steps are checkpointed
DELAYED_ACK_SECONDS = 0.04  # what a step takes when the broker leaves Nagle's algorithm on


class EnvServer(Member):
    _episodes: Episodes

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self._guard = Guard()
        self._evaluation: Environment | None = None
        self._roster = pb.Roster()
        self._barrier = Barrier({}, {})
        self._news = asyncio.Event()
        self._sequence = 0
        self._waits: deque[float] = deque(maxlen=25)
        self._advancing: asyncio.Task[None] | None = None

    def register(self, server: grpc.aio.Server) -> None:
        add_EnvironmentServicer_to_server(self, server)  # type: ignore[arg-type]

    async def enter(self, settings: pb.Settings, folder: Path, rollback: int | None) -> pb.Joined:
        environment = await self._build()
        self._episodes = episodes = Episodes(environment, self.topology)
        if saved := self.checkpoints.latest():
            await self._guard.run("the replay", lambda: episodes.restore(saved), self.topology.timeouts.phase)
        self.steps, self._roster = episodes.steps, pb.Roster()
        names = {action_topic(settings.session, identity(name)): name for name in self.topology.names}

        def receive(topic: str, answer: Action) -> None:
            if topic not in names:
                raise BadPeer(f"{topic} is no agent's topic for actions")
            self._barrier.receive(names[topic], answer)
            if self._barrier.is_open(self._roster.absent):
                self._news.set()

        self.run_in_background(self.connection.serve(list(names), Action, receive))
        return pb.Joined(spaces={name: spaces.model_dump_json() for name, spaces in environment.spaces.items()})

    async def snapshot(self) -> Arrays:
        return self._episodes.snapshot()

    async def leave(self) -> None:
        if self._advancing:
            self._advancing.cancel()
        instances, self._evaluation = [self._episodes.environment, self._evaluation], None
        for instance in filter(None, instances):
            await self._guard.run("the end", instance.close, min(5, self.topology.timeouts.step))

    def hear(self, roster: pb.Roster) -> None:
        if roster != self._roster:
            self._roster = roster
            self._news.set()

    @rpc.command
    async def Advance(self, moment: pb.Moment) -> pb.Advanced:
        self.require_session()
        # A call that is cut off must not lose a step, so the work goes on, and a repeated call awaits it.
        if not self._advancing or self._advancing.done():
            self._advancing = asyncio.create_task(self._advance(moment.steps))
        await asyncio.shield(self._advancing)
        slow = len(self._waits) == self._waits.maxlen and statistics.median(self._waits) > DELAYED_ACK_SECONDS
        episodes = self._episodes
        return pb.Advanced(
            steps=self.steps, train_return=episodes.train_return, slow_broker=slow, completions=episodes.completions
        )

    @rpc.command
    async def Evaluate(self, request: pb.Policies) -> pb.Returns:
        self.require_session()
        policies = {name: Policy.from_bytes(data) for name, data in request.policies.items()}
        team = Equilibrium.from_bytes(request.equilibrium) if request.equilibrium else Equilibrium.pure(policies)
        self._evaluation = environment = self._evaluation or await self._build(self._episodes.environment)
        return await self._guard.run(
            "the evaluation",
            lambda: evaluate(environment, team, self.topology, self._guard.progress),
            self.topology.timeouts.step,
        )

    async def _build(self, first: Environment | None = None) -> Environment:
        topology, folder = self.topology, self.launch.folder
        return await self._guard.run("the start", lambda: Environment(topology, folder, first), topology.timeouts.start)

    async def _advance(self, until: int) -> None:
        """The last percepts ask for no action: the next one is chosen after the agents have learned."""
        episodes, timeout = self._episodes, self.topology.timeouts.step
        actions: Arrays | None = None
        due = time.monotonic() + CHECKPOINT_SECONDS

        def turn() -> tuple[dict[str, Transition], Arrays, Array | None]:
            last = {} if actions is None else episodes.step(actions)
            going_on = episodes.steps < until and not self._roster.pause and time.monotonic() < due
            return (last, episodes.observe() if going_on else {}, episodes.environment.state() if going_on else None)

        while True:
            last, observations, state = await self._guard.run(f"step {episodes.steps + 1}", turn, timeout)
            if state is not None:
                shared = State(session=self.session, episode=episodes.episode, step=episodes.steps)
                shared.state = encode_array(state)
                self.connection.publish(state_topic(self.session), shared)
            self.steps = episodes.steps
            actions = await self._ask(last, observations)
            if actions is None or not observations:
                return

    async def _ask(self, last: dict[str, Transition], observations: Arrays) -> Arrays | None:
        """Send each agent its percept until all that are present have answered, or a pause ends the wait."""
        self._sequence += 1
        percepts = {
            name: Percept(
                session=self.session,
                sequence=self._sequence,
                episode=self._episodes.episode,
                step=self.steps,
                observation=encode_array(observations[name]) if name in observations else None,
                last=last.get(name),
            )
            for name in last | observations
        }
        self._barrier = barrier = Barrier(percepts, self._episodes.environment.spaces)
        began, timeouts = time.monotonic(), self.topology.timeouts
        while not barrier.is_open(self._roster.absent):
            if self._roster.pause and set(barrier.unanswered) <= set(self._roster.down):
                return None
            if time.monotonic() - began > timeouts.rejoin + timeouts.outage + 2 * KEEPALIVE:
                silent = self.connection.trouble or f"no answer from {', '.join(barrier.unanswered)} through the broker"
                raise Failure(f"at step {self.steps + 1}: {silent}")
            for name, percept in barrier.unanswered.items():
                self.connection.publish(percept_topic(self.session, identity(name)), percept)
            self._news.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(REPEAT_SECONDS):
                    await self._news.wait()
        self._waits.append(time.monotonic() - began)
        return barrier.actions


def serve(launch: Launch, ready: Ready) -> None:
    asyncio.run(EnvServer(launch).serve(ready))
