"""One policy in training: SAC on imagined experience, for as long as it makes progress."""

import math
from collections import deque

import numpy as np

from agent.imagination import FEW_DIMENSIONS, Imagination, Rehearsal
from agent.model.moments import reciprocal
from agent.sac.learner import BATCH, Batch, Sac
from ogmarl.arrays import Array, Arrays, nested
from ogmarl.policy import Encoder, Policy
from ogmarl.spaces import Spaces
from ogmarl.topology.schema import PolicySettings

WAVES = 32
ROUND = 500  # updates on each fresh batch of imagined experience
IMAGINED = 8192
KEPT_BATCHES = 4  # and twice as many in many dimensions
SLOWDOWN = 0.8  # of the learning rates, for each round in a row without progress
PROGRESS = 0.01  # the least gain in a rehearsal's score that counts


def _new_batches(imagination: Imagination) -> deque[Batch]:
    return deque(maxlen=KEPT_BATCHES * (1 + (imagination.dimensions > FEW_DIMENSIONS)))


class Trainee:
    def __init__(self, spaces: Spaces, settings: PolicySettings, box: Array, rng: np.random.Generator) -> None:
        low, high = self._box = box.copy()
        # Waves give fine detail in few dimensions. In many, they would only be noise.
        dimensions = max(2, (high > low).sum())
        waves, reach = (WAVES, 1) if dimensions <= FEW_DIMENSIONS else (0, 3)
        frequencies = rng.normal(0, 6 * (2 / dimensions) ** 1.5, (len(low), waves)).astype(np.float32)
        phases = rng.uniform(0, 2 * np.pi, waves).astype(np.float32)
        self._encoder = Encoder((low + high) / 2, 2 * reach * reciprocal(high - low), frequencies, phases)
        self._sac = Sac(self._encoder.size, spaces.action.size, settings.width, rng)
        self._spaces, self._effort = spaces, settings.effort
        self._explored = np.array(False)
        self.policy = self._latest_policy()

    @classmethod
    def restored(cls, spaces: Spaces, settings: PolicySettings, arrays: Arrays) -> "Trainee":
        trainee = cls(spaces, settings, arrays["box"], np.random.default_rng(0))
        for key, live in trainee._state().items():
            live[...] = arrays[key]
        return trainee

    def snapshot(self) -> Arrays:
        return {key: live.copy() for key, live in self._state().items()}

    def covers(self, box: Array) -> bool:
        """Whether the scaling of its inputs still suits observations from `box`."""
        low, high = self._box
        return bool((box[0] >= low - (high - low) / 2).all() and (box[1] <= high + (high - low) / 2).all())

    def sample(self, observation: Array, rng: np.random.Generator) -> Array:
        """A random action of the latest actor, for one observation."""
        return self._spaces.from_unit(self._sac.sample(self._encoder(observation[None]), rng)[0])

    def explore(self, imagination: Imagination, optimism: float) -> None:
        """The bonus moves with every fit, so there is no score to wait for: the rounds are counted."""
        batches = _new_batches(imagination)
        for _ in range(self._rounds(imagination, 2 if self._explored else 6)):
            self._train(imagination, batches, imagination.recent, optimism, 1.0)
        self._explored[()] = True

    def exploit(self, imagination: Imagination, last: bool) -> Rehearsal:
        """Train while rehearsals get better, and with more patience at the end. Keep the best policy seen."""
        batches = _new_batches(imagination)
        latest = best = imagination.rehearse(self.policy)
        idle = 0
        for _ in range(24 if last else 4):
            for _ in range(self._rounds(imagination, 1)):
                self._train(imagination, batches, latest.visited, 0.0, SLOWDOWN**idle)
            policy = self._latest_policy()
            latest = imagination.rehearse(policy)
            idle = 0 if latest.gain_over(best) > PROGRESS else idle + 1
            if latest.gain_over(best) > 0:
                best, self.policy = latest, policy
            if idle >= (8 if last else 1):
                break
        return best

    def _rounds(self, imagination: Imagination, rounds: int) -> int:
        return math.ceil(rounds * self._effort * max(1, imagination.dimensions / FEW_DIMENSIONS))

    def _train(
        self, imagination: Imagination, batches: deque[Batch], visited: Array, optimism: float, pace: float
    ) -> None:
        rng = imagination.rng
        self._sac.set_pace(pace)
        batches.append(imagination.batch(IMAGINED, self._encoder, self._sac.sample, visited, optimism))
        for which, place in rng.random((ROUND, 2)):
            batch = batches[int(which * len(batches))]
            start = int(place * (len(batch.reward) - BATCH))
            self._sac.update(Batch(*(column[start : start + BATCH] for column in batch)), rng)

    def _latest_policy(self) -> Policy:
        return Policy(self._spaces, self._encoder, self._sac.mean_layers())

    def _state(self) -> Arrays:
        return (
            {"box": self._box, "explored": self._explored}
            | nested("encoder", vars(self._encoder))
            | nested("sac", self._sac.state())
            | {f"best/{i}": layer for i, layer in enumerate(self.policy.layers)}
        )
