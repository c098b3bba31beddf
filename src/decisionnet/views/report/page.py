"""Puts the report together: one file that needs nothing else."""

from __future__ import annotations

import base64
import hashlib
import html
from pathlib import Path

from decisionnet.phrases import plain
from decisionnet.questions.report.contents import WALK, ReportContents
from decisionnet.views.markup import tag, written
from decisionnet.views.report.method import show_method
from decisionnet.views.report.recommendation import recommendation
from decisionnet.views.report.sections import SECTIONS, search

_METHOD = "Method and assumptions"


def report_page(contents: ReportContents) -> str:
    """Return the whole report as HTML."""
    bodies = {}
    for title, section in SECTIONS.items():
        if body := "\n".join(filter(None, section(contents))):
            bodies[title] = body
    opening = recommendation(contents)
    chart = search(contents)
    bodies[_METHOD] = written(show_method, contents) + chart
    return _page(
        contents.net.name or "Decision report", opening, bodies, walks=WALK in contents.results
    )


def _page(title: str, opening: str, bodies: dict[str, str], *, walks: bool) -> str:
    style, script = (
        Path(__file__).with_name(name).read_text(encoding="utf-8")
        for name in ("page.css", "walk.js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # The browser is told to fetch nothing, and to run only the page's own script.
    allowed = (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src "
        f"'sha256-{digest}'"
    )
    anchors = {heading: heading.lower().replace(" ", "-") for heading in bodies}
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{allowed}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<title>{html.escape(plain(title))}</title>\n<link rel="icon" href="data:,">',
            f"<style>\n{style}</style>\n</head>\n<body>\n{tag('h1', title)}",
            f'<section id="recommendation">{tag("h2", "Recommendation")}\n{opening}</section>',
            "<nav>"
            + "".join(f'<a href="#{anchor}">{heading}</a>' for heading, anchor in anchors.items())
            + "</nav>",
            *[
                f'<section id="{anchors[h]}">{tag("h2", h)}\n{body}</section>'
                for h, body in bodies.items()
            ],
            f"<script>{script}</script>" if walks else "",
            "</body>\n</html>\n",
        ]
    )
