"""The `agent` command."""

from pathlib import Path
from typing import Annotated

import typer

from ogmarl.commands import Listen, State, TopologyPath, new_app, run_standalone

app = new_app("One agent of a team, on its own machine.")


@app.command()
def run(
    topology: TopologyPath,
    name: Annotated[str, typer.Option(help="The agent's name in the topology.")],
    state: State = Path("state"),
    listen: Listen = None,
) -> None:
    """Wait for the orchestrator, and take part in its run."""
    run_standalone("agent", topology, name, state, listen)
