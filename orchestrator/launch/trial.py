"""Tries the user's environment, code and logs before a run starts."""

import asyncio
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ogmarl.contract.entry_points import load_role
from ogmarl.contract.groups import find_groups
from ogmarl.contract.spaces import Spaces
from ogmarl.contract.topology import Invalid, Topology
from ogmarl.runtime.launch import Launch
from ogmarl.usercode.topology_file import TopologyFile
from ogmarl.usercode.validation import addresses, awaits_names, validate
from orchestrator.launch.host import Host


def _has_users_code(topology: Topology) -> bool:
    return bool(not topology.env.built_in or topology.model.function or topology.action_filter or topology.data)


async def _trial(launch: Launch, host: Host | None) -> dict[str, Any]:
    """What is the user's may crash or hang, so it gets a subprocess."""
    if not _has_users_code(launch.topology):
        reports: list[dict[str, Any]] = []
        await asyncio.to_thread(load_role("env-check"), launch, reports.append)
        return reports[0]
    timeout = 2 * launch.topology.timeouts.start + 3 * launch.topology.timeouts.step + 5
    async with nullcontext(host) if host else Host.open() as place:
        with tempfile.TemporaryDirectory() as scratch:
            child = await place.start("env-check", launch, Path(scratch) / "log", timeout)
            return child.report or {"error": child.obituary()}


async def try_environment(
    source: TopologyFile, topology: Topology, host: Host | None = None
) -> tuple[Topology, dict[str, Spaces]]:
    """Builds the environment and takes a step, unless it is physical or has an address. Then there are no spaces."""
    if all(addresses(topology).values()):
        return topology, {}
    launch = Launch(identity="the environment", topology=topology, folder=source.path.absolute().parent)
    report = await _trial(launch, host)
    if "error" in report:
        raise source.error(tuple(report.get("key", ["env"])), report["error"])
    if not (spaces := {name: Spaces.model_validate_json(text) for name, text in report["spaces"].items()}):
        return topology, {}
    if awaits_names(source, topology) and len(spaces) == len(topology.agents):
        topology = validate(source, list(spaces))
    try:
        find_groups(topology, spaces)
    except Invalid as error:
        raise source.error(error.location, str(error)) from None
    return topology, spaces
