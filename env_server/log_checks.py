"""Users' logs beside each other and beside the environment: copies, and observations in other units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ogmarl.arrays import Array, Arrays
from ogmarl.errors import BadInput

ROWS = 400  # of a log, that are compared
APART = 5  # a smaller factor may be another robot's, or a simulator's error
FAR_APART = 100  # no behaviour alone makes a column differ so much
FACTORS = np.exp(np.arange(np.log(APART), np.log(1e7), 0.1))


@dataclass(frozen=True)
class Sample:
    name: str
    before: Array
    actions: Array
    after: Array
    rows: Sequence[int] = ()  # of the file

    @classmethod
    def of(cls, name: str, log: Arrays) -> Sample:
        is_finite = np.isfinite(log["next_observations"] - log["observations"]).all(1)
        rows = np.random.default_rng(0).permutation(np.flatnonzero(is_finite))[:ROWS]
        before, actions, after = (log[key][rows] for key in ("observations", "actions", "next_observations"))
        return cls(name, before, actions, after, rows.tolist())

    def inputs(self, scale: Array | float = 1.0) -> Array:
        return np.column_stack([self.before / scale, self.actions, np.ones(len(self.actions))])

    @property
    def change(self) -> Array:
        return self.after - self.before


class Copies:
    """Remembers the transitions of each log that it is shown."""

    def __init__(self) -> None:
        self._seen: dict[str, Array] = {}

    def check(self, name: str, path: Path, log: Arrays) -> None:
        rows = np.hstack([log[key] for key in ("observations", "actions", "next_observations")]).astype(np.float32)
        own = np.unique(np.array([hash(row.tobytes()) for row in rows]))
        for other, theirs in self._seen.items():
            if 2 * len(np.intersect1d(own, theirs, assume_unique=True)) > min(len(own), len(theirs)):
                raise BadInput(
                    f"{path} repeats the data of {other}, which would then count twice; "
                    "give it to one agent, and the rest get it by gossip"
                )
        self._seen[name] = own


def check_units(path: Path, own: Sample, environment: Sample | None, teammates: Sequence[Sample]) -> None:
    """A narrow log differs from random steps in its spread too, so the spread alone is weak evidence."""
    references = [environment] if environment else teammates
    found = [_rescaled(own, reference) for reference in references]
    if environment and teammates and not all(found):
        references = [environment, *teammates]
        found = [_far_off(own, reference) for reference in references]
    for column in sorted(set.intersection(*map(set, found))) if found else ():
        values, usual = own.before[:, column], references[0].before[:, column]
        row = np.abs(values - usual.mean()).argmax()
        raise BadInput(
            f"{path}: observations holds {values[row]:g} in row {own.rows[row]}, column {column}, where "
            f"{references[0].name} has {usual.min():.3g} to {usual.max():.3g}. "
            f"That column seems to be in other units: {found[0][column]}. "
            "Convert it; or if the agents really differ, give them different `group` names"
        )


def _rescaled(own: Sample, reference: Sample) -> Mapping[int, str]:
    """Columns that break the reference's linear law, and that keep to it once they are divided by one factor."""
    inputs, change = reference.inputs(), reference.change
    if len(inputs) < 3 * inputs.shape[1]:
        return {}
    size = np.abs(inputs).max(0) + 1e-300
    law = np.linalg.lstsq(inputs / size, change)[0] / size[:, None]
    noise = (inputs @ law - change).var(0)
    lawful = noise < 0.1 * change.var(0)

    def error(scale: Array) -> float:
        """Of the worst lawful column: 0 if the law holds, and about 1 if it says nothing."""
        expected, found = own.inputs(scale) @ law[:, lawful], (own.change / scale)[:, lawful]
        most = (expected**2 + found**2).mean(0) + 9 * noise[lawful] + 1e-300
        return float((((expected - found) ** 2).mean(0) / most).max())

    if not lawful.any() or error(np.ones(len(lawful))) < 0.4:
        return {}
    ratio = (own.before.std(0) + 1e-300) / (reference.before.std(0) + 1e-300)
    for factors, odd in ((FACTORS, ratio > APART / 2), (1 / FACTORS, ratio < 2 / APART)):
        for columns in [odd, *np.eye(len(odd), dtype=bool)[odd][:8]] if odd.any() else []:
            errors = [error(np.where(columns, factor, 1)) for factor in factors]
            if min(errors) < 0.1 and 0 < (best := int(np.argmin(errors))) < len(factors) - 1:
                return dict.fromkeys(
                    np.flatnonzero(columns).tolist(), f"it is about {float(f'{factors[best]:.1g}'):g} times as large"
                )
    return {}


def _far_off(own: Sample, reference: Sample) -> Mapping[int, str]:
    spread = reference.before.std(0)
    wider = own.before.std(0) > FAR_APART * spread
    shifted = np.abs(own.before.mean(0) - reference.before.mean(0)) > 20 * np.maximum(spread, own.before.std(0))
    return dict.fromkeys(np.flatnonzero((wider | shifted) & (spread > 0)).tolist(), "its teammates' logs disagree too")
