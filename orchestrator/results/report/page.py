"""What a page is made of, and writing it with its CSV and SVG files."""

import base64
import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from ogmarl.contract.names import slug
from ogmarl.errors import printable
from ogmarl.runtime.storage import write_atomically
from orchestrator.results.report.pictures import REPLAY_SECONDS

TEMPLATE = Path(__file__).with_name("page.html.j2")


@dataclass(frozen=True)
class Figure:
    name: str  # of its file
    svg: str
    caption: str = ""
    steps: int = 0  # of the episode, if it plays one


@dataclass(frozen=True)
class Panel:
    title: str
    text: str = ""
    table: Sequence[Mapping[str, object]] = ()
    figures: Sequence[Figure] = ()
    is_open: bool = True


def write_page(
    folder: Path, title: str, sections: Sequence[Panel], rows: Sequence[dict[str, Any]], warnings: Sequence[str] = ()
) -> Path:
    """`rows` are the numbers behind it."""
    numbers = _csv(rows)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"base64": lambda text: base64.b64encode(text.encode()).decode(), "slug": slug}
    environment.filters["printable"] = lambda value: printable(str(value))
    template = environment.from_string(TEMPLATE.read_text("utf-8"))
    html = template.render(title=title, sections=sections, warnings=warnings, csv=numbers, play=REPLAY_SECONDS)
    for figure in (figure for section in sections for figure in section.figures):
        write_atomically(folder / "report-figures" / f"{slug(figure.name)}.svg", figure.svg.encode())
    write_atomically(folder / "report.csv", numbers.encode())
    write_atomically(folder / "report.html", html.encode())
    return folder / "report.html"


def _csv(rows: Sequence[dict[str, Any]]) -> str:
    columns = list(dict.fromkeys(key for row in rows for key in row))
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_text, [columns, *(map(row.get, columns) for row in rows)]))
    return text.getvalue()


def _as_text(cells: Iterable[object]) -> list[object]:
    """A spreadsheet would run a cell that begins like a formula."""
    safe = [printable(cell) if isinstance(cell, str) else cell for cell in cells]
    return [f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell for cell in safe]
