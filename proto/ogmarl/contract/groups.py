"""Which agents pool a model, and over what."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ogmarl.contract.spaces import Space, Spaces
from ogmarl.contract.topology import Invalid, Topology


@dataclass(frozen=True)
class Group:
    members: list[str]
    spaces: Spaces


def check_names(topology: Topology, names: list[str]) -> None:
    if set(topology.names) != set(names):
        raise Invalid(("agents",), f"the environment's agents are {names}, but these are {topology.names}")


def find_groups(topology: Topology, spaces: Mapping[str, Spaces]) -> list[Group]:
    """Agents with one `group`, or with none and equal spaces. Raises Invalid if the team does not fit `spaces`."""
    check_names(topology, list(spaces))
    groups: dict[str | Spaces, Group] = {}
    for i, agent in enumerate(topology.agents):
        own = spaces[agent.name]
        group = groups.setdefault(agent.group or own, Group([], own))
        if group.spaces != own:
            raise Invalid(("agents", i, "group"), f"{agent.name} and {group.members[0]} have different spaces")
        group.members.append(agent.name)
    return list(groups.values())


def logged_spaces(topology: Topology, name: str, spaces: Mapping[str, Spaces]) -> Spaces:
    """Under the central layout, a transition holds everyone's action."""
    if topology.layout != "central":
        return spaces[name]
    actions = [spaces[agent].action for agent in topology.names]
    joint = Space.box(*np.concatenate([[action.low, action.high] for action in actions], axis=1))
    return Spaces(observation=spaces[name].observation, action=joint)
