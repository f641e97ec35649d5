"""Slurm: the nodes of the allocation that this process runs in, and a sweep as a job array."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence

from ogmarl.errors import BadInput, Failure
from orchestrator.runfolder import RunFolder


def allocation() -> list[tuple[str, list[str]]]:
    """For each node, its address and the command that runs a program on it."""
    if not (nodes := os.environ.get("SLURM_JOB_NODELIST")):
        raise BadInput("--slurm needs an allocation; run this under salloc or sbatch")
    listing = subprocess.run(
        ["sinfo", "--Node", "--noheader", f"--nodes={nodes}", "--format=%N %o"],
        capture_output=True,
        text=True,
        timeout=60,
    )
    addresses = dict(line.split() for line in listing.stdout.splitlines())
    if not addresses:
        raise Failure(f"sinfo does not list the nodes {nodes}: {listing.stderr.strip()}")
    # One task with all of the job's processors on that node, which its processes then share.
    srun = ["srun", "--quiet", "--overlap", "--whole", "--cpu-bind=none", "--nodes=1", "--ntasks=1"]
    return [(address, [*srun, f"--nodelist={node}"]) for node, address in addresses.items()]


def run_array(runs: Sequence[RunFolder]) -> None:
    """One task on one node for each run. Returns when all have ended. sbatch's own variables set the rest."""
    if not shutil.which("sbatch"):
        raise BadInput("--slurm needs sbatch; run this on a node that can submit jobs")
    folders = " ".join(shlex.quote(str(run.path.absolute())) for run in runs)
    script = f"""#!/bin/bash
#SBATCH --job-name=ogmarl --nodes=1 --ntasks=1 --output=/dev/null
runs=({folders})
run=${{runs[SLURM_ARRAY_TASK_ID]}}
mkdir -p "$run/logs"
exec {shlex.quote(sys.executable)} -P -m orchestrator resume "$run" >>"$run/logs/sweep.log" 2>&1
"""
    print("Waiting for the job array. It goes on if you leave; the same command then writes the report.", flush=True)
    subprocess.run(["sbatch", "--wait", f"--array=0-{len(runs) - 1}", "--cpus-per-task=2"], input=script, text=True)
