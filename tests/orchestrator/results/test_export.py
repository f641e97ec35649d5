from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

from orchestrator.results.export import to_onnx
from tests.support.policies import NESTED, random_policy, remembering_policy


def test_onnxruntime_gives_the_policys_actions_for_nested_spaces():
    policy = random_policy(NESTED)
    seen = NESTED.observation.unflatten(np.random.default_rng(0).normal(0, 900, (40, NESTED.observation.size)))
    inputs = {"observation.arm": seen["arm"], "observation.gps.0": seen["gps"][0], "observation.gps.1": seen["gps"][1]}
    wheels, grip = onnxruntime.InferenceSession(to_onnx(policy)).run(["action.wheels", "action.grip"], inputs)
    np.testing.assert_allclose(wheels, policy(seen)["wheels"], atol=1e-4, strict=True)
    np.testing.assert_allclose(grip, policy(seen)["grip"], atol=1e-5, strict=True)


@pytest.mark.parametrize("is_linear", [False, True])
def test_with_its_state_fed_back_onnx_remembers_and_bridges_as_the_policy_does(is_linear):
    policy, rng = remembering_policy(), np.random.default_rng(0)
    policy = replace(policy, layers=(policy.layers[0][:, :1],)) if is_linear else policy
    readings = rng.normal(0, 1, (60, 8, 3)).cumsum(0)
    readings[..., 0] = (readings[..., 0] * 20) % 360
    readings = np.select([rng.random(readings.shape) < 0.03 for _ in "nwi"], [np.nan, 1e9, np.inf], readings)
    readings[20:30, 0, 1] = np.nan
    session = onnxruntime.InferenceSession(to_onnx(policy))
    state = np.zeros((8, session.get_inputs()[1].shape[1]))
    policy.reset()
    for reading in readings:
        action, state = session.run(["action", "next_state"], {"observation": reading, "state": state})
        np.testing.assert_allclose(action, policy(reading), atol=1e-4)
