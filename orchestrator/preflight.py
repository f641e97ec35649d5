"""All that can be checked before a run starts."""

import asyncio
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ogmarl.errors import BadInput
from ogmarl.groups import find_groups
from ogmarl.launch import Launch, load_role
from ogmarl.saved import read_policy
from ogmarl.spaces import Spaces
from ogmarl.topology.schema import Invalid, Topology
from ogmarl.topology.source import Source
from ogmarl.topology.validate import addresses, awaits_names, validate
from orchestrator.host import Host
from orchestrator.runfolder import RunFolder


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
    source: Source, topology: Topology, host: Host | None = None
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


def check_history(source: Source, topology: Topology, spaces: dict[str, Spaces], earlier: RunFolder | None) -> None:
    """Refuses a run that has nothing to learn from, or that cannot carry on `earlier`."""
    if not (topology.steps or topology.data or earlier):
        raise source.error(("steps",), "with 0 there is nothing to learn from; give agents[].data, or `run --from`")
    if not earlier:
        return
    if earlier.is_running():
        raise BadInput(f"--from: {earlier.path} is still running; stop it first")
    if not (staying := [name for name in topology.names if name in earlier.topology.names]):
        raise BadInput(f"--from: none of these agents was in {earlier.path}, which had {earlier.topology.names}")
    if topology.is_game and topology.names != earlier.topology.names:
        raise BadInput(f"--from: a game's logs hold everyone's actions, so list the agents as {earlier.topology.names}")
    for name in staying if spaces else []:
        try:
            was = read_policy(earlier.path, name).spaces
        except BadInput:  # the agent compares its log's spaces in any case
            continue
        if difference := spaces[name].difference_from(was):
            raise BadInput(f"--from: {name} had other spaces in {earlier.path}: {difference}")
