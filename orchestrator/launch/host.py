"""A machine on which the orchestrator starts processes, through a supervisor."""

import asyncio
import json
import os
import resource
import signal
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ogmarl import limits
from ogmarl.errors import Failure
from ogmarl.runtime.launch import SAFE_STOP_SECONDS, Launch


def check_open_files(agents: int) -> None:
    """Past the limit, gRPC aborts or hangs without a word."""
    needed, (limit, _) = 64 + 3 * agents, resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= limit < needed:
        raise Failure(f"{agents} agents need {needed} open files, and the limit is {limit}; raise it with `ulimit -n`")


@dataclass
class Child:
    label: str
    log: Path
    grace: float
    pid: int | None = None
    report: Any = None
    ending: str = ""  # how it ended
    ready: asyncio.Event = field(default_factory=asyncio.Event)
    ended: asyncio.Event = field(default_factory=asyncio.Event)

    def end(self, how: str) -> None:
        self.ending = how
        self.ended.set()
        self.ready.set()

    def obituary(self) -> str:
        """How it ended, and the last that it said."""
        lines = self.log.read_text(errors="replace").splitlines() if self.log.exists() else []
        last = f": {lines[-1].removeprefix('error: ')}" if lines and "status" in self.ending else ""
        return f"{self.label} {self.ending}{last}"


class Host:
    def __init__(self, address: str, supervisor: asyncio.subprocess.Process, is_local: bool) -> None:
        self.address, self._supervisor, self._is_local = address, supervisor, is_local
        self._children: list[Child] = []

    @classmethod
    @asynccontextmanager
    async def open(cls, address: str = "127.0.0.1", prefix: Sequence[str] = ()) -> AsyncIterator[Host]:
        """No process that the host starts outlives the block. `prefix` is a command that runs another there."""
        supervisor = await asyncio.create_subprocess_exec(
            *prefix,
            *(
                sys.executable,
                "-P",
                "-m",
                "orchestrator.launch.supervisor",
            ),  # -P: a user's agent.py must not shadow ours
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the orchestrator, which saves first
            limit=limits.MESSAGE_BYTES,
        )
        host = cls(address, supervisor, is_local=not prefix)
        listening = asyncio.create_task(host._listen())
        try:
            yield host
        finally:
            assert supervisor.stdin
            supervisor.stdin.close()
            _, pending = await asyncio.wait([listening], timeout=5 + SAFE_STOP_SECONDS)
            if pending:
                with suppress(ProcessLookupError):
                    supervisor.kill()
            await supervisor.wait()

    async def start(self, role: str, launch: Launch, log: Path, timeout: float, preload: Sequence[str] = ()) -> Child:
        """Returns once the process has reported, or ended. Secrets travel on the pipe, never in arguments."""
        child = Child(launch.name or launch.identity, log, launch.grace)
        request = {"id": len(self._children), "role": role, "preload": preload, "log": str(log.absolute())}
        self._children.append(child)
        if self._supervisor.returncode is not None:
            raise Failure(f"the supervisor of the processes on {self.address} has died")
        assert self._supervisor.stdin
        self._supervisor.stdin.write(json.dumps(request | {"launch": launch.model_dump_json()}).encode() + b"\n")
        try:
            await asyncio.wait_for(child.ready.wait(), timeout)
        except TimeoutError:
            raise Failure(f"{child.label} did not start within {timeout:g} s (see timeouts)") from None
        return child

    async def _listen(self) -> None:
        assert self._supervisor.stdout
        async for line in self._supervisor.stdout:
            event = json.loads(line)
            child = self._children[event["id"]]
            if "exit" not in event:
                child.report, child.pid = event["ready"], event["pid"]
                child.ready.set()
            elif event["exit"] < 0:
                child.end(f"was killed by {signal.Signals(-event['exit']).name}")
            else:
                child.end(f"exited with status {event['exit']}")
        for child in self._children:
            if not child.ending:
                # One that is frozen or stuck cannot notice for itself. One with a grace must not be cut short.
                if self._is_local and child.pid and not child.grace:
                    with suppress(ProcessLookupError):
                        os.killpg(child.pid, signal.SIGKILL)
                child.end("ended with its supervisor")
