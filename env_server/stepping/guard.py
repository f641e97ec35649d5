"""Runs the user's environment on a thread of its own, so that a hang is noticed and its place is named."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ogmarl.contract.topology import Topology
from ogmarl.errors import EnvironmentFailed
from ogmarl.runtime.concurrency import Worker

BUSY_SECONDS, URGENT_SECONDS = 2, 8


class Guard:
    def __init__(self, topology: Topology) -> None:
        self._worker, self._topology = Worker(), topology
        self._place, self._since = "", 0.0
        self.waits_for_reset = False

    def progress(self, place: str = "") -> None:
        """Say where a job has got to, which starts its deadline afresh."""
        self._place, self._since = place or self._place, time.monotonic()

    @contextmanager
    def resetting(self) -> Iterator[None]:
        """A person may do a physical reset, so it has a deadline of its own."""
        self.waits_for_reset = self._topology.env.physical
        try:
            yield
        finally:
            self._since, self.waits_for_reset = time.monotonic(), False

    async def run[T](self, place: str, job: Callable[[], T], timeout: float) -> T:
        self.progress(place)
        result, reset = asyncio.wrap_future(self._worker.submit(job)), self._topology.timeouts.reset
        try:
            while not result.done():
                allowed, key = (reset, "timeouts.reset") if self.waits_for_reset else (timeout, "timeouts")
                if (left := self._since + allowed - time.monotonic()) <= 0:
                    raise EnvironmentFailed(
                        f"the environment hung: no answer in {allowed:g} s (see {key}). It is here:\n"
                        + self._worker.stack()
                    )
                await asyncio.wait([result], timeout=min(left, timeout, reset))
            return result.result()
        except EnvironmentFailed as error:
            raise EnvironmentFailed(f"at {self._place}, {error}") from None
        finally:
            result.cancel()

    async def run_urgently(self, place: str, job: Callable[[], None]) -> None:
        """On another thread, if the usual one is stuck or waits for a person."""
        try:
            await asyncio.wait_for(self._worker.run(lambda: None), 0.1 if self.waits_for_reset else BUSY_SECONDS)
        except TimeoutError:
            self._worker, self.waits_for_reset = Worker(), False
        await self.run(place, job, URGENT_SECONDS)
