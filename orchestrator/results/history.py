"""Whether a new run has something to begin from."""

from ogmarl.contract.saved import read_policy
from ogmarl.contract.spaces import Spaces
from ogmarl.contract.topology import Topology
from ogmarl.errors import BadInput
from ogmarl.usercode.topology_file import TopologyFile
from orchestrator.results.runfolder import RunFolder


def check_history(
    source: TopologyFile, topology: Topology, spaces: dict[str, Spaces], earlier: RunFolder | None
) -> None:
    """Refuses a run that has nothing to learn from, or that cannot carry on `earlier`."""
    if not (topology.steps or topology.data or earlier):
        raise source.error(("steps",), "with 0 there is nothing to learn from; give agents[].data, or `run --from`")
    if not earlier:
        return
    if earlier.is_running():
        raise BadInput(f"--from: {earlier.path} is still running; stop it first")
    if not (staying := [name for name in topology.names if name in earlier.topology.names]):
        raise BadInput(f"--from: none of these agents was in {earlier.path}, which had {earlier.topology.names}")
    if topology.layout == "central" and topology.names != earlier.topology.names:
        raise BadInput(f"--from: a game's logs hold everyone's actions, so list the agents as {earlier.topology.names}")
    for name in staying if spaces else []:
        try:
            was = read_policy(earlier.path, name).spaces
        except BadInput:  # the agent compares its log's spaces in any case
            continue
        if difference := spaces[name].difference_from(was):
            raise BadInput(f"--from: {name} had other spaces in {earlier.path}: {difference}")
