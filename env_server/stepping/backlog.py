"""Real steps that an agent has not yet put in its log."""

from collections import deque
from itertools import islice

import numpy as np

from ogmarl import limits
from ogmarl.arrays import Arrays, as_array
from ogmarl.v1.step_pb2 import Percept, Transition

PORTION_BYTES = 32 << 10  # in one percept, so that catching up delays no action by much


class Backlog:
    def __init__(self, agents: int) -> None:
        self._waiting = deque[Transition]()
        self._room, self._dropped = limits.BACKLOG_BYTES // agents, 0

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def unlogged(self) -> int:
        return len(self) + self._dropped

    def add(self, transition: Transition) -> None:
        self._waiting.append(transition)
        if len(self) * len(transition.row) > self._room:
            self._waiting.popleft()
            self._dropped += 1

    def oldest(self) -> list[Transition]:
        return list(islice(self._waiting, 1 + PORTION_BYTES // len(self._waiting[0].row))) if self else []

    def acknowledge(self, steps: int) -> None:
        while self and self._waiting[0].steps <= steps:
            self._waiting.popleft()

    def snapshot(self) -> Arrays:
        waiting = Percept(unlogged=self._waiting).SerializeToString()
        return {"waiting": as_array(waiting), "dropped": np.array(self._dropped)}

    def restore(self, arrays: Arrays) -> None:
        self._waiting.extend(Percept.FromString(bytes(arrays.get("waiting", b""))).unlogged)
        self._dropped = int(arrays.get("dropped", 0))
