"""Plans the gossip of one cycle: each connected part of the team runs a consensus of its own."""

from dataclasses import dataclass

from ogmarl.codec import encode_schedules
from ogmarl.graph import Network
from ogmarl.plans import plan_consensus, plan_tree
from ogmarl.topology.schema import Gossip, Invalid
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
        total, gather, spread = (encode_schedules(plan, part.names) for plan in (plans[-1], up, down))
        for name in part.names:
            requests[name] = pb.Meeting(total=total[name], gather=gather[name], spread=spread[name], leads=name == root)
    return Assignment(requests, len(parts), max(len(p.rounds) for p in plans), max(p.error for p in plans))
