"""H-MARL with the reward learned: regret in the true game, completion, and whether optimistic values are optimistic."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from agent.algorithms.h_marl import HMarl
from agent.data.transitions import Transitions
from agent.gossip.team import Team
from agent.seat import Seat
from benchmarks.trial import Figures, Trial
from env_server.adapters.environment import Environment
from env_server.stepping.episodes import Episodes
from env_server.tasks import linear_quadratic
from ogmarl.arrays import Array
from ogmarl.contract.equilibrium import Equilibrium
from ogmarl.contract.groups import logged_spaces
from ogmarl.contract.policy import Encoder, Policy
from ogmarl.contract.topology import Topology
from ogmarl.contract.view import View
from orchestrator.results.runfolder import RunFolder

GAMES = {
    "cournot": {"env": "cournot", "steps": 300},
    "unequal": {"env": {"id": "cournot", "options": {"margins": [1, 0.7]}}, "steps": 300},
    "linear-quadratic": {"env": "linear-quadratic", "steps": 500},
    "lane-merge": {"env": "lane-merge", "steps": 1000, "evaluate": {"every": 1000, "episodes": 100}},
}
TEAM = {"agents": 2, "graph": "path", "algorithm": "h-marl"}


def log_of(topology: Topology, name: str, steps: int) -> Transitions:
    """Of the warm-up that a run begins with, carried on for `steps`."""
    episodes = Episodes(Environment(topology, Path()), topology)
    spaces, rows = episodes.environment.spaces, []
    players, logged = (
        {agent: HMarl(Seat(topology, agent, spaces, {})) for agent in spaces},
        logged_spaces(topology, name, spaces),
    )
    while episodes.steps < steps:
        actions = {
            agent: players[agent].act(seen, episodes.steps, 0, None) for agent, seen in episodes.observe().items()
        }
        rows.append(np.frombuffer(episodes.step(actions)[name].row))
    return Transitions(logged, np.array(rows))


def true_and_optimistic(topology: Topology, steps: int, policies: int = 200) -> tuple[Array, Array]:
    """The first agent's values of random joint policies, in the true game and in the one that it imagines."""
    environment, rng = Environment(topology, Path()), np.random.default_rng(topology.seed)
    spaces, size = environment.spaces, environment.spaces["agent_0"].observation.size
    player = HMarl(Seat(topology, "agent_0", spaces, {}))
    player.fit(Team(), log_of(topology, "agent_0", steps), steps)
    encoder, values = Encoder(np.zeros(size), np.full(size, 0.3), np.zeros((size, 0)), np.zeros(0)), []
    for _ in range(policies):
        joint = {
            name: Policy(own, encoder, (rng.normal(0, 0.5, (size + 1, 1)),), View.plain(own))
            for name, own in spaces.items()
        }
        environment.reset(0)
        true = 0.0
        while seen := environment.observations:
            true += environment.step({name: joint[name].act(seen[name]) for name in seen})["agent_0"].reward
        values.append([true, np.frombuffer(player.payoffs(Equilibrium.pure(joint)).payoffs).item()])
    true, optimistic = np.transpose(values)
    return true, optimistic


def _warm_up_regret(topology: Topology, index: int, steps: int) -> float:
    """Of one agent's random actions. The other's have mean 0, so they add the same cost to any fixed response."""
    env, still = linear_quadratic.LinearQuadratic(), SimpleNamespace(act=lambda state: 0 * state[..., :1])
    total = 0.0
    for forces in log_of(topology, "agent_0", steps).action[:, index].reshape(-1, linear_quadratic.HORIZON):
        policies: list[Any] = [still, still]
        policies[index] = SimpleNamespace(act=lambda state, forces=forces: forces[int(state[1]), None])
        total += linear_quadratic.best_value(index, still) - linear_quadratic.values(env, policies)[index]
    return total


def play(game: str, trial: Trial) -> Figures:
    trial.write(**TEAM | GAMES[game])
    cost, run = trial.run(), RunFolder(trial.folder / "run")
    rows = run.metrics()
    figures = {f"regret_{name}": regret for name, regret in rows[-1].get("agent_regrets", {}).items()}
    figures |= {key: rows[-1][key] for key in ("train_completion", "eval_completion") if key in rows[-1]}
    if game == "linear-quadratic":
        for i, name in enumerate(run.topology.names):
            spent = np.diff([row["steps"] for row in rows]) / linear_quadratic.HORIZON
            added = np.array([row["agent_regrets"][name] for row in rows[:-1]]) * spent
            late = np.array([row["steps"] >= run.topology.steps / 2 for row in rows[:-1]])
            figures[f"warm_up_{name}"] = _warm_up_regret(run.topology, i, rows[0]["steps"])
            figures[f"rest_of_first_half_{name}"] = added[~late].sum()
            figures[f"second_half_{name}"] = added[late].sum()
    return figures | cost


def optimism(trial: Trial) -> Figures:
    shares, seed = {}, trial.seed
    for env in ("cournot", "linear-quadratic"):
        for steps in (25, 100, 500):
            true, optimistic = true_and_optimistic(Topology.model_validate(TEAM | {"env": env, "seed": seed}), steps)
            shares[f"{env}_{steps}"] = float((optimistic >= true).mean())
    return shares


CASES = {**{name: partial(play, name) for name in GAMES}, "optimism": optimism}
