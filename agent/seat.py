"""One agent's place in a run."""

from collections.abc import Mapping
from dataclasses import dataclass

from ogmarl.arrays import Array
from ogmarl.contract.policy import Filter
from ogmarl.contract.spaces import Spaces
from ogmarl.contract.topology import Topology
from ogmarl.tasks import RewardFunction


@dataclass(frozen=True)
class Seat:
    topology: Topology
    name: str
    spaces: Mapping[str, Spaces]  # of the whole team
    rewards: Mapping[str, RewardFunction]
    filter: Filter = Filter()  # noqa: RUF009

    @property
    def safe_action(self) -> Array:
        return self.spaces[self.name].within_bounds(self.topology.safe_actions[self.name])
