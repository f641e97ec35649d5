"""The runs that a report covers, grouped by their settings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ogmarl.errors import BadInput
from orchestrator.runfolder import RunFolder


class Run:
    def __init__(self, path: Path, name: str) -> None:
        self.folder, self.name = RunFolder(path), name
        self.topology, self.rows, self.status = self.folder.topology, self.folder.metrics(), self.folder.status()
        self.settings = dict(
            flattened(self.topology.model_dump(exclude={"seed"}) | {"agents": len(self.topology.names)})
        )
        self.settings["team"] = [agent.model_dump(exclude_none=True) for agent in self.topology.agents]

    @property
    def is_finished(self) -> bool:
        return bool(self.status["state"] == "finished")

    @property
    def task(self) -> str:
        """Returns compare only between runs of one task."""
        return repr((self.topology.env, self.topology.names))


@dataclass(frozen=True)
class Arm:
    """Runs that differ in nothing but their seeds."""

    label: str
    runs: list[Run]


def flattened(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def find_runs(paths: Sequence[Path]) -> list[Run]:
    """Each path is a run, or a folder of runs."""
    found: dict[Path, Path] = {}
    for path in paths:
        inside = [path] if (path / "run.json").exists() else sorted(file.parent for file in path.glob("*/run.json"))
        if not inside:
            raise BadInput(f"{path} is neither a run folder nor a folder of runs")
        found |= {folder.resolve(): folder for folder in inside}
    are_distinct = len({whole.name for whole in found}) == len(found)
    return [Run(path, whole.name if are_distinct else str(path)) for whole, path in found.items()]


def group(runs: Sequence[Run]) -> list[Arm]:
    """A label holds just enough keys to tell the arms apart."""
    keys = dict.fromkeys(["algorithm", *(key for run in runs for key in run.settings)])
    labels = [""] * len(runs)
    for key in keys:
        values = (run.settings.get(key, "default") for run in runs)
        words = (str(value).lower() if isinstance(value, bool) else value for value in values)
        longer = [
            f"{label}, {word if key == 'algorithm' else f'{key}={word}'}"
            for label, word in zip(labels, words, strict=True)
        ]
        if len(set(longer)) > len(set(labels)):
            labels = longer
    arms: dict[str, list[Run]] = {}
    for label, run in zip(labels, runs, strict=True):
        arms.setdefault(label.removeprefix(", ") or run.topology.algorithm, []).append(run)
    return [Arm(*each) for each in arms.items()]
