"""Like agents would train near-identical policies on one model. So one of them trains, and the rest get copies."""

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from agent.gossip.team import Team, census, share_bytes
from agent.model.world import World
from agent.seat import Seat
from ogmarl.arrays import Arrays
from ogmarl.contract.groups import find_groups
from ogmarl.contract.names import derive_rng
from ogmarl.errors import BadPeer

UNLIKE = 0.4  # standard deviations of a step, between an agent's dynamics and its group's
PROBES = 32


def trainer_for(team: Team, seat: Seat, world: World) -> str | None:
    """The first present agent of this one's group and reward, if that is two or more. Any of them can take over."""
    names, is_usual = seat.topology.names, world.moments.count > 0 and world.difference < UNLIKE
    present = dict(zip(names, census(team, names, seat.name, is_usual), strict=True))
    group = next(group for group in find_groups(seat.topology, seat.spaces) if seat.name in group.members)
    like = [name for name in group.members if present[name]] if is_usual else []
    if seat.topology.model.reward == "known":  # the only kind that may differ within a group
        rng = derive_rng(seat.topology.seed, "probe")
        observation, action = world.spaces.observation, world.spaces.action
        drawn = world.moments.mean["inputs"] + world.moments.spread(2 * observation.size + action.size, PROBES, rng)
        before, taken, after = np.split(drawn, [observation.size, -observation.size], axis=1)
        step = world.view.observation(before), taken, world.view.observation(after)
        like = [name for name in like if np.array_equal(seat.rewards[name](*step), seat.rewards[seat.name](*step))]
    return like[0] if len(like) > 1 else None


def copy_from(team: Team, seat: Seat, trainer: str | None, own: Arrays) -> Arrays:
    """Every agent takes part, and a trainer gives its `own`."""
    shared = share_bytes(team, seat.topology.names, seat.name, safetensors.numpy.save(own) if own else b"")
    try:
        return safetensors.numpy.load(shared[trainer]) if trainer in shared else {}
    except SafetensorError as error:
        raise BadPeer(f"the policies of {trainer} are refused: {error}") from None
