import csv
import html
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ogmarl.errors import BadInput
from orchestrator.results.estimate import Estimate
from orchestrator.results.report.canvas import Axis, Scale
from orchestrator.results.report.runs import find_runs, group
from orchestrator.results.report.sections import write_report
from orchestrator.results.sweep import _folder_name, variants
from tests.support.runs import HOSTILE, made_up_run


def report(folder):
    page = write_report(find_runs([folder]), folder).read_text()
    with (folder / "report.csv").open(newline="") as file:
        return page, list(csv.DictReader(file))


def test_an_interval_is_students():
    assert Estimate.of([1, 2, 3, 4, 5]) == pytest.approx((3, 1.9632), abs=1e-4)
    assert [str(Estimate.of(values)) for values in ([98.31, 98.52], [12345.6], [7, 7])] == ["98.4 ± 1.3", "12,346", "7"]


@pytest.mark.parametrize(("optimum", "regret"), [(10, [0, 16, 24]), (None, [0, 14, 20])])
def test_regret_sums_over_episodes_what_the_policy_in_force_fell_short(tmp_path, optimum, regret):
    made_up_run(tmp_path / "a", [2, 6, 9], optimum)
    page, rows = report(tmp_path)
    assert [float(row["regret"]) for row in rows] == regret
    assert ("since the optimum is not known" in page) == (optimum is None)


def test_runs_that_differ_only_in_seed_are_one_arm(tmp_path):
    for i, (algorithm, width) in enumerate([("sac", 8), ("sac", 8), ("og-marl", 8), ("og-marl", 9)]):
        made_up_run(tmp_path / str(i), [i], seed=i, algorithm=algorithm, policy={"width": width})
    made_up_run(tmp_path / "again", [0], seed=0, algorithm="sac", policy={"width": 8})
    (tmp_path / "again/replay.json").write_text("")
    page, _ = report(tmp_path)
    assert "again repeats another run" in page
    assert "replay.json is damaged, and is left out" in page
    arms = {arm.label: len(arm.runs) for arm in group(find_runs([tmp_path]))}
    assert arms == {"sac, policy.width=8": 2, "og-marl, policy.width=8": 1, "og-marl, policy.width=9": 1}


def test_unfinished_runs_and_outages_are_shown_and_names_stay_text(tmp_path):
    made_up_run(tmp_path / "=not begun", [], finished=False)
    run = made_up_run(tmp_path / "@<b>", [1, 2], finished=False, seed=1)
    run.write_status({"steps": 170, "failure": "<i>fire"})
    for trouble, step in [("", 0), ("its heartbeat has stopped", 120), ("still", 125), ("", 140)]:
        run.record_presence(HOSTILE[0], trouble, step)
    page, rows = report(tmp_path)

    assert all(raw not in page for raw in ("<script>throw", "<b>", "<i>", "\x07"))
    text = html.unescape(page)
    assert "=not begun is unfinished, at step 0" in text
    assert "@<b> failed, at step 170 of 200. What it has is shown.\n<i>fire" in text
    assert f"<td>{HOSTILE[0]}</td>" in text
    assert text.count("<td>120 to 140</td><td>its heartbeat has stopped</td>") == 1
    assert [(row["run"], row[f"agent_returns.{HOSTILE[0]}"]) for row in rows] == [("'@<b>", "1.0"), ("'@<b>", "2.0")]
    figures = {path.stem: ElementTree.parse(path) for path in (tmp_path / "report-figures").iterdir()}
    assert figures.keys() > {"return", "regret", "consensus", "rounds", "bytes", "error", "calibration", "time"}
    assert HOSTILE[1] in figures["graph-1"].getroot().itertext()


def test_what_is_no_run_is_refused(tmp_path):
    with pytest.raises(BadInput, match="neither a run folder nor a folder of runs"):
        find_runs([tmp_path])


@given(st.lists(st.floats(-1e30, 1e30, allow_subnormal=False), min_size=1, max_size=4), st.booleans())
def test_any_values_get_a_few_ticks_and_a_place_in_the_picture(values, log):
    scale = Scale(Axis("", log), values, (10, 110))
    assert 1 <= len(scale.ticks()) <= 8
    assert all(10 <= scale(value) <= 110 for value in values)


@given(st.sets(st.text(st.characters(codec="utf-8"), max_size=200), min_size=2))
def test_varied_values_get_folders_of_their_own_inside_the_sweep(values):
    names = {_folder_name([f"key={value}"], 0).lower() for value in values}
    assert len(names) == len(values)
    assert all("/" not in name and len(name.encode()) < 200 for name in names)


def test_values_are_split_at_their_outer_commas_and_kept_as_typed():
    arms = variants(["a.b=1e-3, [1,2],{id: x:y}", "c=gymnasium:Pendulum-v1"], [])
    assert [arm.varied[0] for arm in arms] == ["a.b=1e-3", "a.b=[1,2]", "a.b={id: x:y}"]
    assert arms[0].varied[1] == "c=gymnasium:Pendulum-v1"
