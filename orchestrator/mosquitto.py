"""Mosquitto, the broker for any network: its configuration, and running it for one job."""

import getpass
import os
import shutil
import socket
import subprocess
from pathlib import Path

from ogmarl import limits
from ogmarl.credentials import FILES
from ogmarl.errors import Failure
from ogmarl.launch import Launch, Ready
from ogmarl.names import ENV_SERVER
from ogmarl.storage import write_atomically
from ogmarl.topology.schema import is_loopback, split_address

ACL = f"""\
# A client's user name is the name in its certificate, so new agents need no new lines.
pattern read ogmarl/+/%u/percept
pattern write ogmarl/+/%u/action

user {ENV_SERVER}
topic write ogmarl/+/+/percept
topic read ogmarl/+/+/action
"""


def write_configuration(folder: Path, host: str, port: int, extra: str = "") -> Path:
    """Beside the broker's bundle in `folder`."""
    folder = folder.absolute()
    text = f"""\
# Run it as a broker of its own with `mosquitto -c`. To include it in another broker's configuration, that must
# begin with `per_listener_settings true`, or the rules below would apply to its other listeners too.
set_tcp_nodelay true
{extra}
listener {port}{f" {host}" if is_loopback(host) else ""}
cafile {folder / FILES["authority"]}
certfile {folder / FILES["certificate"]}
keyfile {folder / FILES["key"]}
require_certificate true
use_identity_as_username true
allow_anonymous false
acl_file {folder / "acl"}
"""
    write_atomically(folder / "acl", ACL.encode())
    write_atomically(folder / "mosquitto.conf", text.encode())
    return folder / "mosquitto.conf"


def serve(launch: Launch, ready: Ready) -> None:
    program = shutil.which("mosquitto", path=f"{os.environ.get('PATH', '')}:/usr/sbin:/usr/local/sbin")
    if not program or not launch.tls:
        raise Failure("mosquitto is not installed on the first node; put it on PATH, or name a broker")
    host, port = split_address(launch.listen)
    with socket.create_server((host, port)) as free:
        port = free.getsockname()[1]
    extra = f"user {getpass.getuser()}\nmax_packet_size {2 * limits.MQTT_BYTES}\n"
    with subprocess.Popen([program, "-c", write_configuration(launch.tls, host, port, extra)]) as broker:
        ready(port)
    raise Failure(f"mosquitto exited with status {broker.returncode}")
