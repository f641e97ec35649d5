"""What the report says of a set of runs."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ogmarl.contract.graph import Network
from orchestrator.results.estimate import Estimate, number
from orchestrator.results.report import pictures
from orchestrator.results.report.canvas import Axis
from orchestrator.results.report.estimates import Row, add_regret, curve, share_of_optimum
from orchestrator.results.report.page import Figure, Panel, write_page
from orchestrator.results.report.runs import Arm, Run, flattened, group

Value = Callable[[Row], float | None]
NEAR_OPTIMUM = 95  # %
PHASES = ("start", "collect", "gossip", "improve", "evaluate")
TEAM_RETURN = Axis("the team's return")
COMPLETED = Axis("% of the agents' episodes", includes=(100,))
GAP = "The most that an agent's best response gains, in its own model, by leaving the equilibrium."
INTERVALS = "Lines are means over seeds; bands and ± are 95% intervals of the mean (Student's t)."


def write_report(
    runs: Sequence[Run], folder: Path, title: str = "", lead: Callable[[Sequence[Run]], Panel] | None = None
) -> Path:
    """`lead` makes a section that comes before the usual ones."""
    add_regret(runs)
    arms = group(runs)
    subject = runs[0].name if len(runs) == 1 else f"{len(runs)} runs"
    title = title or f"{', '.join(dict.fromkeys(run.topology.env.id for run in runs))}: {subject}"
    sections = [*([lead(runs)] if lead else []), _learning(arms), _gossip(arms), _model(arms), _time(arms)]
    sections += [_run(run, is_open=len(runs) == 1) for run in runs]
    rows = [
        {"run": run.name, "settings": arm.label, "seed": run.topology.seed, **dict(flattened(row))}
        for arm in arms
        for run in arm.runs
        for row in run.rows
    ]
    warnings = [_unfinished(run) for run in runs if not run.is_finished]
    short = [run.name for run in runs if run.is_finished and run.rows and not run.is_whole]
    warnings += [f"{name} ended without some of its agents, and is left out of the table." for name in short]
    warnings += [
        f"{path} is damaged, and is left out as far as it is." for run in runs for path in sorted(run.folder.damaged)
    ]
    counted = {run for arm in arms for run in arm.runs}
    warnings += [
        f"{run.name} repeats another run's settings and seed, and is not counted." for run in runs if run not in counted
    ]
    return write_page(folder, title, [each for each in sections if each.figures or each.text], rows, warnings)


def chart(name: str, title: str, arms: Sequence[Arm], value: Value, up: Axis, caption: str = "") -> list[Figure]:
    """Against real steps. There is none if no run has the value."""
    lines = {arm.label: curve(arm, value) for arm in arms}
    ends = [max(line) for line in lines.values() if line]
    if not ends:
        return []
    first = min(min(line) for line in lines.values() if line)
    runs, guides = [run for arm in arms for run in arm.runs if run.evaluated], {}
    optima = [best for run in runs if (best := run.evaluated[0]["optimal_return"]) is not None]
    if up is TEAM_RETURN and optima and len({run.task for run in runs}) == 1:
        guides["optimum"] = dict.fromkeys([first, max(ends)], Estimate(Estimate.of(optima).mean, 0))
    svg = pictures.curves(title, lines, Axis("real steps", log=first > 0 and max(ends) > 4 * min(ends)), up, guides)
    return [Figure(name, svg, caption)]


def key(name: str) -> Value:
    return lambda row: row.get(name)


def percentage(name: str) -> Value:
    return lambda row: None if row.get(name) is None else 100 * row[name]


def regret_chart(name: str, title: str, arms: Sequence[Arm]) -> list[Figure]:
    firsts = [run.evaluated[0] for arm in arms for run in arm.runs if run.evaluated]
    best = "the highest return in these runs, since the optimum is not known"
    if all(row["optimal_return"] is not None for row in firsts):
        best = "the optimum"
    elif all("agent_regrets" in row for row in firsts):
        best = "their best responses in the true game"
    caption = f"What the evaluated policies fell short of {best}, summed over episodes from the first evaluation on."
    return chart(name, title, arms, key("regret"), Axis("the team's cumulative regret", includes=(0,)), caption)


def _unfinished(run: Run) -> str:
    status = run.status
    state = {"running": "is still running", "failed": "failed", "stopped": "is unfinished"}[status["state"]]
    cause = f"\n{status['failure']}" if status["state"] == "failed" else ""
    return f"{run.name} {state}, at step {status['steps']} of {status['total_steps']}. What it has is shown.{cause}"


def outcome(arm: Arm) -> dict[str, object]:
    finished = [run for run in arm.runs if run.is_whole]

    def last(value: Value) -> object:
        values = [found for run in finished if (found := value(run.rows[-1])) is not None]
        return Estimate.of(values) if values else "–"

    near = ([row["steps"] for row in run.rows if (share_of_optimum(row) or 0) >= NEAR_OPTIMUM] for run in finished)
    reached = [steps[0] for steps in near if steps]
    soon = (
        Estimate.of(reached) if reached and len(reached) == len(finished) else f"{len(reached)} of {len(finished)} did"
    )
    return {
        "Settings": arm.label,
        "Finished runs": f"{len(finished)} of {len(arm.runs)}",
        "Real steps": number(arm.runs[0].topology.steps),
        "Team's final return": last(key("eval_return")),
        "% of optimum": last(share_of_optimum),
        f"Steps to {NEAR_OPTIMUM}%": "–" if last(share_of_optimum) == "–" else soon,
        "Team's regret": last(key("regret")),
        "Equilibrium gap": last(key("equilibrium_gap")),
        "% completed in training": last(percentage("train_completion")),
        "Their mean time": last(key("train_completion_time")),
        "% completed at the end": last(percentage("eval_completion")),
        "Updates per agent": last(lambda row: row["updates"] / len(arm.runs[0].topology.names)),
        "% of actions late": last(lambda row: 100 * row["late_actions"] / row["actions"] if "actions" in row else None),
        "Seconds": last(key("seconds")),
    }


def _learning(arms: Sequence[Arm]) -> Panel:
    table = [outcome(arm) for arm in arms]
    columns = [column for column in table[0] if any(row[column] != "–" for row in table)]
    evaluated = "The saved policies, in episodes that feed no learning."
    figures = [
        *chart("return", "Return in evaluation", arms, key("eval_return"), TEAM_RETURN, evaluated),
        *regret_chart("regret", "Regret", arms),
        *chart("training", "Return in training", arms, key("train_return"), TEAM_RETURN, "While exploring."),
        *chart("gap", "Equilibrium gap", arms, key("equilibrium_gap"), Axis("one agent's gain"), GAP),
        *chart("completed", "Completed in evaluation", arms, percentage("eval_completion"), COMPLETED),
        *chart("completed-training", "Completed in training so far", arms, percentage("train_completion"), COMPLETED),
    ]
    text = f"Returns are the team's, the sum over its agents, unless one agent is named. {INTERVALS}"
    return Panel("Learning", text, [{column: row[column] for column in columns} for row in table], figures)


def _gossip(arms: Sequence[Arm]) -> Panel:
    gossips = [arm if arm.runs[0].topology.gossips else Arm(arm.label, []) for arm in arms]
    topologies = {repr((t.graph, t.names)): t for arm in gossips for t in (run.topology for run in arm.runs)}
    figures = []
    for i, topology in enumerate(topologies.values()):
        network = Network.of(topology)
        svg = pictures.graph(f"Graph: {topology.graph.name or 'given edges'}", network)
        caption = f"{len(network.names)} agents, {network.graph.number_of_edges()} edges. Numbers are mixing weights."
        figures.append(Figure(f"graph-{i + 1}", svg, caption))
    error = "The largest error in the weight of an agent's statistics. None at all is drawn as 1e-17."
    figures += chart("consensus", "Consensus error", gossips, key("consensus_error"), Axis("error", True), error)
    everything = "With the exchanges that agree on scales, kernels and policies."
    figures += chart("rounds", "Gossip rounds", gossips, key("gossip_rounds"), Axis("rounds so far"), everything)
    figures += chart("bytes", "Gossip traffic", gossips, lambda row: row["gossip_bytes"] / 1e6, Axis("MB so far"))
    return Panel("Gossip", figures=figures)


def _model(arms: Sequence[Arm]) -> Panel:
    def error(row: Row) -> float | None:
        return row["model_error"] / row["no_change_error"] if row.get("no_change_error") else None

    coverage = percentage("model_coverage")
    fresh, spread = "On transitions that the model had not seen.", Axis("share of a step's deviation", True)
    figures = [
        *chart("error", "Squared error", arms, error, Axis('share of that of "no change"', True), fresh),
        *chart(
            "calibration", "Calibration", arms, coverage, Axis("% inside the 95% intervals", includes=(80, 100)), fresh
        ),
        *chart("uncertainty", "Uncertainty", arms, key("model_uncertainty"), spread, "The predicted deviation."),
    ]
    return Panel("Model", figures=figures)


def _time(arms: Sequence[Arm]) -> Panel:
    spent = {arm.label: [run.rows[-1]["phase_seconds"] for run in arm.runs if run.rows] for arm in arms}
    stacks = {
        label: [Estimate.of([run.get(phase, 0) for run in runs]).mean for phase in PHASES]
        for label, runs in spent.items()
        if runs
    }
    outages = [
        {
            "Run": run.name,
            "Agent": outage.name,
            "Down at": f"{outage.began:%Y-%m-%d %H:%M:%S}",
            "For": f"{(outage.ended - outage.began).total_seconds():.1f} s" if outage.ended else "not back",
            "Steps": f"{outage.step} to {outage.until_step if outage.ended else run.status['steps']}",
            "Cause": outage.cause,
        }
        for arm in arms
        for run in arm.runs
        for outage in run.outages
    ]
    caption = "Wall time, as a mean over seeds. Gossip includes fitting the model."
    figures = (
        [Figure("time", pictures.bars("Time in each phase", stacks, PHASES, "seconds"), caption)] if stacks else []
    )
    return Panel("Time and faults", "Agents that were down:" if outages else "No agent was down.", outages, figures)


def _run(run: Run, is_open: bool) -> Panel:
    figures = []
    if run.evaluated:
        lines = {
            name: {row["steps"]: Estimate(row["agent_returns"][name], 0) for row in run.evaluated}
            for name in run.topology.names[:32]
        }
        svg = pictures.curves("Each agent's return", lines, Axis("real steps"), Axis("one agent's return"))
        figures.append(Figure(f"agents-{run.name}", svg, "In evaluation."))
    if replay := run.replay:
        svg = pictures.episode(f"The {'final' if run.is_finished else 'latest'} episode", replay)
        figures.append(Figure(f"replay-{run.name}", svg, "A replay from the last evaluation.", replay.steps))
    text = f"{run.topology.algorithm} on {run.topology.env.id}, seed {run.topology.seed}: {run.status['state']}."
    return Panel(f"Run: {run.name}", text, (), figures, is_open)
