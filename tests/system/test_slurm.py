"""A real Slurm of two nodes, inside one network namespace."""

import os
import secrets
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.commands import BIN, wait_until
from tests.support.network import Network

CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoCtldInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 Port=17001 CPUs=2
NodeName=n2 NodeHostname={host} NodeAddr=127.0.0.1 Port=17002 CPUs=2
PartitionName=all Nodes=n1,n2 Default=YES State=UP
"""


@pytest.fixture
def on_cluster(commands):
    """Starts a command where it can submit jobs."""
    with Network(["cluster"]) as network, tempfile.TemporaryDirectory() as scratch:
        folder, inside = Path(scratch), network.on("cluster")
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(secrets.token_bytes(128))
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, host=socket.gethostname().split(".")[0]))
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # unused; v2 would need systemd
        env = os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}

        def start(*command):
            return commands.start(*command, prefix=inside, env=env)

        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        start("/usr/sbin/munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists, "munge")
        start("/usr/sbin/slurmctld", "-D")
        for node in ("n1", "n2"):
            start("/usr/sbin/slurmd", "-D", "-N", node)

        def idle():
            return subprocess.run([*inside, "sinfo", "-h", "-o", "%D %t"], env=env, capture_output=True).stdout

        wait_until(lambda: idle() == b"2 idle\n", "the nodes")
        yield start
        subprocess.run([*inside, "scancel", "--me"], env=env, check=True)


def test_a_sweep_runs_as_a_job_array(commands, on_cluster):
    commands.topology(agents=1, steps=25)
    out = "it's a $weep"
    on_cluster("orchestrator", "sweep", "topology.yaml", "--seeds", "0,1", "--out", out, "--slurm").finish()
    assert [commands.metrics(f"{out}/seed={seed}")[-1]["steps"] for seed in (0, 1)] == [25, 25]
    assert "2 of 2" in (commands.folder / out / "report.html").read_text()


def test_a_topology_runs_to_the_end_on_two_nodes(commands, on_cluster):
    assert "needs an allocation" in commands.orchestrator("run", commands.topology(steps=300), "--slurm", status=2)
    job = on_cluster(
        "/usr/bin/salloc", "--nodes=2", BIN / "orchestrator", "run", "topology.yaml", "--slurm", "--out=run"
    )
    commands.reach(1)
    assert {commands.agent_process(i).environ()["SLURMD_NODENAME"] for i in range(3)} == {"n1", "n2"}
    job.finish()

    assert (commands.metrics()[-1]["steps"], commands.metrics()[-1]["agents_up"]) == (300, 3)
    assert "u'agent.agent_2'" in (commands.folder / "run/logs/broker.log").read_text()
    assert not list((commands.folder / "run").rglob("*.pem"))
