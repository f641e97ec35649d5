"""Under the joint layout, agents pass their actors along the graph, and agree on which new ones to take up."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from agent.imagination import Imagination
from agent.model.joint import JointWorld
from agent.model.team import Team, share_bytes
from agent.simulation import survival
from ogmarl.errors import BadPeer
from ogmarl.filters import ActionFilter
from ogmarl.policy import Policy


def share_policies(
    team: Team, names: list[str], name: str, own: Policy | None, action_filter: ActionFilter
) -> dict[str, Policy]:
    """Those of the members that have one."""
    shared = share_bytes(team, names, name, own.to_bytes() if own else b"")
    try:
        return {agent: replace(Policy.from_bytes(data), filter=action_filter) for agent, data in shared.items()}
    except ValueError as error:
        raise BadPeer(f"a teammate's policy is refused: {error}") from None


def team_return(world: JointWorld, policies: Mapping[str, Policy], imagination: Imagination) -> float:
    """Of whole episodes in the model."""
    states, actions = [imagination.beginnings], []
    for _ in range(imagination.horizon):
        actions.append({agent: policy.act(states[-1]) for agent, policy in policies.items()})
        states.append(imagination.near_box(world.joint_step(states[-1], actions[-1])))
    before, after, total = np.concatenate(states[:-1]), np.concatenate(states[1:]), 0.0
    for agent in policies:
        outcome = world.payers[agent].outcome(before, np.concatenate([each[agent] for each in actions]), after)
        reward, ending = (values.reshape(len(actions), -1) for values in outcome)
        total += (survival(ending) * reward).sum(0).mean()
    return total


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
