"""What an OG-MARL agent imagines: where its rollouts start, and what a step is worth to each of its policies."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from agent.data.transitions import Transitions
from agent.rollout.experience import Batch
from agent.rollout.simulation import LONGEST_SCORED, SCORED_STEPS, ActorCritic, Score, Simulation
from agent.rollout.steps import Act, Disturb, Steps, WorldModel, rollout, stacked, surviving
from agent.seat import Seat
from ogmarl.arrays import Array
from ogmarl.contract.policy import Encoder, Policy

ANYWHERE = 0.8  # the share of rollouts that start anywhere in the box, if it has few dimensions
AT_PEAKS = 0.25  # of those, the share that start where the reward is best
CONFIRMATIONS = 10  # about this many samples settle a promising reward
SURVIVAL = 0.997  # the discount where a body can fall: with less, a lunge is worth more than staying up
MARGIN = 2.5  # times the noise, for a last policy: where a rare risk begins is known only roughly
JITTER = 0.6  # of the data's spread, around a visited state


def novelty(*ignorance: Array) -> Array:
    """var/(var + σ²) of the least known output: near 1 where a step would teach much, 0 where nothing."""
    ratio: Array = np.max(ignorance, axis=0)
    ratio /= 1 + ratio
    return ratio


def _stand_ins(world: WorldModel, rng: np.random.Generator) -> Transitions:
    """For a new agent, which has been nowhere yet: states with the moments of the team's."""
    space, moments, rows = world.spaces.observation, world.moments, np.zeros((256, Transitions.width(world.spaces)))
    drawn = moments.mean["inputs"][: space.size] + moments.spread(space.size, len(rows), rng)
    made_up = Transitions(world.spaces, rows, world.view)
    made_up.observation[:] = made_up.next_observation[:] = np.clip(drawn, space.low, space.high)
    return made_up


