"""Boxes and arrows, before they are placed, and as DOT or Mermaid text."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from decisionnet.phrases import plain

CHANCE = "chance"
DECISION = "decision"
VALUE = "value"
NOTE = "note"
FILLS = {CHANCE: "#FDF1D6", DECISION: "#DCEEF9", VALUE: "#D9F1EA", NOTE: "#FFFFFF"}
_DOT_SHAPES = {CHANCE: "ellipse", DECISION: "box", VALUE: "hexagon", NOTE: "plaintext"}
_MERMAID_SHAPES = {
    CHANCE: ("([", "])"),
    DECISION: ("[", "]"),
    VALUE: ("{{", "}}"),
    NOTE: (">", "]"),
}


class Box(NamedTuple):
    """``remark`` is smaller text below the lines, and ``outline`` a colour that marks it out."""

    kind: str
    lines: tuple[str, ...]
    remark: str = ""
    faded: bool = False
    outline: str | None = None


class Arrow(NamedTuple):
    """Between the boxes with these numbers. ``style`` is solid, dashed or dotted."""

    source: int
    target: int
    label: tuple[str, ...] = ()
    style: str = "solid"
    colour: str | None = None


@dataclass
class Diagram:
    """``caption`` says how to read it. A tree's boxes are listed depth first."""

    boxes: list[Box] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)
    caption: list[str] = field(default_factory=list)
    is_tree: bool = False

    def add(self, box: Box) -> int:
        self.boxes.append(box)
        return len(self.boxes) - 1

    def dot(self) -> str:
        lines = ["digraph {", "  rankdir=LR;", '  node [style=filled, fontname="sans-serif"];']
        for number, box in enumerate(self.boxes):
            look = f'shape={_DOT_SHAPES[box.kind]}, fillcolor="{FILLS[box.kind]}"'
            if box.faded:
                look += ", style=dashed"
            if box.outline:
                look += f', color="{box.outline}"'
            lines.append(f"  n{number} [label={_dot_text(*box.lines, box.remark)}, {look}];")
        for arrow in self.arrows:
            look = f"style={arrow.style}" + (f', color="{arrow.colour}"' if arrow.colour else "")
            if arrow.label:
                look += f", label={_dot_text(*arrow.label)}"
            lines.append(f"  n{arrow.source} -> n{arrow.target} [{look}];")
        return "\n".join(
            [*lines, *([f"  label={_dot_text(*self.caption)};"] if self.caption else []), "}\n"]
        )

    def mermaid(self) -> str:
        lines = ["flowchart LR"]
        for number, box in enumerate(self.boxes):
            opening, closing = _MERMAID_SHAPES[box.kind]
            lines.append(
                f"  n{number}{opening}{_mermaid_text(*box.lines, box.remark)}{closing}:::{box.kind}"
            )
        for arrow in self.arrows:
            words = arrow.label or (("removable",) if arrow.style == "dotted" else ())
            label = f"|{_mermaid_text(*words)}|" if words else ""
            lines.append(
                f"  n{arrow.source} {'-->' if arrow.style == 'solid' else '-.->'}{label} "
                f"n{arrow.target}"
            )
        return "\n".join(
            [
                *lines,
                *[f"  classDef {kind} fill:{fill},color:#000" for kind, fill in FILLS.items()],
                "",
            ]
        )


def _dot_text(*lines: str) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(plain(line).translate(escapes) for line in lines if line) + '"'


def _mermaid_text(*lines: str) -> str:
    coded = (
        "".join(c if c.isalnum() or c in " ,." else f"#{ord(c)};" for c in plain(line))
        for line in lines
        if line
    )
    return '"' + "<br>".join(coded) + '"'
