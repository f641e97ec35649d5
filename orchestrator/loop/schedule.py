"""At which steps the team stops to learn and to be evaluated."""

from bisect import bisect_left, bisect_right

from ogmarl.contract.topology import Topology

SHORTEST_CYCLE = 25
SHORTEST_LAST = 10  # the sums of fewer steps would give them away to a neighbour
LAST_COSTS = 6  # as much as this many other cycles


def cycle_ends(steps: int) -> list[int]:
    """A cycle adds at most a quarter to the data, or an eightieth of the run, so cycles are few.

    Lengths are 25, 50, 100, 250, 500, 1,000, … and the last cycle ends with the run.
    """
    lengths = [length * 10**power for power in range(7) for length in (SHORTEST_CYCLE, 50, 100)]
    ends = [0]
    while (end := ends[-1]) < steps:
        longest = max(SHORTEST_CYCLE, end / 4, steps / 80)
        ends.append(end + max(length for length in lengths if length <= longest and end % length == 0))
    return [*(end for end in ends[1:] if end <= steps - SHORTEST_LAST), steps]


def _passes(moments: list[int], after: int, steps: int) -> bool:
    return bisect_right(moments, after) < bisect_right(moments, steps)


class Schedule:
    """On a clock the team does not stop, and finds later that a moment has passed. So questions are of a span."""

    def __init__(self, topology: Topology, is_primed: bool) -> None:
        steps, cycle, evaluate = topology.steps, topology.cycle, topology.evaluate
        ends = {*range(cycle, steps, cycle), steps} if cycle else {*cycle_ends(steps)}
        self._ends = sorted(ends | {0} if is_primed else ends)
        # A live world's evaluations are real steps, so they are not taken in every cycle.
        default = [steps] if topology.env.is_live else self._ends
        self._evaluations = [*range(evaluate.every, steps, evaluate.every), steps] if evaluate.every else default
        self._evaluations = self._evaluations if evaluate.episodes else []
        self._reports_cycles = topology.env.is_live or not evaluate.episodes
        self._runs_on = bool(topology.env.period)

    def learns(self, after: int, steps: int) -> bool:
        return _passes(self._ends, after, steps)

    def evaluates(self, after: int, steps: int) -> bool:
        return _passes(self._evaluations, after, steps)

    def reports(self, after: int, steps: int) -> bool:
        """Whether the metrics get a row."""
        return self.evaluates(after, steps) or (self._reports_cycles and self.learns(after, steps))

    def next_fit(self, steps: int) -> int:
        return self._next(self._ends, steps)

    def next_stop(self, steps: int) -> int:
        return min(self.next_fit(steps), self._next(self._evaluations, steps))

    def next_halt(self, steps: int) -> int:
        return self._next(self._evaluations, steps) if self._runs_on else self.next_stop(steps)

    def share_done(self, steps: int) -> float:
        """Of the work: cycles cost about the same, except that the last trains for longer."""
        return (
            steps / (self._ends[-1] + 1)
            if self._runs_on
            else bisect_left(self._ends, steps) / (len(self._ends) - 1 + LAST_COSTS)
        )

    def _next(self, moments: list[int], steps: int) -> int:
        index = bisect_right(moments, steps)
        return moments[index] if index < len(moments) else self._ends[-1]
