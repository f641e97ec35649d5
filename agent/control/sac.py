"""Soft actor-critic with twin critics and a tuned temperature. Actions lie in [−1, 1]."""

import math
from typing import NamedTuple

import numpy as np

from agent.adam import Adam
from agent.control.mlp import Mlp
from agent.rollout.experience import Batch
from ogmarl.arrays import Array, Arrays, nested

ENTROPY = -0.5  # the usual target, for each action dimension
TEMPERATURE_RATE = 1.5e-3


class Pace(NamedTuple):
    rate: float = 1.0  # as a share of the usual one
    entropy: float = ENTROPY
    lag: float = 1.0  # how many times more slowly than usual the target critics follow
    floor: float = -math.inf  # on the value of a next state
    ceiling: float = math.inf


USUAL = Pace()


class Sac:
    def __init__(
        self, inputs: int, actions: int, width: int, tau: float, rng: np.random.Generator, hints: int = 0
    ) -> None:
        """A state has the actor's `inputs`, and then `hints` that only the critics see."""
        self._inputs, self._actions, self._tau = inputs, actions, tau
        self.actor = Mlp([inputs, width, width, 2 * actions], (), rng)
        self.critics, self.targets = (Mlp([inputs + hints + actions, width, width, 1], (2,), rng) for _ in "ct")
        self.targets.parameters[:] = self.critics.parameters
        self._actor_adam, self._critic_adam = Adam(self.actor.parameters), Adam(self.critics.parameters)
        self.log_temperature = np.array(math.log(0.1))

    def state(self) -> Arrays:
        """The live arrays: copy them to save it, and write into them to restore it."""
        optimisers = nested({"actor": self._actor_adam.state(), "critics": self._critic_adam.state()})
        return optimisers | {"targets": self.targets.parameters, "log_temperature": self.log_temperature}

    def sample(self, state: Array, rng: np.random.Generator) -> Array:
        """Draw an action for each row of `state`."""
        return self._draw(state, rng)[0]

    def value(self, state: Array) -> Array:
        """Of the mean action, by the target critics."""
        action = np.tanh(self.actor.forward(state[:, : self._inputs])[:, : self._actions])
        return self.targets.forward(np.concatenate([state, action], axis=1)).min(0)[:, 0]

    def revive(self, state: Array, rng: np.random.Generator) -> None:
        """Where states hardly vary, an actor that is drawn to the middle action can lose all its units for good."""
        self.actor.revive(state[:, : self._inputs], rng)

    def mean_layers(self) -> tuple[Array, ...]:
        """A copy of the weights that give the mean action, before its tanh."""
        *hidden, last = self.actor.layers
        return (*(layer.copy() for layer in hidden), last[:, : self._actions].copy())

    def update(self, batch: Batch, rate: float, rng: np.random.Generator, pace: Pace = USUAL) -> None:
        """One gradient step for the critics at `rate`, the actor at half of it, and the temperature.

        The actor is trained at the next states against the target critics, so one pass through each of them
        serves both the critics' target and the actor's loss.
        """
        rate *= pace.rate
        size, temperature = len(batch.reward), math.exp(self.log_temperature)
        action, spread, log_std, noise = self._draw(batch.next_state, rng)
        slack = 1.000001 - action * action  # tanh′
        log_p = -(0.5 * noise * noise + log_std + np.log(slack)).sum(1) - 0.9189385 * self._actions
        next_q = self.targets.forward(np.concatenate([batch.next_state, action], axis=1))
        lower = next_q <= next_q[::-1]

        # Critics: ½ (Q(s, a) − r − γ min Q̄(s′, a′))². With the usual entropy term, ending an episode would escape
        # a negative entropy. The actor would aim for that, at a yet lower entropy, and α would grow without bound.
        target = batch.reward + batch.discount * np.maximum(
            np.minimum(np.minimum(*next_q)[:, 0], pace.ceiling), pace.floor
        )
        error = self.critics.forward(batch.state_action) - target[:, None]
        self._critic_adam.descend(self.critics.backward(error / size), rate)

        # Actor: α log π(a′|s′) − min Q̄(s′, a′), with a′ = tanh(μ + σ ε)
        dq = self.targets.input_gradient(lower.astype(np.float32), slice(-self._actions, None))
        d_mean = (2 * temperature) * action - (dq[0] + dq[1]) * slack
        d_spread = (d_mean * np.exp(log_std) * noise - temperature) * 3 * (1 - spread * spread)
        self._actor_adam.descend(self.actor.backward(np.concatenate([d_mean, d_spread], axis=1) / size), rate / 2)

        # Temperature: towards the target entropy
        shortfall = float(log_p.sum()) / size / self._actions + pace.entropy
        self.log_temperature += TEMPERATURE_RATE * max(-1.0, min(1.0, shortfall))

        self.targets.parameters += self._tau / pace.lag * (self.critics.parameters - self.targets.parameters)

    def _draw(self, state: Array, rng: np.random.Generator) -> tuple[Array, Array, Array, Array]:
        output = self.actor.forward(state[:, : self._inputs])
        spread = np.tanh(output[:, self._actions :])
        log_std = 3 * spread - 2  # in (−5, 1)
        noise = rng.standard_normal(log_std.shape, np.float32)
        return np.tanh(output[:, : self._actions] + np.exp(log_std) * noise), spread, log_std, noise
