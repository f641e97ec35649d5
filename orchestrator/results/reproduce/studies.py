"""`orchestrator reproduce`: the studies, and for those that are sweeps, their arms and figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ogmarl.contract.topology import suggest
from ogmarl.errors import BadInput, say
from orchestrator.results import sweep
from orchestrator.results.report import pictures
from orchestrator.results.report.page import Figure, Panel
from orchestrator.results.report.runs import Run, group
from orchestrator.results.report.sections import (
    COMPLETED,
    INTERVALS,
    TEAM_RETURN,
    chart,
    key,
    outcome,
    percentage,
    regret_chart,
    write_report,
)
from orchestrator.results.reproduce import consensus
from orchestrator.results.sweep import Variant

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Study:
    """A sweep over the topology that bears its name."""

    title: str
    minutes: float  # for each seed, on two cores
    variants: Sequence[Variant]
    figures: Callable[[Sequence[Run]], Panel]


def _learning(runs: Sequence[Run]) -> Panel:
    penalised = [run for run in runs if run.topology.env.options["penalty"]]
    free = [run for run in runs if run not in penalised]
    figures = [
        *chart("fig4", "Fig. 4: without the action penalty", group(free), key("eval_return"), TEAM_RETURN),
        *chart("fig5", "Fig. 5: with the action penalty", group(penalised), key("eval_return"), TEAM_RETURN),
        *regret_chart("fig6", "Fig. 6: regret, with the penalty", group(penalised)),
    ]
    for number, title, among, algorithm, frame in [
        (8, "the start", penalised, "og-marl", 0),
        (9, "the end, without optimism", penalised, "mb-marl", -1),
        (10, "the end, with optimism", penalised, "og-marl", -1),
        (11, "the end, with sac and no penalty", free, "sac", -1),
    ]:
        run = next((run for run in among if run.settings["algorithm"] == algorithm), None)
        if run and (replay := run.replay):
            figures.append(Figure(f"fig{number}", pictures.episode(f"Fig. {number}: {title}", replay, frame), run.name))
    text = (
        "As in the paper, policies see the shared state, and the two model-based methods are given the reward "
        f"function. sac gets more steps. {INTERVALS}"
    )
    return Panel("The paper's figures", text, (), figures)


def _optimism(runs: Sequence[Run]) -> Panel:
    text = (
        "The reward is learned: given it, agents have nothing to be unsure of after one cycle. The warm-up takes "
        f"most of the run, and is the same at every scale above 0, so compare the final returns too. {INTERVALS}"
    )
    return Panel("The paper's figure", text, (), regret_chart("fig7", "Fig. 7: regret by optimism", group(runs)))


def _driving(runs: Sequence[Run]) -> Panel:
    arms, columns = group(runs), ("Settings", "% completed in training", "Their mean time", "% completed at the end")
    figures = chart("completion", "Completed in training so far", arms, percentage("train_completion"), COMPLETED)
    for run in (arm.runs[0] for arm in arms):
        if run.replay:
            svg = pictures.episode(f"The final episode of {run.topology.optimism.method}", run.replay)
            figures.append(Figure(f"merge-{run.name}", svg, run.name, run.replay.steps))
    text = (
        "The simulator is highway-env and not the slides' SMARTS, with another road, rewards and driver, so only the "
        "order of the methods compares. The slides have 80.9% in 8.66 s for H-MARL (ucb), 72.0% in 8.90 s for the "
        f"predictive mean, and 69.9% in 8.87 s for Thompson sampling. Times are in seconds. {INTERVALS}"
    )
    return Panel("The slides' table", text, [{c: outcome(arm)[c] for c in columns} for arm in arms], figures)


STUDIES = {
    "learning": Study(
        "OG-MARL: learning",
        4,
        [
            Variant([f"algorithm={name}", f"env.options.penalty={penalty}"], ["steps=3000"] if name == "sac" else [])
            for penalty in ("true", "false")
            for name in ("og-marl", "mb-marl", "sac")
        ],
        _learning,
    ),
    "optimism": Study("OG-MARL: optimism", 3, [Variant([f"optimism.scale={x}"]) for x in (0, 1, 10)], _optimism),
    "h-marl": Study(
        "H-MARL: merging lanes", 6, [Variant([f"optimism.method={x}"]) for x in ("ucb", "mean", "thompson")], _driving
    ),
}


def reproduce(name: str, out: Path, seeds: Sequence[int], overrides: Sequence[str], jobs: int | None) -> None:
    if name.lower() == "consensus":
        if overrides:
            raise BadInput("--set: consensus has no topology to override")
        sweep.check_out(out)
        say("This takes a few seconds.")
        say(f"Report: {consensus.write(seeds, out)}")
        return
    if not (study := STUDIES.get(name.lower())):
        raise BadInput(f"there is no study {name!r}; {suggest(name, ['consensus', *STUDIES])}")
    minutes = f"about {study.minutes * len(seeds):.0f} minutes on two cores{', before --set' * bool(overrides)}"
    say(f"This takes {minutes}. If it is interrupted, the same command goes on.")
    variants = [Variant(variant.varied, [*variant.fixed, *overrides]) for variant in study.variants]
    runs = sweep.complete(sweep.prepare(HERE / f"{name.lower()}.yaml", variants, seeds, out), jobs)
    sweep.conclude(runs, write_report(runs, out, study.title, study.figures))
