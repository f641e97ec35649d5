"""An SVG picture with axes and a legend. Text is escaped by the XML library."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from textwrap import wrap
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from ogmarl.errors import printable

WIDTH, LEFT, RIGHT, TOP = 420, 62, 404, 34
INK, FAINT = "#222", "#e4e4e4"
# After Okabe and Ito.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#7f7f7f")
DASHES = ("none", "6 3", "2 2", "8 2 2 2")
LEGEND_ENTRIES = 32


def pen(index: int) -> dict[str, str]:
    return {"stroke": COLOURS[index % len(COLOURS)], "stroke_dasharray": DASHES[index // len(COLOURS) % len(DASHES)]}


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"


@dataclass(frozen=True)
class Axis:
    label: str
    log: bool = False
    includes: tuple[float, ...] = ()


class Scale:
    """From values to pixels, with round ticks. A value outside is drawn at the edge."""

    def __init__(self, axis: Axis, values: Iterable[float], pixels: tuple[float, float], margin: float = 0.04) -> None:
        self.axis, self._pixels = axis, pixels
        places = [self._place(value) for value in (*values, *axis.includes)]
        low, high = min(places), max(places)
        room = margin * (high - low) if high - low > 1e-9 * abs(high) else abs(high) / 10 or 1
        room = max(room, 1 - (high - low) / 2) if axis.log else room  # at least two powers of ten
        self._low, self._high = low - room, high + room

    def __call__(self, value: float) -> float:
        share = min(max((self._place(value) - self._low) / (self._high - self._low), 0), 1)
        return round(self._pixels[0] + share * (self._pixels[1] - self._pixels[0]), 1)

    def ticks(self) -> list[float]:
        if self.axis.log:
            return [10.0**power for power in _round_numbers(self._low, self._high, least=1)]
        return _round_numbers(self._low, self._high)

    def _place(self, value: float) -> float:
        return math.log10(max(value, 1e-17)) if self.axis.log else value


def _round_numbers(low: float, high: float, least: float = 0) -> list[float]:
    rough = max((high - low) / 6, least)
    step = next(size for factor in (1, 2, 5, 10) if (size := factor * 10 ** math.floor(math.log10(rough))) >= rough)
    return [i * step for i in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _written(tick: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(tick) < 1e12:
            return f"{tick / size:g}{suffix}"
    return f"{tick:g}".replace("e-0", "e-")


class Canvas:
    def __init__(self, title: str, bottom: float) -> None:
        """What is drawn ends at `bottom`. Labels and the legend go below."""
        self.bottom = self._height = bottom
        self.root = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "role": "img", "font-size": "12"})
        self.root.set("font-family", "system-ui, sans-serif")
        self.add("title", title)
        self.add("rect", width="100%", height="100%", fill="white")
        self.text(10, 20, shortened(title, 54), "start", font_weight="bold", font_size=13)

    def add(self, tag: str, text: str = "", parent: Element | None = None, /, **attributes: Any) -> Element:
        names = {key.replace("_", "-"): str(value) for key, value in attributes.items()}
        element = SubElement(self.root if parent is None else parent, tag, names)
        element.text = printable(text)
        return element

    def text(self, x: float, y: float, text: str, anchor: str = "middle", /, **attributes: Any) -> None:
        self.add("text", text, x=x, y=y, text_anchor=anchor, fill=INK, **attributes)

    def line(self, points: Iterable[tuple[float, float]], **attributes: Any) -> None:
        self.add("polyline", points=" ".join(f"{x:g},{y:g}" for x, y in points), **{"fill": "none"} | attributes)

    def axes(self, across: Scale, up: Scale | None) -> None:
        for tick in across.ticks():
            self.line([(across(tick), TOP), (across(tick), self.bottom)], stroke=FAINT)
            self.text(across(tick), self.bottom + 15, _written(tick), font_size=11)
        self.text((LEFT + RIGHT) / 2, self.bottom + 31, across.axis.label)
        self._height += 36
        if up:
            for tick in up.ticks():
                self.line([(LEFT, up(tick)), (RIGHT, up(tick))], stroke=FAINT)
                self.text(LEFT - 4, up(tick) + 4, _written(tick), "end", font_size=11)
            self.text(-(TOP + self.bottom) / 2, 13, up.axis.label, transform="rotate(-90)")

    def legend(self, entries: list[tuple[str, dict[str, str]]]) -> None:
        """Labels with their pens, flowing like words."""
        x = math.inf
        for label, stroke in entries[:LEGEND_ENTRIES]:
            lines = wrap(shortened(label, 160), 54) or [""]
            width = 32 + 6.6 * len(lines[0])
            if x + width > WIDTH or len(lines) > 1:
                x, self._height = 14, self._height + 16
            self.line([(x, self._height - 4), (x + 18, self._height - 4)], stroke_width=3, **stroke)
            for i, line in enumerate(lines):
                self._height += 14 * (i > 0)
                self.text(x + 23, self._height, line, "start")
            x += width if len(lines) == 1 else WIDTH

    def svg(self) -> str:
        self.root.set("viewBox", f"0 0 {WIDTH} {self._height + 8:g}")
        return tostring(self.root, "unicode")
