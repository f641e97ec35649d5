"""Awaiting several things with none left running afterwards, and awaiting blocking work."""

import asyncio
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any


@contextmanager
def _tasks[T](work: tuple[Awaitable[T], ...]) -> Iterator[list[asyncio.Future[T]]]:
    tasks: list[asyncio.Future[T]] = [asyncio.ensure_future(item) for item in work]
    try:
        yield tasks
    finally:
        for task in tasks:
            if not task.cancel() and not task.cancelled():
                task.exception()  # only the first failure is reported


async def all_or_nothing[T](*work: Awaitable[T]) -> list[T]:
    """Every result, or the first failure."""
    with _tasks(work) as tasks:
        return await asyncio.gather(*tasks)


async def first_of[T](*work: Awaitable[T]) -> T:
    """The result or failure of whichever ends first. A tie goes to the earlier argument."""
    with _tasks(work) as tasks:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task.done()).result()


def ending_signals() -> list[signal.Signals]:
    """Those that ask a process to save and end. A closed terminal does, unless under nohup."""
    return [signal.SIGINT, signal.SIGTERM] + [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)


class Worker:
    """One thread that takes jobs in order. Unlike an executor's, it cannot keep the process from exiting."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def submit[T](self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put((job, future))
        return future

    async def run[T](self, job: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self.submit(job))

    def stack(self) -> str:
        """Where the current job is, as a traceback."""
        frames = traceback.extract_stack(sys._current_frames()[self._thread.ident or 0])
        return "".join(traceback.format_list(frames[4:])).rstrip()

    def _work(self) -> None:
        while True:
            job, future = self._jobs.get()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except Exception as error:
                    future.set_exception(error)
