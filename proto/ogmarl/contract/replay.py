"""An evaluation episode as movements in a plane, for the report."""

from pydantic import BaseModel

Point = tuple[float, float]


class Scenery(BaseModel, frozen=True):
    """What does not move. Without `corners`, the picture fits the tracks."""

    axes: tuple[str, str] = ("x", "y")
    corners: tuple[Point, Point] | None = None
    discs: list[tuple[float, float, float, str]] = []  # x, y, radius, label
    lines: list[tuple[Point, Point]] = []


Scene = tuple[Scenery, dict[str, Point]]


class Replay(BaseModel, frozen=True):
    scenery: Scenery
    steps: int
    tracks: dict[str, list[Point]]  # evenly spaced over the steps
