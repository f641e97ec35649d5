"""Plans the gossip of one cycle: each connected part of the team runs a consensus of its own."""

from dataclasses import dataclass

import numpy as np

from ogmarl.contract.graph import Network
from ogmarl.contract.plans import Plan, plan_consensus, plan_tree
from ogmarl.contract.topology import Gossip, Invalid
from ogmarl.v1 import control_pb2 as pb


@dataclass(frozen=True)
class Assignment:
    """What each member is to do, and what is known of the outcome beforehand."""

    requests: dict[str, pb.Meeting]
    parts: int
    rounds: int
    error: float


def assign(parts: list[Network], gossip: Gossip) -> Assignment:
    requests, plans = {}, []
    for part in parts:
        try:
            plans.append(plan_consensus(part, gossip))
        except Invalid:  # the method suited the whole graph, but not what is left of it
            plans.append(plan_consensus(part, Gossip(method="tree")))
        root, up, down = plan_tree(part)
        total, gather, spread = (_plan_parts(plan, part.names) for plan in (plans[-1], up, down))
        for name in part.names:
            requests[name] = pb.Meeting(total=total[name], gather=gather[name], spread=spread[name], leads=name == root)
    return Assignment(requests, len(parts), max(len(p.rounds) for p in plans), max(p.error for p in plans))


def _plan_parts(plan: Plan, names: list[str]) -> dict[str, pb.PlanPart]:
    """Each agent's part in a plan."""
    encoded = [pb.PlanPart(scale=plan.scale, length=len(plan.rounds)) for _ in names]
    for number, round_ in enumerate(plan.rounds):
        links = round_.links
        parts = {
            agent: encoded[agent].rounds.add(number=number, own=round_.own[agent], previous=round_.previous)
            for agent in np.union1d(round_.changed, links.senders).tolist()
        }
        for receiver, sender, weight in zip(links.receivers, links.senders, links.weights, strict=True):
            parts[sender].send.append(names[receiver])
            parts[receiver].receive[names[sender]] = round_.gain * weight
    return dict(zip(names, encoded, strict=True))
