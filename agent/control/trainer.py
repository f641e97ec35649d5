"""One policy in training: SAC on imagined or logged experience, for as long as it makes progress."""

import math
from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from agent.control.sac import ENTROPY, USUAL, Pace, Sac
from agent.model.moments import reciprocal
from agent.rollout.experience import FEW_DIMENSIONS, Batch, Experience, crowding
from agent.rollout.imagination import Imagination
from agent.rollout.simulation import Score, Simulation
from agent.seat import Seat
from ogmarl.arrays import Array, Arrays, nested, under
from ogmarl.contract.policy import Encoder, Filter, Policy
from ogmarl.contract.view import View

ROUND = 500  # updates on each fresh batch of experience
MOST_ROUNDS = {False: 4, True: 24}  # by whether the cycle is the last
PATIENCE = {False: 1, True: 8}
PRACTICE, PRACTICE_ROUNDS = 10, (4, 60)  # updates for each new transition, and the bounds on a cycle's rounds
BUFFER = 32768  # transitions, in four batches; in many dimensions, twice as many are kept
KEPT_BATCHES = 4
TEAMMATES = 0.25  # the weight of their part of the state, so that a policy outlasts their changes of plan
LAST_ENTROPY = -2  # a policy that will collect no more can use its whole range
SLOWDOWN = 0.8  # of the learning rates, for each round in a row without progress
GENTLE = Pace(rate=1 / 3, entropy=0.0, lag=5)  # for critics that see only states near the data, and can run away
PROGRESS = 0.01  # the least gain in a score that counts


class Inputs(NamedTuple):
    waves: int = 0  # Fourier features of a small observation
    hints: int = 0  # columns that only the critics see


def _new_batches(experience: Experience) -> deque[Batch]:
    return deque(maxlen=KEPT_BATCHES * (1 if experience.is_small else 2))


