"""What is wrong with a finished run. A warning names a cause only if the run has checked it."""

from collections.abc import Iterator
from typing import Any

from ogmarl.contract.topology import Topology
from ogmarl.tasks import shipped_kernels

NO_BETTER = 0.9  # of the error of predicting no change, or the mean reward
PLAINLY_DIFFERENT = 0.4  # standard deviations of a step
SELDOM = 0.05  # of actions, steps or readings
SLIPPED = 0.25  # of the best evaluation's gain over doing nothing
Metrics = dict[str, Any]


def warnings(rows: list[Metrics], topology: Topology) -> list[str]:
    return [*_learning(rows), *_model(rows[-1], topology), *_faults(rows[-1], topology)]


def _learning(rows: list[Metrics]) -> Iterator[str]:
    last = rows[-1]
    if "equilibrium_gap" in last:  # in a game, the sum of the returns is nobody's goal
        return
    if "safe_return" in last:
        floor, best = max(last["safe_return"], last["random_return"]), max(rows, key=lambda row: row["eval_return"])
        if last["eval_return"] - floor <= last["gain_margin"] / 3:  # about one standard error
            yield "it has not learned: the policies are no better than the random warm-up, or than doing nothing."
        if best["eval_return"] - last["eval_return"] > SLIPPED * (best["eval_return"] - floor) > 0:
            yield f"the last policies are far below the best: {best['eval_return']:.4g} at step {best['steps']}."
    elif len(paid := [row["train_reward"] for row in rows if row.get("train_reward") is not None]) > 2:
        floor = last["warm_up_reward"]
        if floor is not None and max(paid[-2:]) <= floor:
            yield "it may not have learned: in training, a step earns no better than in the warm-up."
    if names := last.get("imitating"):
        yield (
            f"the logs support no better behaviour, so the policies of {', '.join(names[:12])} imitate them. "
            "To do better, log with noise on the actions, or take real steps."
        )


def _model(last: Metrics, topology: Topology) -> Iterator[str]:
    if last["no_change_error"] and last["model_error"] > NO_BETTER * last["no_change_error"]:
        checked = " Past steps were tried, and do not explain the change either."
        checked = checked if topology.policy.memory else " policy.memory: 0 keeps it from trying past steps."
        has_view = not (topology.sees_state or shipped_kernels(topology))
        yield 'the model predicts no better than "no change".' + checked * has_view
    if (last.get("reward_error") or 0) > NO_BETTER:
        yield "the reward was predicted no better than by its mean, in the transitions that were held out."
    for name, count in last.get("bad_readings", {}).items():
        if count > 4 * SELDOM * last["logged"][name]:
            yield f"{count} of the {last['logged'][name]} transitions of {name} have a bad reading."
    if odd := [name for name, gap in last["agent_differences"].items() if gap > PLAINLY_DIFFERENT]:
        advice = "Give unlike agents different `group` names."
        yield f"the dynamics of {', '.join(odd)} plainly differ from their group's. {advice}"


def _faults(last: Metrics, topology: Topology) -> Iterator[str]:
    if last.get("actions") and max(last["late_actions"] / last["actions"], last["overruns"] / last["steps"]) > SELDOM:
        yield "the clock was often missed. env.period must cover a step and the network's delay."
    if lost := last.get("unlogged"):
        counts = ", ".join(f"{count} of {name}" for name, count in lost.items())
        yield f"real steps that never reached their agent's log, as it was away: {counts}."
    if last["consensus_error"] > 1e-8:
        yield f"gossip left an error of {last['consensus_error']:.2g} in the weights of the sum."
    if last["consensus_parts"] > 1 and topology.gossips:
        yield f"the team ended in {last['consensus_parts']} parts, each with a model of its own."
    if missing := [name for name in topology.names if name not in last["logged"]]:
        yield f"absent at the end, so left with an earlier policy or none: {', '.join(missing)}."
    if idle := [name for name, count in last["pooled"].items() if not count]:
        yield f"without any transition to learn from: {', '.join(idle)}."
