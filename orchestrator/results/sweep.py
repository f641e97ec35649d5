"""Many runs, each in a folder of its own: seeds × settings."""

import asyncio
import hashlib
import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ogmarl.contract.topology import Topology
from ogmarl.errors import BadInput, Failure, say
from ogmarl.runtime.concurrency import all_or_nothing
from ogmarl.runtime.launch import Launch
from ogmarl.usercode.topology_file import TopologyFile, split_values
from ogmarl.usercode.validation import validate
from orchestrator.launch.host import Host
from orchestrator.launch.slurm import JobArray
from orchestrator.launch.trial import try_environment
from orchestrator.results.history import check_history
from orchestrator.results.report.runs import Run, flattened
from orchestrator.results.runfolder import RunFolder
from orchestrator.results.summary import team_return

MOST_RUNS = 1000


@dataclass(frozen=True)
class Variant:
    """`varied` names its folders. Both hold overrides, as --set takes them."""

    varied: Sequence[str]
    fixed: Sequence[str] = ()


def variants(vary: Sequence[str], fixed: Sequence[str]) -> list[Variant]:
    """Every combination of the values in arguments such as `a.b=x,y`."""
    choices: dict[str, list[str]] = {}
    for argument in vary:
        key, _, text = (part.strip() for part in argument.partition("="))
        values = split_values(text, f"--vary {argument}")
        if not key or not values:
            raise BadInput(f"--vary {argument}: expected key=value,value, such as algorithm=og-marl,sac")
        if key.lower() in (*choices, "seed"):
            raise BadInput(f"--vary {argument}: {key} is already varied{' by --seeds' * (key.lower() == 'seed')}")
        choices[key.lower()] = [f"{key}={value}" for value in values]
    combinations = list(itertools.islice(itertools.product(*choices.values()), MOST_RUNS + 1))
    return [Variant(varied, fixed) for varied in combinations]


def parse_seeds(text: str) -> list[int]:
    if not re.fullmatch(r"\s*\d{1,18}(\s*,\s*\d{1,18})*[,\s]*", text):
        raise BadInput(f"--seeds {text}: expected whole numbers from 0, such as 0,1,2")
    return list(dict.fromkeys(map(int, re.findall(r"\d+", text))))


def prepare(path: Path, arms: Sequence[Variant], seeds: Sequence[int], out: Path) -> list[RunFolder]:
    """Check every run, then make the folders that are missing. Seeds go round first, so early results compare."""
    if len(arms) * len(seeds) > MOST_RUNS:
        raise BadInput(f"a sweep has at most {MOST_RUNS} runs")
    check_out(out)
    topologies = asyncio.run(_checked(path, arms))
    wanted = {
        out / _folder_name(arm.varied, seed): topology.model_copy(update={"seed": seed})
        for seed in seeds
        for i, (arm, topology) in enumerate(zip(arms, topologies, strict=True))
        if topology not in topologies[:i]  # as when a baseline overrides the varied key
    }
    existing = {folder: RunFolder(folder) for folder in wanted if (folder / "run.json").exists()}
    for folder, topology in wanted.items():
        if folder in existing:
            theirs, ours = (dict(flattened(each.model_dump())) for each in (existing[folder].topology, topology))
            for key in theirs | ours:
                if (was := theirs.get(key, "unset")) != (now := ours.get(key, "unset")):
                    raise BadInput(f"--out: {folder} was run with {key}={was}, not {now}; use a new folder")
        else:
            RunFolder.check_free(folder)
    return [existing.get(folder) or RunFolder.create(folder, topology, path) for folder, topology in wanted.items()]


def check_out(out: Path) -> None:
    if (out / "run.json").exists() or out.is_file():
        raise BadInput(f"--out: {out} is a file or a single run; choose another folder")


def complete(runs: Sequence[RunFolder], jobs: int | None, slurm: bool = False) -> list[Run]:
    """Begin or resume each run that is not finished. One that fails does not stop the others."""
    array = JobArray(runs[0].path.parent) if slurm else None
    if array:
        array.wait()  # for one that an earlier command has left
    missing = [run for run in runs if not RunFolder(run.path).manifest.finished or run.lacks_results()]
    say(f"{len(runs)} runs, {len(missing)} still to do.")
    if missing and array:
        array.submit([run.path for run in missing], jobs)
        array.wait()
    elif missing:
        asyncio.run(
            _run_here(missing, jobs or max(2, (os.process_cpu_count() or 1) // len(missing[0].topology.agents)))
        )
    return [Run(run.path, run.path.name) for run in runs]


def conclude(runs: Sequence[Run], report: Path) -> None:
    say(f"Report: {report}")
    if unfinished := [str(run.folder.path) for run in runs if not run.is_finished]:
        raise Failure(f"these runs did not finish; the same command tries them again: {', '.join(unfinished)}")


async def _checked(path: Path, arms: Sequence[Variant]) -> list[Topology]:
    sources = [TopologyFile(path, arm.fixed, arm.varied) for arm in arms]
    topologies = [validate(source) for source in sources]
    if any(topology.has_addresses for topology in topologies):
        raise BadInput(f"{path}: a sweep starts every process itself, so give no addresses")
    if any(topology.env.physical for topology in topologies):
        raise BadInput(f"{path}: a sweep runs side by side, and env.physical says that there is one world; use `run`")
    async with Host.open() as host:
        findings = [await try_environment(*each, host) for each in zip(sources, topologies, strict=True)]
    for source, found in zip(sources, findings, strict=True):
        check_history(source, *found, None)
    return [topology for topology, _ in findings]


def _folder_name(varied: Sequence[str], seed: int) -> str:
    """Readable where that is safe, and told apart by a hash where it is not."""
    name = ",".join(varied)
    readable = re.sub(r"[^a-z0-9=,.+-]+", "_", name.lower()).lstrip(".-")[:120]
    if readable != name:
        readable += "." + hashlib.sha256(os.fsencode(name)).hexdigest()[:8]
    return f"{readable}{',' * bool(name)}seed={seed}"


async def _run_here(runs: Sequence[RunFolder], jobs: int) -> None:
    waiting, ended = iter(runs), itertools.count(1)

    async def work(host: Host) -> None:
        for run in waiting:
            launch = Launch(identity=run.path.name, topology=run.topology, folder=run.source.parent, state=run.path)
            child = await host.start("run", launch, run.log("sweep"), run.topology.timeouts.start)
            await child.ended.wait()
            now = RunFolder(run.path)
            if now.manifest.finished and now.metrics():
                outcome = f"{run.path.name}: {team_return(now.metrics()[-1])}"
            else:
                cause = now.status().get("failure")
                outcome = f"{run.path.name} failed: {cause}" if cause else child.obituary()
            say(f"[{next(ended)}/{len(runs)}] {outcome}")

    async with Host.open() as host:
        await all_or_nothing(*(work(host) for _ in range(jobs)))
