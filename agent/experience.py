"""What a policy trains on in one cycle: the scales that suit it, and real transitions for the model-free."""

import numpy as np

from agent.model.moments import Moments
from agent.sac.learner import Batch
from agent.transitions import Transitions
from ogmarl.arrays import Array
from ogmarl.policy import Encoder
from ogmarl.spaces import Space, Spaces
from ogmarl.topology.schema import PolicySettings

DISCOUNT = 0.985
VALUE_SCALE = 2  # the value of a reward that is always one deviation up
FEW_DIMENSIONS = 4


def plausible_box(space: Space, moments: Moments) -> Array:
    """Rows low and high: the observation's bounds, cut down to the team's data where they are very loose."""
    both = np.array([moments.mean["inputs"], moments.deviation["inputs"]])
    before, after = both[:, : space.size], both[:, -space.size :]
    mean, deviation = np.where(after[1] > 0, after, before)  # a task of one step may always end in the same place
    bounds = np.array([space.low, space.high])
    near_data = np.clip([mean - 3 * deviation, mean + 3 * deviation], *bounds)
    return np.where(space.high - space.low <= 40 * deviation, bounds, near_data)


def crowding(spaces: Spaces, box: Array) -> float:
    """How many times more dimensions a policy must cover than the few that can be covered in fine detail."""
    return int(((box[1] > box[0]) & spaces.focus).sum()) / FEW_DIMENSIONS


class Experience:
    """Made anew for each cycle."""

    def __init__(self, moments: Moments, own: Transitions, settings: PolicySettings, rng: np.random.Generator) -> None:
        self._own, self._settings, self.rng = own, settings, rng
        low, high = self.box = plausible_box(space := own.spaces.observation, moments)
        self._reach: Array = np.clip([2 * low - high, 2 * high - low], space.low, space.high)
        self.crowding = max(1.0, crowding(own.spaces, self.box))
        self.is_small = self.crowding == 1
        self.updates = 0  # that policies have taken on it
        self._episode = own.episode_length
        # Looks through an episode of 10 steps, but only 20 ahead in one of 50: nearer values are easier to learn.
        suited = min(1 - 1 / max(self._episode**2 / 125, min(self._episode, 10)), DISCOUNT)
        self._discount = suited if settings.discount is None else settings.discount
        self._horizon_share = 1 - self._discount  # of one step, in a value

        mean, deviation = moments.mean["any_reward"].item(), moments.deviation["any_reward"].item()
        if moments.mean["ending"][0] > 0:  # with terminations, shifting the reward would change the task
            mean, deviation = 0.0, float(np.hypot(mean, deviation))
        self._reward_centre, self._reward_scale = mean, deviation or 1.0

    def logged(self, size: int, encoder: Encoder) -> Batch:
        """`size` draws from the agent's own log."""
        kept = self._own[-(self._settings.buffer or len(self._own)) :]
        rows = kept[self.rng.integers(len(kept), size=size)]
        unit, reward = rows.spaces.to_unit(rows.action), self._standardised(rows.reward)
        return self._batch(encoder(rows.observation), unit, reward, rows.terminated, encoder(rows.next_observation))

    def near_box(self, observation: Array) -> Array:
        """So that an unstable model cannot run away, and users' code meets nothing outside the bounds."""
        near: Array = np.clip(observation, self._reach[0], self._reach[1])
        return near

    def _standardised(self, reward: Array) -> Array:
        standard: Array = (reward - self._reward_centre) / self._reward_scale
        return standard

    def _batch(self, state: Array, unit: Array, reward: Array, ending: Array, next_state: Array) -> Batch:
        columns = (
            np.concatenate([state, unit], axis=1),
            VALUE_SCALE * self._horizon_share * reward,
            self._discount * (1.0 - ending),
            next_state,
        )
        return Batch(*(column.astype(np.float32, copy=False) for column in columns))
