"""The processes that `run` starts: where they go, their credentials, and restarting them."""

import asyncio
import itertools
import secrets
from collections.abc import Callable
from pathlib import Path

from ogmarl.contract.names import ENV_SERVER, ORCHESTRATOR, identity
from ogmarl.contract.topology import is_loopback
from ogmarl.errors import Failure
from ogmarl.runtime.concurrency import all_or_nothing
from ogmarl.runtime.credentials import Bundle
from ogmarl.runtime.launch import Launch
from ogmarl.tasks import shipped_kernels
from ogmarl.usercode.validation import addresses
from orchestrator.launch.certs import BROKER, Authority
from orchestrator.launch.host import Child, Host
from orchestrator.results.runfolder import RunFolder


class Deployment:
    """Without a folder `tls`, certificates are minted for the occasion and never touch a disk."""

    def __init__(self, run: RunFolder, hosts: list[Host], tls: Path | None, mosquitto: bool) -> None:
        self._run, self._hosts, self._tls, self._mosquitto = run, hosts, tls, mosquitto
        self._authority = Authority.new()
        self.bundle = Bundle.read(tls / ORCHESTRATOR) if tls else self._authority.issue(ORCHESTRATOR)
        self.addresses = addresses(run.topology)
        self.broker = run.topology.broker or ""
        self.passwords = {} if self.broker or mosquitto else {own: secrets.token_hex(16) for own in self.addresses}
        self.given_up: set[str] = set()  # identities that will not be restarted again
        self._children: dict[str, tuple[Child, Host]] = {}
        self._names = {identity(name): name for name in run.topology.names}

    async def start(self) -> None:
        """The broker and the server go on the first host, and agents on each in turn."""
        first = self._hosts[0]
        places = zip(self._names, itertools.cycle([*self._hosts[1:], first]))
        wanted = [(own, host) for own, host in [(ENV_SERVER, first), *places] if not self.addresses[own]]
        await all_or_nothing(*(self._launch(*each) for each in ([] if self.broker else [(BROKER, first)]) + wanted))
        for child, _ in self._children.values():
            if child.report is None:
                raise Failure(f"{child.obituary()} (see {child.log})")

    async def keep_alive(self, say: Callable[[str], None]) -> None:
        """For ever. Raises if a process that the team cannot do without is gone for good."""
        await all_or_nothing(*(self._restart(own, say) for own in self._children), asyncio.Future())

    async def wait_for_exits(self, timeout: float) -> None:
        present = [child.ended.wait() for own, (child, _) in self._children.items() if own != BROKER]
        await asyncio.wait([asyncio.ensure_future(all_or_nothing(*present))], timeout=timeout)

    async def _restart(self, own: str, say: Callable[[str], None]) -> None:
        limit = 0 if own == ENV_SERVER else self._run.topology.restarts  # its episode died with it
        for restart in itertools.count(1):
            child, host = self._children[own]
            await child.ended.wait()
            if restart > limit:
                break
            say(f"{child.obituary()}; restarting it ({restart} of {limit})")
            await self._launch(own, host)
        self.given_up.add(own)
        if own not in self._names or self.given_up >= set(self._names):
            raise Failure(f"{child.obituary()} (see {child.log})")
        say(f"{child.obituary()}; the team goes on without it")

    async def _launch(self, own: str, host: Host) -> None:
        topology = self._run.topology
        role = {ENV_SERVER: "env-server", BROKER: "mosquitto" if self._mosquitto else "broker"}.get(own, "agent")
        port = self.broker.rpartition(":")[2] if own == BROKER and self.broker else 0  # its clients know the old one
        launch = Launch(
            identity=own,
            name=self._names.get(own, ""),
            topology=topology,
            folder=self._run.source.parent,
            state=self._run.state.absolute(),
            listen=f"{host.address if is_loopback(host.address) else '0.0.0.0'}:{port}",
            tls=self._tls / own if self._tls else None,
            minted=None if self._tls else self._authority.issue(own),
            passwords=self.passwords if own == BROKER else {},
        )
        # Agents that will tune a kernel share one copy of torch.
        tunes = topology.gossips and not any(
            term.grid for terms in shipped_kernels(topology).values() for term in terms
        )
        preload = ["tuning"] if role == "agent" and tunes else []
        child = await host.start(role, launch, self._run.log(own), topology.timeouts.start, preload)
        self._children[own] = child, host
        if child.report and own == BROKER:
            self.broker = f"{'mqtts' if self._mosquitto else 'mqtt'}://{host.address}:{child.report}"
        elif child.report:
            self.addresses[own] = f"{host.address}:{child.report}"
