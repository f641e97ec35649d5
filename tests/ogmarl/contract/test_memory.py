from dataclasses import replace

import numpy as np
import pytest

from ogmarl.contract.policy import Policy
from ogmarl.contract.view import CREDIT
from tests.support.policies import remembering_policy

READINGS = np.random.default_rng(0).normal(size=(12, 4, 3))


def episode(policy, readings):
    policy.reset()
    return np.array([policy(reading) for reading in readings])


def test_a_policy_with_memory_asks_for_a_reset_and_then_keeps_to_one_batch():
    policy = Policy.from_bytes(remembering_policy().to_bytes())
    with pytest.raises(RuntimeError, match=r"call policy.reset\(\)"):
        policy(READINGS[0])
    episode(policy, READINGS)
    with pytest.raises(ValueError, match=r"began with a batch of shape \(4,\)"):
        policy(READINGS[0, 0])


def test_each_row_of_a_batch_has_its_own_memory_which_a_reset_clears():
    policy = remembering_policy()
    together = episode(policy, READINGS)
    assert np.allclose(together[:, 2], episode(policy, READINGS[:, 2]), atol=1e-5)
    assert np.array_equal(together, episode(policy, READINGS))
    assert not np.allclose(together[-1], episode(policy, READINGS[-1:]), atol=1e-3)


@pytest.mark.parametrize("bad", [np.nan, -np.inf, 1e30])
def test_a_bad_reading_is_bridged_and_a_lost_sensor_means_the_safe_action_until_it_is_back(bad):
    faulty, held = READINGS.copy(), READINGS.copy()
    faulty[2:9, 0, 1], held[2:9, 0, 1] = bad, held[1, 0, 1]
    actions, lost = episode(remembering_policy(), faulty), slice(1 + CREDIT, 9)
    assert np.array_equal(actions[: lost.start], episode(remembering_policy(), held)[: lost.start])
    assert np.argwhere(actions[..., 0] == 0.5).tolist() == [[time, 0] for time in range(lost.start, lost.stop)]


def test_a_damaged_length_of_memory_is_refused_before_any_is_set_aside():
    policy = remembering_policy()
    with pytest.raises(ValueError, match="it would remember 1000000000000 steps"):
        Policy.from_bytes(replace(policy, view=replace(policy.view, steps=np.array(10**12))).to_bytes())
