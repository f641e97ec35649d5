"""One agent's transitions, as rows of one array."""

from dataclasses import dataclass, replace

import numpy as np

from ogmarl.arrays import Array
from ogmarl.contract.spaces import Spaces
from ogmarl.contract.view import View

EQUAL_ENDS = 3  # fewer terminations at one step may be crashes


@dataclass(frozen=True)
class Transitions:
    """A row is: observation, action, next observation, reward, terminated, truncated, step of the episode."""

    spaces: Spaces
    rows: Array
    through: View | None = None  # if its observations are the states of a view

    @staticmethod
    def width(spaces: Spaces) -> int:
        return 2 * spaces.observation.size + spaces.action.size + 4

    @classmethod
    def none(cls, spaces: Spaces) -> Transitions:
        return cls(spaces, np.zeros((0, cls.width(spaces))))

    def seen_as(self, spaces: Spaces, observation: Array, next_observation: Array) -> Transitions:
        """The same steps, with other observations."""
        return Transitions(spaces, np.hstack([observation, self.action, next_observation, self.rows[:, -4:]]))

    def with_fixed_horizon(self) -> Transitions:
        """If several episodes have ended, all at one step, the same steps with each end as a time limit."""
        ended = self.terminated | self.truncated
        is_limit = self.truncated.any() or ended.sum() >= EQUAL_ENDS
        if not is_limit or set(self.time[ended]) != {self.time.max()}:
            return self
        rows = self.rows.copy()
        rows[:, -3], rows[:, -2] = False, ended
        return replace(self, rows=rows)

    @property
    def episode_length(self) -> float:
        """The time limit, or infinity if none has been met. A log with gaps still shows how often episodes end."""
        if not self.truncated.any():
            return np.inf
        return float(
            max(self.time[self.truncated].max() + 1, len(self) // ((self.terminated | self.truncated).sum() + 1))
        )

    @property
    def view(self) -> View:
        return self.through or View.plain(self.spaces)

    @property
    def depth(self) -> Array:
        """For each row, how many of those just before it lead to it without a gap."""
        before, after, index = self.next_observation[:-1], self.observation[1:], np.arange(len(self))
        goes_on = ((before == after) | np.isnan(before)).all(1) & (np.diff(self.time) == 1)
        depth: Array = index - np.maximum.accumulate(index * ~np.append(False, goes_on)[: len(self)])
        return depth

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | Array) -> Transitions:
        return replace(self, rows=self.rows[index])

    @property
    def inputs(self) -> Array:
        """Observation, action and next observation, side by side."""
        return self.rows[:, :-4]

    @property
    def observation(self) -> Array:
        return self.rows[:, : self.spaces.observation.size]

    @property
    def action(self) -> Array:
        return self.inputs[:, self.spaces.observation.size : -self.spaces.observation.size]

    @property
    def next_observation(self) -> Array:
        return self.inputs[:, -self.spaces.observation.size :]

    @property
    def reward(self) -> Array:
        return self.rows[:, -4]

    @property
    def terminated(self) -> Array:
        return self.rows[:, -3] > 0

    @property
    def truncated(self) -> Array:
        return self.rows[:, -2] > 0

    @property
    def time(self) -> Array:
        """0 for the first transition of an episode."""
        return self.rows[:, -1]
