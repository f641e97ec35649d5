"""The closing summary of a run."""

from pathlib import Path
from typing import Any

from ogmarl.contract.topology import Topology

NO_BETTER = 0.9  # of the error of predicting no change
PLAINLY_DIFFERENT = 0.4  # standard deviations of a step
MOSTLY_ON_TIME = 0.05  # of actions or of steps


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
        f"Gossip: {last['gossip_rounds']} rounds, {last['gossip_bytes'] / 1e6:.3g} MB.",
    ]
    if topology.env.is_live and last["eval_steps"]:
        lines.append(f"Evaluation took {last['eval_steps']} more real steps.")
    if last.get("actions"):
        late, overruns = last["late_actions"] / last["actions"], last["overruns"]
        lines.append(f"Clock: {late:.1%} of the actions were late, and {overruns} steps overran their period.")
        if max(late, overruns / last["steps"]) > MOSTLY_ON_TIME:
            lines.append("Warning: the clock was often missed. env.period must cover a step and the network's delay.")
    if lost := last.get("unlogged"):
        counts = ", ".join(f"{count} of {name}" for name, count in lost.items())
        lines.append(f"Warning: real steps that never reached their agent's log, as it was away: {counts}.")
    if "equilibrium_gap" in last:
        lines.append(f"Equilibrium gap: the best response found gains {last['equilibrium_gap']:.2g} in the model.")
    if "eval_completion" in last:
        lines.append(f"Completed: {last['eval_completion']:.0%} of the agents' evaluation episodes.")
    if last["no_change_error"]:
        share = last["model_error"] / last["no_change_error"]
        lines.append(
            f'Model, on fresh transitions: {share:.2g} of the squared error of "no change"; '
            f"its 95% intervals cover {last['model_coverage']:.0%}."
        )
        if share > NO_BETTER:
            lines.append(
                'Warning: the model predicts no better than "no change". '
                "The observations may lack what drives them, such as velocities, or be mostly noise."
            )
    if odd := [name for name, gap in last["agent_differences"].items() if gap > PLAINLY_DIFFERENT]:
        lines.append(
            f"Warning: the dynamics of {', '.join(odd)} plainly differ from their group's. "
            "Give unlike agents different `group` names."
        )
    if last["consensus_error"] > 1e-8:
        lines.append(f"Warning: gossip left an error of {last['consensus_error']:.2g} in the weights of the sum.")
    if last["consensus_parts"] > 1 and topology.gossips:
        lines.append(f"Warning: the team ended in {last['consensus_parts']} parts, each with a model of its own.")
    if missing := [name for name in names if name not in last["logged"]]:
        lines.append(f"Warning: absent at the end, so left with an earlier policy or none: {', '.join(missing)}.")
    if idle := [name for name, count in last["pooled"].items() if not count]:
        lines.append(f"Warning: without any transition to learn from: {', '.join(idle)}.")
    lines.append(f"Policies, metrics.jsonl and report.html are in {folder}")
    return "\n".join(lines)
