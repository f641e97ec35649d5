"""The orchestrator's checkpoints, and where a resumed run goes on from."""

from collections.abc import Callable

from ogmarl.arrays import as_array
from ogmarl.contract.names import ENV_SERVER, identity
from ogmarl.errors import Failure
from ogmarl.runtime.storage import KEPT
from ogmarl.v1 import control_pb2 as pb
from orchestrator.results.metrics import Totals
from orchestrator.results.runfolder import RunFolder

Saved = tuple[Totals, bytes]  # with the equilibrium in play, if any


def save(run: RunFolder, totals: Totals, equilibrium: bytes) -> None:
    saved = {"totals": totals.model_dump_json().encode(), "equilibrium": equilibrium}
    run.checkpoints.save(totals.steps, {key: as_array(data) for key, data in saved.items()})


def latest(run: RunFolder) -> Saved:
    sound, _ = run.checkpoints.survey()
    return _load(run, sound[-1]) if sound else (Totals(), b"")


def roll_back(run: RunFolder, holdings: dict[str, pb.Holdings], say: Callable[[str], None]) -> Saved:
    """A simulation goes back to the latest checkpoint that is sound everywhere, or else to the beginning."""
    sound, damaged = run.checkpoints.survey()
    beginning_is_next = 0 < len(sound) + len(damaged) < KEPT
    damaged += [message for held in holdings.values() for message in held.damaged]
    for message in damaged:
        say(message)
    for steps in reversed(sound):
        totals, _ = saved = _load(run, steps)
        if all(steps in holdings[own].checkpoints for own in [ENV_SERVER, *map(identity, totals.checkpointed)]):
            break
    else:
        under_way = sound or any(row["steps"] for row in run.metrics())
        under_way = under_way or any(len(held.checkpoints) > 1 for held in holdings.values())
        if under_way and not (damaged and beginning_is_next):
            raise Failure(
                "no checkpoint is sound on every process, and starting again would erase the agents' logs; "
                f"is {run.state} complete, and was each process started with the same --state as before?"
            )
        totals, _ = saved = Totals(), b""
    run.update(rollbacks=[*run.manifest.rollbacks, totals.steps])
    run.checkpoints.roll_back(totals.steps)
    return saved


def _load(run: RunFolder, steps: int) -> Saved:
    arrays = run.checkpoints.load(steps)
    return Totals.model_validate_json(arrays["totals"].tobytes()), arrays["equilibrium"].tobytes()
