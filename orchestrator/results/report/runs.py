"""The runs that a report covers, grouped by their settings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ogmarl.errors import BadInput
from orchestrator.results.runfolder import RunFolder


class Run:
    def __init__(self, path: Path, name: str, is_over: bool = False) -> None:
        self.folder, self.name = RunFolder(path), name
        self.topology, self.status = self.folder.topology, self.folder.status(is_over)
        self.rows, self.outages = self.folder.metrics(), self.folder.outages()
        self.evaluated = [row for row in self.rows if row["eval_return"] is not None]
        self.replay = self.folder.replay()
        self.settings = dict(
            flattened(self.topology.model_dump(exclude={"seed"}) | {"agents": len(self.topology.names)})
        )
        self.settings["team"] = [agent.model_dump(exclude_none=True) for agent in self.topology.agents]

    @property
    def is_finished(self) -> bool:
        return bool(self.status["state"] == "finished")

    @property
    def is_whole(self) -> bool:
        """Whether it finished with every agent, so that its final figures are those of its settings."""
        return self.is_finished and bool(self.rows) and self.rows[-1]["agents_up"] == len(self.topology.names)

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
    """A label holds just enough keys to tell the arms apart. A seed counts once, by the run that got furthest."""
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
    arms: dict[str, dict[int, Run]] = {}
    for label, run in zip(labels, runs, strict=True):
        seeds = arms.setdefault(label.removeprefix(", ") or run.topology.algorithm, {})
        seeds[run.topology.seed] = max(seeds.get(run.topology.seed, run), run, key=lambda each: len(each.rows))
    return [Arm(label, list(seeds.values())) for label, seeds in arms.items()]
