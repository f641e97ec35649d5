import pytest

MOVES = {"007": [0], "b": [1]}


def meeting(**options):
    return {"env": {"id": "lab:Meeting", "options": options}}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (meeting(), "without them, use model.layout: local"),
        (meeting(moves=MOVES, has_state=False), "has no state(); add one, or use model.layout: local"),
        (meeting(moves={"007": [0], "b": [0, 1]}), "007 and b both move index 0; use model.layout: local"),
        (meeting(moves={"007": [0], "b": [2]}), "has index 2, but the state has 2 numbers"),
        (meeting(moves={"007": [0]}), "but the environment's agents are ['007', 'b']"),
        ({"env": "lab:Slider"}, "no shared state(); use model.layout: local"),
        ({"env": {"id": "goal-collection", "options": {"exclusive": True}}, "model": {"reward": "known"}}, "joint"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_check_refuses_a_task_that_the_layout_would_get_wrong(commands, keys, cause):
    commands.with_environments().topology(**{"agents": 2, "model": {"layout": "joint"}} | keys)
    assert cause in commands.orchestrator("check", "topology.yaml", status=2)
