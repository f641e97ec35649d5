"""At which steps the team stops to learn and to be evaluated."""

from ogmarl.topology.schema import Topology

SHORTEST_CYCLE = 25


def cycle_ends(steps: int) -> list[int]:
    """A cycle adds at most a quarter to the data, or an eightieth of the run, so cycles are few.

    Lengths are 25, 50, 100, 250, 500, 1,000, … and the last cycle ends with the run.
    """
    lengths = [length * 10**power for power in range(7) for length in (SHORTEST_CYCLE, 50, 100)]
    ends = [0]
    while (end := ends[-1]) < steps:
        longest = max(SHORTEST_CYCLE, end / 4, steps / 80)
        ends.append(end + max(length for length in lengths if length <= longest and end % length == 0))
    return [*ends[1:-1], steps]


class Schedule:
    def __init__(self, topology: Topology) -> None:
        self._ends, self._every = cycle_ends(topology.steps), topology.evaluate.every

    def learns_at(self, steps: int) -> bool:
        return steps in self._ends

    def evaluates_at(self, steps: int) -> bool:
        if not self._every:
            return self.learns_at(steps)
        return steps == self._ends[-1] or (steps > 0 and steps % self._every == 0)

    def next_stop(self, steps: int) -> int:
        end = next(end for end in self._ends if end > steps)
        return min(end, (steps // self._every + 1) * self._every) if self._every else end

    def share_done(self, steps: int) -> float:
        """Of the work: cycles cost about the same, except that the last trains for longer."""
        done = sum(end < steps for end in self._ends)
        return done / (len(self._ends) + 2)
