"""Figs. 1 to 3 of the OG-MARL paper: how fast gossip reaches the central model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ogmarl.arrays import Array
from ogmarl.contract.entry_points import load_role
from ogmarl.contract.graph import Network
from ogmarl.contract.names import derive_rng
from ogmarl.contract.plans import EXACT, Plan, plan_consensus
from ogmarl.contract.topology import Gossip, Topology
from ogmarl.tasks import load_task
from orchestrator.results.estimate import Estimate
from orchestrator.results.report import pictures
from orchestrator.results.report.canvas import Axis
from orchestrator.results.report.page import Figure, Panel, write_page
from orchestrator.results.report.sections import INTERVALS

TASK, AGENTS, POINTS, SAMPLES, LENGTHSCALE = "goal-collection", 5, 50, 500, 8.0
GRAPHS = ("cycle", "path", "star")
SHOWN_ROUNDS = (0, 5, 10, 50)
LAST_ROUND = 200
SETUP = (
    f"{AGENTS} agents take {SAMPLES} random steps in {TASK}. As in the paper, each regresses the whole change in the "
    f"state on the state and its own zero-padded action, with {POINTS} shared inducing points. {INTERVALS}"
)


def write(seeds: Sequence[int], out: Path) -> Path:
    teams = {seed: _team(seed) for seed in seeds}
    networks = {graph: Network.of(Topology(env=TASK, agents=AGENTS, graph=graph)) for graph in GRAPHS}
    rows, lines, table = [], {}, []
    for graph, network in networks.items():
        errors = {seed: team.errors(_averaging(network, LAST_ROUND)) for seed, team in teams.items()}
        rows += [{"graph": graph, "seed": s, "rounds": k, "error": e} for s in seeds for k, e in enumerate(errors[s])]
        line = lines[graph] = {float(k): Estimate.of(each) for k, each in enumerate(zip(*errors.values(), strict=True))}
        exact = [next((k for k, error in enumerate(own) if error <= EXACT), LAST_ROUND) for own in errors.values()]
        fitted = plan_consensus(network, Gossip(method="fitted"))
        table.append(
            {"Graph": graph}
            | {f"Error after {k}": line[k] for k in (1, 10, 100)}
            | {f"Rounds to {EXACT:g}": Estimate.of(exact), "Rounds of fitted": len(fitted.rounds)}
            | {"Its error": f"{max(team.errors(fitted)[-1] for team in teams.values()):.1g}"}
        )
    graphs = [Figure(f"fig1-{graph}", pictures.graph(graph, network)) for graph, network in networks.items()]
    svg = pictures.curves("Consensus error", lines, Axis("rounds of averaging"), Axis("relative error", True))
    error = "The worst agent's distance from the central precision matrix (eq. 73), over that matrix's norm."
    sections = [
        Panel("Fig. 1: the graphs", f"{SETUP} Numbers on the graphs are Metropolis weights.", (), graphs),
        _predictions(teams, networks["path"]),
        Panel("Fig. 3: consensus error", error, table, [Figure("fig3-error", svg)]),
    ]
    return write_page(out, "OG-MARL: consensus", sections, rows)


def _averaging(network: Network, rounds: int) -> Plan:
    return plan_consensus(network, Gossip(method="average", rounds=rounds))


def _team(seed: int) -> Any:
    task, rng = load_task(TASK), derive_rng(seed, "consensus")
    assert task
    env = task.make(AGENTS, seed, horizon=SAMPLES)
    states, actions = [env.state()], rng.uniform(-1, 1, (SAMPLES, AGENTS, 2))
    for joint in actions:
        env.step(dict(zip(env.agents, joint, strict=True)))
        states.append(env.state())
    scaled, change = np.array(states[:-1]) / env.state_space.high, np.diff(states, axis=0)
    padded = [(actions * own[:, None]).reshape(SAMPLES, -1) for own in np.eye(AGENTS)]
    points = rng.uniform(-1, 1, (POINTS, 4 * AGENTS))
    return load_role("convergence")([(np.hstack([scaled, own]), change) for own in padded], points, LENGTHSCALE)


def _predictions(teams: dict[int, Any], path: Network) -> Panel:
    """What the first agent expects of the last one, which is four edges away."""
    pushes, column = np.linspace(-1, 1, 21), 2 * (AGENTS - 1)
    x = np.zeros((len(pushes), 4 * AGENTS))
    x[:, 2 * AGENTS + column] = pushes

    def predicted(team: Any, rounds: int | None) -> list[Array]:
        return [part[:, column] for part in team.predict(None if rounds is None else _averaging(path, rounds), x)]

    def band(rounds: int | None, width: float) -> dict[float, Estimate]:
        mean, deviation = predicted(next(iter(teams.values())), rounds)
        return dict(zip(pushes, map(Estimate, mean, width * deviation, strict=False), strict=True))

    figures, table = [], []
    for rounds in SHOWN_ROUNDS:
        axes = Axis(f"{path.names[-1]}'s action in x"), Axis("its predicted move in x")
        lines, central = {f"{path.names[0]}'s model": band(rounds, 1.96)}, {"central model": band(None, 0)}
        figures.append(Figure(f"fig2-{rounds}", pictures.curves(f"After {rounds} rounds", lines, *axes, central)))
        gaps = [np.abs(predicted(team, rounds)[0] - predicted(team, None)[0]).max() for team in teams.values()]
        table.append({"Rounds": rounds, "Largest gap to the central mean": Estimate.of(gaps)})
    text = "On the path, and for the first seed. Here a band is the model's own 95% interval. The table has all seeds."
    return Panel("Fig. 2: predictions", text, table, figures)
