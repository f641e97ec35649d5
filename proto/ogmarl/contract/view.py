"""From a device's readings to the state that models and policies take: cleaned, with angles and recent steps."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from ogmarl.arrays import Array, Arrays
from ogmarl.contract.spaces import Space, Spaces

CREDIT = 5  # bad readings in a row, after which a sensor is lost


@dataclass(frozen=True)
class View:
    """A state is the observation with each angle as its cosine, then the angles' sines, and then for each remembered
    step, latest first, the change in the observation and the action less the usual one.

    Between steps, a `memory` holds the last reading, each sensor's credit, the observation, those steps and the action.
    It is all zeros as an episode begins. Arrays may have any batch axes.
    """

    safe: Array  # the action
    usual: Array  # the action that is taken to have been in force before an episode
    bounds: Array  # rows low and high, as far as the data bear them out
    period: Array  # of each column that is an angle, and 0 for the rest
    infinite: Array  # rows: what −∞ and +∞ stand for, or NaN where they are faults
    centre: Array
    reach: Array  # a reading is wild if it jumps further than this from the centre,
    jump: Array  # or further than this in one step, unless the next agrees. Infinite for a sound sensor.
    steps: Array  # that are remembered
    bridges: Array  # whether a saved policy keeps a memory in order to bridge bad readings

    @classmethod
    def plain(cls, spaces: Spaces, safe: Array | None = None) -> View:
        space = spaces.observation
        zero, never = np.zeros(space.size), np.full(space.size, np.inf)
        safe = spaces.within_bounds(0.0) if safe is None else safe
        bounds, faults = np.array([space.low, space.high]), np.full((2, space.size), np.nan)
        return cls(safe, safe, bounds, zero, faults, zero, never, never, np.array(0), np.array(False))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> View:
        return cls(**arrays | {key: arrays[key].reshape(()) for key in ("steps", "bridges")})

    def arrays(self) -> Arrays:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def angles(self) -> Array:
        return np.flatnonzero(self.period)

    @cached_property
    def size(self) -> int:
        """Of an observation."""
        return len(self.period)

    @cached_property
    def present(self) -> int:
        """The columns of a state that are not remembered."""
        return self.size + len(self.angles)

    @cached_property
    def recalled(self) -> int:
        return int(self.steps) * (self.size + len(self.safe))

    @property
    def remembers(self) -> bool:
        return bool(self.steps or self.bridges)

    def is_like(self, other: View) -> bool:
        """Whether the columns of their states mean the same."""
        return bool(self.steps == other.steps) and np.array_equal(self.period, other.period)

    def state_spaces(self, spaces: Spaces) -> Spaces:
        unit, action = np.array([[-1.0], [1.0]]), np.array([spaces.action.low, spaces.action.high]) - self.usual
        step = [np.inf * unit.repeat(self.size, 1), action]
        present = [np.where(self.period > 0, unit, self.bounds), unit.repeat(len(self.angles), 1)]
        state = Space.box(*np.hstack(present + step * int(self.steps)))
        return Spaces(observation=state, action=spaces.action, moves=spaces.moves, others=spaces.others)

    def wrapped(self, change: Array) -> Array:
        """By one turn at the most, so that a wild angle stays wild."""
        if not len(self.angles):
            return change
        turns = np.round(change / np.where(self.period > 0, self.period, np.inf)).clip(-1, 1)
        wrapped: Array = change - turns * self.period
        return wrapped

    def embedded(self, observation: Array) -> Array:
        if not len(self.angles):
            return observation
        radians = observation[..., self.angles] * (2 * np.pi / self.period[self.angles])
        present = np.concatenate([observation, np.sin(radians)], axis=-1)
        present[..., self.angles] = np.cos(radians)
        return present

    def observation(self, state: Array) -> Array:
        """The inverse of `embedded`. An angle lies within half a turn of its centre."""
        if not len(self.angles):
            return state[..., : self.size]
        observation: Array = state[..., : self.size].copy()
        period = self.period[self.angles]
        angle = np.arctan2(state[..., self.size : self.present], state[..., self.angles]) * period / (2 * np.pi)
        least = self.centre[self.angles] - period / 2
        observation[..., self.angles] = least + (angle - least) % period
        return observation

    def change(self, state: Array, following: Array) -> Array:
        return self.wrapped(self.observation(following) - self.observation(state))

    def advanced(self, state: Array, action: Array, change: Array) -> Array:
        """The next state, within the bounds."""
        observation, (low, high) = self.observation(state), self.bounds
        following: Array = np.clip(observation + change, low, high)
        if self.present + self.recalled == self.size:
            return following
        past = self._shifted(following - observation, action - self.usual, state[..., self.present :])
        return np.concatenate([self.embedded(following), past], axis=-1)

    def blank(self, *batch: int) -> Array:
        return np.zeros((*batch, 3 * self.size + self.recalled + len(self.safe)))

    def saturated(self, reading: Array) -> Array:
        return np.where(np.isinf(reading), np.where(reading > 0, self.infinite[1], self.infinite[0]), reading)

    def sense(self, memory: Array, reading: Array) -> tuple[Array, Array, Array]:
        """The state, each sensor's credit, and the next memory. The last good reading stands in for a bad one.

        Credit is CREDIT after a good reading, and falls to 0 with bad ones.
        """
        n, reading = self.size, self.saturated(reading)
        last, credit, held, past, action = np.split(memory, [n, 2 * n, 3 * n, 3 * n + self.recalled], axis=-1)
        is_finite, is_known = np.isfinite(reading), credit > 0
        reading = np.where(is_finite, reading, held)
        with np.errstate(over="ignore"):
            change, is_near = self.wrapped(reading - held), np.abs(reading - self.centre) <= self.reach
            is_confirmed = ~is_known | (np.abs(self.wrapped(reading - last)) <= self.jump)
        is_good = is_finite & ((is_known & (np.abs(change) <= self.jump)) | (is_near & is_confirmed))
        past = self._shifted(np.where(is_good & is_known, change, 0) / (CREDIT + 1 - credit), action, past)
        held, credit = np.where(is_good, reading, held), np.where(is_good, CREDIT, np.maximum(credit - 1, 0))
        state = np.concatenate([self.embedded(held), past], axis=-1)
        return state, credit, np.concatenate([reading, credit, held, past, action], axis=-1)

    def note(self, memory: Array, action: Array) -> Array:
        """The memory once this action has been taken."""
        return np.concatenate([memory[..., : -len(self.safe)], action - self.usual], axis=-1)

    def _shifted(self, change: Array, action: Array, past: Array) -> Array:
        return np.concatenate([change, action, past], axis=-1)[..., : self.recalled]
