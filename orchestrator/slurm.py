"""The nodes of the Slurm allocation that this process runs in."""

import os
import subprocess

from ogmarl.errors import BadInput, Failure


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
