"""What an agent does in each phase. Nothing else in the agent asks which algorithm runs."""

from collections.abc import Callable
from typing import Protocol

from agent.algorithms.h_marl import HMarl
from agent.algorithms.model_free import ModelFree
from agent.algorithms.og_marl import OgMarl
from agent.data.transitions import Transitions
from agent.gossip.team import Team
from agent.seat import Seat
from ogmarl.arrays import Array, Arrays
from ogmarl.v1 import control_pb2 as pb


class Algorithm(Protocol):
    """It knows no socket or disk. `act` may be called while another thread trains."""

    fitted_at: int | None

    def act(self, observation: Array, step: int, episode: int, recent: Transitions) -> Array: ...
    def fit(self, team: Team, log: Transitions, steps: int) -> pb.FitReport: ...
    def improve(self, team: Team, meeting: pb.Meeting) -> pb.Improved: ...
    def adopt(self, equilibrium: bytes) -> None: ...
    def snapshot(self) -> Arrays: ...
    def restore(self, arrays: Arrays) -> None: ...
    def inherit(self, arrays: Arrays) -> None: ...


def new_algorithm(seat: Seat) -> Algorithm:
    kinds: dict[str, Callable[[Seat], Algorithm]] = {"sac": ModelFree, "h-marl": HMarl}
    return kinds.get(seat.topology.algorithm, OgMarl)(seat)
