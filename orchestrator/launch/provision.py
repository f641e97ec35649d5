"""What `orchestrator certs` writes for a topology."""

import asyncio
from pathlib import Path
from urllib.parse import urlsplit

from ogmarl.contract.names import ORCHESTRATOR
from ogmarl.runtime.credentials import tls_folder
from ogmarl.usercode.topology_file import TopologyFile
from ogmarl.usercode.validation import addresses, awaits_names, validate
from orchestrator.launch.certs import AUTHORITY, BROKER, Authority
from orchestrator.launch.mosquitto import write_configuration
from orchestrator.launch.trial import try_environment


def provision(path: Path) -> str:
    """Keeps every bundle that is still good. Returns what was done, in words."""
    source = TopologyFile(path)
    topology = validate(source)
    if not topology.tls.dir:
        raise source.error(("tls", "dir"), "this is missing; it says where the certificates go")
    if awaits_names(source, topology):
        topology, _ = asyncio.run(try_environment(source, topology))
    tls = tls_folder(topology, path)
    authority = Authority.kept_in(tls)
    hosts: dict[str, str | None] = dict.fromkeys([ORCHESTRATOR, *addresses(topology)])
    broker = urlsplit(topology.broker or "")
    if broker.scheme == "mqtts":
        hosts[BROKER] = broker.hostname
    lines = [f"{'wrote' if authority.provide(tls, own, host) else 'kept'} {tls / own}" for own, host in hosts.items()]
    if BROKER in hosts:
        written = write_configuration(tls / BROKER, broker.hostname or "", broker.port or 0)
        lines += [f"wrote {path} for Mosquitto {version}" for version, path in written.items()]
    return "\n".join([*lines, f"Copy each folder to the machine of that process alone. Keep {tls / AUTHORITY} here."])
