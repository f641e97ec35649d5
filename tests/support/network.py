"""Hosts in network namespaces of the test's own, joined by a bridge that lies in a namespace too."""

import secrets
import subprocess


def shell(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


class Network:
    def __init__(self, hosts):
        self._tag = f"og{secrets.token_hex(3)}"
        self.ip = {host: f"10.77.0.{i + 1}" for i, host in enumerate(hosts)}

    def __enter__(self):
        switch = f"{self._tag}-switch"
        shell("ip", "netns", "add", switch)
        shell("ip", "-n", switch, "link", "add", "br0", "up", "type", "bridge")
        for i, (host, address) in enumerate(self.ip.items()):
            space = f"{self._tag}-{host}"
            shell("ip", "netns", "add", space)
            shell("ip", "-n", switch, "link", "add", f"p{i}", "type", "veth", "peer", "name", "eth0", "netns", space)
            shell("ip", "-n", switch, "link", "set", f"p{i}", "master", "br0", "up")
            shell("ip", "-n", space, "address", "add", f"{address}/24", "dev", "eth0")
            for device in ("eth0", "lo"):
                shell("ip", "-n", space, "link", "set", device, "up")
        return self

    def __exit__(self, *_):
        for host in [*self.ip, "switch"]:
            shell("ip", "netns", "delete", f"{self._tag}-{host}")

    def on(self, host):
        """The prefix that runs a command there."""
        return ["ip", "netns", "exec", f"{self._tag}-{host}"]

    def drop(self, host, match):
        """Drop the incoming packets that an nftables expression matches."""
        rules = f"table ip faults {{ chain incoming {{ type filter hook input priority 0; {match} drop; }}; }}"
        shell(*self.on(host), "nft", "-f", "-", input=rules)

    def slow_down(self, host, peer, rate):
        """What it sends to that peer waits in a long queue."""
        for command in (
            "qdisc add dev eth0 root handle 1: htb",
            f"class add dev eth0 parent 1: classid 1:1 htb rate {rate}",
            f"filter add dev eth0 parent 1: protocol ip u32 match ip dst {self.ip[peer]} flowid 1:1",
        ):
            shell(*self.on(host), "tc", *command.split())

    def heal(self, host):
        shell(*self.on(host), "nft", "flush", "ruleset")
