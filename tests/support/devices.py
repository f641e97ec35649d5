"""Logs of the suite's devices, and what a team makes of them."""

import numpy as np

from agent.algorithms.og_marl import OgMarl
from agent.control.warm_up import wandering
from agent.data.transitions import Transitions
from agent.seat import Seat
from ogmarl.contract.spaces import Space, Spaces
from tests.support.teams import box, run_team, topology_of


def spaces_of(device):
    return Spaces(observation=Space.box(*np.transpose(device.bounds)), action=box(device.actions, 1))


def log_of(device, episodes, seed=0, act=None):
    """By default, of a warm-up's random actions. `act(time, reading)` takes their place."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(episodes):
        (seen,), noise = device.reset(rng.integers(2**32)), rng.standard_normal((9, device.horizon, device.actions))
        for time in range(device.horizon):
            action = act(time, seen) if act else wandering(lambda hold: noise[hold, time // hold])  # noqa: B023
            (following,), (reward,), ended = device.step(action)
            rows.append([*seen, *action, *following, reward, np.any(ended), time == device.horizon - 1, time])
            seen = following
            if np.any(ended):
                break
    return Transitions(spaces_of(device), np.array(rows, float))


def fitted_team(logs, then=lambda learner, team: None, rewards=None, **keys):
    """Each agent's learner, its report of the fit, and what `then` returns."""
    topology = topology_of(
        **{"agents": len(logs), "graph": "path", "env": "lab:Device", "model": {"points": 24}} | keys
    )
    spaces = dict.fromkeys(topology.names, logs[0].spaces)

    def work(i, team):
        learner = OgMarl(Seat(topology, topology.names[i], spaces, rewards or {}))
        return learner, learner.fit(team, logs[i], topology.steps), then(learner, team)

    return run_team(topology, work)
