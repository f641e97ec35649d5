"""What fitting needs of the other agents."""

import numpy as np

from ogmarl import limits
from ogmarl.arrays import Array, Arrays
from ogmarl.errors import Failure


class Team:
    """Every member makes the same calls in the same order, with arrays of the same names and shapes.

    `basis` fingerprints whatever else the arrays depend on. Members who differ in it cannot talk.
    This base is a team of one, for a head that an agent keeps to itself.
    """

    leads = True  # whether this member is the root of the spanning tree, whose numbers the rest copy

    def total(self, parts: Arrays, basis: bytes) -> Arrays:
        """The sum over the members, for all of them, by the topology's gossip method."""
        return {name: np.array(part, np.float64) for name, part in parts.items()}

    def gather(self, parts: Arrays, basis: bytes = b"") -> Arrays:
        """The sum over the members, for the leader. The rest get arrays that only have its shapes."""
        return self.total(parts, basis)

    def spread(self, parts: Arrays, basis: bytes = b"") -> Arrays:
        """The leader's arrays, bit for bit."""
        return self.total(parts, basis)


def census(team: Team, names: list[str], name: str, count: int) -> Array:
    """Every member's count, and 0 for the rest."""
    return team.spread(team.gather({"counts": np.array([count * (agent == name) for agent in names])}))["counts"]


def share_bytes(team: Team, names: list[str], name: str, own: bytes) -> dict[str, bytes]:
    """What each member has to show, if anything. Each fills its own slot of a sum, four bytes to a number."""
    sizes = census(team, names, name, len(own))
    if not 0 <= 2 * np.abs(sizes).sum() < limits.MESSAGE_BYTES:
        raise Failure(f"the team's policies pass the limit of {limits.MESSAGE_BYTES >> 20} MiB; lower policy.width")
    lengths = {agent: int(size) for agent, size in zip(names, sizes, strict=True) if size > 0}
    slots: Arrays = {agent: np.zeros(length // 4 + 1) for agent, length in lengths.items()}
    if own:
        slots[name] = np.frombuffer(own.ljust(4 * len(slots[name]), b"\0"), "<u4")
    slots = team.spread(team.gather(slots))
    return {agent: slots[agent].astype("<u4").tobytes()[:length] for agent, length in lengths.items()}
