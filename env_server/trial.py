"""A trial of the user's code and data, in a process of its own, before anything else starts."""

import asyncio
import time
from functools import partial

import numpy as np

from env_server.adapters.environment import Environment
from env_server.log_checks import Copies, Sample, check_units
from env_server.stepping.episodes import Episodes
from env_server.stepping.guard import Guard
from ogmarl.arrays import Array
from ogmarl.contract.groups import logged_spaces
from ogmarl.contract.names import derive_rng, derive_seed
from ogmarl.contract.policy import Filter
from ogmarl.contract.spaces import Spaces
from ogmarl.contract.topology import Topology
from ogmarl.errors import Failure
from ogmarl.runtime.launch import Launch, Ready
from ogmarl.usercode.filters import ActionFilter
from ogmarl.usercode.logs import read_data
from ogmarl.usercode.references import load_callable, locate
from ogmarl.usercode.rewards import known_rewards

SAMPLE_STEPS, SAMPLE_SECONDS = 200, 3
MOST_COMPARED = 3  # teammates


def _try_a_step(launch: Launch, environment: Environment, action_filter: Filter) -> None:
    environment.reset(derive_seed(launch.topology.seed, "trial"))
    before, actions = environment.observations, environment.permitted({})
    outcomes = environment.step(actions)
    rewards = known_rewards(launch.topology, launch.folder, environment.spaces)
    for name, outcome in outcomes.items():
        rows = [
            np.tile(np.where(np.isfinite(row), row, 0), (7, 1))
            for row in (before[name], actions[name], outcome.next_observation)
        ]
        action_filter(environment.spaces[name], *rows[:2])
        if rewards:
            rewards[name](*rows)


def _random_steps(topology: Topology, environment: Environment) -> dict[str, Sample]:
    """For each agent's logged data to be compared with."""
    episodes, rng = Episodes(environment, topology), derive_rng(topology.seed, "trial")
    rows: dict[str, list[Array]] = {name: [] for name in topology.names}
    environment.observations, deadline = {}, time.monotonic() + SAMPLE_SECONDS
    while episodes.steps < SAMPLE_STEPS and time.monotonic() < deadline:
        spaces = {name: environment.spaces[name] for name in episodes.observe()}
        actions = {name: own.from_unit(rng.uniform(-1, 1, own.action.size)) for name, own in spaces.items()}
        for name, transition in episodes.step(actions).items():
            rows[name].append(np.frombuffer(transition.row)[:-4])
    episodes.await_resets()
    samples = {}
    for name in filter(rows.get, rows):
        size = environment.spaces[name].observation.size
        before, taken, after = np.split(np.array(rows[name]), [size, -size], 1)
        log = {"observations": before, "actions": taken, "next_observations": after}
        samples[name] = Sample.of("the environment", log)
    return samples


async def _try_environment(launch: Launch, action_filter: Filter) -> tuple[dict[str, Spaces], dict[str, Sample]]:
    topology, samples = launch.topology, {}
    guard, timeouts, build = Guard(topology), topology.timeouts, partial(Environment, topology, launch.folder)
    instances = [first := await guard.run("the start", build, timeouts.start)]
    await guard.run("a trial of step 1", lambda: _try_a_step(launch, first, action_filter), timeouts.step)
    if topology.data and set(first.spaces) == set(topology.names):
        samples = await guard.run("a trial", lambda: _random_steps(topology, first), timeouts.step + SAMPLE_SECONDS)
    if topology.evaluate.episodes and not topology.env.is_live:
        instances.append(await guard.run("the start", partial(build, first), timeouts.start))
    for instance in instances:
        await guard.run("the end", instance.close, timeouts.step)
    return first.spaces, samples


def _check_data(launch: Launch, spaces: dict[str, Spaces], samples: dict[str, Sample], key: list[str | int]) -> None:
    """Keeps `key` at the file that it is looking at."""
    topology, copies = launch.topology, Copies()
    files = {i: locate(a.data, launch.folder) for i, a in enumerate(topology.agents) if a.data and not a.address}
    known = set(spaces) == set(topology.names)
    logged = {i: logged_spaces(topology, topology.names[i], spaces) if known else None for i in files}
    logs, kinds = {}, {}
    for i, path in files.items():
        key[:] = "agents", i, "data"
        log = read_data(path, logged[i])
        if topology.layout != "central":  # or all agents log the same steps
            copies.check(topology.names[i], path, log)
        logs[i] = Sample.of(str(path), log)
        kinds[i] = topology.agents[i].group, logged[i] or (logs[i].before.shape[1], logs[i].actions.shape[1])
    for i, path in files.items():
        key[:] = "agents", i, "data"
        teammates = [logs[other] for other in files if other != i and kinds[other] == kinds[i]]
        check_units(path, logs[i], samples.get(topology.names[i]), teammates[:MOST_COMPARED])


def check(launch: Launch, ready: Ready) -> None:
    """Reports each agent's spaces, unless the environment is physical or elsewhere. Or the key that is wrong."""
    topology = launch.topology
    key: list[str | int] = ["action_filter"]
    try:
        action_filter = ActionFilter.load(topology.action_filter, launch.folder)
        key = ["model", "reward"]
        if topology.model.function and not all(agent.address for agent in topology.agents):
            load_callable(topology.model.reward, launch.folder)
        key = ["env"]
        is_tried = not (topology.env.physical or topology.env_server.address)
        spaces, samples = asyncio.run(_try_environment(launch, action_filter)) if is_tried else ({}, {})
        _check_data(launch, spaces, samples, key)
        ready({"spaces": {name: own.model_dump_json() for name, own in spaces.items()}})
    except Failure as error:
        ready({"key": key, "error": str(error)})
