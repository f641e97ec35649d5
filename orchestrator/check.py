"""What `orchestrator check` finds and says."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ogmarl.contract.graph import Network
from ogmarl.contract.groups import find_groups
from ogmarl.contract.plans import plan_consensus
from ogmarl.usercode.topology_file import TopologyFile
from ogmarl.usercode.validation import validate
from orchestrator.launch.trial import try_environment
from orchestrator.results.history import check_history


def check(path: Path, overrides: Sequence[str]) -> dict[str, Any]:
    source = TopologyFile(path, overrides)
    topology, spaces = asyncio.run(try_environment(source, validate(source)))
    check_history(source, topology, spaces, None)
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
        "groups": [group.members for group in find_groups(topology, spaces)] if spaces else None,
        "untried": "" if spaces else "it is physical" if topology.env.physical else "it has an address",
    }


def in_words(facts: dict[str, Any]) -> str:
    def some(items: list[str]) -> list[str]:
        return items if len(items) <= 20 else [*items[:20], "..."]

    edges = [f"{a} - {b}" for a, b in facts["edges"]]
    lines = [
        f"Environment: {facts['env']}, {len(facts['agents'])} agents",
        *([f"  not built or tried, since {facts['untried']}: `run` checks its spaces"] if facts["untried"] else []),
        *(f"  pooling a model: {', '.join(some(members))}" for members in facts["groups"] or []),
        f"Graph: {facts['graph']}, {len(edges)} edges, mixing rate {facts['mixing_rate']:.4f}",
        *(f"  {edge}" for edge in some(edges)),
        f"Gossip: {facts['method']}, {facts['rounds']} rounds and {facts['messages']} messages "
        f"for one consensus, error {facts['error']:.1e}",
    ]
    return "\n".join(lines)
