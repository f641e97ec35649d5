import numpy as np

from benchmarks.devices import Carriage, Hoist
from ogmarl.v1.control_pb2 import Meeting
from tests.support.devices import fitted_team, log_of


class Pid:
    def __call__(self, time, seen):
        self.integral = 0.3 if time == 0 else self.integral + 0.03 * (2 - seen[..., :1])
        return np.clip(self.integral + 0.6 * (2 - seen[..., :1]) - 0.4 * seen[..., 1:], -1, 1)


class Settled(Hoist):
    horizon = 300

    def begin(self):
        return [self.uniform(1.9, 2.1), self.uniform(0, 0)]


def from_logs(log):
    def improve(learner, team):
        return learner.improve(team, Meeting(attempt="a", steps=0))

    ((learner, _, improved),) = fitted_team([log], improve, steps=0, policy={"width": 32, "effort": 0.5})
    learner.policy.reset()
    return learner.policy, improved.imitates


def test_a_pids_narrow_log_is_imitated_with_its_integral_which_then_suits_a_weaker_motor():
    policy, imitates = from_logs(log_of(Settled(), 2, act=Pid()))
    pid, times, weaker = Pid(), iter(range(300)), Settled(member=0)
    assert imitates
    assert weaker.returns(policy, 5, 20) > 1.3 * weaker.returns(lambda seen: pid(next(times), seen), 5, 20)


def test_a_poor_controllers_log_with_noise_on_its_actions_is_improved_on():
    device, rng = Carriage(), np.random.default_rng(0)
    poor = log_of(device, 8, act=lambda time, seen: np.clip(0.1 * (1 - seen[:1]) + rng.normal(0, 0.25), -1, 1))
    (policy, imitates), (nothing, by_hand) = from_logs(poor), device.yardsticks(5)
    assert not imitates
    assert (device.returns(policy, 5, 200) - nothing) / (by_hand - nothing) > 0.9
