"""How well the saved policies of whole runs do, and what the runs cost.

python -m benchmarks.learning known learned --seeds 11,12,13 [--set key=value]
"""

import argparse
import json
import statistics
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import measure_run
from env_server.building import build
from env_server.tasks.goal_collection.optimum import best_plans
from env_server.tasks.goal_collection.world import GoalCollection
from ogmarl import load_policy
from orchestrator.runfolder import RunFolder

HERE = Path(__file__).parent
EPISODES = 100


@dataclass(frozen=True)
class Case:
    env: Any
    steps: int
    agents: int = 5
    reward: str = "learned"
    layout: str = "local"


CASES = {
    "known": Case("goal-collection", 300, reward="known"),
    "learned": Case("goal-collection", 1000),
    "joint": Case("goal-collection", 3000, reward="known", layout="joint"),
    "exclusive": Case({"id": "goal-collection", "options": {"exclusive": True}}, 5000, reward="known", layout="joint"),
    "noisy": Case({"id": "goal-collection", "options": {"noise": 0.05}}, 300, reward="known"),
    "pendulum": Case("gymnasium:Pendulum-v1", 200),
    "units": Case("benchmarks.environments:odd_pendulum", 200),
    "mountain-car": Case("gymnasium:MountainCarContinuous-v0", 2000),
    "spread": Case({"id": "mpe2.simple_spread_v4:parallel_env", "options": {"continuous_actions": True}}, 20_000, 3),
    "reacher": Case("gymnasium:Reacher-v5", 300, 3),
    "swimmer": Case("benchmarks.environments:swimmer_team", 1000, 2),
}


def mean_return(
    env: Any, policies: Mapping[Any, Callable[[Any], Any]], episodes: int = EPISODES, sees_state: bool = False
) -> float:
    """The team's, over episodes that no run has seen."""
    total = 0.0
    for episode in range(episodes):
        observations, _ = env.reset(seed=10**6 + episode)
        while env.agents:
            observations = dict.fromkeys(env.agents, env.state()) if sees_state else observations
            observations, rewards, *_ = env.step({key: policies[key](observations[key]) for key in env.agents})
            total += float(sum(rewards.values()))
    return total / episodes


def score(folder: Path) -> float:
    """The mean return per agent, or for goal-collection the team's share of the optimum without noise."""
    run = RunFolder(folder)
    env = build(run.topology, run.source.parent)
    policies = {key: load_policy(folder, str(key)) for key in env.possible_agents}
    sees_state = run.topology.sees_state
    if isinstance(env, GoalCollection):
        optimum = sum(plan.value for plan in best_plans(env))
        return mean_return(env, policies, EPISODES if env.options.noise else 1, sees_state) / optimum
    return mean_return(env, policies, EPISODES, sees_state) / len(policies)


def run_case(case: Case, seed: int, overrides: list[str], folder: Path) -> dict[str, float]:
    topology = {"env": case.env, "agents": case.agents, "graph": "cycle", "steps": case.steps, "seed": seed}
    folder.mkdir(parents=True)
    (folder / "benchmarks").symlink_to(HERE)
    model = {"reward": case.reward, "layout": case.layout}
    (folder / "topology.yaml").write_text(json.dumps(topology | {"model": model}))
    cost = measure_run(folder, [word for override in overrides for word in ("--set", override)])
    rows = RunFolder(folder / "run").metrics()
    coverage = [row["model_coverage"] for row in rows if row["model_coverage"] is not None] or [np.nan]
    return {"score": score(folder / "run"), "coverage": float(np.mean(coverage)), "last_coverage": coverage[-1], **cost}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--seeds", default="11,12,13")
    parser.add_argument("--set", action="append", default=[], dest="overrides")
    parser.add_argument("--keep", type=Path, help="a folder for the runs, which are otherwise deleted")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.cases:
            results = []
            for seed in map(int, arguments.seeds.split(",")):
                folder = (arguments.keep or Path(scratch)) / f"{name}-{seed}"
                results.append(run_case(CASES[name], seed, arguments.overrides, folder))
                print(name, f"seed {seed}:", *(f"{key} {value:.4g}" for key, value in results[-1].items()), flush=True)
            medians = {key: statistics.median(result[key] for result in results) for key in results[0]}
            print(name, "median:", *(f"{key} {value:.4g}" for key, value in medians.items()), flush=True)


if __name__ == "__main__":
    main()
