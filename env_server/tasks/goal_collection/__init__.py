"""The OG-MARL paper's task: find the best of ten small goals, and stay on it."""

from env_server.tasks.goal_collection.optimum import optimum
from env_server.tasks.goal_collection.world import EDGE, GOAL_RADIUS, GOALS, VALUES, GoalCollection, Options
from ogmarl.contract.replay import Scene, Scenery
from ogmarl.contract.topology import Invalid, Topology
from ogmarl.tasks import RewardFunction, Task, Term

SCENERY = Scenery(
    corners=((-EDGE, -EDGE), (EDGE, EDGE)),
    discs=[(x, y, GOAL_RADIUS, f"{value:g}") for (x, y), value in zip(GOALS, VALUES, strict=True)],
)


def _known_reward(topology: Topology, index: int) -> RewardFunction:
    options = Options.model_validate(topology.env.options)
    if options.exclusive and not topology.sees_state:
        raise Invalid(("model", "reward"), "exclusive goals pay by where teammates are; set model.layout: joint")
    return options.reward(index if topology.sees_state else 0)


def _scene(env: GoalCollection) -> Scene:
    return SCENERY, {name: (x, y) for name, (x, y) in zip(env.possible_agents, env.state().reshape(-1, 2), strict=True)}


TASK = Task(
    make=GoalCollection,
    options=Options,
    reward=_known_reward,
    kernels={
        "dynamics": (Term("linear", ("action",)),),
        "reward": (
            Term("rbf", ("next_observation",), grid=29, lengthscale=0.6),
            Term("rbf", ("action",), grid=7, lengthscale=0.4),
        ),
    },
    optimum=optimum,
    scene=_scene,
)
