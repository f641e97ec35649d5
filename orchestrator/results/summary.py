"""The closing summary of a run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ogmarl.contract.topology import Topology
from orchestrator.results.verdict import warnings


def team_return(row: dict[str, Any]) -> str:
    if row["eval_return"] is not None:
        return f"team return {row['eval_return']:.4g}"
    return "no return yet" if row["train_return"] is None else f"team return {row['train_return']:.4g} in training"


def summarise(rows: list[dict[str, Any]], topology: Topology, folder: Path) -> str:
    last, names = rows[-1], topology.names
    returns = ", ".join(f"{name} {value:.4g}" for name, value in list((last["agent_returns"] or {}).items())[:12])
    lines = [
        f"Finished: {last['steps']} real steps in {last['seconds']:.0f} s.",
        team_return(last).capitalize() + (f" ({returns}{', ...' * (len(names) > 12)})." if returns else "."),
        *_returns(last),
        f"Gossip: {last['gossip_rounds']} rounds, {last['gossip_bytes'] / 1e6:.3g} MB.",
    ]
    if topology.env.is_live and last["eval_steps"]:
        lines.append(f"Evaluation took {last['eval_steps']} more real steps.")
    if last.get("actions"):
        late, overruns = last["late_actions"] / last["actions"], last["overruns"]
        lines.append(f"Clock: {late:.1%} of the actions were late, and {overruns} steps overran their period.")
    if "equilibrium_gap" in last:
        lines.append(f"Equilibrium gap: the best response found gains {last['equilibrium_gap']:.2g} in the model.")
    if "eval_completion" in last:
        lines.append(f"Completed: {last['eval_completion']:.0%} of the agents' evaluation episodes.")
    lines += [*_model(last), *(f"Warning: {warning}" for warning in warnings(rows, topology))]
    lines.append(f"Policies, metrics.jsonl and report.html are in {folder}")
    return "\n".join(lines)


def _returns(row: dict[str, Any]) -> Iterator[str]:
    if row.get("eval_margin"):
        yield f"Its 95% interval is ± {row['eval_margin']:.2g}."
    if "safe_return" in row:
        yield f"Doing nothing earns {row['safe_return']:.4g}, and random actions {row['random_return']:.4g}."
    if row.get("eval_cut_off"):
        yield f"Episodes ran to evaluate.length, at {row['eval_return'] / row['episode_steps']:.4g} for each step."
    elif row["eval_return"] is None and row.get("train_reward") is not None:
        yield f"The team's reward in the last cycle: {row['train_reward']:.4g} for each step."


def _model(row: dict[str, Any]) -> Iterator[str]:
    if row["no_change_error"]:
        yield (
            f"Model, on held-out transitions: {row['model_error'] / row['no_change_error']:.2g} of the squared "
            f'error of "no change", and {row["reward_error"]:.2g} of the variance of the reward; '
            f"its 95% intervals cover {row['model_coverage']:.0%}."
        )
    if angles := sorted({column for own in row["angles"].values() for column in own}):
        yield f"Columns of the observation that wrap, as angles do: {', '.join(map(str, angles))}."
    if steps := max(row["memory"].values()):
        yield f"Policies remember {steps} past step{'s' * (steps > 1)}: call policy.reset() as each episode begins."
    if count := sum(row["bad_readings"].values()):
        yield f"Bad readings: {count} of {sum(row['logged'].values())} transitions, left out of the model."
