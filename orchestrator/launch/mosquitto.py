"""Mosquitto, the broker for any network: its configuration, and running it for one job."""

import getpass
import os
import shutil
import socket
import subprocess
from pathlib import Path

from ogmarl import limits
from ogmarl.contract.names import ENV_SERVER
from ogmarl.contract.topology import is_loopback, split_address
from ogmarl.errors import Failure
from ogmarl.runtime.credentials import FILES
from ogmarl.runtime.launch import Launch, Ready
from ogmarl.runtime.storage import write_atomically

ACL_PLUGIN = "mosquitto_acl_file.so"
ACL = f"""\
# A client's user name is the name in its certificate, so new agents need no new lines.
pattern read ogmarl/+/%u/percept
pattern write ogmarl/+/%u/action

user {ENV_SERVER}
topic write ogmarl/+/+/percept
topic read ogmarl/+/+/action
"""


def write_configuration(folder: Path, host: str, port: int, extra: str = "") -> dict[str, Path]:
    """Beside the broker's bundle in `folder`, for each version of Mosquitto. 2.1 deprecates what 2.0 needs."""
    folder = folder.absolute()
    listener = f"""\
listener {port}{f" {host}" if is_loopback(host) else ""}
cafile {folder / FILES["authority"]}
certfile {folder / FILES["certificate"]}
keyfile {folder / FILES["key"]}
require_certificate true
use_identity_as_username true"""
    old = f"""\
# For Mosquitto 2.0. To include it in another broker's configuration, that must begin with
# `per_listener_settings true`, or the rules below would apply to its other listeners too.
set_tcp_nodelay true
{extra}
{listener}
allow_anonymous false
acl_file {folder / "acl"}
"""
    new = f"""\
# For Mosquitto 2.1 and later. The rules apply to this listener alone.
set_tcp_nodelay true
{extra}
plugin_load ogmarl-acl {_acl_plugin()}
plugin_opt_acl_file {folder / "acl"}

{listener}
listener_allow_anonymous false
plugin_use ogmarl-acl
"""
    paths = {"2.0": folder / "mosquitto.conf", "2.1": folder / "2.1/mosquitto.conf"}
    write_atomically(folder / "acl", ACL.encode())
    for path, text in zip(paths.values(), (old, new), strict=True):
        write_atomically(path, text.encode())
    return paths


def _program() -> str | None:
    return shutil.which("mosquitto", path=f"{os.environ.get('PATH', '')}:/usr/sbin:/usr/local/sbin")


def _acl_plugin() -> Path:
    """That of the installed Mosquitto if there is one, or else a name for the system's loader to find."""
    prefix = Path(_program() or "/usr/sbin/mosquitto").resolve().parents[1]
    found = (path for folder in ("lib*", "lib/*") for path in prefix.glob(f"{folder}/{ACL_PLUGIN}"))
    return next(found, Path(ACL_PLUGIN))


def serve(launch: Launch, ready: Ready) -> None:
    program = _program()
    if not program or not launch.tls:
        raise Failure("mosquitto is not installed on the first node; put it on PATH, or name a broker")
    host, port = split_address(launch.listen)
    with socket.create_server((host, port)) as free:
        port = free.getsockname()[1]
    extra = f"user {getpass.getuser()}\nmax_packet_size {2 * limits.MQTT_BYTES}\n"
    version = "2.1" if _acl_plugin().is_absolute() else "2.0"
    with subprocess.Popen([program, "-c", write_configuration(launch.tls, host, port, extra)[version]]) as broker:
        ready(port)
    raise Failure(f"mosquitto exited with status {broker.returncode}")
