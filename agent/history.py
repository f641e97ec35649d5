"""Transitions from outside a run, an earlier run's or a user's, and a log as a user's file."""

import io
from pathlib import Path

import numpy as np

from agent.log import read_log
from agent.transitions import Transitions
from ogmarl.data import FLAGS, REQUIRED, read_data
from ogmarl.errors import BadInput
from ogmarl.manifest import Manifest
from ogmarl.names import identity
from ogmarl.spaces import Spaces
from ogmarl.storage import PRIVATE, write_atomically

LOG = "transitions"


def first_transitions(spaces: Spaces, origin: Path | None, data: Path | None) -> Transitions:
    """Those of the state folder `origin`, then those of the file `data` that are not among them."""
    rows = _carried(origin, spaces).rows if origin else Transitions.none(spaces).rows
    if data:
        known, given = {row[:-3].tobytes() for row in rows}, _from_data(data, spaces).rows
        rows = np.concatenate([rows, given[[row[:-3].tobytes() not in known for row in given]]])
    return Transitions(spaces, rows)


def export_log(folder: Path, name: str, run: str | None, out: Path) -> int:
    """`folder` is a run folder or an agent's --state. Returns the number of transitions."""
    if (folder / "run.json").exists():
        folder, run = folder / "state", run or Manifest.read(folder).id
    logs = {path.parent.name: path for path in sorted((folder / identity(name)).glob(f"*/{LOG}"))}
    if not logs:
        raise BadInput(f"{folder} holds no log of {name!r}; an agent with an address keeps it in its own --state")
    if run not in logs and (run or len(logs) > 1):
        raise BadInput(f"--run: {folder} holds logs of {name!r} from the runs {', '.join(logs)}; name one")
    if out.exists():
        raise BadInput(f"--out: {out} already exists")
    own, file = read_log(logs[run or next(iter(logs))]), io.BytesIO()
    columns = own.observation, own.action, own.next_observation, own.reward, own.terminated, own.truncated
    np.savez(file, allow_pickle=False, **dict(zip(REQUIRED + FLAGS, columns, strict=True)))
    write_atomically(out, file.getvalue(), PRIVATE)
    return len(own)


def _carried(origin: Path, spaces: Spaces) -> Transitions:
    try:
        earlier = read_log(origin / LOG)
    except FileNotFoundError as error:
        raise BadInput(f"--from: there is no {error.filename}; copy the earlier run's state folder there") from None
    if difference := spaces.difference_from(earlier.spaces):
        raise BadInput(f"--from: the earlier run had other spaces: {difference}")
    return earlier


def _from_data(path: Path, spaces: Spaces) -> Transitions:
    """An episode is taken to begin wherever a row does not go on from the one before."""
    arrays = read_data(path, spaces)
    index = np.arange(len(arrays["rewards"]))
    data = Transitions(spaces, np.column_stack([*arrays.values(), index]))
    goes_on = (data.observation[1:] == data.next_observation[:-1]).all(1) & ~(data.terminated | data.truncated)[:-1]
    data.time[1:] -= np.maximum.accumulate(index[1:] * ~goes_on)
    return data
