"""Which agents pool a model."""

from collections.abc import Mapping
from dataclasses import dataclass

from ogmarl.spaces import Spaces
from ogmarl.topology.schema import Invalid, Topology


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
