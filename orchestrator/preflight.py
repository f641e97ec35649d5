"""All that can be checked before a run starts."""

import asyncio
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ogmarl.graph import Network
from ogmarl.groups import find_groups
from ogmarl.launch import Launch
from ogmarl.plans import plan_consensus
from ogmarl.spaces import Spaces
from ogmarl.topology.schema import Invalid, Topology
from ogmarl.topology.source import Source
from ogmarl.topology.validate import awaits_names, validate
from orchestrator.host import Host


@dataclass(frozen=True)
class Findings:
    topology: Topology
    spaces: dict[str, Spaces]  # empty unless the environment was tried


def _needs_trial(topology: Topology) -> bool:
    """Whether `run` would host the environment, and only building it can show whether the topology fits."""
    users = not topology.env.built_in or ":" in topology.model.reward or isinstance(topology.safe_action, list)
    return bool(users or topology.model.moves or topology.is_game) and not topology.env_server.address


async def try_environment(source: Source, topology: Topology, host: Host) -> Findings:
    """Build the environment in a subprocess and take a step."""
    if not _needs_trial(topology):
        return Findings(topology, {})
    launch = Launch(identity="the environment", topology=topology, folder=source.path.absolute().parent)
    with tempfile.TemporaryDirectory() as scratch:
        timeout = 2 * topology.timeouts.start + 3 * topology.timeouts.step + 5
        child = await host.start("env-check", launch, Path(scratch) / "log", timeout)
        report = child.report or {"error": child.obituary()}
    if "error" in report:
        raise source.error(("env",), report["error"])
    spaces = {name: Spaces.model_validate_json(text) for name, text in report["spaces"].items()}
    if awaits_names(source, topology) and len(spaces) == len(topology.agents):
        topology = validate(source, list(spaces))
    try:
        find_groups(topology, spaces)
    except Invalid as error:
        raise source.error(error.location, str(error)) from None
    return Findings(topology, spaces)


def check(path: Path, overrides: Sequence[str]) -> dict[str, Any]:
    async def tried(topology: Topology) -> Findings:
        async with Host.open() as host:
            return await try_environment(source, topology, host)

    source = Source(path, overrides)
    topology = validate(source)
    findings = asyncio.run(tried(topology)) if _needs_trial(topology) else Findings(topology, {})
    topology = findings.topology
    network = Network.of(topology)
    plan = plan_consensus(network, topology.gossip)
    return {
        "env": topology.env.id,
        "agents": topology.names,
        "graph": topology.graph.name or "edges",
        "edges": [[network.names[a], network.names[b]] for a, b in network.graph.edges],
        "mixing_rate": network.mixing_rate,
        "method": plan.method,
        "rounds": len(plan.rounds),
        "messages": plan.messages,
        "error": plan.error,
        "groups": [group.members for group in find_groups(topology, findings.spaces)] if findings.spaces else None,
    }


def in_words(facts: dict[str, Any]) -> str:
    edges = [f"{a} - {b}" for a, b in facts["edges"]]
    lines = [
        f"Environment: {facts['env']}, {len(facts['agents'])} agents",
        *(f"  pooling a model: {', '.join(members)}" for members in facts["groups"] or []),
        f"Graph: {facts['graph']}, {len(edges)} edges, mixing rate {facts['mixing_rate']:.4f}",
        *(f"  {edge}" for edge in (edges if len(edges) <= 20 else [*edges[:20], "..."])),
        f"Gossip: {facts['method']}, {facts['rounds']} rounds and {facts['messages']} messages "
        f"for one consensus, error {facts['error']:.1e}",
    ]
    return "\n".join(lines)
