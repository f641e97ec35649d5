"""The baseline: SAC on the agent's own log."""

from agent.algorithms.collector import EXPLOITER, Collector
from agent.data.transitions import Transitions
from agent.model.layouts import ScalesOnly
from agent.model.world import World
from agent.rollout.experience import Experience
from agent.seat import Seat

MOST_RANDOM_STEPS = 1000


class ModelFree(Collector):
    def __init__(self, seat: Seat) -> None:
        super().__init__(seat, ScalesOnly)

    def _train_alone(self, world: World, own: Transitions, steps: int, coming: int) -> int:
        experience = Experience(world.moments, own, self._topology.policy, self._rng("replay", steps))
        trainer = self._trainer(EXPLOITER, experience, steps)
        trainer.replay(experience, steps == self._topology.steps, self._fixed_rounds(steps))
        if not self._may_warm_up(steps, MOST_RANDOM_STEPS):
            self._actor = EXPLOITER
        return experience.updates
