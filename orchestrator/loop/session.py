"""One session of a run, from starting the processes to seeing them off."""

import asyncio
import os
import shlex
import shutil
import signal
import time
from typing import Any

from ogmarl.contract.names import ORCHESTRATOR
from ogmarl.errors import Failure
from ogmarl.runtime.concurrency import ending_signals, first_of
from ogmarl.runtime.credentials import tls_folder
from ogmarl.usercode.validation import addresses
from orchestrator.launch.certs import BROKER, Authority
from orchestrator.launch.host import Host
from orchestrator.loop.display import WAITING, Display
from orchestrator.loop.phases import Phases
from orchestrator.members.deployment import Deployment
from orchestrator.members.membership import Members
from orchestrator.results.runfolder import RunFolder
from orchestrator.results.summary import summarise

Signals = list[int] | None
REFRESH_SECONDS = 0.2
SAVE_SECONDS = 15  # how long a stop waits for its checkpoint, beyond the current step


class Session:
    def __init__(self, run: RunFolder, hosts: list[Host], slurm: bool, signals: Signals) -> None:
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
        self._members = Members(run, self._deployment, self._display.say)
        self._phases = Phases(run, self._members, self._display)
        self._signals, loop = [] if signals is None else signals, asyncio.get_running_loop()
        for number in () if signals is None else ending_signals():
            loop.add_signal_handler(number, self._signals.append, number)
        if signals is not None and topology.env.is_live:
            loop.add_signal_handler(signal.SIGTSTP, setattr, self._members, "is_suspended", True)

    async def sit(self, resuming: bool) -> None:
        run, failure = self._run, ""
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
            await self._members.dismiss(bool(failure))
            await self._deployment.wait_for_exits(timeout=1 if failure else 6)
            shutil.rmtree(self._job_tls, ignore_errors=True)
        run.write_status(self._status())
        if finished:
            run.update(finished=True)
            self._display.say(summarise(run.metrics(), run.topology, run.path))
        else:
            self._display.say(f"Stopped, and saved at step {self._status()['steps']}. {advice}")

    async def _work(self, resuming: bool) -> bool:
        async def drive() -> bool:
            await self._phases.gather(resuming)
            return bool(await first_of(self._phases.drive(), self._members.watch()))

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
            if self._members.is_suspended:  # by Ctrl-Z, which must hold the world first
                await self._members.inform_server()
                os.kill(os.getpid(), signal.SIGSTOP)
                self._members.is_suspended = False
        self._members.pause = True
        # In any other phase, the latest checkpoint holds every real step. A live world's are in the logs.
        if self._phases.phase == "collect" and not self._members.waits_for_reset:
            heard = len(self._signals)
            deadline = time.monotonic() + self._run.topology.timeouts.step + SAVE_SECONDS
            while time.monotonic() < deadline and len(self._signals) == heard:  # a second Ctrl-C does not wait
                await asyncio.sleep(REFRESH_SECONDS)
        return False

    def _status(self) -> dict[str, Any]:
        members = self._members
        return {
            "phase": WAITING if members.waits_for_reset else self._phases.phase,
            "steps": max(members.steps, self._phases.totals.steps),
            "agents": [
                {"name": name, "up": bool(peer.pid) and name not in members.presence.troubles, "pid": peer.pid}
                for name, peer in members.agents.items()
            ],
        }
