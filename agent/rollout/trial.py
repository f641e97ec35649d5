"""Policies on trial in several plausible models, for a team that cannot try them in the world."""

from collections.abc import Sequence

import numpy as np

from agent.rollout.steps import WorldModel, rollout, stacked, surviving
from ogmarl.arrays import Array
from ogmarl.contract.policy import Policy

DRAWS, EPISODES = 8, 12  # of the model's error, which lasts through an episode, and episodes in each
FAR = 1000  # deviations. Held any nearer, a state that runs away would cost too little.


def lower_bounds(
    world: WorldModel, policies: Sequence[Policy], logged: Array, horizon: int, rng: np.random.Generator
) -> list[tuple[Array, Array]]:
    """Of each policy's reward for a step, in each draw, from the same `logged` states and with the same noise.

    Beside each are the states that it reached. Half of the first ones are shaken. A policy begins with an empty memory.
    """
    view, space, index = world.view, world.spaces.observation, np.arange(EPISODES)[:, None]
    mean, deviation = world.moments.mean["inputs"][: space.size], world.moments.deviation["inputs"][: space.size]
    reach = np.clip([mean - FAR * deviation, mean + FAR * deviation], space.low, space.high)
    starts = rng.choice(logged, EPISODES) + rng.normal(0, deviation, (EPISODES, space.size)) * (index % 2)
    starts = np.tile(starts.clip(space.low, space.high), (DRAWS, 1))
    errors = rng.standard_normal((DRAWS // 2, view.size))
    errors = np.concatenate([errors, -errors]).repeat(EPISODES, axis=0)
    noise = world.step_scatter() * rng.standard_normal((horizon, *errors.shape))

    def disturb(time: int, state: Array, action: Array, following: Array) -> Array:
        error = noise[time] + errors * world.step_doubt(state, action)
        return view.advanced(state, action, view.change(state, following) + error)

    def bound(policy: Policy) -> tuple[Array, Array]:
        memory = policy.view.blank(len(starts))

        def act(_: int, state: Array) -> Array:
            action, sensed = policy.respond(memory, view.observation(state))
            memory[:] = policy.view.note(sensed, action)
            return action

        steps = stacked(rollout(world, starts, horizon, reach, act, disturb))
        reward, ending = world.outcome(*steps)
        rewards, taken = surviving(horizon, reward - 2 * world.doubt(*steps), ending)
        return rewards.mean(0).reshape(DRAWS, -1).mean(1), steps[0][taken]

    return [bound(policy) for policy in policies]
