"""How well the saved policies of whole runs do, and what the runs cost."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.moved import PAY, Moved
from benchmarks.trial import Figures, Trial
from env_server.adapters.building import build
from env_server.tasks.goal_collection.optimum import best_trips
from env_server.tasks.goal_collection.world import GoalCollection
from ogmarl import load_policy
from orchestrator.results.runfolder import RunFolder

EPISODES = 100
KNOWN, JOINT = {"reward": "known"}, {"reward": "known", "layout": "joint"}
SPREAD = {"id": "mpe2.simple_spread_v4:parallel_env", "options": {"continuous_actions": True}}
TOPOLOGIES: dict[str, dict[str, Any]] = {
    "known": {"steps": 100, "model": KNOWN},
    "known-long": {"steps": 1000, "model": KNOWN},
    "learned": {"steps": 500},
    "moved": {"env": "benchmarks.moved:Moved", "steps": 500},
    "moved-known": {"env": "benchmarks.moved:Moved", "steps": 100, "model": {"reward": "benchmarks.moved:reward"}},
    "noisy": {"env": {"id": "goal-collection", "options": {"noise": 0.05}}, "steps": 300, "model": KNOWN},
    "joint": {"steps": 100, "model": JOINT},
    "exclusive": {"env": {"id": "goal-collection", "options": {"exclusive": True}}, "steps": 500, "model": JOINT},
    "mb-marl": {"steps": 100, "model": KNOWN, "algorithm": "mb-marl"},
    "sac": {"steps": 100, "algorithm": "sac"},
    "pendulum": {"env": "gymnasium:Pendulum-v1", "steps": 50},
    "units": {"env": "benchmarks.environments:odd_pendulum", "steps": 200},
    "mountain-car": {"env": "gymnasium:MountainCarContinuous-v0", "steps": 2000},
    "spread": {"env": SPREAD, "steps": 50_000, "agents": 3},
    "cheetah": {"env": "gymnasium:HalfCheetah-v5", "steps": 5000, "agents": 4, "evaluate": {"episodes": 1}},
    "hopper": {"env": "gymnasium:Hopper-v5", "steps": 5000, "agents": 4, "evaluate": {"episodes": 1}},
    "reacher": {"env": "gymnasium:Reacher-v5", "steps": 300, "agents": 3},
    "swimmer": {"env": "benchmarks.environments:swimmer_team", "steps": 1000, "agents": 2},
}


def mean_return(
    env: Any, policies: Mapping[Any, Callable[[Any], Any]], episodes: int = EPISODES, sees_state: bool = False
) -> float:
    """The team's, over episodes that no run has seen."""
    total = 0.0
    for episode in range(episodes):
        observations, _ = env.reset(seed=10**6 + episode)
        for policy in policies.values():
            getattr(policy, "reset", bool)()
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
        optimum = sum(trip.value for trip in best_trips(env)) * (PAY if isinstance(env, Moved) else 1)
        return mean_return(env, policies, EPISODES if env.options.noise else 1, sees_state) / optimum
    return mean_return(env, policies, EPISODES, sees_state) / len(policies)


def learn(name: str, trial: Trial) -> Figures:
    trial.write(**TOPOLOGIES[name])
    cost, rows = trial.run(), RunFolder(trial.folder / "run").metrics()
    coverage = [row["model_coverage"] for row in rows if row["model_coverage"] is not None] or [np.nan]
    return {"score": score(trial.folder / "run"), "coverage": float(np.mean(coverage)), **cost}


CASES = {name: partial(learn, name) for name in TOPOLOGIES}
