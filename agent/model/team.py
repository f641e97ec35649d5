"""What fitting needs of the other agents."""

from typing import Protocol

from ogmarl.arrays import Arrays


class Team(Protocol):
    """Every member makes the same calls in the same order, with arrays of the same names and shapes.

    `basis` fingerprints whatever else the arrays depend on. Members who differ in it cannot talk.
    """

    @property
    def leads(self) -> bool:
        """Whether this member is the root of the spanning tree, whose numbers the rest copy."""

    def total(self, parts: Arrays, basis: bytes) -> Arrays:
        """The sum over the members, for all of them, by the topology's gossip method."""

    def gather(self, parts: Arrays, basis: bytes = b"") -> Arrays:
        """The sum over the members, for the leader. The rest get arrays that only have its shapes."""

    def spread(self, parts: Arrays, basis: bytes = b"") -> Arrays:
        """The leader's arrays, bit for bit."""
