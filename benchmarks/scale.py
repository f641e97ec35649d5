"""Large teams, and the bytes that gossip takes."""

import asyncio
import time

import numpy as np

from agent.gossip.exchange import Exchange, Gossiper
from agent.model.gp.basis import Basis
from agent.model.gp.evidence import best_noise
from agent.model.gp.features import InducingPoints
from agent.model.gp.posterior import Posterior
from agent.model.gp.statistics import Statistics
from agent.model.kernel import Kernel
from agent.model.moments import Moments
from benchmarks.trial import Figures, Trial
from env_server.adapters.environment import Environment
from ogmarl.arrays import Array
from ogmarl.contract.graph import Network
from ogmarl.contract.meetings import assign
from ogmarl.contract.topology import Topology
from ogmarl.tasks import shipped_kernels
from ogmarl.v1.control_pb2 import Meeting
from orchestrator.results.runfolder import RunFolder

PAPERS_MESSAGES = 1000  # 100 rounds on a five-cycle


def random_basis(rng: np.random.Generator, points: int, inputs: int) -> Basis:
    theta = {
        "log_weights": np.zeros(1),
        "points.0": rng.normal(size=(points, inputs)),
        "log_lengths.0": np.zeros(inputs),
    }
    return Basis(np.zeros(inputs), np.ones(inputs), (InducingPoints("matern", list(range(inputs))),), theta)


def processes(trial: Trial) -> Figures:
    figures = {}
    for count in (8, 64):
        trial.write(agents=count, steps=25)
        cost = trial.run(out=f"run-{count}")
        figures |= {f"cpu_per_agent_{count}_s": cost["cpu_s"] / count, f"memory_{count}_mb": cost["memory_mb"]}
    return figures | {"cpu_ratio": figures["cpu_per_agent_64_s"] / figures["cpu_per_agent_8_s"]}


def thousand(trial: Trial) -> Figures:
    """1,000 agents with 50 features, through the agents' own executor. The error is relative, at the worst agent."""
    rng, figures = np.random.default_rng(trial.seed), {}
    basis, x, points = random_basis(rng, 50, 3), rng.normal(size=(1000, 20, 3)), rng.normal(size=(100, 3))
    own = [Statistics.of(basis, rows, np.sin(rows[:, :1])).pack() for rows in x]
    pooled = Statistics.of(basis, x.reshape(-1, 3), np.sin(x.reshape(-1, 3)[:, :1]))

    def predicted(statistics: Statistics) -> Array:
        posterior = Posterior(basis, statistics, noise)
        return np.stack([posterior.mean(points), posterior.variance(points)])

    noise = best_noise(pooled)
    central = predicted(pooled)
    for graph in ("cycle", "grid", "expander"):
        topology, began = Topology(env="goal-collection", agents=len(own), graph=graph), time.monotonic()
        meetings = assign([Network.of(topology)], topology.gossip).requests
        figures[f"plan_{graph}_s"] = time.monotonic() - began
        errors = [abs(predicted(Statistics.unpack(sums, 50)) - central) for sums in asyncio.run(_gossip(meetings, own))]
        figures[f"error_{graph}"] = (np.max(errors, axis=(0, 2, 3)) / abs(central).max(axis=(1, 2))).max()
    return figures


async def _gossip(meetings: dict[str, Meeting], vectors: list[Array]) -> list[Array]:
    gossipers: dict[str, Gossiper] = {
        name: Gossiper(lambda to, share, name=name: gossipers[to].deliver(name, share)) for name in meetings
    }
    runs = (
        gossipers[name].run(Exchange("", 0, meeting.total, b"", len(vector)), vector)
        for (name, meeting), vector in zip(meetings.items(), vectors, strict=True)
    )
    return await asyncio.gather(*runs)


def consensus_bytes(trial: Trial) -> Figures:
    """Of the default model on a five-cycle, beside the paper's full float64 precision matrices for the same heads."""
    trial.write(steps=25, policy={"updates": 1})
    trial.run()
    run = RunFolder(trial.folder / "run")
    spaces, ones = Environment(run.topology, trial.folder).spaces["agent_0"], {"inputs": np.ones(6)}
    kernels = [Kernel(terms, spaces) for terms in shipped_kernels(run.topology).values()]
    sizes = [
        kernel.basis(Moments(0, ones, ones, np.eye(6)), 0, np.random.default_rng(), None).size for kernel in kernels
    ]
    ours, papers = run.metrics()[-1]["consensus_bytes"], PAPERS_MESSAGES * 8 * sum(size**2 for size in sizes)
    return {"ours_mb": ours / 1e6, "paper_mb": papers / 1e6, "ratio": papers / ours}


CASES = {"processes": processes, "thousand": thousand, "bytes": consensus_bytes}
