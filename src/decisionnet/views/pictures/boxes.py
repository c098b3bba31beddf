"""Draws a diagram. Graphviz is told only the boxes' sizes, so it never reads users' text."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from decisionnet.formats.extras import require_extra
from decisionnet.views.pictures.diagram import (
    CHANCE,
    DECISION,
    FILLS,
    NOTE,
    VALUE,
    Arrow,
    Box,
    Diagram,
)
from decisionnet.views.pictures.style import FONT_SIZE, GREY, INK, NARROW, WIDE, width_of, wrapped

_LINE = 1.3 * FONT_SIZE
_MARGIN = 8
_GAP = 5
_INDENT = 20
_WIDEST_SIDEWAYS = 800
_TEXT_WIDTH = {CHANCE: 84, DECISION: 132, VALUE: 96, NOTE: 76}
_REMARK = "#57606A"


class _Sized(NamedTuple):
    box: Box
    text: str
    remark: str
    width: float
    height: float


def _sized(box: Box, wider: float = 1) -> _Sized:
    text = "\n".join(wrapped(line, wider * _TEXT_WIDTH[box.kind], 4) for line in box.lines)
    remark = wrapped(box.remark, _TEXT_WIDTH[box.kind] * 1.15) if box.remark else ""
    both = f"{text}\n{remark}".strip("\n")
    width = width_of(both)
    height = _LINE * (both.count("\n") + 1)
    if box.kind == CHANCE:
        return _Sized(box, text, remark, max(1.3 * width + 12, 46), 1.45 * height + 10)
    padding = {DECISION: 16, VALUE: 14 + height, NOTE: 4}[box.kind]
    return _Sized(box, text, remark, width + padding, height + (2 if box.kind == NOTE else 12))


class _Layout(NamedTuple):
    """In points. A route is Graphviz's: a tip marked "e,", if it has one, and then a spline."""

    width: float
    height: float
    centres: dict[Any, tuple[float, float]]
    routes: list[tuple[Arrow, str]]


def paint_diagram(diagram: Diagram, figure: Any, narrow: bool) -> None:
    sized: dict[Any, _Sized] = {number: _sized(box) for number, box in enumerate(diagram.boxes)}
    outline = narrow and diagram.is_tree
    for number, arrow in enumerate(diagram.arrows):
        if arrow.label:
            label = Box(NOTE, (", ".join(arrow.label),) if outline else arrow.label)
            sized[f"label{number}"] = _sized(label, 2 if outline else 1)
    layout = _as_outline(diagram, sized) if outline else _by_graphviz(diagram, sized, narrow)
    if layout.width > _WIDEST_SIDEWAYS and not diagram.is_tree:
        layout = min(layout, _by_graphviz(diagram, sized, not narrow), key=lambda each: each.width)
    width, height, centres, routes = layout
    across = max(width, 72 * NARROW - 2 * _MARGIN) if diagram.caption else width
    room = 0.96 * min(across, 72 * (NARROW if narrow else WIDE))
    caption = "\n".join(wrapped(line, room, 8) for line in diagram.caption)
    below = _LINE * (caption.count("\n") + 2) * bool(caption)
    figure.set_size_inches((across + 2 * _MARGIN) / 72, (height + below + 2 * _MARGIN) / 72)
    axes = figure.add_axes(
        (0, 0, 1, 1), xlim=(-_MARGIN, across + _MARGIN), ylim=(-below - _MARGIN, height + _MARGIN)
    )
    axes.set_axis_off()
    axes.text(0, -_LINE, caption, va="top", color=_REMARK, linespacing=1.3)
    for arrow, route in routes:
        _paint_arrow(axes, route, arrow)
    for name, each in sized.items():
        _paint_box(axes, each, *centres[name])


def _as_outline(diagram: Diagram, sized: dict[Any, _Sized]) -> _Layout:
    """Return a tree for a phone: each box on its own line, indented under its parent."""
    entering = {arrow.target: (number, arrow) for number, arrow in enumerate(diagram.arrows)}
    height = sum(each.height + _GAP for each in sized.values())
    lefts = {0: 0.0}
    centres = dict[Any, tuple[float, float]]()
    routes = []
    top = height
    for box in range(len(diagram.boxes)):
        number, arrow = entering.get(box, (0, None))
        lefts[box] = lefts[arrow.source] + _INDENT if arrow else 0.0
        for name in ([f"label{number}"] if arrow and arrow.label else []) + [box]:
            centres[name] = (lefts[box] + sized[name].width / 2, top - sized[name].height / 2)
            top -= sized[name].height + _GAP
        if arrow:
            x = lefts[arrow.source] + 7
            start = centres[arrow.source][1]
            end = centres[box][1]
            corners = [f"{x},{start}", *[f"{x},{end}"] * 4, *[f"{lefts[box] - 6},{end}"] * 2]
            routes.append((arrow, " ".join([f"e,{lefts[box]},{end}", *corners])))
    width = max(x + sized[name].width / 2 for name, (x, _) in centres.items())
    return _Layout(width, height, centres, routes)


