"""The wall time, CPU time and memory of `orchestrator run`, over all its processes."""

import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_run(folder: Path, arguments: list[str]) -> dict[str, float]:
    """Runs topology.yaml in `folder` into `folder`/run. Memory is the peak of the summed PSS, sampled at 2 Hz."""
    command = [Path(sys.executable).with_name("orchestrator"), "run", "topology.yaml", "--out", "run", *arguments]
    began, cpu, peak = time.monotonic(), _children_cpu(), 0
    process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_full_info().pss for p in [process, *process.children(recursive=True)]))
            process.wait(0.5)
    if process.wait():
        raise SystemExit(f"the run in {folder} failed")
    return {"wall_s": time.monotonic() - began, "cpu_s": _children_cpu() - cpu, "memory_mb": peak / 1e6}
