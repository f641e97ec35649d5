"""Values to protobuf messages and back."""

import numpy as np

from ogmarl.arrays import Array
from ogmarl.errors import BadPeer
from ogmarl.plans import Plan
from ogmarl.v1 import control_pb2


def encode_array(values: Array) -> bytes:
    return np.asarray(values, "<f8").tobytes()


def decode_array(data: bytes, size: int, what: str, finite: bool = True) -> Array:
    """`what` names the array and its sender in a refusal."""
    if len(data) != 8 * size:
        raise BadPeer(f"{what} has the wrong size: {len(data)} bytes, not {8 * size}")
    values = np.frombuffer(data, "<f8")
    if finite and not np.isfinite(values).all():
        raise BadPeer(f"{what} holds NaN or infinity")
    return values


def encode_schedules(plan: Plan, names: list[str]) -> dict[str, control_pb2.Schedule]:
    """Each agent's part in a plan."""
    schedules = [control_pb2.Schedule(scale=plan.scale, length=len(plan.rounds)) for _ in names]
    for number, round_ in enumerate(plan.rounds):
        links = round_.links
        parts = {
            agent: schedules[agent].rounds.add(number=number, own=round_.own[agent], previous=round_.previous)
            for agent in np.union1d(round_.changed, links.senders).tolist()
        }
        for receiver, sender, weight in zip(links.receivers, links.senders, links.weights, strict=True):
            parts[sender].send.append(names[receiver])
            parts[receiver].receive[names[sender]] = round_.gain * weight
    return dict(zip(names, schedules, strict=True))
