"""Follows one evaluation episode for the report's replay."""

import math

from env_server.adapters.environment import Environment
from ogmarl.contract.replay import Point, Replay, Scene, Scenery
from ogmarl.contract.topology import Topology
from ogmarl.tasks import load_task

MOST_BODIES = 32
MOST_FRAMES = 200


class Recorder:
    """A built-in task draws itself. Otherwise each agent is shown at two of the numbers that it observes."""

    def __init__(self, environment: Environment, topology: Topology) -> None:
        self._environment, self._axes = environment, topology.evaluate.axes
        task = load_task(topology.env.id)
        self._scene = task.scene if task else None
        self._kind = {"local": "observation", "joint": "moved", "central": "state"}[topology.layout]
        self._scenery = Scenery()
        self._frames: list[dict[str, Point]] = []

    def record(self) -> None:
        self._scenery, bodies = self._scene(self._environment.raw) if self._scene else self._observed()
        bodies = {name: place for name, place in bodies.items() if math.isfinite(sum(place))}
        before = self._frames[-1] if self._frames else {}  # an agent that has finished stays where it was
        self._frames.append(dict(list((before | bodies).items())[:MOST_BODIES]))

    def replay(self) -> Replay:
        count, steps = min(len(self._frames), MOST_FRAMES), len(self._frames) - 1
        frames = [self._frames[i * steps // max(count - 1, 1)] for i in range(count)]
        tracks = {name: [frame[name] for frame in frames if name in frame] for name in frames[-1]}
        tracks = {name: track[:1] * (count - len(track)) + track for name, track in tracks.items()}
        return Replay(scenery=self._scenery, steps=steps, tracks=tracks)

    def _observed(self) -> Scene:
        """The step stands in for an axis that an observation lacks."""
        bodies, labels = {}, self._scenery.axes
        for name, observation in self._environment.observations.items():
            own = self._environment.spaces[name].moves or range(len(observation))
            x, y = (float(observation[own[axis]] if axis < len(own) else len(self._frames)) for axis in self._axes)
            across, up = (f"{self._kind}[{axis}]" if axis < len(own) else "step" for axis in self._axes)
            bodies[name], labels = (x, y), (across, up)
        return Scenery(axes=labels), bodies
