"""Forks one machine's processes from a single warm interpreter, and ends them when its input closes.

Input closes however the orchestrator ends, SIGKILL included. Requests and events are lines of JSON.
"""

import gc
import json
import multiprocessing
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

from ogmarl.contract.entry_points import load_role
from ogmarl.errors import reported
from ogmarl.runtime.launch import Launch


def _child(request: dict[str, Any], launch: Launch, serve: Any, events: int) -> None:
    os.setpgid(0, 0)  # whatever the environment starts belongs to this group, and ends with it
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    log = os.open(request["log"], os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    os.dup2(log, 1)
    os.dup2(log, 2)
    sys.stdout = sys.stderr  # a user's print() then reaches the log a line at a time

    def end_with_supervisor() -> None:
        wait([multiprocessing.parent_process().sentinel])  # type: ignore[union-attr]
        if launch.grace:
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(launch.grace)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=end_with_supervisor, daemon=True).start()
    with reported():
        serve(launch, lambda ready: _tell(events, id=request["id"], ready=ready, pid=os.getpid()))


def _tell(events: int, **event: Any) -> None:
    with suppress(BrokenPipeError):
        os.write(events, json.dumps(event).encode() + b"\n")


def _fork(request: dict[str, Any], launch: Launch, events: int) -> BaseProcess:
    serve = [load_role(role) for role in (*request["preload"], request["role"])][-1]
    gc.freeze()  # or the collector would copy the shared pages into each child
    child = multiprocessing.get_context("fork").Process(target=_child, args=(request, launch, serve, events))
    child.start()
    return child


def _reap(child: BaseProcess) -> int | None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid or 0, signal.SIGKILL)
    child.kill()
    child.join()
    return child.exitcode


def main() -> None:
    events = os.dup(1)
    os.dup2(2, 1)
    children: dict[int, BaseProcess] = {}
    graces: dict[int, float] = {}
    unread = b""
    try:
        while True:
            # A grandchild can hold a sentinel open, so look at the children now and then in any case.
            ready = wait([0, *(child.sentinel for child in children.values())], timeout=0.5)
            for number, child in list(children.items()):
                if child.sentinel in ready or not child.is_alive():
                    _tell(events, id=number, exit=_reap(children.pop(number)))
            if 0 in ready:
                if not (data := os.read(0, 1 << 20)):
                    return
                *lines, unread = (unread + data).split(b"\n")
                for request in map(json.loads, lines):
                    launch = Launch.model_validate_json(request["launch"])
                    children[request["id"]], graces[request["id"]] = _fork(request, launch, events), launch.grace
    finally:
        for number in sorted(children, key=graces.__getitem__):
            if graces[number]:
                children[number].terminate()
                wait([children[number].sentinel], graces[number])
            _reap(children[number])


if __name__ == "__main__":
    with reported():
        main()
