from dataclasses import replace

import numpy as np

from ogmarl.contract.policy import Encoder, Policy
from ogmarl.contract.spaces import Leaf, Space, Spaces
from ogmarl.contract.view import View
from tests.support.teams import box

NESTED = Spaces(
    observation=Space(
        leaves=[
            Leaf(path=("arm",), shape=(2, 2), dtype="float32", low=[-np.inf] * 4, high=[np.inf] * 4),
            Leaf(path=("gps", 0), shape=(), low=[-1e4], high=[1e4]),
            Leaf(path=("gps", 1), shape=(1,), low=[-1e4], high=[1e4]),
        ]
    ),
    action=Space(
        leaves=[
            Leaf(path=("wheels",), shape=(2,), dtype="float32", low=[10, 10], high=[30, 30]),
            Leaf(path=("grip",), shape=(), low=[0], high=[1]),
        ]
    ),
)


def random_policy(spaces, view=None):
    view = view or View.plain(spaces)
    rng, size = np.random.default_rng(0), view.present + view.recalled

    def weights(*shape):
        return rng.normal(0, 0.4, shape).astype(np.float32)

    encoder = Encoder(rng.normal(size=size), np.full(size, 1e-3), weights(size, 4), weights(4))
    return Policy(spaces, encoder, (weights(encoder.size, 8), weights(8, 8), weights(8, spaces.action.size)), view)


def remembering_policy():
    """It sees an angle in degrees, a guarded sensor and one that saturates. Its safe action is 0.5."""
    spaces = Spaces(observation=box(3), action=box(1, 1))
    view = replace(
        View.plain(spaces, np.array([0.5])),
        usual=np.array([0.2]),
        period=np.array([360.0, 0, 0]),
        infinite=np.array([[np.nan] * 3, [np.nan, np.nan, 9]]),
        reach=np.full(3, 500.0),
        jump=np.array([100.0, 8, 50]),
        steps=np.array(2),
    )
    policy = random_policy(spaces, view)
    return replace(policy, encoder=replace(policy.encoder, gain=100 * policy.encoder.gain))


def constant_policy(action, observations=1):
    """Within bounds of ±8."""
    spaces = Spaces(observation=box(observations), action=box(1, 8))
    encoder = Encoder(np.zeros(observations), np.zeros(observations), np.zeros((observations, 0)), np.zeros(0))
    return Policy(spaces, encoder, (np.full((encoder.size, 1), action / 8),), View.plain(spaces))
