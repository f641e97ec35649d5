"""The last per cent: a policy's offsets and gains, by an evolution strategy on whole episodes in the model.

SAC's critics are smooth, and its actor is trained with noise. So it aims for the middle of a goal, a step late.
"""

from dataclasses import replace

import numpy as np

from agent.rollout.imagination import Imagination
from agent.rollout.simulation import Score
from ogmarl.arrays import Array
from ogmarl.contract.policy import Policy

GENERATIONS, POPULATION, ELITE, STARTS = 10, 64, 8, 12
OFFSET, GAIN = 0.01, 0.4  # the first spreads: in widths of the box, and of the logarithm
TOLERATED = 0.1  # a loss from elsewhere, in the reward's spread for each step


def refine(policy: Policy, before: Score, imagination: Imagination) -> Policy:
    """Returns the policy as it was, unless the new one does better from the beginnings and about as well elsewhere."""
    (low, high), layer = imagination.box, policy.layers[-1]
    spread = np.concatenate([OFFSET * (high - low), np.full(layer.shape[1], GAIN)])
    mean = np.zeros_like(spread)

    def act(observation: Array) -> Array:
        offsets, gains = np.split(np.repeat(candidates, STARTS, axis=0), [len(low)], axis=1)
        return policy.spaces.from_unit(np.tanh(policy.hidden(observation + offsets) @ layer * np.exp(gains)))

    for _ in range(GENERATIONS):
        candidates = mean + spread * imagination.rng.standard_normal((POPULATION, len(mean)))
        elite = candidates[np.argsort(-imagination.race(act, POPULATION, STARTS), kind="stable")[:ELITE]]
        mean, spread = elite.mean(0), np.sqrt(((elite - mean) ** 2).mean(0))
    offset, gain = np.split(mean, [len(low)])
    refined = replace(
        policy,
        encoder=replace(policy.encoder, centre=policy.encoder.centre - offset),
        layers=(*policy.layers[:-1], (layer * np.exp(gain)).astype(np.float32)),
    )
    after = imagination.score(refined)
    is_better = after.from_beginnings > before.from_beginnings
    return refined if is_better and after.from_elsewhere > before.from_elsewhere - TOLERATED else policy
