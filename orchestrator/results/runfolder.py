"""The folder that holds a run."""

import io
import json
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from ogmarl.contract.manifest import Manifest, Origin
from ogmarl.contract.names import identity
from ogmarl.contract.replay import Replay
from ogmarl.contract.saved import EQUILIBRIUM, policy_path, read_policy
from ogmarl.contract.topology import Topology
from ogmarl.errors import BadInput, Failure
from ogmarl.runtime.storage import PRIVATE, Checkpoints, write_atomically
from ogmarl.usercode.topology_file import TopologyFile
from ogmarl.usercode.validation import validate
from orchestrator.results import lock
from orchestrator.results.outages import OUTAGES, Outage, record

OBJECT = TypeAdapter(dict[str, Any])
CONTENTS: tuple[str, ...] = ("run.json", "topology.yaml", "metrics.jsonl", "status.json", "policies", "state", "logs")
CONTENTS += (EQUILIBRIUM, "outages.json", "replay.json", "report.html", "report.csv", "report-figures")
CONTENTS += ("job-tls", "stop")  # which a run deletes


class RunFolder:
    def __init__(self, path: Path) -> None:
        """Open an existing run."""
        self.path, self.state, self.stop_request = path, path / "state", path / "stop"
        self.manifest = Manifest.read(path)
        self.source = self.manifest.source
        self.topology = validate(TopologyFile(path / "topology.yaml"))
        self.checkpoints = Checkpoints(self.state / "orchestrator")
        self.damaged: set[Path] = set()  # files that could not be read, or not whole

    @staticmethod
    def check_free(path: Path) -> None:
        if (path / "run.json").exists():
            raise BadInput(f"--out: {path} holds a run; go on with `orchestrator resume {path}`, or choose another")
        if path.exists() and not path.is_dir():
            raise BadInput(f"--out: {path} is a file")
        if taken := [name for name in CONTENTS if (path / name).exists()]:
            raise BadInput(f"--out: {path} already has {taken[0]}, which a run would write; choose another folder")

    @classmethod
    def create(cls, path: Path | None, topology: Topology, source: Path, earlier: RunFolder | None = None) -> RunFolder:
        manifest = Manifest(id=secrets.token_hex(8), source=source, action_filter=topology.action_filter)
        path = path or Path("runs") / f"{time.strftime('%Y%m%d-%H%M%S')}-{manifest.id[:4]}"
        cls.check_free(path)
        resolved = io.BytesIO()
        YAML().dump(_quoted(topology.model_dump()), resolved)
        try:
            if earlier:
                staying = [name for name in topology.names if name in earlier.topology.names]
                manifest.origin = Origin(id=earlier.manifest.id, agents=staying)
                earlier._copy_state(staying, path / "state")
            write_atomically(path / "topology.yaml", resolved.getvalue())
            write_atomically(path / "run.json", manifest.with_source(path, source).model_dump_json(indent=2).encode())
        except BaseException:  # so that the same command can be given again
            shutil.rmtree(path / "state", ignore_errors=True)
            (path / "topology.yaml").unlink(missing_ok=True)
            raise
        return cls(path)

    def _copy_state(self, names: list[str], to: Path) -> None:
        """An agent with an address has its state on its own machine."""
        for own in (Path(identity(name), self.manifest.id) for name in names):
            for file in (self.state / own).glob("*"):
                write_atomically(to / own / file.name, file.read_bytes(), PRIVATE)

    @property
    def is_primed(self) -> bool:
        """Whether the team has transitions before its first step."""
        return bool(self.topology.data or self.manifest.origin)

    def update(self, **changes: Any) -> None:
        self.manifest = self.manifest.model_copy(update=changes)
        write_atomically(self.path / "run.json", self.manifest.model_dump_json(indent=2).encode())

    @contextmanager
    def driven(self) -> Iterator[None]:
        """Held by the one orchestrator that drives the run, and released however it ends."""
        with lock.held(self.path / "lock"):
            self.stop_request.unlink(missing_ok=True)
            yield

    def is_running(self) -> bool:
        return lock.is_held(self.path / "lock")

    def log(self, owner: str) -> Path:
        (self.path / "logs").mkdir(exist_ok=True)
        return self.path / "logs" / f"{owner}.log"

    def metrics(self) -> list[dict[str, Any]]:
        """The rows that are whole."""
        lines = self._read("metrics.jsonl", bytes.splitlines) or []
        rows = (self._parsed("metrics.jsonl", line, OBJECT.validate_json) for line in lines if line.strip())
        return [row for row in rows if row]

    def lacks_results(self) -> bool:
        """Whether a finished run has lost its last metrics or a policy, which its checkpoints can give again."""
        rows = self.metrics()
        if not rows or rows[-1]["steps"] != self.topology.steps:
            return True
        try:
            for name, count in rows[-1]["pooled"].items():
                if count:
                    read_policy(self.path, name)
        except BadInput:
            return True
        return False

    def write_metrics(self, rows: list[dict[str, Any]]) -> None:
        write_atomically(self.path / "metrics.jsonl", "".join(json.dumps(row) + "\n" for row in rows).encode())

    def write_policy(self, name: str, policy: bytes) -> None:
        write_atomically(policy_path(self.path, name), policy)

    def write_equilibrium(self, equilibrium: bytes) -> None:
        write_atomically(self.path / EQUILIBRIUM, equilibrium)

    def replay(self) -> Replay | None:
        return self._read("replay.json", Replay.model_validate_json)

    def write_replay(self, replay: str) -> None:
        write_atomically(self.path / "replay.json", replay.encode())

    def outages(self) -> list[Outage]:
        return self._read("outages.json", OUTAGES.validate_json) or []

    def record_presence(self, name: str, trouble: str, step: int) -> None:
        if record(outages := self.outages(), name, trouble, step):
            write_atomically(self.path / "outages.json", OUTAGES.dump_json(outages))

    def write_status(self, status: dict[str, Any]) -> None:
        write_atomically(self.path / "status.json", json.dumps(status).encode())

    def record_failure(self, status: dict[str, Any], failure: str) -> None:
        try:
            self.write_status(status | {"failure": failure})
        except Failure:  # a full disk still has room in the block that the file holds
            with suppress(OSError), (self.path / "status.json").open("r+b", buffering=0) as file:
                file.truncate(file.write(json.dumps({"steps": status["steps"], "failure": failure[:300]}).encode()))

    def status(self, is_over: bool = False) -> dict[str, Any]:
        """`is_over` is for the orchestrator that still holds the lock."""
        running = not is_over and self.is_running()
        status = self._read("status.json", OBJECT.validate_json) or {}
        status = {
            "phase": "start",
            "steps": 0 if status else max([0, *(row["steps"] for row in self.metrics())]),
        } | status
        if not running or "agents" not in status:
            status["agents"] = [{"name": name, "up": False, "pid": None} for name in self.topology.names]
        halted = "finished" if self.manifest.finished else "failed" if status.get("failure") else "stopped"
        return {"state": "running" if running else halted, "total_steps": self.topology.steps} | status

    def _read[T](self, name: str, parse: Callable[[bytes], T]) -> T | None:
        """None if it is missing or damaged. No run depends on a file that is read this way."""
        try:
            return self._parsed(name, (self.path / name).read_bytes(), parse)
        except FileNotFoundError:
            return None

    def _parsed[T](self, name: str, data: bytes, parse: Callable[[bytes], T]) -> T | None:
        try:
            return parse(data)
        except ValueError:
            self.damaged.add(self.path / name)
            return None


def _quoted(value: Any) -> Any:
    """Quote all text, so that an option such as "no" reads back as it was meant."""
    if isinstance(value, dict):
        return {key: _quoted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_quoted(item) for item in value]
    return DoubleQuotedScalarString(value) if isinstance(value, str) else value