class Trainer:
    """Where a method takes `fixed`, that is a number of rounds to take in place of its own rule, or 0."""

    def __init__(self, seat: Seat, inputs: Inputs, view: View, box: Array, rng: np.random.Generator) -> None:
        topology, self._spaces, self.view = seat.topology, seat.spaces[seat.name], view
        low, high = self._box = box.copy()
        spaces = view.state_spaces(self._spaces)
        dimensions, settings = max(2, crowding(spaces, box) * FEW_DIMENSIONS), topology.policy
        reach = 1 if dimensions <= FEW_DIMENSIONS else 3
        # Waves give fine detail where imagination fills a small box. Elsewhere they would memorise the few states seen.
        waves = inputs.waves * (dimensions <= FEW_DIMENSIONS)
        frequencies = rng.normal(0, 6 * (2 / dimensions) ** 1.5, (len(low), waves)).astype(np.float32)
        phases = rng.uniform(0, 2 * np.pi, waves).astype(np.float32)
        gain = 2 * reach * reciprocal(high - low) * np.where(spaces.focus, 1, TEAMMATES)
        self._encoder = Encoder((low + high) / 2, gain, frequencies * spaces.focus[:, None], phases)
        self._sac = Sac(self._encoder.size, spaces.action.size, settings.width, settings.tau, rng, inputs.hints)
        self._settings, self._filter = settings, Filter(topology.action_filter or "")
        self._batch_size = max(min(settings.buffer or BUFFER, 16 * BUFFER) // KEPT_BATCHES, 2 * settings.batch)
        self._explored, self._practised = np.array(False), np.array(0)
        self.policy = self._latest_policy()

    @classmethod
    def restored(cls, seat: Seat, inputs: Inputs, arrays: Arrays) -> Trainer | None:
        """None if the topology's networks have other shapes. What the arrays leave out begins afresh."""
        saved = under("view", arrays)
        view = View.from_arrays(saved) if saved else View.plain(seat.spaces[seat.name])
        trainer = cls(seat, inputs, replace(view, safe=seat.safe_action), arrays["box"], np.random.default_rng(0))
        state = {key: live for key, live in trainer._state().items() if key in arrays}
        if view.steps > seat.topology.policy.memory or any(
            live.shape != arrays[key].shape for key, live in state.items()
        ):
            return None
        for key, live in state.items():
            live[...] = arrays[key]
        layers = tuple(layer for _, layer in sorted(under("best", arrays).items()))
        trainer.policy = replace(trainer.policy, encoder=Encoder(**under("best_encoder", arrays)), layers=layers)
        return trainer

    def snapshot(self, to_train: bool = True) -> Arrays:
        """The best policy has an encoder of its own if it was refined, or won against this trainer."""
        best = {f"best/{i}": layer for i, layer in enumerate(self.policy.layers)}
        arrays = self._state() | best | nested({"best_encoder": vars(self.policy.encoder), "view": self.view.arrays()})
        acts = [key for key in arrays if not key.startswith("sac/") or key == "sac/actor/parameters"]
        return {key: arrays[key].copy() for key in (arrays if to_train else acts)}

    def look_through(self, view: View) -> None:
        """One that is like its own."""
        self.view, self.policy = view, replace(self.policy, view=view)

    def covers(self, box: Array) -> bool:
        """Whether the scaling of its inputs still suits observations from `box`."""
        low, high = self._box
        return bool((box[0] >= low - (high - low) / 2).all() and (box[1] <= high + (high - low) / 2).all())

    def sample(self, observation: Array, rng: np.random.Generator) -> Array:
        """A random action of the latest actor, for one observation."""
        return self._spaces.from_unit(self._sac.sample(self._encoder(observation[None]), rng)[0])

    def replay(self, experience: Experience, last: bool, fixed: int) -> None:
        """Model-free, on the log: as many updates as `exploit` may take at the most."""
        batches = _new_batches(experience)
        for _ in range(fixed or MOST_ROUNDS[last] * self._rounds(experience, 1)):
            batches.append(experience.logged(self._batch_size, self._encoder))
            self._update(experience, batches, USUAL)
        self.policy = self._latest_policy()

    def explore(self, imagination: Imagination, optimism: float, fixed: int) -> None:
        """The bonus moves with every fit, so there is no score to wait for: the rounds are counted."""
        batches = _new_batches(imagination)
        for _ in range(fixed or self._rounds(imagination, 2 if self._explored else 6)):
            self._imagine(imagination, batches, imagination.recent, optimism, USUAL)
        self._explored[()] = True

    def practise(self, imagination: Imagination, last: bool, fixed: int) -> None:
        """In a model that cannot play whole episodes, there is no score to go by: the rounds are counted."""
        batches, count = _new_batches(imagination), imagination.world.moments.count
        wanted = np.clip(PRACTICE * (count - self._practised) / ROUND, *PRACTICE_ROUNDS) * (1 + last)
        rounds, self._practised[()] = fixed or math.ceil(wanted * self._settings.effort), count
        for pace in np.minimum(1, 2 * (1 - np.arange(rounds) / rounds)):
            self._imagine(
                imagination,
                batches,
                imagination.recent,
                0.0,
                Pace(GENTLE.rate * pace, ENTROPY if last else GENTLE.entropy, GENTLE.lag),
            )
        self.policy = self._latest_policy()

    def exploit(self, imagination: Simulation, last: bool, fixed: int, patience: int = 0) -> tuple[Score, Score]:
        """Train while scores get better, and with more patience at the end. Keep the best policy seen.

        Returns the scores of that policy and of the latest.
        """
        batches = _new_batches(imagination)
        latest = best = imagination.score(self.policy)
        idle = 0
        for _ in range(fixed or MOST_ROUNDS[last]):
            for _ in range(1 if fixed else self._rounds(imagination, 1)):
                self._imagine(
                    imagination, batches, latest.visited, 0.0, Pace(SLOWDOWN**idle, LAST_ENTROPY if last else ENTROPY)
                )
            policy = self._latest_policy()
            latest = imagination.score(policy)
            idle = 0 if fixed or latest.gain_over(best) > PROGRESS else idle + 1
            if latest.gain_over(best) > 0:
                best, self.policy = latest, policy
            if idle >= (patience or PATIENCE[last]):
                break
        return best, latest

    def _rounds(self, experience: Experience, rounds: int) -> int:
        return math.ceil(rounds * self._settings.effort * experience.crowding)

    def _imagine(
        self, imagination: Simulation, batches: deque[Batch], visited: Array, optimism: float, pace: Pace
    ) -> None:
        batches.append(imagination.batch(self._batch_size, self._encoder, self._sac, visited, optimism))
        self._sac.revive(batches[-1].next_state, imagination.rng)
        self._update(imagination, batches, pace)

    def _update(self, experience: Experience, batches: deque[Batch], pace: Pace) -> None:
        rng, size, rate = experience.rng, self._settings.batch, self._settings.rate
        if all(batch.discount.max() < 1 for batch in batches):  # a value lies between those of the rewards for ever
            values = np.concatenate([batch.reward / (1 - batch.discount) for batch in batches])
            pace = pace._replace(floor=float(values.min()), ceiling=float(values.max()))
        for which, place in rng.random((ROUND, 2)):
            batch = batches[int(which * len(batches))]
            start = int(place * (len(batch.reward) - size))
            self._sac.update(Batch(*(column[start : start + size] for column in batch)), rate, rng, pace)
        experience.updates += ROUND

    def _latest_policy(self) -> Policy:
        return Policy(self._spaces, self._encoder, self._sac.mean_layers(), self.view, self._filter)

    def _state(self) -> Arrays:
        networks = nested({"encoder": vars(self._encoder), "sac": self._sac.state()})
        return networks | {"box": self._box, "explored": self._explored, "practised": self._practised}
