import numpy as np
import onnxruntime
import pytest

from ogmarl import load_policy

GAME = {"algorithm": "h-marl", "agents": 2, "model": {"points": 8}}


def test_two_firms_with_unequal_margins_find_the_equilibrium(commands):
    commands.orchestrator("init", "cournot")
    changes = "--set", "steps=50", "--set", "env.options.margins=[1, 0.8]"
    assert "Equilibrium gap" in commands.orchestrator("run", "topology.yaml", "--out", "run", *changes)
    quantities = [load_policy(commands.folder / "run", name, draw=3)([0, 0]).item() for name in ("agent_0", "agent_1")]
    assert quantities == pytest.approx([0.4, 0.2], abs=0.06)
    assert load_policy(commands.folder / "run", "agent_0").view.safe.shape == (1,)
    last = commands.metrics()[-1]
    assert max(last["equilibrium_gap"], *last["agent_regrets"].values()) < 0.005
    assert "Equilibrium gap" in (commands.folder / "run/report.html").read_text()

    commands.orchestrator("export", "run", "--draw", "3")
    session = onnxruntime.InferenceSession(commands.folder / "run/onnx/agent_1.draw-3.onnx")
    assert session.run(None, {"observation": np.zeros((1, 2))})[0].item() == pytest.approx(quantities[1], abs=1e-5)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"env": {"id": "lab:Meeting", "options": {"has_state": False}}}, "has no state(); add one, or use"),
        ({"env": "cournot", "agents": 5}, "5^5 entries, and the limit is 1,024; set equilibrium.population: 4, or use"),
        ({"env": "lane-merge", "agents": 3}, "this task is for two agents, not 3"),
        ({"algorithm": "og-marl", "optimism": {"method": "mean"}}, "only algorithm: h-marl"),
    ],
    ids=range(4),
)
def test_check_refuses_what_is_no_game_or_too_large_a_one(commands, keys, cause):
    commands.with_environments().topology(**GAME | keys)
    assert cause in commands.orchestrator("check", "topology.yaml", status=2)
