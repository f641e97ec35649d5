"""Experience made up by the world model: short rollouts to learn from, long ones to judge a policy by."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from agent.model.world import World
from agent.sac.learner import Batch
from agent.transitions import Transitions
from ogmarl.arrays import Array
from ogmarl.policy import Encoder, Policy

ROLLOUT = 4
RANDOM_ACTIONS = 0.3
ANYWHERE = 0.8  # the share of rollouts that start anywhere in the box, if it has few dimensions
AT_PRIZES = 0.25  # of those, the share that start where the reward is best
DISCOUNT = 0.985
LONGEST_REHEARSAL = 160
REHEARSED_STEPS = 5120
VALUE_SCALE = 2  # the value of a reward that is always one deviation up
CONFIRMATIONS = 10  # about this many samples settle a promising reward
FINEST_SPREAD = 0.02
FEW_DIMENSIONS = 4
CAUTION = 5  # a doubt of one such part of the reward's spread costs the whole spread
JITTER = 0.6  # of the data's spread, around a visited state


@dataclass(frozen=True)
class Rehearsal:
    """Rewards are for one step, in units of the spread of the team's rewards."""

    from_beginnings: float  # the mean reward of episodes that start where real ones have
    spread: float  # of those rewards
    from_elsewhere: float
    visited: Array

    def gain_over(self, other: "Rehearsal") -> float:
        """A good policy's rewards vary far less than the data's, so its own episodes are judged more finely."""
        near = (self.from_beginnings - other.from_beginnings) / np.clip(other.spread, FINEST_SPREAD, 1)
        return float(near + self.from_elsewhere - other.from_elsewhere) / 2


def novelty(*ignorance: Array) -> Array:
    """var/(var + σ²) of the least known output: near 1 where a step would teach much, 0 where nothing."""
    ratio: Array = np.max(ignorance, axis=0)
    ratio /= 1 + ratio
    return ratio


def plausible_box(world: World) -> Array:
    """Rows low and high: the observation's bounds, cut down to the team's data where they are very loose."""
    space = world.spaces.observation
    mean, deviation = (part["inputs"][-space.size :] for part in (world.moments.mean, world.moments.deviation))
    bounds = np.array([space.low, space.high])
    near_data = np.clip([mean - 3 * deviation, mean + 3 * deviation], *bounds)
    return np.where(space.high - space.low <= 40 * deviation, bounds, near_data)


