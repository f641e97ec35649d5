"""The kinds of picture: curves, stacked bars, a graph, and an episode."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

import networkx as nx

from ogmarl.contract.graph import Network
from ogmarl.contract.replay import Replay
from orchestrator.results.estimate import Estimate
from orchestrator.results.report.canvas import INK, LEFT, RIGHT, TOP, WIDTH, Axis, Canvas, Scale, pen, shortened

Curves = Mapping[str, Mapping[float, Estimate]]
NO_GUIDES: Curves = {}
MOST_POINTS = 300
GUIDE = {"stroke": INK, "stroke_dasharray": "4 4"}
LABELLED_NODES = 16
REPLAY_SECONDS = 8


def curves(title: str, lines: Curves, across: Axis, up: Axis, guides: Curves = NO_GUIDES) -> str:
    """Means as lines and intervals as bands. `guides` are dashed, for reference."""
    points = [point for line in (*lines.values(), *guides.values()) for point in line.items()]
    means = [estimate.mean for _, estimate in points]
    # With two or three seeds an interval can dwarf the curves, so bands widen the view only so far.
    reach = 0 if up.log else (max(means) - min(means)) / 4
    widened = [y.mean + sign * min(y.margin, reach) for _, y in points for sign in (-1, 1)]
    canvas = Canvas(title, 240)
    x, y = Scale(across, (at for at, _ in points), (LEFT, RIGHT)), Scale(up, widened, (canvas.bottom, TOP))
    canvas.axes(x, y)
    styled = [(label, line, pen(i)) for i, (label, line) in enumerate(lines.items()) if line]
    styled += [(label, line, GUIDE) for label, line in guides.items()]
    for _, line, stroke in styled:
        kept = list(line.items())[:: -(1 + len(line) // MOST_POINTS)]
        if any(value.margin for _, value in kept):
            low, high = ([(x(at), y(value.mean + sign * value.margin)) for at, value in kept] for sign in (-1, 1))
            canvas.line(low + high[::-1], fill=stroke["stroke"], fill_opacity=0.15)
        canvas.line([(x(at), y(value.mean)) for at, value in kept], stroke_width=1 if stroke is GUIDE else 2, **stroke)
        if stroke is not GUIDE:
            canvas.add("circle", cx=x(kept[0][0]), cy=y(kept[0][1].mean), r=2.5, fill=stroke["stroke"])
    canvas.legend([(label, stroke) for label, _, stroke in styled])
    return canvas.svg()


def bars(title: str, stacks: Mapping[str, Sequence[float]], parts: Sequence[str], unit: str) -> str:
    canvas = Canvas(title, TOP + 36 * len(stacks))
    x = Scale(Axis(unit), [0, *map(sum, stacks.values())], (LEFT / 2, RIGHT), margin=0)
    canvas.axes(x, None)
    for row, (label, values) in enumerate(stacks.items()):
        canvas.text(x(0), TOP + 36 * row + 12, shortened(label, 54), "start")
        for i, (value, end) in enumerate(zip(values, accumulate(values), strict=True)):
            middle = TOP + 36 * row + 24
            canvas.line([(x(end - value), middle), (x(end), middle)], stroke_width=14, **pen(i))
    canvas.legend([(part, pen(i)) for i, part in enumerate(parts)])
    return canvas.svg()


def graph(title: str, network: Network) -> str:
    """A small graph has its names, and its weights on the edges and in the nodes."""
    canvas, count = Canvas(title, 300), len(network.names)
    is_small = count <= LABELLED_NODES
    places = (nx.circular_layout if is_small or count > 256 else nx.kamada_kawai_layout)(network.graph)
    at = {node: (round(WIDTH / 2 + 135 * x, 1), round(160 - 108 * y, 1)) for node, (x, y) in places.items()}
    edges = list(network.graph.edges)
    for a, b in edges[:5000]:
        canvas.line([at[a], at[b]], stroke="#999")
    halo = {"stroke": "white", "stroke_width": 4, "paint_order": "stroke"}
    for a, b in edges if len(edges) <= LABELLED_NODES else []:
        canvas.text((at[a][0] + at[b][0]) / 2, (at[a][1] + at[b][1]) / 2 + 4, f"{network.weights[a, b]:.2f}", **halo)
    for node, (x, y) in at.items():
        disc = canvas.add("circle", cx=x, cy=y, r=15 if is_small else 3, fill="#cfe6f5", **pen(0))
        canvas.add("title", network.names[node], disc)
        if is_small:
            canvas.text(x, y + 4, f"{network.weights[node, node]:.2f}", font_size=11)
            canvas.text(x, y + 28, shortened(network.names[node], 18), **halo)
    return canvas.svg()


def episode(title: str, replay: Replay, frame: int | None = None) -> str:
    """It plays by itself, or stands at `frame`."""
    scenery = replay.scenery
    across, up = zip(*scenery.corners or [point for track in replay.tracks.values() for point in track], strict=True)
    shape = (up[1] - up[0]) / (across[1] - across[0]) if scenery.corners else 0.75
    canvas = Canvas(title, TOP + round((RIGHT - LEFT) * max(shape, 0.35)))
    x = Scale(Axis(scenery.axes[0]), across, (LEFT, RIGHT))
    y = Scale(Axis(scenery.axes[1]), up, (canvas.bottom, TOP))
    canvas.axes(x, y)
    for ends in scenery.lines:
        canvas.line([(x(a), y(b)) for a, b in ends], stroke="#777")
    for a, b, radius, label in scenery.discs:
        size = round(x(a + radius) - x(a), 1)
        canvas.add("circle", cx=x(a), cy=y(b), r=size, fill="#f6e7a8", stroke="#b99a1d")
        canvas.text(x(a), y(b) - size - 4, label, font_size=11)
    for i, track in enumerate(replay.tracks.values()):
        pixels = [(x(a), y(b)) for a, b in track[: None if frame is None else frame % len(track) + 1]]
        canvas.line(pixels, stroke_opacity=0.5, stroke_width=1.5, **pen(i))
        body = canvas.add("circle", cx=pixels[-1][0], cy=pixels[-1][1], r=5, fill=pen(i)["stroke"], stroke="white")
        for name, values in zip(("cx", "cy"), zip(*pixels, strict=True), strict=True) if frame is None else ():
            timing = {"dur": f"{REPLAY_SECONDS}s", "repeatCount": "indefinite"}
            canvas.add("animate", "", body, attributeName=name, values=";".join(f"{v:g}" for v in values), **timing)
    canvas.legend([(name, pen(i)) for i, name in enumerate(replay.tracks)])
    return canvas.svg()