def _hops(number: int, arrow: Arrow) -> list[tuple[Any, Any]]:
    """Add an arrow with its label.

    A label is a box of its own along the arrow, which keeps it clear of everything.
    """
    if not arrow.label:
        return [(arrow.source, arrow.target)]
    return [(arrow.source, f"label{number}"), (f"label{number}", arrow.target)]


def _by_graphviz(diagram: Diagram, sized: dict[Any, _Sized], down: bool) -> _Layout:
    graph = require_extra("pygraphviz", "pictures").AGraph(directed=True, strict=False)
    gap = 0.17 if len(sized) > len(diagram.boxes) else 0.36
    graph.graph_attr.update(
        rankdir="TB" if down else "LR", nodesep=0.16, ranksep=gap, nslimit=20, mclimit=2
    )
    for name, each in sized.items():
        shape = "ellipse" if each.box.kind == CHANCE else "box"
        graph.add_node(
            name,
            label="",
            shape=shape,
            fixedsize=True,
            width=each.width / 72,
            height=each.height / 72,
        )
    hops = [
        (hop, str(n), arrow) for n, arrow in enumerate(diagram.arrows) for hop in _hops(n, arrow)
    ]
    for hop, key, arrow in hops:
        graph.add_edge(
            *hop, key=key, arrowsize=0.7, dir="forward" if hop[1] == arrow.target else "none"
        )
    graph.layout("dot")
    *_, width, height = map(float, graph.graph_attr["bb"].split(","))
    centres: Any = {
        name: tuple(map(float, graph.get_node(name).attr["pos"].split(","))) for name in sized
    }
    routes = [(arrow, graph.get_edge(*hop, key=key).attr["pos"]) for hop, key, arrow in hops]
    return _Layout(width, height, centres, routes)


def _paint_arrow(axes: Any, spline: str, arrow: Arrow) -> None:
    from matplotlib.patches import PathPatch, Polygon
    from matplotlib.path import Path

    parts = spline.replace("\\\n", "").split()
    colour = arrow.colour or _REMARK
    points = np.array([part.split(",") for part in parts if part[0] not in "es"], dtype=float)
    path = Path(points, [Path.MOVETO, *[Path.CURVE4] * (len(points) - 1)])
    axes.add_patch(
        PathPatch(
            path,
            fill=False,
            color=colour,
            linestyle=arrow.style,
            linewidth=1.6 if arrow.colour else 1,
        )
    )
    for tip in (np.array(part.split(",")[1:], dtype=float) for part in parts if part[0] == "e"):
        side = 0.38 * (tip - points[-1])[::-1] * [1, -1]
        axes.add_patch(
            Polygon([tip, points[-1] + side, points[-1] - side], color=colour, linewidth=0.6)
        )


def _paint_box(axes: Any, sized: _Sized, x: float, y: float) -> None:
    from matplotlib.patches import Ellipse, Polygon

    box, text, remark, width, height = sized
    look: dict[str, Any] = {
        "facecolor": "white" if box.faded else FILLS[box.kind],
        "edgecolor": box.outline or (GREY if box.faded else INK),
        "linestyle": "dashed" if box.faded else "solid",
        "linewidth": 2.4 if box.outline else 1,
        "zorder": 2,
    }
    if box.kind == CHANCE:
        axes.add_patch(Ellipse((x, y), width, height, **look))
    elif box.kind != NOTE:
        inner = width - min(height, 24) * (box.kind == VALUE)
        corners = [
            (-width, 0),
            (-inner, height),
            (inner, height),
            (width, 0),
            (inner, -height),
            (-inner, -height),
        ]
        axes.add_patch(Polygon(np.array(corners) / 2 + (x, y), **look))
    lines = [(line, _REMARK if box.faded else INK) for line in text.split("\n") if text]
    lines += [(line, _REMARK) for line in remark.split("\n") if remark]
    for place, (line, colour) in enumerate(lines):
        height = y + _LINE * ((len(lines) - 1) / 2 - place) - 0.35 * FONT_SIZE
        axes.text(x, height, line, ha="center", va="baseline", color=colour)
