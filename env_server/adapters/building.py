"""From a topology's `env` to a ParallelEnv."""

import inspect
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
from pettingzoo import AECEnv, ParallelEnv

from env_server.adapters.fleet import Fleet
from ogmarl.contract.topology import GYMNASIUM, Topology, numbered
from ogmarl.errors import BadInput
from ogmarl.tasks import load_task
from ogmarl.usercode.references import beside, load_callable, users_code


def build(topology: Topology, folder: Path) -> ParallelEnv[Any, Any, Any]:
    name, options = topology.env.id, topology.env.options
    if task := load_task(name):
        built: ParallelEnv[Any, Any, Any] = task.make(len(topology.agents), topology.seed, **options)
        return built
    make = partial(_make_registered, name.removeprefix(GYMNASIUM)) if name.startswith(GYMNASIUM) else None
    make = make or load_callable(name, folder)
    with users_code(f"building {name}", BadInput), beside(folder):
        env = make(**options)
        if isinstance(env, gymnasium.Env):
            copies = [env, *(make(**options) for _ in topology.agents[1:])]
            return Fleet(dict(zip(numbered(len(copies)), copies, strict=True)))
    if isinstance(env, AECEnv):
        raise BadInput(f"{name} returned a turn-based AECEnv; name its parallel_env instead")
    if not isinstance(env, ParallelEnv):
        raise BadInput(f"{name} returned {type(env).__name__}, not a PettingZoo ParallelEnv or a gymnasium.Env")
    return env


def continuous_hint(topology: Topology, env: Any) -> str:
    """How this environment might be given continuous actions."""
    inner = (env.copies[env.possible_agents[0]] if isinstance(env, Fleet) else env).unwrapped
    for option in inspect.signature(type(inner)).parameters:
        if "continuous" in option:
            return f"set env.options.{option}: true"
    stem = topology.env.id.removeprefix(GYMNASIUM).split("-v")[0]
    if siblings := [name for name in gymnasium.registry if name.startswith(f"{stem}Continuous")]:
        return f"use {GYMNASIUM}{siblings[-1]}"
    return "look for an option such as continuous_actions: true, and set it under env.options"


def _make_registered(name: str, /, **options: Any) -> Any:
    try:
        return gymnasium.make(name, **{"disable_env_checker": True, **options})  # we check every step ourselves
    except gymnasium.error.Error as error:  # an unknown name or a missing extra, both well explained
        raise BadInput(str(error)) from None
