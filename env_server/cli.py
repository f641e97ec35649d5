"""The `env-server` command."""

from ogmarl.runtime.commands import Listen, State, TopologyPath, new_app, run_standalone

app = new_app("The environment server, on its own machine.")


@app.command()
def run(topology: TopologyPath, state: State = None, listen: Listen = None) -> None:
    """Wait for the orchestrator, and host the environment for its run."""
    run_standalone("env-server", topology, None, state, listen)
