"""The closing summary of a run."""

from pathlib import Path
from typing import Any

from ogmarl.topology.schema import Topology

NO_BETTER = 0.9  # of the error of predicting no change
PLAINLY_DIFFERENT = 0.4  # standard deviations of a step


def summarise(rows: list[dict[str, Any]], topology: Topology, folder: Path) -> str:
    last, names = rows[-1], topology.names
    returns = ", ".join(f"{name} {value:.4g}" for name, value in list(last["agent_returns"].items())[:12])
    lines = [
        f"Finished: {last['steps']} real steps in {last['seconds']:.0f} s.",
        f"Team return {last['eval_return']:.4g} ({returns}{', ...' if len(names) > 12 else ''}).",
        f"Gossip: {last['gossip_rounds']} rounds, {last['gossip_bytes'] / 1e6:.3g} MB.",
    ]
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
    if last["consensus_parts"] > 1 and not topology.is_model_free:
        lines.append(f"Warning: the team ended in {last['consensus_parts']} parts, each with a model of its own.")
    if missing := [name for name in names if name not in last["logged"]]:
        lines.append(f"Warning: absent at the end, so left with an earlier policy or none: {', '.join(missing)}.")
    lines.append(f"Policies, metrics.jsonl and report.html are in {folder}")
    return "\n".join(lines)
