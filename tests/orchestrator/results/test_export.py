import numpy as np
import onnxruntime

from orchestrator.results.export import to_onnx
from tests.support.policies import NESTED, random_policy


def test_onnxruntime_gives_the_policys_actions_for_nested_spaces():
    policy = random_policy(NESTED)
    seen = NESTED.observation.unflatten(np.random.default_rng(0).normal(0, 900, (40, NESTED.observation.size)))
    inputs = {"observation.arm": seen["arm"], "observation.gps.0": seen["gps"][0], "observation.gps.1": seen["gps"][1]}
    wheels, grip = onnxruntime.InferenceSession(to_onnx(policy)).run(["action.wheels", "action.grip"], inputs)
    np.testing.assert_allclose(wheels, policy(seen)["wheels"], atol=1e-4, strict=True)
    np.testing.assert_allclose(grip, policy(seen)["grip"], atol=1e-5, strict=True)