class Imagination:
    """Made anew for each fitted model."""

    def __init__(self, world: World, own: Transitions, rng: np.random.Generator) -> None:
        self.world, self._own, self.rng = world, own, rng
        self.box = plausible_box(world)
        self.recent = own.next_observation[-max(10, len(own) // 5) :]
        self.dimensions = max(1, int((self.box[1] > self.box[0]).sum()))
        lengths = own.time[own.truncated] + 1
        episode = lengths.max() if len(lengths) else np.inf
        # Looks 5 steps ahead in an episode of 25, and 20 in one of 50: nearer values are easier to learn.
        self._discount = float(np.clip(1 - 125 / episode**2, 0.5, DISCOUNT))
        self._horizon = int(min(episode, LONGEST_REHEARSAL))

        mean, deviation = (
            world.moments.mean["any_reward"].item(),
            world.moments.deviation["any_reward"].item(),
        )
        if world.moments.mean["ending"][0] > 0:  # with terminations, shifting the reward would change the task
            mean, deviation = 0.0, float(np.hypot(mean, deviation))
        self._reward_centre, self._reward_scale = mean, deviation or 1.0

        self._prizes = self._find_prizes()
        beginnings = own.observation[(own.time == 0) | (own.time == own.time.min())]
        count = min(128, REHEARSED_STEPS // (2 * self._horizon))
        self._rehearsal_starts = np.concatenate([rng.choice(beginnings, count), self._starts(count, beginnings)])

    def batch(
        self,
        size: int,
        encoder: Encoder,
        sample: Callable[[Array, np.random.Generator], Array],
        visited: Array,
        optimism: float,
    ) -> Batch:
        """About `size` transitions, in random order. `sample` gives actions in [−1, 1] for encoded states."""
        observation, steps = self._starts(size // ROLLOUT, visited), []
        state = encoder(observation)
        for _ in range(ROLLOUT):
            unit = sample(state, self.rng)
            random = self.rng.random(len(unit)) < RANDOM_ACTIONS
            unit[random] = self.rng.uniform(-1, 1, unit[random].shape)
            action = self.world.spaces.from_unit(unit)
            following = self._step(observation, action)
            reward, ending = self._outcome(observation, action, following, optimism)
            next_state = encoder(following)
            discount = self._discount * (1 - ending)
            steps.append(
                (
                    np.concatenate([state, unit], axis=1),
                    VALUE_SCALE * (1 - self._discount) * reward,
                    discount,
                    next_state,
                )
            )
            observation, state = following, next_state
        columns = [np.concatenate(column, dtype=np.float32) for column in zip(*steps, strict=True)]
        order = self.rng.permutation(len(columns[0]))
        return Batch(*(column[order] for column in columns))

    def rehearse(self, policy: Policy) -> Rehearsal:
        """Play whole episodes in the model, always from the same states, so that scores compare."""
        states, actions = [self._rehearsal_starts], []
        for _ in range(self._horizon):
            actions.append(policy.act(states[-1]))
            states.append(self._step(states[-1], actions[-1]))
        visited = np.concatenate(states[:-1])
        outcome = self._outcome(visited, np.concatenate(actions), np.concatenate(states[1:]), 0.0)
        reward, ending = (values.reshape(self._horizon, -1) for values in outcome)
        alive = np.cumprod(np.concatenate([np.ones_like(ending[:1]), 1 - ending[:-1]]), axis=0)
        near, far = np.split(alive * reward, 2, axis=1)
        return Rehearsal(near.mean(), near.std(), far.mean(), visited[alive.ravel() > 0.05])

    def novelty_of_wandering(self) -> float:
        """How much random actions from the recent states would still teach."""
        return float(novelty(*self._ignorance(self.rng.choice(self.recent, 32), steps=25)).mean())

    def novelty_anywhere(self) -> tuple[float, float]:
        """Of the whole model, and of the reward alone."""
        dynamics, reward = self._ignorance(self._starts(256, self.recent), steps=2)
        return float(novelty(dynamics, reward).mean()), float(novelty(reward).mean())

    def _ignorance(self, observation: Array, steps: int) -> tuple[Array, Array]:
        spaces, taken = self.world.spaces, []
        for _ in range(steps):
            action = spaces.from_unit(self.rng.uniform(-1, 1, (len(observation), spaces.action.size)))
            taken.append((observation, action, observation := self._step(observation, action)))
        return self.world.ignorance(*map(np.concatenate, zip(*taken, strict=True)))

    def _step(self, observation: Array, action: Array) -> Array:
        """The mean step, kept near the box so that an unstable model cannot run away."""
        low, high = self.box
        return np.clip(self.world.step(observation, action), 2 * low - high, 2 * high - low)

    def _outcome(self, observation: Array, action: Array, following: Array, optimism: float) -> tuple[Array, Array]:
        reward, ending = self.world.outcome(observation, action, following)
        reward = (reward - self._reward_centre) / self._reward_scale
        if optimism:
            ignorance = self.world.ignorance(observation, action, following)
            # A prize that was seen once or twice is smoothed away, so what looks good and is unsure gets a visit.
            promise = np.maximum(reward, 0) * novelty(CONFIRMATIONS * ignorance[1])
            reward += optimism * (novelty(*ignorance) + promise)
        else:  # or the exploiter would chase prizes that the model has made up
            reward -= (CAUTION * self.world.doubt(observation, action, following) / self._reward_scale) ** 2
        # No prize is believed outside the box, so a trend is followed a few deviations at a time.
        outside = ((following < self.box[0]) | (following > self.box[1])).any(1)
        return np.where(outside, np.minimum(reward, 0), reward), ending

    def _find_prizes(self) -> Array:
        """The best hundredth of a small box. They are few, and a policy must be shown them to learn to stay."""
        if self.dimensions > FEW_DIMENSIONS:
            return self.box[:0]
        spaces = self.world.spaces
        observation = self.rng.uniform(self.box[0], self.box[1], (8192, spaces.observation.size))
        action = spaces.from_unit(np.zeros((len(observation), spaces.action.size)))
        reward, _ = self._outcome(observation, action, self._step(observation, action), 0.0)
        return observation[np.argsort(reward)[-len(observation) // 100 :]]

    def _starts(self, count: int, visited: Array) -> Array:
        """In few dimensions, mostly anywhere in the box. In many, few points of a box are real states, and
        an agent's log holds too few of them, so most are visited states, shaken by the spread of the team's data."""
        few = min(1.0, (FEW_DIMENSIONS / self.dimensions) ** 2)
        anywhere, typical = int(count * ANYWHERE * few), int(count * ANYWHERE * (1 - few))
        logged = (count - anywhere - typical) // 2
        prizes = int(anywhere * AT_PRIZES) if len(self._prizes) else 0
        moments, size = self.world.moments, len(self.box[0])
        spread = moments.draw(list(range(size)), typical, self.rng) * moments.deviation["inputs"][:size]
        return np.concatenate(
            [
                self.rng.uniform(self.box[0], self.box[1], (anywhere - prizes, size)),
                self.rng.choice(self._prizes, prizes),
                np.clip(self.rng.choice(visited, typical) + JITTER * spread, *self.box),
                self.rng.choice(self._own.observation, logged),
                self.rng.choice(visited, count - anywhere - typical - logged),
            ]
        )
