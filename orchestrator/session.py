"""One sitting of the orchestrator, from starting the processes to seeing them off."""

import asyncio
import os
import shlex
import shutil
import signal
import sys
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

from ogmarl.concurrency import ending_signals, first_of
from ogmarl.credentials import Bundle, tls_folder
from ogmarl.errors import BadInput, Failure, printable, say
from ogmarl.launch import Launch, Ready
from ogmarl.names import ORCHESTRATOR
from ogmarl.topology.schema import Topology
from ogmarl.topology.source import Source
from ogmarl.topology.validate import addresses, validate
from orchestrator.certs import BROKER, Authority
from orchestrator.deployment import Deployment
from orchestrator.display import WAITING, Display
from orchestrator.host import Host, check_open_files
from orchestrator.phases import Phases
from orchestrator.preflight import check_history, try_environment
from orchestrator.report.runs import Run
from orchestrator.report.sections import write_report
from orchestrator.runfolder import RunFolder
from orchestrator.slurm import allocation
from orchestrator.summary import summarise
from orchestrator.team import Team

REFRESH_SECONDS = 0.2
SAVE_SECONDS = 15  # how long a stop waits for its checkpoint, beyond the current step


async def start(path: Path, overrides: Sequence[str], out: Path | None, origin: Path | None, slurm: bool) -> int:
    source = Source(path, overrides)
    topology = validate(source)
    earlier = RunFolder(origin) if origin else None
    if out:
        RunFolder.check_free(out)
    async with _hosts(topology, path, slurm) as hosts:
        topology, spaces = await try_environment(source, topology, hosts[0])
        check_history(source, topology, spaces, earlier)
        run = RunFolder.create(out, topology, path, earlier)
        return await _drive(run, hosts, slurm, resuming=False)


async def resume(folder: Path, slurm: bool) -> int:
    run = RunFolder(folder)
    if run.manifest.finished and not run.lacks_results():
        say(f"{folder} is already finished.")
        return 0
    has_begun = (folder / "status.json").exists() or run.state.exists() or bool(run.metrics())  # a sweep's has not
    async with _hosts(run.topology, run.source, slurm) as hosts:
        return await _drive(run, hosts, slurm, resuming=has_begun)


def serve(launch: Launch, ready: Ready) -> None:
    """One run of a sweep."""
    ready(None)
    raise SystemExit(asyncio.run(resume(launch.state, slurm=False)))


async def _drive(run: RunFolder, hosts: list[Host], slurm: bool, resuming: bool) -> int:
    """However the sitting ends, the report shows it."""
    with run.driven(), ExitStack() as afterwards:
        afterwards.callback(_report, run.path)
        return await Session(run, hosts, slurm).sit(resuming)


def _report(folder: Path) -> None:
    try:
        write_report([Run(folder, folder.resolve().name, is_over=True)], folder)
    except Failure as error:  # it must not hide why the run ended
        print(printable(f"warning: there is no new report: {error}"), file=sys.stderr)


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


class Session:
    def __init__(self, run: RunFolder, hosts: list[Host], slurm: bool) -> None:
        self._run, topology = run, run.topology
        self._job_tls = run.path.absolute() / "job-tls"
        shutil.rmtree(self._job_tls, ignore_errors=True)  # a killed job's
        tls = tls_folder(topology, run.source) if topology.tls.dir else None
        if slurm and not (tls and topology.broker):  # srun's pipes are not encrypted, so keys go by the shared disk
            tls, authority = self._job_tls, Authority.new()
            for own in [ORCHESTRATOR, BROKER, *addresses(topology)]:
                authority.provide(tls, own, hosts[0].address if own == BROKER else None)
        self._display = Display(topology.steps, run.log(ORCHESTRATOR))
        self._deployment = Deployment(run, hosts, tls, mosquitto=slurm)
        self._team = Team(run, self._deployment, self._display.say)
        self._phases = Phases(run, self._team, self._display)
        self._signals: list[int] = []

    async def sit(self, resuming: bool) -> int:
        """Returns the exit status."""
        for number in ending_signals():
            asyncio.get_running_loop().add_signal_handler(number, self._signals.append, number)
        run, failure = self._run, ""
        if run.topology.env.is_live:
            asyncio.get_running_loop().add_signal_handler(signal.SIGTSTP, setattr, self._team, "is_suspended", True)
        advice = f"Go on with: orchestrator resume {shlex.quote(str(run.path))}"
        self._display.say(f"Run folder: {run.path}")
        finished = False
        try:
            run.update()  # which records where a project that has moved now lies
            with self._display.shown:
                finished = await first_of(self._work(resuming), self._attend())
        except Exception as error:
            self._display.note(f"error: {error}")
            await asyncio.sleep(REFRESH_SECONDS)
            if not (self._signals and isinstance(error, Failure)):  # or the signal has reached the other processes too
                run.record_failure(self._status(), failure := str(error) or repr(error))
                if not isinstance(error, Failure | OSError):
                    raise
                kind = type(error) if isinstance(error, Failure) else Failure
                raise kind(f"{failure}\nThe results so far are in {run.path}. {advice}") from None
        finally:
            await self._team.dismiss(bool(failure))
            await self._deployment.wait_for_exits(timeout=1 if failure else 6)
            shutil.rmtree(self._job_tls, ignore_errors=True)
        run.write_status(self._status())
        if finished:
            run.update(finished=True)
            self._display.say(summarise(run.metrics(), run.topology, run.path))
            return 0
        self._display.say(f"Stopped, and saved at step {self._status()['steps']}. {advice}")
        return 128 + self._signals[-1] if self._signals else 0

    async def _work(self, resuming: bool) -> bool:
        async def drive() -> bool:
            await self._phases.gather(resuming)
            return bool(await first_of(self._phases.drive(), self._team.watch()))

        await self._deployment.start()
        return bool(await first_of(drive(), self._deployment.keep_alive(self._display.say)))

    async def _attend(self) -> bool:
        """Keep the display and the status current until the user stops the run."""
        written = None
        while not self._signals and not self._run.stop_request.exists():
            status = self._status()
            share_done = self._phases.schedule.share_done(self._phases.totals.steps)
            self._display.update(status["phase"], status["steps"], share_done)
            if status != written:
                self._run.write_status(written := status)
            await asyncio.sleep(REFRESH_SECONDS)
            if self._team.is_suspended:  # by Ctrl-Z, which must hold the world first
                await self._team.inform_server()
                os.kill(os.getpid(), signal.SIGSTOP)
                self._team.is_suspended = False
        self._team.pause = True
        # In any other phase, the latest checkpoint holds every real step. A live world's are in the logs.
        if self._phases.phase == "collect" and not self._team.waits_for_reset:
            heard = len(self._signals)
            deadline = time.monotonic() + self._run.topology.timeouts.step + SAVE_SECONDS
            while time.monotonic() < deadline and len(self._signals) == heard:  # a second Ctrl-C does not wait
                await asyncio.sleep(REFRESH_SECONDS)
        return False

    def _status(self) -> dict[str, Any]:
        team = self._team
        return {
            "phase": WAITING if team.waits_for_reset else self._phases.phase,
            "steps": max(team.steps, self._phases.totals.steps),
            "agents": [
                {"name": name, "up": bool(peer.pid) and name not in team.presence.troubles, "pid": peer.pid}
                for name, peer in team.agents.items()
            ],
        }
