"""All that a process is told before it starts. The rest comes from the orchestrator."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from ogmarl.contract.names import ENV_SERVER, identity
from ogmarl.contract.topology import Topology, split_address, suggest
from ogmarl.errors import BadInput
from ogmarl.runtime.credentials import Bundle, tls_folder
from ogmarl.usercode.topology_file import TopologyFile
from ogmarl.usercode.validation import addresses, validate

SAFE_STOP_SECONDS = 20
Ready = Callable[[Any], None]  # how a process tells its launcher its port, or its findings


class Launch(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    identity: str
    name: str = ""  # an agent's name
    topology: Topology
    folder: Path  # where users' modules lie
    state: Path = Path()
    listen: str = "127.0.0.1:0"
    tls: Path | None = None  # this process's folder of certificates
    minted: Bundle | None = None  # in its place, certificates that were made for the occasion
    passwords: dict[str, str] = Field({}, repr=False)  # for the embedded broker

    @property
    def bundle(self) -> Bundle:
        return self.minted or Bundle.read(self.tls or Path())

    @property
    def grace(self) -> float:
        """Seconds between being asked to end and being killed. A live world must get its safe action first."""
        return SAFE_STOP_SECONDS * (self.identity == ENV_SERVER and self.topology.env.is_live)


def standalone(path: Path, name: str | None, state: Path, listen: str | None) -> Launch:
    """For a process that a user starts on its own machine: an agent, or with no name the environment server."""
    source = TopologyFile(path)
    topology = validate(source)
    if name is not None and name not in topology.names:
        raise BadInput(f"--name: {path} has no agent {name!r}; {suggest(name, topology.names)}")
    own = ENV_SERVER if name is None else identity(name)
    address = addresses(topology)[own]
    if not address:
        where = ("env_server",) if name is None else ("agents", topology.names.index(name))
        raise source.error((*where, "address"), "this is missing; without one, `orchestrator run` starts the process")
    try:
        split_address(listen or address)
    except ValueError as error:
        raise BadInput(f"--listen: {error}") from None
    return Launch(
        identity=own,
        name=name or "",
        topology=topology,
        folder=path.absolute().parent,
        state=state,
        listen=listen or address,
        tls=tls_folder(topology, path) / own,
    )
