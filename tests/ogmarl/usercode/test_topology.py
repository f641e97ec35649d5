import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ogmarl import limits
from ogmarl.contract.topology import Topology
from ogmarl.errors import BadInput
from ogmarl.usercode.topology_file import TopologyFile
from ogmarl.usercode.validation import validate
from tests.support.teams import keys

GOOD = "env: goal-collection\nagents: 3\ngraph: cycle\n"
TEAM = "env: goal-collection\nagents: 3\ngraph:\n"
PATH = TEAM + "  edges: [[agent_0, agent_1], [agent_1, agent_2]]\n"
LISTED = "env: goal-collection\ngraph: path\nagents:\n"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("topology") / "team.yaml"

    def load(text, *overrides):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return validate(TopologyFile(path, overrides))

    return load


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (GOOD + "stpes: 5\n", 4, "stpes: unknown key; did you mean 'steps'?"),
        (GOOD + "model:\n  rewrd: known\n", 5, "model.rewrd: unknown key; did you mean 'reward'?"),
        (GOOD + "agents: 4\n", 4, "agents: duplicate key"),
        (GOOD + "Agents: 4\n", 4, "Agents: duplicate key"),
        (GOOD + "steps: .nan\n", 4, "steps: NaN"),
        (GOOD + "optimism: {scale: nan}\n", 4, "found 'nan'"),
        (GOOD + "steps: true\n", 4, "steps: expected a number"),
        (GOOD + "steps: -1\n", 4, "steps: must be greater than or equal to 0"),
        (GOOD + "gossip: {rounds: 5}\n", 4, "gossip.rounds: only `method: average`"),
        (
            GOOD + "model: {points: 100000}\n",
            4,
            f"model.points: must be less than or equal to {limits.INDUCING_POINTS}",
        ),
        (GOOD + "broker: mqtt://broker.example\n", 4, "broker: plain MQTT is allowed on loopback only"),
        (GOOD + "broker: mqtts://broker.example\n", 1, "tls.dir: this is missing"),
        (GOOD + "model:\n\treward: known\n", 5, "indent with spaces"),
        (GOOD + "model:\n  reward:\xa0known\n  points: 5\n", 6, "no-break space"),
        (GOOD + 'seed: !!int ""\n', None, "not YAML"),
        ("", 1, "the file is empty"),
        ("# nothing\n", 1, "the file is empty"),
        ("- 1\n", 1, "not a mapping"),
        ("agents: 3\ngraph: cycle\n", 1, "env: this is missing"),
        (GOOD.replace("goal-collection", "goal-colection"), 1, "did you mean 'goal-collection'?"),
        (GOOD.replace("cycle", "ring"), 3, "graph: must be 'cycle'"),
        (GOOD.replace("3", "0"), 2, "agents: a team has 1 to"),
        (GOOD.replace("3", "1000000000"), 2, f"agents: a team has 1 to {limits.AGENTS}"),
        (TEAM + "  edges:\n  - [agent_0, agent_1]\n  - [agent_1, agent2]\n", 6, "edges[1]: unknown agent 'agent2'"),
        (TEAM + "  edges: [[agent_0, agent_1]]\n", 4, "disconnected; cut off: agent_2"),
        (PATH + "  weights: [[1, 0, 0], [0, 1, 0], [0, 0, 1]]\n", 5, "never converge"),
        (PATH + "  weights: [[.5, .5, 0], [.5, .25, .25], [0, .5, .5]]\n", 5, "the column of agent_1 sums to 1.25"),
        (PATH + "  weights: [[0, .5, .5], [.5, 0, .5], [.5, .5, 0]]\n", 5, "have a weight but no edge"),
        (PATH + "  weights: [[2, -1, 0], [-1, 2, 0], [0, 0, 1]]\n", 5, "negative"),
        (PATH + "  weights: [[1]]\n", 5, "3 rows of 3"),
        (TEAM.replace("3", "2") + "  name: path\n  weights: [[0, 1], [1, 0]]\n", 5, "never converge"),
        (LISTED + "- agent_0\n- agent_0\n", 5, "duplicate agent"),
        (LISTED + "- agent_0\n- rover\n", 3, "the environment's agents are ['agent_0', 'agent_1']"),
        (LISTED + "- {name: agent_0, address: robot}\n", 4, "'robot' is not host:port"),
        (LISTED + "- {name: agent_0, address: '0.0.0.0:7100'}\n", 4, "others cannot dial 0.0.0.0"),
        (LISTED + "- {name: agent_0, address: '[::]:7100'}\n", 4, "others cannot dial ::"),
        (LISTED + "- {name: agent_0, address: 'robot.example:1'}\n- agent_1\n", 5, "every process needs an address"),
        ("agents: 1\ngraph: path\nenv:\n  id: goal-collection\n  options: {nois: 1}\n", 5, "did you mean 'noise'?"),
        ("agents: 2\ngraph: path\nenv: {id: goal-collection, options: {gains: [[1, 1]]}}\n", 3, "1 entries for 2"),
        ("agents: 1\ngraph: path\nenv:\n  id: lab:make\n  options: {fast: no}\n", 5, "no is ambiguous"),
        ("agents: 1\ngraph: path\nenv: lab:make\nmodel: {reward: known}\n", 4, "only built-in tasks"),
        (GOOD + "seed: " + "[" * 50_000, 4, "nested more than"),
        (GOOD + "seed: &loop [*loop]\n", 4, "nested more than"),
        (GOOD + "seed: !!python/object/apply:os.getpid []\n", 4, "could not determine a constructor"),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_a_fault_names_its_file_line_and_cause(load, text, line, words):
    with pytest.raises(BadInput) as error:
        load(text)
    assert (f"team.yaml:{line}: " if line else "team.yaml: ") in str(error.value)
    assert words in str(error.value)


