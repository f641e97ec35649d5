"""Under the joint layout, agents pass their actors along the graph, and agree on which new ones to take up."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace

import numpy as np

from agent.gossip.team import Team, share_bytes
from agent.model.joint import JointWorld
from agent.rollout.imagination import Imagination
from agent.rollout.steps import rollout, stacked, surviving
from ogmarl.contract.policy import Filter, Policy
from ogmarl.errors import BadPeer


def share_policies(
    team: Team, names: list[str], name: str, own: Policy | None, action_filter: Filter
) -> dict[str, Policy]:
    """Those of the members that have one."""
    shared = share_bytes(team, names, name, own.to_bytes() if own else b"")
    try:
        return {agent: replace(Policy.from_bytes(data), filter=action_filter) for agent, data in shared.items()}
    except ValueError as error:
        raise BadPeer(f"a teammate's policy is refused: {error}") from None


def team_return(world: JointWorld, policies: Mapping[str, Policy], imagination: Imagination) -> float:
    """Of whole episodes in the model."""
    world, own = copy(world), policies[world.name]
    world.teammates = policies
    steps = rollout(world, imagination.beginnings, imagination.horizon, imagination.reach, lambda _, s: own.act(s))
    before, _, after = stacked(steps)
    outcomes = (world.worlds[agent].outcome(before, policy.act(before), after) for agent, policy in policies.items())
    return float(sum(surviving(imagination.horizon, *outcome)[0].sum(0).mean() for outcome in outcomes))


def adopted(
    team: Team, names: list[str], world: JointWorld, proposed: Mapping[str, Policy], imagination: Imagination | None
) -> set[str]:
    """The agents whose new policies stand. The leader tries them in turn, and refuses one that harms the team.

    All have trained at once against the old ones. Unchecked, two that meet at one goal would both give way.
    """
    refused = np.zeros(len(names))
    if team.leads and imagination and proposed:
        policies = {**proposed, **world.teammates}
        best = team_return(world, policies, imagination)
        for i, agent in enumerate(names):
            if agent in proposed and proposed[agent].to_bytes() != policies[agent].to_bytes():
                score = team_return(world, policies | {agent: proposed[agent]}, imagination)
                refused[i] = score < best
                if not refused[i]:
                    best, policies[agent] = score, proposed[agent]
    return {agent for agent, no in zip(names, team.spread({"refused": refused})["refused"], strict=True) if not no}
