"""A topology file as plain data that remembers its lines, with `--set` applied."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode

from ogmarl import limits
from ogmarl.contract.topology import Env, Graph, Location, Topology, numbered
from ogmarl.errors import BadInput

TOO_DEEP = f"nested more than {limits.NESTING} levels deep"
TEXT = "tag:yaml.org,2002:str"  # an agent called 007 is not agent 7


def _parser() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = limits.NESTING
    return yaml


def _folded(location: Location) -> Location:
    return tuple(part.lower() if isinstance(part, str) else part for part in location)


def _is_name(location: Location) -> bool:
    return len(location) > 1 and (location[0] == "agents" or location[:2] == ("graph", "edges"))


def split_values(text: str, place: str) -> list[str]:
    """Values between commas, as they were typed. One may be a list or a mapping, with commas of its own."""
    listed = f"[{text}]"
    try:
        root = _parser().compose(listed)
    except YAMLError:
        root = None
    if not isinstance(root, SequenceNode):
        raise BadInput(f"{place}: expected YAML values between commas")
    return list(dict.fromkeys(listed[item.start_mark.index : item.end_mark.index] for item in root.value))


class TopologyFile:
    def __init__(self, path: Path, overrides: Sequence[str] = (), varied: Sequence[str] = ()) -> None:
        self.path = path
        self._places: dict[Location, str] = {}
        self._values = 0
        try:
            with path.open("rb") as file:
                text = file.read(limits.FILE_BYTES + 1)
        except FileNotFoundError:
            raise BadInput(f"{path}: no such file; `orchestrator init` writes a topology") from None
        except OSError as error:
            raise BadInput(f"{path}: {error.strerror}") from None
        if len(text) > limits.FILE_BYTES:
            raise BadInput(f"{path}: larger than the limit of {limits.FILE_BYTES >> 20} MiB")
        self.data = self._parse(text, (), None)
        if not isinstance(self.data, dict):
            found = "is empty" if self.data is None else "is not a mapping of keys to values"
            raise BadInput(f"{path}:1: the file {found}; a topology needs env, agents and graph")
        for flag, given in (("--set", overrides), ("--vary", varied)):
            for override in given:
                self._override(flag, override)

    @classmethod
    def of(cls, topology: Topology, project: Path) -> TopologyFile:
        """As if it lay in the folder `project`. Agents that are only numbered stand for a count."""
        file = cls.__new__(cls)
        file.path, file.data = project / "topology.yaml", topology.model_dump(exclude_unset=True)
        file._places = {(): "the topology"}
        if file.data["agents"] == [{"name": name} for name in numbered(len(topology.agents))]:
            file.data["agents"] = len(topology.agents)
        return file

    def error(self, location: Location, message: str) -> BadInput:
        """Names the file, line and key."""
        folded = _folded(location)
        known = next((folded[:n] for n in range(len(folded), 0, -1) if folded[:n] in self._places), ())
        if location[-1:] in (("id",), ("name",)) and known == folded[:-1] and "missing" not in message:
            location = location[:-1]  # a short form, in which the user wrote no such key
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
        return BadInput(f"{self._places.get(known, f'{self.path}:1')}: {key}{key and ': '}{message}")

    def _parse(self, text: bytes | str, location: Location, place: str | None) -> Any:
        yaml = _parser()
        try:
            root = yaml.compose(text)
            if root is None:
                return None
            self._survey(root, location, place)
            return yaml.constructor.construct_document(root)
        except MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            cause = ", ".join(filter(None, [error.context, error.problem]))
            cause = TOO_DEEP if isinstance(error, MaxDepthExceededError) else cause
            hint = " (indent with spaces, not tabs)" if "'\\t'" in cause else ""
            hint += " (the file holds a no-break space)" * (isinstance(text, bytes) and b"\xc2\xa0" in text)
            raise BadInput(f"{place or f'{self.path}:{line}'}: {cause}{hint}") from None
        except (YAMLError, ValueError, TypeError, LookupError, OverflowError, AssertionError) as error:
            raise BadInput(f"{place or self.path}: not YAML in UTF-8: {str(error).partition(chr(10))[0]}") from None

    def _survey(self, node: Any, location: Location, place: str | None) -> None:
        """Record each key's line, and refuse what is too large or could be misread."""
        self._values += 1
        self._places.setdefault(_folded(location), place or f"{self.path}:{node.start_mark.line + 1}")
        if self._values > limits.VALUES:
            raise self.error(location[:1], f"more than the limit of {limits.VALUES:,} values")
        if len(location) > limits.NESTING:
            raise self.error(location[:1], TOO_DEEP)
        if isinstance(node, SequenceNode):
            for i, item in enumerate(node.value):
                self._survey(item, (*location, i), place)
        elif isinstance(node, MappingNode):
            seen = set()
            for key, value in node.value:
                if not isinstance(key, ScalarNode):
                    raise self.error(location, "a key must be a plain name")
                inner = (*location, key.value)
                self._places[_folded(inner)] = place or f"{self.path}:{key.start_mark.line + 1}"
                if key.value in seen:
                    raise self.error(inner, "duplicate key")
                seen.add(key.value)
                if _folded(location) == ("model", "moves"):
                    key.tag = TEXT
                self._survey(value, inner, place)
        elif _is_name(_folded(location)) and node.tag.endswith((":int", ":float", ":bool", ":timestamp")):
            node.tag = TEXT
        elif node.tag.endswith(":float") and math.isnan(_parser().constructor.construct_yaml_float(node)):
            raise self.error(location, "NaN is not allowed")
        elif "options" in _folded(location) and not node.style and node.value.lower() in ("yes", "no", "on", "off"):
            raise self.error(location, f"{node.value} is ambiguous; write true or false, or quote it for text")

    def _override(self, flag: str, override: str) -> None:
        key, equals, text = override.partition("=")
        location, place = tuple(key.strip().split(".")), f"{self.path}: {flag} {override}"
        if not equals or not all(location):
            raise BadInput(f"{flag} {override}: expected key=value, such as model.reward=known")
        folded = _folded(location)
        self._places = {at: where for at, where in self._places.items() if at[: len(folded)] != folded}
        self._places |= {folded[:n]: place for n in range(1, len(folded) + 1) if folded[:n] not in self._places}
        value, section = self._parse(text, location, place), self.data
        for depth, part in enumerate(location):
            if "options" not in folded[:depth]:
                part = next((key for key in section if str(key).lower() == part.lower()), part)
            if depth == len(location) - 1:
                section[part] = value
                break
            inner = {} if section.get(part) is None else section[part]
            if depth == 0 and isinstance(inner, str) and folded[0] in ("env", "graph"):
                inner = (Env if folded[0] == "env" else Graph).expand(inner)
            if not isinstance(inner, dict):
                raise BadInput(f"{place}: {part} holds no keys; set it as a whole")
            section[part] = section = dict(inner)  # a copy, since YAML aliases share their values
