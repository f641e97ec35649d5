"""A trial of the environment and of a known reward, in a process of its own, before anything else starts."""

import asyncio

import numpy as np

from env_server.environment import Environment
from env_server.guard import Guard
from ogmarl.errors import Failure
from ogmarl.launch import Launch, Ready
from ogmarl.names import derive_seed
from ogmarl.rewards import known_rewards


def _try_a_step(launch: Launch, environment: Environment) -> None:
    environment.reset(derive_seed(launch.topology.seed, "trial"))
    before = environment.observations
    outcomes = environment.step({name: environment.safe_actions[name] for name in before})
    for name, reward in known_rewards(launch.topology, launch.folder, environment.spaces).items():
        if name in outcomes:
            rows = before[name], environment.safe_actions[name], outcomes[name].next_observation
            reward(*(np.tile(row, (7, 1)) for row in rows))


async def _trial(launch: Launch) -> dict[str, str]:
    guard, timeouts = Guard(), launch.topology.timeouts
    environment = await guard.run("the start", lambda: Environment(launch.topology, launch.folder), timeouts.start)
    await guard.run("a trial of step 1", lambda: _try_a_step(launch, environment), timeouts.step)
    second = await guard.run(
        "the start", lambda: Environment(launch.topology, launch.folder, environment), timeouts.start
    )
    for instance in (environment, second):  # evaluation needs a second instance beside the first
        await guard.run("the end", instance.close, timeouts.step)
    return {name: spaces.model_dump_json() for name, spaces in environment.spaces.items()}


def check(launch: Launch, ready: Ready) -> None:
    """Reports each agent's spaces, or what is wrong."""
    try:
        ready({"spaces": asyncio.run(_trial(launch))})
    except Failure as error:
        ready({"error": str(error)})
