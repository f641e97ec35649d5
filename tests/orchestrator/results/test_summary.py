from pathlib import Path

import pytest

from ogmarl.contract.meetings import Assignment
from ogmarl.v1 import control_pb2 as pb
from orchestrator.results.metrics import Totals, baselines
from orchestrator.results.summary import summarise
from tests.support.teams import topology_of

SOUND = {"transitions": 50, "error": 0.01, "no_change_error": 1, "coverage": 0.95, "reward_error": 0.02}


def returns(mean, cut_off=False):
    return pb.Returns(returns={"agent_0": mean}, episodes=[mean - 1, mean, mean + 1], steps=500, cut_off=cut_off)


def summary(means=(-30, -10), quality=(), report=(), cut_off=False, **keys):
    """Doing nothing earns −40."""
    topology, totals, rows = topology_of(1, **{"env": "lab:Slider"} | keys), Totals(), []
    fit = pb.FitReport(quality=SOUND | dict(quality), logged=100, pooled=100, **dict(report))
    for mean in means:
        totals.steps += 25
        totals.record_fit({"agent_0": fit}, Assignment({}, 1, 1, 0.0))
        rows.append(totals.row(returns(mean, cut_off), topology, 1))
    rows[-1] |= baselines(returns(means[-1]), returns(-40), returns(-60))
    return summarise(rows, topology, Path("run"))


def test_a_sound_run_has_its_interval_and_its_models_errors_and_no_warning():
    said = summary(cut_off=True)
    assert all(
        words in said for words in ("± 2.5", "0.01 of the squared", "0.02 of the variance", "-0.1 for each step")
    )
    assert "Warning" not in said


@pytest.mark.parametrize(
    ("run", "warning"),
    [
        ({"means": (-50, -41)}, "it has not learned"),
        ({"means": (-10, -25)}, "far below the best: -10 at step 25"),
        ({"quality": {"reward_error": 1}}, "the reward was predicted no better"),
        ({"quality": {"error": 1}}, "Past steps were tried"),
        ({"quality": {"error": 1}, "policy": {"memory": 0}}, "policy.memory: 0 keeps it"),
        ({"quality": {"error": 1}, "env": "goal-collection"}, 'no better than "no change".\n'),
        ({"report": {"bad_readings": 30}}, "30 of the 100 transitions of agent_0 have a bad reading"),
    ],
    ids=range(7),
)
def test_each_fault_has_its_own_warning_which_names_only_what_was_checked(run, warning):
    assert (said := summary(**run)).count("Warning") == 1
    assert warning in said