class Imagination(Simulation):
    def __init__(self, world: WorldModel, own: Transitions, rng: np.random.Generator, seat: Seat) -> None:
        own = own if len(own) else _stand_ins(world, rng)
        super().__init__(world.moments, own, seat.topology.policy, rng)
        self.world, self._filter, self._raw = world, seat.filter, seat.spaces[seat.name]
        # A rough model is right only near them, and its errors add up within a few steps.
        self.is_local = world.is_rough and not self.is_small
        can_end = bool(world.reward_moments.mean["ending"][0])
        # Noise keeps a policy clear of an ending, and from trusting a rough model. Elsewhere it would only blur.
        margin = MARGIN if world.is_wary and not self.is_local else 1
        self._scatter = margin * world.step_scatter() if can_end or self.is_local else None
        if self.is_local and can_end and self._settings.discount is None:
            self._discount = max(self._discount, 1 - max(1 - SURVIVAL, 1 / self._episode))
        self.recent = own.next_observation[-max(10, len(own) // 5) :]
        self.horizon = int(min(self._episode, LONGEST_SCORED))
        self._firsts = beginnings = own.observation[(own.time == 0) | (own.time == own.time.min())]
        count = min(128, SCORED_STEPS // (2 * self.horizon))
        self.beginnings = rng.choice(beginnings, count)
        self.present = beginnings[-1] if own.terminated[-1] or own.truncated[-1] else own.next_observation[-1]

    def batch(self, size: int, encoder: Encoder, sac: ActorCritic, visited: Array, bonus: float) -> Batch:
        starts = self._starts(math.ceil(size / self._settings.rollout), visited)
        state, units, steps = encoder(starts), [], []

        def act(time: int, _: Array) -> Array:
            units.append(self._varied(sac.sample(state, self.rng)))
            return self.world.spaces.from_unit(units[time])

        disturb = None if self._scatter is None else self._adding(self._noise(self._settings.rollout, len(starts)))
        for step in self._rollout(starts, self._settings.rollout, act, disturb):
            reward, ending = self._outcome(*step, bonus)
            steps.append(self._batch(state, units[-1], reward, ending, state := encoder(step[2])))
            if self.is_local and (over := self.rng.random(len(ending)) < ending).any():  # no data lie beyond
                step[2][over] = self._starts(int(over.sum()), visited)
                state = encoder(step[2])
        return self._shuffled(steps)

    def score(self, policy: Policy) -> Score:
        rewards, visited = self._play(policy.act, self._scored_starts, self._scored_noise)
        near, far = np.split(rewards, 2, axis=1)
        return Score(near.mean(), near.std(), far.mean(), visited)

    def race(self, act: Callable[[Array], Array], policies: int, episodes: int) -> Array:
        """The returns of several policies that act as one, from the same starts and with the same process noise.

        As for a score, half of the episodes start at beginnings and half elsewhere.
        """
        starts = np.concatenate([self.rng.choice(half, episodes // 2) for half in np.split(self._scored_starts, 2)])
        noise = self.world.step_scatter() * self.rng.standard_normal((self.horizon, len(starts), self.world.view.size))
        rewards, _ = self._play(act, np.tile(starts, (policies, 1)), np.tile(noise, (policies, 1)))
        returns: Array = rewards.sum(0).reshape(policies, episodes).mean(1)
        return returns

    def follow(self, observation: Array, units: Array) -> Steps:
        """For actions in [−1, 1] with a first axis of time."""
        return stacked(self._rollout(observation, len(units), lambda time, _: self.world.spaces.from_unit(units[time])))

    def novelty_of_wandering(self) -> float:
        """How much random actions from the recent states would still teach."""
        return float(novelty(*self._ignorance(self.rng.choice(self.recent, 32), steps=25)).mean())

    def novelty_anywhere(self) -> tuple[float, float]:
        """Of the whole model, and of the reward alone."""
        dynamics, reward = self._ignorance(self._starts(256, self.recent), steps=2)
        return float(novelty(dynamics, reward).mean()), float(novelty(reward).mean())

    def _ignorance(self, observation: Array, steps: int) -> tuple[Array, Array]:
        units = self.rng.uniform(-1, 1, (steps, len(observation), self.world.spaces.action.size))
        return self.world.ignorance(*self.follow(observation, units))

    def _play(self, act: Callable[[Array], Array], starts: Array, noise: Array) -> tuple[Array, Array]:
        """The rewards by step and episode, and the states that were reached."""
        steps = stacked(self._rollout(starts, len(noise), lambda _, seen: act(seen), self._adding(noise)))
        rewards, taken = surviving(len(noise), *self._outcome(*steps, 0.0))
        return rewards, steps[0][taken]

    def _adding(self, noise: Array) -> Disturb:
        view = self.world.view
        return lambda time, state, action, mean: view.advanced(state, action, view.change(state, mean) + noise[time])

    def _rollout(self, starts: Array, length: int, act: Act, disturb: Disturb | None = None) -> Iterator[Steps]:
        def permitted(time: int, observation: Array) -> Array:
            return self._filter(self._raw, self.world.view.observation(observation), act(time, observation))

        return rollout(self.world, starts, length, self.reach, permitted, disturb)

    def _outcome(self, observation: Array, action: Array, following: Array, optimism: float) -> tuple[Array, Array]:
        reward, ending = self.world.outcome(observation, action, following)
        reward = reward if optimism else self._cautious(observation, action, following, reward)
        reward = self._standardised(reward)
        if optimism:
            ignorance = self.world.ignorance(observation, action, following)
            # A high reward that was seen once or twice is smoothed away, so what looks good and is unsure gets a visit.
            promise = np.maximum(reward, 0) * novelty(CONFIRMATIONS * ignorance[1])
            reward += optimism * (novelty(*ignorance) + promise)
        # No high reward is believed outside the box, so a trend is followed a few deviations at a time.
        outside = ((following < self.box[0]) | (following > self.box[1])).any(1)
        return np.where(outside, np.minimum(reward, 0), reward), ending

    @cached_property
    def _scored_starts(self) -> Array:
        return np.concatenate([self.beginnings, self._starts(len(self.beginnings), self._firsts)])

    @cached_property
    def _scored_noise(self) -> Array:
        return self._noise(self.horizon, len(self._scored_starts))

    def _noise(self, steps: int, count: int) -> Array:
        if self._scatter is None:
            return np.zeros(steps)
        noise: Array = self._scatter * self.rng.standard_normal((steps, count, len(self._scatter)))
        return noise

    @cached_property
    def _peaks(self) -> Array:
        """The best hundredth of a small box. They are few, and a policy must be shown them to learn to stay."""
        if not self.is_small:
            return self.box[:0]
        spaces = self.world.spaces
        observation = self.rng.uniform(self.box[0], self.box[1], (8192, spaces.observation.size))
        reward, _ = self._outcome(*self.follow(observation, np.zeros((1, len(observation), spaces.action.size))), 0.0)
        return observation[np.argsort(reward)[-len(observation) // 100 :]]

    def _starts(self, count: int, visited: Array) -> Array:
        """In few dimensions, mostly anywhere in the box. In many, few points of a box are real states, and
        an agent's log holds too few of them, so most are visited states, shaken by the spread of the team's data."""
        if self.is_local:
            return self.rng.choice(self._own.observation, count)
        few = (1 / self.crowding) ** 2
        anywhere, typical = int(count * ANYWHERE * few), int(count * ANYWHERE * (1 - few))
        logged = (count - anywhere - typical) // 2
        peaks = int(anywhere * AT_PEAKS) if len(self._peaks) else 0
        size = len(self.box[0])
        spread = self.world.moments.spread(size, typical, self.rng)
        starts = np.concatenate(
            [
                self.rng.uniform(self.box[0], self.box[1], (anywhere - peaks, size)),
                self.rng.choice(self._peaks, peaks),
                np.clip(self.rng.choice(visited, typical) + JITTER * spread, *self.box),
                self.rng.choice(self._own.observation, logged),
                self.rng.choice(visited, count - anywhere - typical - logged),
            ]
        )
        if others := list(self.world.spaces.others):  # teammates are met where their policies take them
            starts[:anywhere, others] = self.rng.choice(visited, anywhere)[:, others]
        view = self.world.view
        starts[:, : view.present] = view.embedded(view.observation(starts))  # angles lie on their circles
        return starts
