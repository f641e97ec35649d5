"""What a policy trains on in one cycle: the scales that suit it, and real transitions for the model-free."""

from typing import NamedTuple

import numpy as np

from agent.data.transitions import Transitions
from agent.model.moments import Moments, plausible_box
from ogmarl.arrays import Array
from ogmarl.contract.policy import Encoder
from ogmarl.contract.spaces import Spaces
from ogmarl.contract.topology import PolicySettings

DISCOUNT = 0.985
UNDISCOUNTED = 40  # steps in an episode, at the most
VALUE_SCALE = 2  # the value of a reward that is always one deviation up
FEW_DIMENSIONS = 4


class Batch(NamedTuple):
    """Transitions in float32. `discount` is γ, or 0 after a termination. A time limit is no termination."""

    state_action: Array
    reward: Array
    discount: Array
    next_state: Array


def crowding(spaces: Spaces, box: Array) -> float:
    """How many times more dimensions a policy must cover than the few that can be covered in fine detail."""
    return int(((box[1] > box[0]) & spaces.focus).sum()) / FEW_DIMENSIONS


def discount(episode_length: float, ends_at_limit: bool) -> float:
    """Looks through an episode of 10 steps, but only 20 ahead in one of 50: nearer values are easier to learn."""
    if ends_at_limit:
        return 1.0 if episode_length <= UNDISCOUNTED else DISCOUNT
    return min(1 - 1 / max(episode_length**2 / 125, min(episode_length, 10)), DISCOUNT)


class Experience:
    """Made anew for each cycle."""

    ends_at_limit = False  # whether nothing counts beyond the time limit

    def __init__(self, moments: Moments, own: Transitions, settings: PolicySettings, rng: np.random.Generator) -> None:
        self._own, self._settings, self.rng = own, settings, rng
        low, high = self.box = plausible_box(space := own.spaces.observation, moments)
        self.reach: Array = np.clip([2 * low - high, 2 * high - low], space.low, space.high)
        self.crowding = max(1.0, crowding(own.spaces, self.box))
        self.is_small = self.crowding == 1
        self.updates = 0  # that policies have taken on it
        self._episode = own.episode_length
        self._discount = discount(self._episode, self.ends_at_limit) if settings.discount is None else settings.discount
        self._horizon_share = max(1 - self._discount, self.ends_at_limit / self._episode)  # of one step, in a value

        mean, deviation = moments.mean["any_reward"].item(), moments.deviation["any_reward"].item()
        if moments.mean["ending"][0] > 0:  # with terminations, shifting the reward would change the task
            mean, deviation = 0.0, float(np.hypot(mean, deviation))
        self._reward_centre, self._reward_scale = mean, deviation or 1.0

    @property
    def logged_reward(self) -> float:
        """Of the average step in the agent's log, as a score would have it."""
        return float(self._standardised(self._own.reward).mean())

    def logged(self, size: int, encoder: Encoder) -> Batch:
        """`size` draws from the agent's own log."""
        kept = self._own[-(self._settings.buffer or len(self._own)) :]
        rows = kept[self.rng.integers(len(kept), size=size)]
        unit, reward = rows.spaces.to_unit(rows.action), self._standardised(rows.reward)
        return self._batch(encoder(rows.observation), unit, reward, rows.terminated, encoder(rows.next_observation))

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
