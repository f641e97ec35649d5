"""One seed of one case: its folder, and what the product's commands cost in it."""

import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

Figures = dict[str, float]
SAMPLING = 0.05  # the most of a core that watching memory may take


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """Of one call, in this process, after one to warm up."""
    work()
    began = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - began) / repeats


@dataclass(frozen=True)
class Trial:
    seed: int
    folder: Path
    overrides: Sequence[str] = ()

    def write(self, **keys: Any) -> None:
        """As topology.yaml. JSON is YAML too."""
        topology = {"env": "goal-collection", "agents": 5, "graph": "cycle", "seed": self.seed} | keys
        (self.folder / "topology.yaml").write_text(json.dumps(topology))
        with suppress(FileExistsError):
            (self.folder / "benchmarks").symlink_to(Path(__file__).parent)

    def run(self, *arguments: str, out: str = "run") -> Figures:
        overrides = [word for override in self.overrides for word in ("--set", override)]
        return self.measure("orchestrator", "run", "topology.yaml", "--out", out, *overrides, *arguments)

    def measure(self, program: str, *arguments: str) -> Figures:
        """Over all its processes. Memory is the peak of the summed PSS, sampled at up to 2 Hz."""
        began, cpu, peak, pause = time.monotonic(), _children_cpu(), 0, 0.5
        command = [Path(sys.executable).with_name(program), *arguments]
        process = psutil.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                process.wait(pause)
            with suppress(psutil.Error):
                since = time.process_time()
                peak = max(peak, sum(p.memory_full_info().pss for p in [process, *process.children(recursive=True)]))
                pause = max(0.5, (time.process_time() - since) / SAMPLING)
        if process.wait():
            raise SystemExit(f"{program} {' '.join(arguments)} failed in {self.folder}")
        return {"wall_s": time.monotonic() - began, "cpu_s": _children_cpu() - cpu, "memory_mb": peak / 1e6}
