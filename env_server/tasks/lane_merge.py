"""Two learning cars must both get into the lane of a human driver, on highway-env's road and vehicles.

agent_0 comes from a ramp that ends, and agent_1 from the fast lane. The human follows IDM and MOBIL.
"""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from env_server.tasks.game import ForTwo, Game
from ogmarl.arrays import Array
from ogmarl.contract.replay import Scene, Scenery
from ogmarl.errors import BadInput
from ogmarl.tasks import Part, RewardFunction, Task, Term

LANE = 4.0  # m wide. The fast lane is at y = 0, the goal lane at 4, and the ramp at 8.
RAMP_END, FINISH = 110.0, 160.0  # m
SPEED, DRAG = 20.0, 0.5  # an idle car settles at this speed (m/s), at this rate (1/s), so speeds stay in [10, 30]
SECONDS, TICKS, HORIZON = 0.5, 5, 20  # of one step, which is several ticks of the simulator
THRUST = 5.0  # m/s², for an action of 1
STEERING = 0.7  # the rate (1/s) at which a car closes on the y that it aims for
# The state: three gaps as (x, y), then agent_0's x, both cars' y, both cars' speeds, and the human's speed.
GAPS = (slice(0, 2), slice(2, 4), slice(4, 6))  # agent_0 to the human, agent_1 to the human, agent_0 to agent_1
X, Y, V = 6, 7, 9
TOO_NEAR = np.array([9.0, 2.5])  # m, between centres
SCENERY = Scenery(
    axes=("along the road (m)", "across (m)"),
    corners=((-20, -3), (280, 11)),
    lines=[((-20, y), (280, y)) for y in (-2, 2)]
    + [((-20, 10), (RAMP_END, 10)), ((RAMP_END, 10), (RAMP_END, 6)), ((RAMP_END, 6), (280, 6))]
    + [((FINISH, 2), (FINISH, 6))],
)


def _reward(index: int) -> RewardFunction:
    """For each step without a crash, more for speed, and less out of the goal lane or near a car or the ramp's end."""

    def reward(_: Array, action: Array, state: Array) -> Array:
        nearness = sum(np.exp(-((state[:, gap] / TOO_NEAR) ** 2).sum(1)) for gap in (GAPS[index], GAPS[2]))
        beyond = (state[:, X] - RAMP_END + TOO_NEAR[0]) / TOO_NEAR[0], state[:, Y] / (LANE / 4) - 6
        nearness += (index == 0) * np.prod((1 + np.tanh(beyond)) / 2, axis=0)
        astray = 1.2 * np.abs(state[:, Y + index] / LANE - 1)
        haste = 1 - ((state[:, V + index] - 25) / 10) ** 2
        earned: Array = 1.5 + 0.5 * haste - astray - 3 * nearness - 0.05 * action[:, 0] ** 2
        return earned

    return reward


class LaneMerge(Game):
    """A crash ends the episode. A car completes it by being in the goal lane beyond the finish."""

    def __init__(self, agents: int = 2, seed: int = 0) -> None:
        state = Box(-np.inf, np.inf, (V + 3,), np.float64)
        super().__init__("lane-merge", [_reward(0), _reward(1)], state, Box(-1, 1, (2,), np.float64), HORIZON)
        self.reset(seed)

    def begin(self, rng: np.random.Generator) -> Array:
        try:
            from highway_env.road.lane import StraightLane
            from highway_env.road.road import Road, RoadNetwork
            from highway_env.vehicle.behavior import IDMVehicle
            from highway_env.vehicle.kinematics import Vehicle
        except ModuleNotFoundError as error:
            raise BadInput(f"lane-merge needs highway-env: pip install '.[driving]' in a clone ({error})") from None

        network = RoadNetwork()
        for lane in range(3):
            ends = [-100, lane * LANE], [1000, lane * LANE]
            network.add_lane("a", "b", StraightLane(*ends, forbidden=lane == 2, speed_limit=30))
        self._road = road = Road(network)
        self.cars = [
            Vehicle(road, [0, 2 * LANE], speed=SPEED),
            Vehicle(road, [rng.uniform(-8, 8), 0], speed=SPEED),
            IDMVehicle(road, [rng.uniform(-8, 8), LANE], speed=SPEED, target_speed=SPEED + 2),
        ]
        road.vehicles += self.cars
        for car in self.cars:
            car.solid = False  # a hit ends the episode, so nothing need bounce
        self._seconds, self._completed = 0.0, [0.0, 0.0]
        return self._measured()

    def advance(self, state: Array, actions: Array) -> tuple[Array, bool]:
        tick, crashed = SECONDS / TICKS, False
        for _ in range(TICKS):
            self._road.act()
            for car, (throttle, aim) in zip(self.cars, actions, strict=False):
                sideways = STEERING * (LANE * (1 + aim) - car.position[1])
                car.heading = np.arcsin(sideways / car.speed)  # an ideal steering controller
                car.act({"steering": 0.0, "acceleration": THRUST * throttle - DRAG * (car.speed - SPEED)})
            self._road.step(tick)
            self._seconds += tick
            crashed |= any(car.hit for car in self.cars)
            for i, car in enumerate(self.cars[:2]):
                x, y = car.position
                crashed |= bool(x > RAMP_END and y > 1.5 * LANE)
                if not (crashed or self._completed[i]) and x > FINISH and abs(y - LANE) < LANE / 2:
                    self._completed[i] = self._seconds
        return self._measured(), crashed

    def info(self, index: int) -> dict[str, Any]:
        return {"is_success": bool(self._completed[index]), "completion_time": self._completed[index]}

    def _measured(self) -> Array:
        first, second, human = (car.position for car in self.cars)
        speeds = [car.speed for car in self.cars]
        return np.concatenate([first - human, second - human, first - second, first, second[1:], speeds])


def _scene(env: LaneMerge) -> Scene:
    names = *env.possible_agents, "the human"
    return SCENERY, {name: (car.position[0], car.position[1]) for name, car in zip(names, env.cars, strict=True)}


def _terms(part: Part, points: int, lengthscale: float, *groups: tuple[int, ...]) -> list[Term]:
    """A small term for each vector in the state. Its lengthscale, in deviations of the data, is a first guess."""
    return [Term("matern", (part,), lengthscale=lengthscale, only=columns, points=points) for columns in groups]


_PLACES = (0, 1), (2, 3), (4, 5), (X, Y)
TASK = Task(
    make=LaneMerge,
    options=ForTwo,
    reward=lambda _, index: _reward(index),
    game_kernels={
        "dynamics": (
            Term("linear", ("observation", "action")),
            *_terms("observation", 32, 2, (0, 1, V, V + 2), (2, 3, V + 1, V + 2)),
        ),
        "reward": (
            *_terms("action", 6, 2, (0,), (2,)),
            *_terms("next_observation", 24, 0.7, *_PLACES),
            *_terms("next_observation", 8, 1, (Y,), (Y + 1,), (V,), (V + 1,)),
            Term("linear", ("action",)),
        ),
        "ending": tuple(_terms("next_observation", 40, 0.4, *_PLACES)),
    },
    scene=_scene,
)
