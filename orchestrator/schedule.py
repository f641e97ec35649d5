"""At which steps the team stops to learn and to be evaluated."""

from bisect import bisect_left, bisect_right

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
        steps, cycle, self._every = topology.steps, topology.cycle, topology.evaluate.every
        self._ends = [*range(cycle, steps, cycle), steps] if cycle else cycle_ends(steps)

    def learns_at(self, steps: int) -> bool:
        return self._ends[bisect_left(self._ends, steps)] == steps

    def evaluates_at(self, steps: int) -> bool:
        if not self._every:
            return self.learns_at(steps)
        return steps == self._ends[-1] or (steps > 0 and steps % self._every == 0)

    def next_stop(self, steps: int) -> int:
        end = self._ends[bisect_right(self._ends, steps)]
        return min(end, (steps // self._every + 1) * self._every) if self._every else end

    def share_done(self, steps: int) -> float:
        """Of the work: cycles cost about the same, except that the last trains for longer."""
        return bisect_left(self._ends, steps) / (len(self._ends) + 2)
