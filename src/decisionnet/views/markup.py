"""HTML from text and tables. Everything that users wrote passes through ``escaped``."""

from __future__ import annotations

import html
from collections.abc import Callable, Iterable

from decisionnet.phrases import plain
from decisionnet.views.page import Block, Table, collected

_CHARACTERS_ON_A_PHONE = 38
_CHARACTERS_ON_A_PAGE = 100


def escaped(text: object) -> str:
    # Notebooks read $...$ as mathematics, unless each sign is in an element of its own.
    return html.escape(plain(str(text))).replace("$", "<span>$</span>")


def tag(name: str, text: object, style: str | None = None) -> str:
    return f"<{name}{f' class={style!r}' if style else ''}>{escaped(text)}</{name}>"


def written(show: Callable[..., None], *arguments: object, **options: object) -> str:
    """Return what a function of ``views.text`` says, as HTML."""
    with collected() as blocks:
        show(*arguments, **options)
    return as_html(blocks)


def as_html(blocks: Iterable[Block]) -> str:
    return "\n".join(
        _table(block)
        if isinstance(block, Table)
        else tag("h4", block.text)
        if block.style == "bold"
        else tag("p", block.text, block.style)
        for block in blocks
    )


def _table(table: Table) -> str:
    """On a phone, each row of a wide table becomes a card whose cells carry their titles."""
    shown = [
        i
        for i in range(len(table.columns))
        if table.columns[i] or any(row[i] for row in table.rows)
    ]
    styles = ["number" if i in table.right else "chosen" if i in table.bold else "" for i in shown]
    titles = [table.columns[i] for i in shown]
    labels = [html.escape(plain(title)) for title in titles]
    widths = [
        max(map(len, [*table.columns[i].split(), *[row[i][:14] for row in table.rows], ""])) + 2
        for i in shown
    ]
    width = (
        "widest"
        if sum(widths) > _CHARACTERS_ON_A_PAGE
        else "wide"
        if sum(widths) > _CHARACTERS_ON_A_PHONE
        else ""
    )
    body = [
        "".join(
            f'<td class="{style}" data-title="{label}">{escaped(row[i])}</td>'
            for i, style, label in zip(shown, styles, labels, strict=True)
        )
        for row in table.rows
    ]
    head = "".join(map(tag, ["th"] * len(shown), titles, styles))
    rows = "".join(f"<tr>{cells}</tr>" for cells in body)
    inside = f"<thead><tr>{head}</tr></thead><tbody>{rows}</tbody>"
    return f'<div class="scroll {width}"><table>{inside}</table></div>'