def test_oversized_input_is_refused(load):
    with pytest.raises(BadInput, match="larger than the limit"):
        load(GOOD + "#" * limits.FILE_BYTES)
    bomb = "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12))
    with pytest.raises(BadInput, match="more than the limit"):
        load(bomb)


def test_a_password_in_the_broker_url_is_refused_and_not_repeated(load):
    with pytest.raises(BadInput) as error:
        load(GOOD + "broker: mqtt://me:hunter2@localhost\n")
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n"),
        str.upper,
        lambda text: text.replace("0.001", "1e-3").replace("2000", "2e3"),
        lambda text: text.replace("2000", '"2000"').replace("3\n", "'3'\n") + "gossip:\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, save):
    clean = GOOD + "steps: 2000\noptimism: {scale: 0.001}\nmodel: {reward: known}\n"
    assert load(save(clean)) == load(clean)


def test_names_that_look_like_numbers_stay_as_written(load):
    assert load("env: lab:make\nagents: [007, 1.10]\ngraph: {edges: [[007, 1.10]]}").names == ["007", "1.10"]


def test_set_overrides_keys_and_reaches_into_short_forms(load):
    topology = load(GOOD + "Steps: 7\n", "steps=9", "env.options.noise=1e-2", "model.reward=known", "graph=star")
    assert (topology.steps, topology.model.reward, topology.graph.name) == (9, "known", "star")
    assert (topology.env.id, topology.env.options) == ("goal-collection", {"noise": 0.01})


@pytest.mark.parametrize("override", ["steps=-1", "model.rewrd=known", "steps", "agents.name=x", "seed=["])
def test_a_bad_override_is_blamed_and_not_the_file(load, override):
    with pytest.raises(BadInput) as error:
        load(GOOD + "steps: 7\n", override)
    assert f"--set {override}" in str(error.value)


@given(
    st.lists(
        st.sampled_from([*"[]{}:,-&*!?|'\"#%\n\n 1.", "env", "agents", "graph", "<<", "!!int ", "\xff"]), max_size=12
    )
)
def test_any_text_is_a_topology_or_bad_input(load, pieces):
    try:
        assert load(GOOD + "".join(pieces)).names
    except BadInput as error:
        assert "team.yaml" in str(error)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 9) | st.floats() | st.text(max_size=5) | st.just("agent_1"),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["name", "id", "x"]), inner, max_size=2)
    ),
    max_leaves=6,
)


@settings(max_examples=300)
@given(
    st.dictionaries(st.sampled_from([*keys(Topology), *Topology.model_fields, "env.options.gains"]), VALUES, max_size=2)
)
def test_any_value_of_any_key_gives_a_topology_or_bad_input(load, values):
    try:
        assert load(GOOD, *(f"{key}={json.dumps(value)}" for key, value in values.items())).names
    except BadInput as error:
        assert "team.yaml" in str(error)


def test_a_baseline_fixes_what_defines_it_and_keeps_the_rates_that_are_given(tmp_path):
    (tmp_path / "t.yaml").write_text("{env: goal-collection, agents: 2, graph: path, optimism: {scale: 3}}")
    central, free = (
        validate(TopologyFile(tmp_path / "t.yaml", [f"algorithm={a}", "policy.tau=1"])) for a in ("MB-MARL", "sac")
    )
    assert (central.optimism.scale, central.gossip.method, central.policy.rate) == (0, "tree", 3e-3)
    assert (free.policy.rate, free.policy.tau) == (3e-4, 1)
