import re
import typing
from pathlib import Path

import pytest

from ogmarl.topology.schema import Section, Topology
from ogmarl.topology.source import Source
from ogmarl.topology.validate import validate

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
TOPOLOGIES = [block for page in PAGES for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)]
TOPOLOGIES += [path.read_text() for path in [ROOT / "topology.yaml", *ROOT.glob("orchestrator/examples/*/*.yaml")]]


@pytest.mark.parametrize("text", TOPOLOGIES, ids=range(len(TOPOLOGIES)))
def test_every_topology_in_the_docs_and_examples_is_valid(text, tmp_path):
    (tmp_path / "t.yaml").write_text(text)
    assert validate(Source(tmp_path / "t.yaml")).names


def keys(section, prefix=""):
    for name, field in section.model_fields.items():
        listed = typing.get_origin(field.annotation) is list
        inner = typing.get_args(field.annotation)[0] if listed else field.annotation
        if isinstance(inner, type) and issubclass(inner, Section):
            yield from keys(inner, f"{name}{'[]' * listed}.")
        else:
            yield prefix + name


def test_the_page_on_topologies_lists_exactly_the_schemas_keys():
    table = (ROOT / "docs/topology.md").read_text().split("## ")[1]
    assert set(re.findall(r"^\| `(\S+)`", table, re.MULTILINE)) == {"agents", *keys(Topology)}
