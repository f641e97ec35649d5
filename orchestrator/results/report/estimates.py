"""Curves over seeds, and regret."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from orchestrator.results.estimate import Estimate
from orchestrator.results.report.runs import Arm, Run

Row = dict[str, Any]


def curve(arm: Arm, value: Callable[[Row], float | None]) -> dict[float, Estimate]:
    """By real steps, over the runs that have a value there."""
    values: dict[float, list[float]] = {}
    for row in (row for run in arm.runs for row in run.rows):
        if (found := value(row)) is not None and math.isfinite(found):
            values.setdefault(row["steps"], []).append(found)
    return {steps: Estimate.of(values[steps]) for steps in sorted(values)}


def add_regret(runs: Sequence[Run]) -> None:
    """Gives each row the sum, over the episodes since the first row, of what the policies last evaluated fell short.

    That is of their best responses, if the task knows those. Or else a team's is of the task's optimum, or failing
    that, of the highest return of that task in any of the runs.
    """
    highest: dict[str, float] = {}
    for run in runs:
        highest[run.task] = max([highest.get(run.task, -math.inf), *(row["eval_return"] for row in run.evaluated)])
    for run in runs:
        total, rows = 0.0, run.evaluated
        for before, row in zip(rows[:1] + rows, rows, strict=False):
            if "agent_regrets" in before:
                short = sum(before["agent_regrets"].values())
            elif "equilibrium_gap" in before:
                continue
            else:
                best = highest[run.task] if row["optimal_return"] is None else row["optimal_return"]
                short = best - before["eval_return"]
            row["regret"] = total = total + short * (row["steps"] - before["steps"]) / before["episode_steps"]


def share_of_optimum(row: Row) -> float | None:
    return 100 * row["eval_return"] / row["optimal_return"] if row.get("optimal_return") else None
