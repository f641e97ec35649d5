"""Runs the user's environment on a thread of its own, so that a hang is noticed and its place is named."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

from ogmarl.concurrency import Worker
from ogmarl.errors import EnvironmentFailed

T = TypeVar("T")


class Guard:
    def __init__(self) -> None:
        self._worker = Worker()
        self._place, self._since = "", 0.0

    def progress(self, place: str) -> None:
        """Say where a job has got to, which starts its deadline afresh."""
        self._place, self._since = place, time.monotonic()

    async def run(self, place: str, job: Callable[[], T], timeout: float) -> T:
        self.progress(place)
        task = asyncio.ensure_future(self._worker.run(job))
        try:
            while not task.done():
                left = self._since + timeout - time.monotonic()
                if left <= 0:
                    raise EnvironmentFailed(
                        f"the environment hung: no answer in {timeout:g} s (see timeouts). It is here:\n"
                        + self._worker.stack()
                    )
                await asyncio.wait([task], timeout=left)
            return task.result()
        except EnvironmentFailed as error:
            raise EnvironmentFailed(f"at {self._place}, {error}") from None
        finally:
            task.cancel()
