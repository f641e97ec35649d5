import csv

import pytest

SWEEP = "sweep", "topology.yaml", "--out", "sweep"


def test_the_presets_of_the_one_loop(commands):
    commands.topology(agents=2, steps=40, cycle=20, policy={"width": 8, "updates": 25, "batch": 16, "buffer": 500})
    commands.orchestrator(*SWEEP, "--seeds", "3", "--vary", "algorithm=og-marl,mb-marl,sac")
    og, mb, sac = (commands.metrics(f"sweep/algorithm={name},seed=3") for name in ("og-marl", "mb-marl", "sac"))
    assert [row["steps"] for row in og] == [20, 40]
    assert og[-1]["updates"] >= mb[-1]["updates"] == sac[-1]["updates"] == 2 * 40 * 25
    assert og[-1]["pooled"] == mb[-1]["pooled"] == {"agent_0": 80, "agent_1": 80}
    assert mb[-1]["consensus_error"] == 0
    assert (sac[-1]["gossip_bytes"], sac[-1]["gossip_rounds"], sac[-1]["pooled"]["agent_0"]) == (0, 0, 40)
    with (commands.folder / "sweep/report.csv").open() as file:
        assert {row["settings"] for row in csv.DictReader(file)} == {"og-marl", "mb-marl", "sac"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (
            ["--vary", "optimism.sacle=0,1"],
            "--vary optimism.sacle=0: optimism.sacle: unknown key; did you mean 'scale'",
        ),
        (["--vary", "graph=cycle,blob"], "--vary graph=blob: graph: must be"),
        (["--vary", "safe_action=[0,0],[0,0,0]"], "safe_action needs 2 numbers"),
        (["--vary", "steps"], "expected key=value,value"),
        (["--vary", "seed=1,2"], "already varied by --seeds"),
        (["--seeds", "1,x"], "expected whole numbers"),
    ],
    ids=range(6),
)
def test_bad_arguments_are_refused_before_any_run_starts(commands, arguments, cause):
    commands.topology()
    assert cause in commands.orchestrator(*SWEEP, "--seeds", "0", *arguments, status=2)
    assert not (commands.folder / "sweep").exists()


def test_reproduce_consensus_shows_the_star_is_not_exact_after_one_round(commands):
    assert commands.orchestrator("reproduce", "consensus", "--out", "out").startswith("This takes")
    with (commands.folder / "out/report.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["seed"] == "0"]
    error = {(row["graph"], int(row["rounds"])): float(row["error"]) for row in rows}
    assert error["cycle", 50] < 1e-13 < error["star", 50] < error["path", 50] < 1e-3 < error["star", 1]
    assert len(list((commands.folder / "out/report-figures").glob("fig*.svg"))) == 8
    assert "did you mean 'learning'" in commands.orchestrator("reproduce", "lerning", "--out", "out", status=2)
