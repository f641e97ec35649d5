"""Transitions from outside a run, an earlier run's or a user's, and a log as a user's file."""

import io
from collections import defaultdict, deque
from pathlib import Path

import numpy as np

from agent.data.log import read_log, read_spaces
from agent.data.transitions import Transitions
from ogmarl.arrays import Array
from ogmarl.contract.groups import logged_spaces
from ogmarl.contract.manifest import Manifest
from ogmarl.contract.names import identity
from ogmarl.contract.saved import read_policy
from ogmarl.contract.spaces import Spaces
from ogmarl.errors import BadInput
from ogmarl.runtime.storage import PRIVATE, write_atomically
from ogmarl.usercode.logs import FLAGS, REQUIRED, read_data
from ogmarl.usercode.topology_file import TopologyFile
from ogmarl.usercode.validation import validate

LOG = "transitions"


def first_transitions(spaces: Spaces, origin: Path | None, data: Path | None) -> tuple[Transitions, list[str]]:
    """Those of the state folder `origin`, then those of the file `data` that are not among them. With warnings."""
    carried, warnings = _carried(origin, spaces) if origin else (Transitions.none(spaces), [])
    rows = carried.rows
    if data:
        known, given = {row[:-3].tobytes() for row in rows}, _from_data(data, spaces).rows
        rows = np.concatenate([rows, given[[row[:-3].tobytes() not in known for row in given]]])
    return Transitions(spaces, rows), warnings


def export_log(folder: Path, name: str, run: str | None, out: Path) -> tuple[int, list[str]]:
    """`folder` is a run folder or an agent's --state. Returns the number of transitions, and warnings."""
    state = folder
    if (folder / "run.json").exists():
        state, run = folder / "state", run or Manifest.read(folder).id
    logs = {path.parent.name: path for path in sorted((state / identity(name)).glob(f"*/{LOG}"))}
    if not logs:
        raise BadInput(f"{state} holds no log of {name!r}; an agent with an address keeps it in its own --state")
    if run not in logs and (run or len(logs) > 1):
        raise BadInput(f"--run: {state} holds logs of {name!r} from the runs {', '.join(logs)}; name one")
    if out.exists():
        raise BadInput(f"--out: {out} already exists")
    path, file = logs[run or next(iter(logs))], io.BytesIO()
    own, warnings = read_log(path, read_spaces(path) or _spaces_of_policies(folder, name, path))
    columns = own.observation, own.action, own.next_observation, own.reward, own.terminated, own.truncated
    np.savez(file, allow_pickle=False, **dict(zip(REQUIRED + FLAGS, columns, strict=True)))
    write_atomically(out, file.getvalue(), PRIVATE)
    return len(own), warnings


def _spaces_of_policies(run: Path, name: str, log: Path) -> Spaces:
    try:
        topology = validate(TopologyFile(run / "topology.yaml"))
        return logged_spaces(topology, name, {agent: read_policy(run, agent).spaces for agent in topology.names})
    except BadInput:
        raise BadInput(f"{log.with_name('spaces.json')} is damaged; `orchestrator resume` writes it anew") from None


def _carried(origin: Path, spaces: Spaces) -> tuple[Transitions, list[str]]:
    if not (path := origin / LOG).exists():
        raise BadInput(f"--from: there is no {path}; copy the earlier run's state folder there")
    if difference := spaces.difference_from(read_spaces(path) or spaces):
        raise BadInput(f"--from: the earlier run had other spaces: {difference}")
    return read_log(path, spaces)


def _from_data(path: Path, spaces: Spaces) -> Transitions:
    arrays = read_data(path, spaces)
    data = Transitions(spaces, np.column_stack([*arrays.values(), 0 * arrays["rewards"]]))
    data.time[:] = _steps_of_episodes(data)
    return data


def _steps_of_episodes(data: Transitions) -> Array:
    """A row follows the one that led to its observation: the row before if that did, or else any other."""
    index, is_open = np.arange(len(data)), ~(data.terminated | data.truncated)
    before = np.where(
        np.roll(is_open, 1) & np.isclose(data.observation, np.roll(data.next_observation, 1, 0), 0, 0, True).all(1),
        index - 1,
        -1,
    )
    is_open[before[before >= 0]] = False
    ends = defaultdict[bytes, deque[int]](deque)
    for row in np.flatnonzero(is_open).tolist():
        ends[data.next_observation[row].tobytes()].append(row)
    for row in np.flatnonzero(before < 0).tolist():
        if earlier := ends.get(data.observation[row].tobytes()):
            before[row] = earlier.popleft()
    # Each pass doubles how far back a row has counted. Rows in a loop never reach a beginning.
    steps = (before >= 0).astype(np.float64)
    for _ in range(len(data).bit_length()):
        steps, before = steps + steps[before] * (before >= 0), np.where(before >= 0, before[before], -1)
    return np.where(before < 0, steps, 0)
