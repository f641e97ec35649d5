"""A trial of the user's code and data, in a process of its own, before anything else starts."""

import asyncio
from functools import partial

import numpy as np

from env_server.environment import Environment
from env_server.guard import Guard
from ogmarl.data import read_data
from ogmarl.errors import Failure
from ogmarl.filters import ActionFilter
from ogmarl.groups import logged_spaces
from ogmarl.launch import Launch, Ready
from ogmarl.names import derive_seed
from ogmarl.references import load_callable, locate
from ogmarl.rewards import known_rewards
from ogmarl.spaces import Spaces


def _try_a_step(launch: Launch, environment: Environment, action_filter: ActionFilter) -> None:
    environment.reset(derive_seed(launch.topology.seed, "trial"))
    before, actions = environment.observations, environment.permitted({})
    outcomes = environment.step(actions)
    rewards = known_rewards(launch.topology, launch.folder, environment.spaces)
    for name, outcome in outcomes.items():
        rows = [np.tile(row, (7, 1)) for row in (before[name], actions[name], outcome.next_observation)]
        action_filter(environment.spaces[name], *rows[:2])
        if rewards:
            rewards[name](*rows)


async def _try_environment(launch: Launch, action_filter: ActionFilter) -> dict[str, Spaces]:
    guard, timeouts = Guard(launch.topology), launch.topology.timeouts
    build = partial(Environment, launch.topology, launch.folder)
    instances = [first := await guard.run("the start", build, timeouts.start)]
    await guard.run("a trial of step 1", lambda: _try_a_step(launch, first, action_filter), timeouts.step)
    if launch.topology.evaluate.episodes and not launch.topology.env.is_live:
        instances.append(await guard.run("the start", partial(build, first), timeouts.start))
    for instance in instances:
        await guard.run("the end", instance.close, timeouts.step)
    return first.spaces


def check(launch: Launch, ready: Ready) -> None:
    """Reports each agent's spaces, unless the environment is physical or elsewhere. Or the key that is wrong."""
    topology, spaces = launch.topology, {}
    key: list[str | int] = ["action_filter"]
    try:
        action_filter = ActionFilter.load(topology.action_filter, launch.folder)
        key = ["model", "reward"]
        if topology.model.function and not all(agent.address for agent in topology.agents):
            load_callable(topology.model.reward, launch.folder)
        key = ["env"]
        if not (topology.env.physical or topology.env_server.address):
            spaces = asyncio.run(_try_environment(launch, action_filter))
        for i, agent in enumerate(topology.agents):
            key = ["agents", i, "data"]
            if agent.data and not agent.address:
                own = logged_spaces(topology, agent.name, spaces) if set(spaces) == set(topology.names) else None
                read_data(locate(agent.data, launch.folder), own)
        ready({"spaces": {name: own.model_dump_json() for name, own in spaces.items()}})
    except Failure as error:
        ready({"key": key, "error": str(error)})
