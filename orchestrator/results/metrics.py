"""The running totals of a run, and the rows of metrics.jsonl."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from pydantic import BaseModel

from ogmarl.contract.meetings import Assignment
from ogmarl.contract.topology import Topology
from ogmarl.v1 import control_pb2 as pb
from orchestrator.results.estimate import Estimate


def rate_and_time(tally: pb.Completions) -> tuple[float | None, float | None]:
    rate = tally.completed / tally.episodes if tally.episodes else None
    return rate, tally.time / tally.completed if tally.completed else None


def baselines(evaluation: pb.Returns, safe: pb.Returns, random: pb.Returns) -> dict[str, float]:
    better = max(safe.episodes, random.episodes, key=sum)
    gain = Estimate.of([ours - theirs for ours, theirs in zip(evaluation.episodes, better, strict=True)])
    return {"safe_return": fmean(safe.episodes), "random_return": fmean(random.episodes), "gain_margin": gain.margin}


class Totals(BaseModel):
    """All that the orchestrator needs in order to resume."""

    steps: int = 0
    seconds: float = 0.0
    train_return: float | None = None
    gossip_rounds: int = 0
    gossip_bytes: int = 0
    updates: int = 0
    eval_steps: int = 0
    timing: dict[str, Any] = {}
    phase_seconds: dict[str, float] = {}
    completions: tuple[float | None, float | None] = (None, None)
    gaps: dict[str, float] = {}
    latest_fit: dict[str, Any] = {}
    logged: dict[str, int] = {}  # as each agent last reported, however long ago
    unlogged: dict[str, int] = {}  # real steps that never reached an agent's log
    imitating: set[str] = set()  # the agents whose policies follow their logs
    checkpointed: list[str] = []  # the agents that acknowledged this checkpoint

    def record_time(self, phase: str, seconds: float) -> None:
        self.seconds += seconds
        self.phase_seconds[phase] = round(self.phase_seconds.get(phase, 0.0) + seconds, 3)

    def record_steps(self, advanced: pb.Advanced) -> None:
        self.steps, self.completions = advanced.steps, rate_and_time(advanced.completions)
        self.train_return = advanced.train_return if advanced.HasField("train_return") else None
        if (timing := advanced.timing).actions:
            self.timing = {
                "actions": timing.actions,
                "late_actions": sum(timing.late.values()),
                "agent_late_actions": dict(sorted(timing.late.items())),
                "overruns": timing.overruns,
            }

    def record_traffic(self, traffic: list[pb.Traffic]) -> None:
        self.gossip_rounds += max(each.rounds for each in traffic)
        self.gossip_bytes += sum(each.bytes for each in traffic)

    def record_fit(self, reports: Mapping[str, pb.FitReport], assignment: Assignment) -> None:
        self.record_traffic([report.traffic for report in reports.values()])
        self.logged |= {name: report.logged for name, report in reports.items()}
        qualities = [report.quality for report in reports.values()]
        fresh = sum(quality.transitions for quality in qualities)

        def mean(field: str) -> float | None:
            return sum(getattr(q, field) * q.transitions for q in qualities) / fresh if fresh else None

        rewards = [report.reward for report in reports.values() if report.HasField("reward")]
        paid = sum(rewards) if len(rewards) == len(reports) else None
        self.latest_fit = {
            "consensus_rounds": assignment.rounds,
            "consensus_bytes": sum(report.traffic.consensus_bytes for report in reports.values()),
            "consensus_error": assignment.error,
            "consensus_parts": assignment.parts,
            "model_error": mean("error"),
            "no_change_error": mean("no_change_error"),
            "model_coverage": mean("coverage"),
            "model_uncertainty": mean("uncertainty"),
            "reward_error": mean("reward_error"),
            "train_reward": paid,
            "warm_up_reward": self.latest_fit.get("warm_up_reward", paid),
            "bad_readings": {name: report.bad_readings for name, report in reports.items()},
            "memory": {name: report.memory for name, report in reports.items()},
            "angles": {name: list(report.angles) for name, report in reports.items()},
            "agent_differences": {name: report.difference for name, report in reports.items()},
            "logged": {name: report.logged for name, report in reports.items()},
            "pooled": {name: report.pooled for name, report in reports.items()},
        }

    def row(self, evaluation: pb.Returns, topology: Topology, up: int) -> dict[str, Any]:
        """`evaluation` is empty if there was none."""
        names = topology.names
        returns = {name: evaluation.returns[name] for name in names} if evaluation.returns else None
        row = {
            "steps": self.steps,
            "train_return": self.train_return,
            "eval_return": returns and sum(returns.values()),
            "eval_margin": returns and Estimate.of(evaluation.episodes or [0]).margin,
            "eval_cut_off": evaluation.cut_off,
            "agent_returns": returns,
            "optimal_return": evaluation.optimum if evaluation.HasField("optimum") else None,
            "episode_steps": returns and evaluation.steps / topology.evaluate.episodes,
            "eval_steps": self.eval_steps,
            "updates": self.updates,
            "gossip_rounds": self.gossip_rounds,
            "gossip_bytes": self.gossip_bytes,
            "agents_up": up,
            "seconds": round(self.seconds, 3),
            "phase_seconds": dict(self.phase_seconds),
            **self.timing,
            **self.latest_fit,
        }
        if self.unlogged:
            row["unlogged"] = self.unlogged
        if self.imitating:
            row["imitating"] = [name for name in names if name in self.imitating]
        if self.gaps:
            row |= {"equilibrium_gap": max(self.gaps.values()), "agent_gaps": self.gaps}
        if evaluation.regrets:
            row["agent_regrets"] = {name: evaluation.regrets[name] for name in names}
        if evaluation.completions.episodes or self.completions[0] is not None:
            row["train_completion"], row["train_completion_time"] = self.completions
        if evaluation.completions.episodes:
            row["eval_completion"], row["eval_completion_time"] = rate_and_time(evaluation.completions)
        return row
