"""The folder that holds a run."""

import fcntl
import io
import json
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from ogmarl.errors import BadInput
from ogmarl.manifest import Manifest, Origin
from ogmarl.names import identity
from ogmarl.replay import Replay
from ogmarl.saved import EQUILIBRIUM, policy_path
from ogmarl.storage import Checkpoints, write_atomically
from ogmarl.topology.schema import Topology
from ogmarl.topology.source import Source
from ogmarl.topology.validate import validate
from orchestrator.outages import OUTAGES, Outage, record

CONTENTS: tuple[str, ...] = ("run.json", "topology.yaml", "metrics.jsonl", "status.json", "policies", "state", "logs")
CONTENTS += (EQUILIBRIUM, "outages.json", "replay.json", "report.html", "report.csv", "report-figures")
CONTENTS += ("job-tls", "stop")  # which a run deletes


class RunFolder:
    def __init__(self, path: Path) -> None:
        """Open an existing run."""
        self.path, self.state, self.stop_request = path, path / "state", path / "stop"
        self.manifest = Manifest.read(path)
        self.source = self.manifest.source
        self.topology = validate(Source(path / "topology.yaml"))
        self.checkpoints = Checkpoints(self.state / "orchestrator")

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
        manifest = Manifest(id=secrets.token_hex(8), source=source.absolute(), action_filter=topology.action_filter)
        path = path or Path("runs") / f"{time.strftime('%Y%m%d-%H%M%S')}-{manifest.id[:4]}"
        cls.check_free(path)
        if earlier:
            staying = [name for name in topology.names if name in earlier.topology.names]
            manifest.origin = Origin(id=earlier.manifest.id, agents=staying)
            for own in (Path(identity(name), earlier.manifest.id) for name in staying):
                if (earlier.state / own).exists():  # or it is on the agent's own machine
                    shutil.copytree(earlier.state / own, path / "state" / own)
        resolved = io.BytesIO()
        YAML().dump(_quoted(topology.model_dump()), resolved)
        write_atomically(path / "topology.yaml", resolved.getvalue())
        write_atomically(path / "run.json", manifest.model_dump_json(indent=2).encode())
        return cls(path)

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
        with (self.path / "lock").open("a") as lock:
            for patience in range(10, -1, -1):  # `status` takes the lock for an instant
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    if not patience:
                        raise BadInput(f"{self.path} is running; see `orchestrator status` and `stop`") from None
                    time.sleep(0.05)
            self.stop_request.unlink(missing_ok=True)
            yield

    def is_running(self) -> bool:
        try:
            with (self.path / "lock").open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def log(self, owner: str) -> Path:
        (self.path / "logs").mkdir(exist_ok=True)
        return self.path / "logs" / f"{owner}.log"

    def metrics(self) -> list[dict[str, Any]]:
        return self._read("metrics.jsonl", lambda data: [json.loads(row) for row in data.splitlines() if row]) or []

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

    def status(self) -> dict[str, Any]:
        running = self.is_running()
        status = {"phase": "start", "steps": 0} | (self._read("status.json", json.loads) or {})
        if not running or "agents" not in status:
            status["agents"] = [{"name": name, "up": False, "pid": None} for name in self.topology.names]
        halted = "finished" if self.manifest.finished else "failed" if status.get("failure") else "stopped"
        return {"state": "running" if running else halted, "total_steps": self.topology.steps} | status

    def _read[T](self, name: str, parse: Callable[[bytes], T]) -> T | None:
        try:
            return parse((self.path / name).read_bytes())
        except FileNotFoundError:
            return None
        except ValueError:
            raise BadInput(f"{self.path / name} is damaged") from None


def _quoted(value: Any) -> Any:
    """Quote all text, so that an option such as "no" reads back as it was meant."""
    if isinstance(value, dict):
        return {key: _quoted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_quoted(item) for item in value]
    return DoubleQuotedScalarString(value) if isinstance(value, str) else value
