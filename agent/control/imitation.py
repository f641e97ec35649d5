"""From logs alone: a copy of the logged behaviour, which a trained policy must beat in every plausible model."""

from dataclasses import replace

import numpy as np

from agent.adam import Adam
from agent.control.mlp import Mlp
from agent.data.transitions import Transitions
from agent.model.behaviour import Behaviour, behaviours
from agent.model.moments import reciprocal
from agent.rollout.imagination import Imagination
from agent.rollout.trial import lower_bounds
from ogmarl.contract.policy import Encoder, Policy

SHAKES = 0, 0, 0.3, 1, 3, 10  # in deviations of each column, so that a copy also follows the trend beyond the data
ROWS, UPDATES, BATCH, RATE = 16384, 4000, 256, 3e-3
DARING = 10  # how many times further than the logged actions varied by chance a policy may depart from them
BETTER, WORSE = 0.05, 0.5  # in the reward's spread, for each step


def safest(trained: Policy, own: Transitions, imagination: Imagination, memory: int) -> Policy:
    """`trained` itself, or the closest copy, unless that fails in the model: it may only repeat itself.

    Logs show what an action does only as far as it varied by chance. Beyond that, a sure model may be confounded.
    """
    world, rng, spaces, seen = imagination.world, imagination.rng, trained.spaces, own.view.observation
    if not (
        found := behaviours(
            own.seen_as(spaces, seen(own.observation), seen(own.next_observation)), own.view, memory, rng
        )
    ):
        return trained
    copies = [_copy(trained, behaviour, rng) for behaviour in found]
    (ours, visited), *trials = lower_bounds(world, [trained, *copies], own.observation, imagination.horizon, rng)
    theirs, spread = np.array([bounds for bounds, _ in trials]), own.reward.std()
    chosen = np.flatnonzero(theirs.mean(1) >= theirs.mean(1).max() - WORSE * spread)[-1]
    departure = np.abs(spaces.to_unit(trained.act(visited)) - found[0](visited).clip(-1, 1)).mean(0)
    is_better = (ours - theirs[chosen]).min() > BETTER * spread and (departure <= DARING * found[-1].chance).all()
    return trained if is_better else copies[chosen]


def _copy(like: Policy, behaviour: Behaviour, rng: np.random.Generator) -> Policy:
    """A linear law is copied exactly, since an integrator would add up any error. Another is taught to a network."""
    size, deviation = behaviour.states.shape[1], behaviour.states.std(0)
    states = rng.choice(behaviour.states, ROWS) + rng.choice(SHAKES, (ROWS, 1)) * rng.normal(0, deviation, (ROWS, size))
    waves = np.zeros((size, 0), np.float32), np.zeros(0, np.float32)
    encoder = Encoder(behaviour.states.mean(0), reciprocal(deviation), *waves)
    like, inputs, wanted = replace(like, encoder=encoder, view=behaviour.view), encoder(states), behaviour(states)
    if behaviour.is_linear:
        return replace(like, layers=(np.linalg.lstsq(inputs, wanted)[0].astype(np.float32),))

    network = Mlp([encoder.size, *(layer.shape[1] for layer in like.layers)], (), rng)
    wanted, optimiser = wanted.clip(-1, 1).astype(np.float32), Adam(network.parameters)
    for pace in np.linspace(1, 0, UPDATES):
        rows = rng.integers(ROWS, size=BATCH)
        error = np.tanh(network.forward(inputs[rows])) - wanted[rows]
        optimiser.descend(network.backward(np.tanh(100 * error) / BATCH), RATE * pace)  # of a smooth absolute error
    return replace(like, layers=tuple(network.layers))
