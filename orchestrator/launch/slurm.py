"""Slurm: the nodes of the allocation that this process runs in, and a sweep as a job array."""

import hashlib
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from ogmarl.errors import BadInput, Failure, say


def _ask(*command: str, script: str = "") -> str:
    env = {key: value for key, value in os.environ.items() if not key.startswith(("SQUEUE_", "SINFO_"))}  # filters
    try:
        done = subprocess.run(command, input=script, env=env, capture_output=True, text=True, timeout=120, check=True)
        return done.stdout
    except FileNotFoundError:
        raise BadInput(f"--slurm needs {command[0]}; run this on a node of the cluster") from None
    except subprocess.CalledProcessError as error:
        raise Failure(f"{command[0]} failed: {error.stderr.strip()}") from None
    except subprocess.TimeoutExpired as error:
        raise Failure(f"{command[0]} gave no answer in {error.timeout:g} s") from None


def allocation() -> list[tuple[str, list[str]]]:
    """For each node, its address and the command that runs a program on it."""
    if not (nodes := os.environ.get("SLURM_JOB_NODELIST")):
        raise BadInput("--slurm needs an allocation; run this under salloc or sbatch")
    listing = _ask("sinfo", "--all", "--Node", "--noheader", f"--nodes={nodes}", "--format=%N %o")
    addresses = dict(line.split() for line in listing.splitlines())
    if not addresses:
        raise Failure(f"sinfo does not list the nodes {nodes}")
    # One task with all of the job's processors on that node, which its processes then share.
    srun = ["srun", "--quiet", "--export=ALL", "--overlap", "--whole", "--cpu-bind=none", "--nodes=1", "--ntasks=1"]
    return [(address, [*srun, f"--nodelist={node}"]) for node, address in addresses.items()]


class JobArray:
    """The tasks of the sweep in one folder, found again by their name."""

    def __init__(self, folder: Path) -> None:
        self._name = f"ogmarl-{hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:12]}"

    def submit(self, runs: Sequence[Path], jobs: int | None) -> None:
        """One task on one node for each run. sbatch's own variables set the rest."""
        script = f"""#!/bin/bash
#SBATCH --nodes=1 --ntasks=1 --cpus-per-task=2 --output=/dev/null
runs=({" ".join(shlex.quote(str(run.absolute())) for run in runs)})
run=${{runs[SLURM_ARRAY_TASK_ID]}}
mkdir -p "$run/logs"
exec {shlex.quote(sys.executable)} -P -m orchestrator resume "$run" >>"$run/logs/sweep.log" 2>&1
"""
        tasks = f"0-{len(runs) - 1}%{jobs or len(runs)}"
        say(_ask("sbatch", f"--job-name={self._name}", f"--array={tasks}", script=script).rstrip())

    def wait(self) -> None:
        pause, said = 1.0, 0
        while left := len(
            _ask("squeue", "--all", "--noheader", "--array", f"--name={self._name}", "--format=%i").split()
        ):
            if left != said:
                say(f"Waiting for {(said := left)} runs. If you leave, they go on; give the same command later.")
            time.sleep(pause := min(1.1 * pause, 30))
