"""A team whose agents are started one by one, as on separate machines, and watched from inside."""

import json
import pickle
from pathlib import Path

import numpy as np

from agent.data.transitions import Transitions
from ogmarl.contract.spaces import Spaces
from ogmarl.v1.control_pb2 import Settings
from tests.support.commands import free_port
from tests.support.teams import assert_exact

RECORDING = Path(__file__).with_name("recording.py")
# Steps are slow while the file `hold` exists, which keeps a run going until its test has done.
CRAWLING = {
    "env": {"id": "lab:Slider", "options": {"delay": 0.08, "hold": "hold"}},
    "steps": 200,
    "model": {"reward": "lab:slider_reward", "points": 8},
    "evaluate": {"every": 200, "episodes": 1},
}


class Apart:
    def __init__(self, commands, count=3, hosts=None, **keys):
        self.commands, self.folder = commands, commands.folder
        self.names = [f"agent_{i}" for i in range(count)]
        self.addresses = dict(zip(self.names, hosts or [f"127.0.0.1:{free_port()}" for _ in self.names], strict=True))
        agents = [{"name": name, "address": address} for name, address in self.addresses.items()]
        self.keys = {"agents": agents, "tls": {"dir": "tls"}} | keys
        commands.topology(**self.keys)
        commands.orchestrator("certs", "topology.yaml")
        self.agents = {}

    def start_agent(self, name, topology="topology.yaml", prefix=()):
        self.agents[name] = self.commands.start(
            "python", "-P", RECORDING, "run", topology, "--name", name, prefix=prefix
        )
        return self.agents[name]

    def start(self, *arguments):
        for name in self.names:
            self.start_agent(name)
        return self.commands.start("orchestrator", "run", "topology.yaml", "--out", "run", *arguments)

    def received(self, name):
        with (self.folder / f"{name}.received").open("rb") as file:
            while file.peek(1):
                yield pickle.load(file)

    def settings(self, name):
        """The longest message from the orchestrator is the one that joins the agent."""
        return Settings.FromString(max((m for kind, _, m in self.received(name) if kind == "control"), key=len))

    def log(self, name):
        run = json.loads((self.folder / "run/run.json").read_text())["id"]
        spaces = Spaces.model_validate_json(self.settings(name).spaces[name])
        rows = np.fromfile(self.folder / f"state/agent.{name}/{run}/transitions").reshape(
            -1, 2 + Transitions.width(spaces)
        )
        assert (np.diff(rows[:, 0]) > 0).all()
        return Transitions(spaces, rows[:, 1:-1])

    def assert_whole_and_exact(self):
        assert self.commands.metrics()[-1]["agents_up"] == len(self.names)
        models = [pickle.loads((self.folder / f"{name}.model").read_bytes()) for name in self.names]
        assert_exact(models, [self.log(name) for name in self.names])
