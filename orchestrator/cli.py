"""The `orchestrator` command."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from ogmarl.errors import BadInput, Failure, say
from ogmarl.runtime.commands import TopologyPath, new_app

app = new_app("Teams of agents that learn from few real steps, with no central learner.")

EXAMPLES = Path(__file__).parent / "examples"
STOP_SECONDS = 60  # beyond the current step
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The run folder.", show_default=False)]
Overrides = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a key.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the runs and the report.", show_default=False)]
Jobs = Annotated[int | None, typer.Option(min=1, max=1024, help="Runs at once. By default, as the cores allow.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Slurm = Annotated[bool, typer.Option("--slurm", help="Place the processes on the nodes of this Slurm job.")]


@app.command()
def run(
    topology: TopologyPath,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default, a new folder in runs/.")] = None,
    seed: Annotated[int | None, typer.Option(help="Override the seed.")] = None,
    overrides: Overrides = None,
    origin: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="Begin with the logs and policies of this run.")
    ] = None,
    slurm: Slurm = False,
) -> None:
    """Start every process that has no address, wait for the rest, and run to the end."""
    from ogmarl.usercode.topology_file import TopologyFile
    from orchestrator.loop.runs import start

    seeded = [] if seed is None else [f"seed={seed}"]
    _exit_after(start, TopologyFile(topology, [*(overrides or []), *seeded]), out, origin, slurm)


@app.command()
def resume(folder: Folder, slurm: Slurm = False) -> None:
    """Go on with a run from its latest checkpoint."""
    from orchestrator.loop.runs import resume

    _exit_after(resume, folder, slurm)


def _exit_after(session: Callable[..., Any], *arguments: object) -> None:
    import asyncio

    signals: list[int] = []
    is_finished = asyncio.run(session(*arguments, signals)).manifest.finished
    raise typer.Exit(128 + signals[-1] if signals and not is_finished else 0)


@app.command()
def sweep(
    topology: TopologyPath,
    seeds: Annotated[str, typer.Option(metavar="0,1,2", help="One run for each.", show_default=False)],
    out: Out,
    vary: Annotated[list[str] | None, typer.Option(metavar="KEY=X,Y", help="Try each value of a key.")] = None,
    overrides: Overrides = None,
    jobs: Jobs = None,
    slurm: Annotated[bool, typer.Option("--slurm", help="Submit the runs as a Slurm job array.")] = False,
) -> None:
    """Run every combination of seeds and settings. Run again, it finishes what is missing."""
    from orchestrator.results.report.sections import write_report
    from orchestrator.results.sweep import complete, conclude, parse_seeds, prepare, variants

    runs = complete(prepare(topology, variants(vary or [], overrides or []), parse_seeds(seeds), out), jobs, slurm)
    conclude(runs, write_report(runs, out))


@app.command()
def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Runs, or folders of runs.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default the one DIR, or else report/.")] = None,
) -> None:
    """Write report.html, with its numbers as CSV and its figures as SVG."""
    from orchestrator.results.report.runs import find_runs
    from orchestrator.results.report.sections import write_report

    say(f"Report: {write_report(find_runs(folders), out or (folders[0] if len(folders) == 1 else Path('report')))}")


@app.command()
def reproduce(
    name: Annotated[str, typer.Argument(help="consensus, learning, optimism or h-marl.", show_default=False)],
    out: Out,
    seeds: Annotated[str, typer.Option(metavar="0,1,2", help="One run for each.")] = "0,1,2,3,4",
    overrides: Overrides = None,
    jobs: Jobs = None,
) -> None:
    """Make a paper's figures. Run again, it finishes what is missing."""
    from orchestrator.results.reproduce.studies import reproduce
    from orchestrator.results.sweep import parse_seeds

    reproduce(name, out, parse_seeds(seeds), overrides or [], jobs)


@app.command()
def check(topology: TopologyPath, as_json: AsJson = False, overrides: Overrides = None) -> None:
    """Validate a topology, try its environment, and print the graph and the gossip plan."""
    from orchestrator.check import check, in_words

    facts = check(topology, overrides or [])
    say(json.dumps(facts) if as_json else f"{topology} is valid.\n{in_words(facts)}")


@app.command()
def init(
    example: Annotated[
        str, typer.Argument(help=f"One of {', '.join(sorted(each.name for each in EXAMPLES.iterdir()))}.")
    ] = "goal-collection",
) -> None:
    """Write a commented topology.yaml in the current folder."""
    examples = {folder.name: folder for folder in sorted(EXAMPLES.iterdir())}
    if example.lower() not in examples:
        raise BadInput(f"there is no example {example!r}; choose from {', '.join(examples)}")
    files = sorted(file for file in examples[example.lower()].iterdir() if file.is_file())
    if taken := [file.name for file in files if Path(file.name).exists()]:
        raise BadInput(f"{taken[0]} already exists; move it, or use another folder")
    for file in files:
        Path(file.name).write_bytes(file.read_bytes())
    say(f"Wrote {' and '.join(file.name for file in files)}. Next: orchestrator run topology.yaml")


@app.command()
def schema() -> None:
    """Print the topology's JSON Schema, for an editor."""
    from ogmarl.contract.topology import Topology

    say(json.dumps(Topology.model_json_schema(), indent=2))


@app.command()
def status(folder: Folder, as_json: AsJson = False) -> None:
    """Show how far a run has got, and which agents are up."""
    from orchestrator.results.runfolder import RunFolder

    now: dict[str, Any] = RunFolder(folder).status()
    lines = [f"{now['state']}: step {now['steps']}/{now['total_steps']}"]
    if now["state"] == "running":
        lines[0] += f", {now['phase']}"
        lines += [f"  {a['name']}: {'up, pid ' + str(a['pid']) if a['up'] else 'down'}" for a in now["agents"]]
    elif now["state"] == "failed":
        lines.append(now["failure"])
    say(json.dumps(now) if as_json else "\n".join(lines))


@app.command()
def stop(folder: Folder) -> None:
    """Save a running run and end its processes."""
    from orchestrator.results.runfolder import RunFolder

    run = RunFolder(folder)
    if run.is_running():
        run.stop_request.touch()
    deadline = time.monotonic() + run.topology.timeouts.step + STOP_SECONDS
    while run.is_running():
        if time.monotonic() > deadline:
            raise Failure(f"{folder} has not stopped; see {run.log('orchestrator')}")
        time.sleep(0.1)
    run.stop_request.unlink(missing_ok=True)
    status(folder)


@app.command()
def certs(topology: TopologyPath) -> None:
    """Write a certificate authority, a bundle for each process, and Mosquitto's configuration."""
    from orchestrator.launch.provision import provision

    say(provision(topology))


@app.command()
def export(
    folder: Folder,
    draw: Annotated[int, typer.Option(help="Under h-marl, which draw from the equilibrium.")] = 0,
    unfiltered: Annotated[bool, typer.Option("--unfiltered", help="You will apply the action filter.")] = False,
) -> None:
    """Write each agent's policy as an ONNX file."""
    from orchestrator.results.export import export
    from orchestrator.results.runfolder import RunFolder

    refusals = []
    for name in RunFolder(folder).topology.names:
        try:
            say(f"{name}: {export(folder, name, draw, unfiltered)}")
        except BadInput as error:
            refusals.append(str(error))
    if refusals:
        raise BadInput("\n".join(dict.fromkeys(refusals)))
