"""Imagined steps: what they need of a model, and the one loop that takes them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import numpy as np

from agent.model.moments import Moments
from ogmarl.arrays import Array
from ogmarl.contract.spaces import Spaces
from ogmarl.contract.view import View

Steps = tuple[Array, Array, Array]  # rows of observations, actions and next observations
Act = Callable[[int, Array], Array]  # of the time and the observations
Disturb = Callable[[int, Array, Array, Array], Array]  # of the time, and steps that end at the mean


class WorldModel(Protocol):
    """In the environment's units, whatever the layout and the heads. `World` explains each method."""

    spaces: Spaces
    view: View
    moments: Moments  # of the dynamics' data
    reward_moments: Moments
    reward_has_trend: bool
    is_rough: bool
    is_wary: bool

    def step(self, observation: Array, action: Array) -> Array: ...
    def step_doubt(self, observation: Array, action: Array) -> Array: ...
    def step_scatter(self) -> Array: ...
    def trust(self, observation: Array, action: Array) -> Array | None: ...
    def outcome(self, observation: Array, action: Array, following: Array, /) -> tuple[Array, Array]: ...
    def doubt(self, observation: Array, action: Array, following: Array, /) -> Array | float: ...
    def ignorance(self, observation: Array, action: Array, following: Array, /) -> tuple[Array, Array]: ...
    def unknowns(self, observation: Array, action: Array, following: Array, /) -> Array: ...


def rollout(
    world: WorldModel, observation: Array, length: int, reach: Array, act: Act, disturb: Disturb | None = None
) -> Iterator[Steps]:
    """Clipped to `reach`, so that an unstable model cannot run away. To begin a row anew, write into its next one."""
    for time in range(length):
        following = world.step(observation, action := act(time, observation))
        following = np.clip(disturb(time, observation, action, following) if disturb else following, reach[0], reach[1])
        yield observation, action, following
        observation = following


def stacked(steps: Iterable[Steps]) -> Steps:
    before, actions, after = map(np.concatenate, zip(*steps, strict=True))
    return before, actions, after


def surviving(steps: int, reward: Array, ending: Array) -> tuple[Array, Array]:
    """Of unrolled steps: the expected rewards by step and episode, and a mask of those that are likely to be taken."""
    ending = ending.reshape(steps, -1)
    alive = np.cumprod(np.concatenate([np.ones_like(ending[:1]), 1 - ending[:-1]]), axis=0)
    return alive * reward.reshape(steps, -1), alive.ravel() > 0.05
