"""Beginning and resuming runs. Given a list of `signals`, a run stops at the process's own, and notes them there."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from ogmarl.contract.names import ORCHESTRATOR
from ogmarl.contract.topology import Topology
from ogmarl.errors import BadInput, Failure, printable, say
from ogmarl.runtime.credentials import Bundle, tls_folder
from ogmarl.runtime.launch import Launch, Ready
from ogmarl.usercode.topology_file import TopologyFile
from ogmarl.usercode.validation import addresses, validate
from orchestrator.launch.host import Host, check_open_files
from orchestrator.launch.slurm import allocation
from orchestrator.launch.trial import try_environment
from orchestrator.loop.session import Session, Signals
from orchestrator.results.history import check_history
from orchestrator.results.report.runs import Run
from orchestrator.results.report.sections import write_report
from orchestrator.results.runfolder import RunFolder


def run(topology: Topology, folder: Path, project: Path = Path()) -> RunFolder:
    """Block until the run ends. The user's modules and logs lie in `project`."""
    return asyncio.run(start(TopologyFile.of(topology, project), folder))


async def start(
    source: TopologyFile, out: Path | None, origin: Path | None = None, slurm: bool = False, signals: Signals = None
) -> RunFolder:
    topology, earlier = validate(source), RunFolder(origin) if origin else None
    if out:
        RunFolder.check_free(out)
    async with _hosts(topology, source.path, slurm) as hosts:
        topology, spaces = await try_environment(source, topology, hosts[0])
        check_history(source, topology, spaces, earlier)
        return await _drive(
            RunFolder.create(out, topology, source.path, earlier), hosts, slurm, signals, resuming=False
        )


async def resume(folder: Path, slurm: bool = False, signals: Signals = None) -> RunFolder:
    run = RunFolder(folder)
    if run.manifest.finished and not run.lacks_results():
        say(f"{folder} is already finished.")
        return run
    has_begun = (folder / "status.json").exists() or run.state.exists() or bool(run.metrics())  # a sweep's has not
    async with _hosts(run.topology, run.source, slurm) as hosts:
        return await _drive(run, hosts, slurm, signals, resuming=has_begun)


def serve(launch: Launch, ready: Ready) -> None:
    """One run of a sweep."""
    ready(None)
    asyncio.run(resume(launch.state, signals=[]))


async def _drive(run: RunFolder, hosts: list[Host], slurm: bool, signals: Signals, resuming: bool) -> RunFolder:
    """However the session ends, the report shows it."""
    with run.driven():
        try:
            await Session(run, hosts, slurm, signals).sit(resuming)
        finally:
            try:
                write_report([Run(run.path, run.path.resolve().name, is_over=True)], run.path)
            except Failure as error:  # it must not hide why the run ended
                print(printable(f"warning: there is no new report: {error}"), file=sys.stderr)
    return run


@asynccontextmanager
async def _hosts(topology: Topology, path: Path, slurm: bool) -> AsyncIterator[list[Host]]:
    check_open_files(len(topology.agents))
    if slurm and topology.has_addresses:
        raise BadInput(f"{path}: --slurm places every process itself, so give no addresses")
    if topology.tls.dir:
        for own in [ORCHESTRATOR, *(own for own, address in addresses(topology).items() if not address)]:
            Bundle.read(tls_folder(topology, path) / own)
    async with AsyncExitStack() as stack:
        places = [Host.open(*node) for node in allocation()] if slurm else [Host.open()]
        yield [await stack.enter_async_context(place) for place in places]
