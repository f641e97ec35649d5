"""The product's commands, run as users run them."""

import itertools
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

BIN = Path(sys.executable).parent
# A model and policies so small that a run is nearly all plumbing.
TINY = {
    "env": "goal-collection",
    "agents": 3,
    "graph": "path",
    "steps": 50,
    "model": {"reward": "known"},
    "policy": {"width": 8, "effort": 0.01},
    "evaluate": {"episodes": 1},
}


# Below the ports that the system hands out, and a stretch for each pytest worker, so that nobody else takes one.
PORTS = itertools.count(20_000 + 1000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw9")[2:]))


def free_port():
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", next(PORTS))) as server:
            return server.getsockname()[1]


def wait_until(condition, what, timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Started(psutil.Popen):
    @property
    def output(self):
        return self.log.read_text()

    def says(self, words):
        wait_until(lambda: words in self.output or self.poll() is not None, words)
        assert words in self.output

    def finish(self, status=0, timeout=300):
        assert self.wait(timeout) == status, self.output
        return self.output


class Commands:
    """Runs commands in one folder, and ends whatever it started."""

    def __init__(self, folder):
        self.folder, self._started = folder, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            with suppress(psutil.NoSuchProcess):
                process.kill()
                process.wait(10)

    def topology(self, name="topology.yaml", **changes):
        """JSON is YAML too."""
        (self.folder / name).write_text(json.dumps(TINY | changes, indent=1))
        return name

    def with_environments(self):
        shutil.copy(Path(__file__).with_name("lab.py"), self.folder)
        return self

    def start(self, program, *arguments, prefix=(), **options):
        log = self.folder / f"output-{len(self._started)}.txt"
        with log.open("w") as file:
            command = [*prefix, str(BIN / program), *map(str, arguments)]
            process = Started(command, cwd=self.folder, stdout=file, stderr=subprocess.STDOUT, **options)
        process.log = log
        self._started.append(process)
        return process

    def orchestrator(self, *arguments, status=0):
        return self.start("orchestrator", *arguments).finish(status)

    def metrics(self, run="run"):
        path = self.folder / run / "metrics.jsonl"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def returns(self, run="run"):
        return [(row["steps"], row["train_return"], row["agent_returns"]) for row in self.metrics(run)]

    def journal(self, event=None):
        """Of `lab:Robots`."""
        path = self.folder / "journal"
        entries = [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []
        return [entry for entry in entries if event in (None, entry["event"])]

    def exported_log(self, name="agent_0", run="run"):
        path = self.folder / f"log-{len(self._started)}.npz"
        self.start("agent", "export", run, "--name", name, "--out", path).finish()
        return dict(np.load(path))

    def status(self, run="run"):
        path = self.folder / run / "status.json"
        return json.loads(path.read_text()) if path.exists() else {"steps": 0, "phase": "start", "agents": []}

    def reach(self, steps, run="run", phase=None):
        def reached():
            now = self.status(run)
            return now["steps"] >= steps and phase in (None, now["phase"]) and now

        return wait_until(reached, f"step {steps}")

    def agent_process(self, index, run="run"):
        return psutil.Process(self.status(run)["agents"][index]["pid"])
