"""Built-in tasks, found by entry point, and the kernels that they may ship."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel

from ogmarl.arrays import Array
from ogmarl.contract.entry_points import installed
from ogmarl.contract.equilibrium import Equilibrium
from ogmarl.contract.replay import Scene
from ogmarl.contract.topology import Topology

Part = Literal["observation", "action", "next_observation"]
RewardFunction = Callable[[Any, Any, Any], Array]


@dataclass(frozen=True)
class Term:
    """One term of a kernel, over some parts of a transition.

    With `grid` and `lengthscale` (in the environment's units), an `rbf` term's inducing points are a fixed grid with
    that many points along each axis of the bounds. Without `grid`, points and lengthscales are fitted.

    With `windows`, the term is a sum of small terms over runs of adjacent columns. A wide observation is
    mostly short vectors side by side, and a function of one of them is learned from far fewer samples.

    With `only`, the term is over just those columns of its parts, and with `points` it has that many from the start.
    """

    kind: Literal["linear", "rbf", "matern"]
    over: tuple[Part, ...]
    grid: int = 0
    lengthscale: float = 0.0
    windows: bool = False
    only: tuple[int, ...] = ()
    points: int = 0


@dataclass(frozen=True)
class Task:
    make: Callable[..., Any]  # (agents, seed, **options) -> ParallelEnv
    options: type[BaseModel]  # validated with the number of agents as `context`
    reward: Callable[[Topology, int], RewardFunction]  # the known reward of agent_N
    kernels: Mapping[str, tuple[Term, ...]] = field(default_factory=dict)  # by head
    game_kernels: Mapping[str, tuple[Term, ...]] = field(default_factory=dict)  # over the state and the joint action
    optimum: Callable[[Any], float | None] = lambda env: None  # the team's best return
    regrets: Callable[[Any, Equilibrium], Mapping[str, float]] | None = None  # of each agent, in the true game
    scene: Callable[[Any], Scene] | None = None  # the environment as it now looks


def load_task(name: str) -> Task | None:
    """The built-in task of that name, if there is one."""
    return installed("tasks")[name].load() if name in installed("tasks") else None


def shipped_kernels(topology: Topology) -> Mapping[str, tuple[Term, ...]]:
    task = load_task(topology.env.id)
    return (task.game_kernels if topology.layout == "central" else task.kernels) if task else {}
