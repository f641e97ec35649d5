"""The `agent` command."""

from pathlib import Path
from typing import Annotated

import typer

from ogmarl.errors import say
from ogmarl.runtime.commands import Listen, State, TopologyPath, new_app, run_standalone

app = new_app("One agent of a team, on its own machine.")
Name = Annotated[str, typer.Option(help="The agent's name in the topology.")]


@app.command()
def run(
    topology: TopologyPath,
    name: Name,
    state: State = None,
    listen: Listen = None,
) -> None:
    """Wait for the orchestrator, and take part in its run."""
    run_standalone("agent", topology, name, state, listen)


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder, or the agent's --state.")],
    name: Name,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The NPZ file to write.")],
    run: Annotated[str | None, typer.Option(metavar="ID", help="From run.json, if DIR holds several runs.")] = None,
) -> None:
    """Write the agent's log in the form that agents[].data reads."""
    from agent.data.history import export_log

    count, warnings = export_log(folder, name, run, out)
    say("\n".join([*(f"warning: {warning}" for warning in warnings), f"Wrote {count} transitions to {out}"]))
