import json
import re
import shlex
import shutil
from importlib.metadata import entry_points
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import typer
from ruamel.yaml import YAML
from typer.testing import CliRunner

from benchmarks.__main__ import CASES, GROUPS
from ogmarl.contract.topology import Topology
from ogmarl.usercode.topology_file import TopologyFile
from ogmarl.usercode.validation import validate
from orchestrator.cli import EXAMPLES
from tests.support.teams import keys

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text() for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
TEXT = "\n".join(PAGES.values())
APPS = {name: entry_points(group="console_scripts")[name].load() for name in ("orchestrator", "agent", "env-server")}


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TEXT, re.DOTALL)


TOPOLOGIES = blocks("yaml") + [path.read_text() for path in [ROOT / "topology.yaml", *EXAMPLES.glob("*/*.yaml")]]
SCHEMA = json.loads(CliRunner().invoke(APPS["orchestrator"], "schema").output)


@pytest.mark.parametrize("text", TOPOLOGIES, ids=range(len(TOPOLOGIES)))
def test_every_topology_is_valid_and_fits_the_json_schema(text, tmp_path):
    (tmp_path / "t.yaml").write_text(text)
    jsonschema.validate(json.loads(validate(TopologyFile(tmp_path / "t.yaml")).model_dump_json()), SCHEMA)
    jsonschema.validate(YAML(typ="safe").load(text), SCHEMA)


@pytest.mark.parametrize(
    "wrong", [{"stpes": 1}, {"graph": "ring"}, {"agents": [{}]}, {"policy": {"width": 1}}], ids=str
)
def test_the_json_schema_refuses_what_is_wrong(wrong):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"env": "goal-collection", "agents": 2, "graph": "path"} | wrong, SCHEMA)


def test_the_page_on_topologies_lists_exactly_the_schemas_keys():
    table = PAGES[ROOT / "docs/topology.md"].split("## ")[1]
    assert set(re.findall(r"^\| `(\S+)`", table, re.MULTILINE)) == {"agents", *keys(Topology)}


def test_whole_commands_parse_and_mentions_name_real_commands_and_options():
    commands = {name: typer.main.get_command(app).commands for name, app in APPS.items()}
    lines = [shlex.split(line, comments=True) for block in blocks("sh") for line in block.splitlines()]
    for program, verb, *arguments in (line for line in lines if line[0] in APPS):
        commands[program][verb].make_context(verb, arguments)
    mentions = re.findall(rf"[`\"/]({'|'.join(APPS)}) (\w+)([^`\"\n]*)", TEXT)
    for program, verb, rest in mentions:
        options = {option for parameter in commands[program][verb].params for option in parameter.opts}
        assert set(re.findall(r"--[\w-]+", rest)) <= options
    assert all(verb in PAGES[ROOT / "docs/runs.md"] for each in commands.values() for verb in each)
    assert set(re.findall(r"orchestrator init ([a-z-]+)", TEXT)) <= {example.name for example in EXAMPLES.iterdir()}
    targets = set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    assert set(re.findall(r"(?:^|`)make ([\w-]+)(?:`|$| +#| [A-Z])", TEXT, re.MULTILINE)) <= targets
    named = " ".join(re.findall(r"python -m benchmarks((?: [a-z][\w-]*)+)", TEXT)).split()
    assert named
    assert set(named) <= {*CASES, *GROUPS}


@pytest.mark.parametrize("code", [code for code in blocks("python") if "load_policy" in code], ids=lambda _: "")
def test_the_ways_to_load_a_policy_work(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, stored in (("demo", "local-finished"), ("game", "game-finished")):
        shutil.copytree(ROOT / "tests/stored_runs/format-1/runs" / stored, f"runs/{name}")
    exec(code, names := {"observation": np.zeros(2), "state": np.zeros(2), "episode": 3})
    assert np.isfinite(names["action"]).all()


def test_the_contributors_task_is_one():
    exec(next(code for code in blocks("python") if "Task(" in code), names := {})
    assert names["TASK"].make(2, 0).possible_agents == ["agent_0", "agent_1"]


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for path, heading in re.findall(r'(?:\]\(|src=")([\w./-]*)(?:#([\w-]+))?[)"]', text):
            target = (page.parent / path).resolve() if path else page
            assert target.exists(), (page, path)
            titles = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            assert heading in ["", *(re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles)], page
