"""Puts the report together: one file that needs nothing else."""

from __future__ import annotations

import base64
import hashlib
import html
import warnings
from pathlib import Path

from decisionnet.chunks import Counter
from decisionnet.errors import ModelError
from decisionnet.formats.storage import FilePath, write_atomically
from decisionnet.model.findings import Given
from decisionnet.model.network import Network, require_network
from decisionnet.phrases import plain
from decisionnet.views.markup import tag, written
from decisionnet.views.report.dossier import Dossier
from decisionnet.views.report.method import show_method
from decisionnet.views.report.recommendation import recommendation
from decisionnet.views.report.sections import SECTIONS, search

SECONDS_FOR_EACH_PART = 20.0
_METHOD = "Method and assumptions"


def report(
    net: Network,
    path: FilePath | None = None,
    *,
    given: Given | None = None,
    draws: int | None = None,
    seed: int = 0,
    time_limit: float | None = None,
    max_memory: float | None = None,
    progress: Counter | None = None,
) -> str:
    """One HTML page for the person who decides. It is also saved, if there is a ``path``.

    ``time_limit`` is for each part, and by default 20 seconds. A part that would take longer says
    so in the page and in a warning, and the rest still appears.
    """
    require_network(net)
    if path is not None and (
        Path(path).suffix.lower() not in (".html", ".htm") or not Path(path).parent.is_dir()
    ):
        raise ModelError("a report's name must end with .html, and its folder must be there.")
    seconds = SECONDS_FOR_EACH_PART if time_limit is None else time_limit
    dossier, bodies = Dossier(net, given, seconds, max_memory, draws, seed), {}
    for done, (title, section) in enumerate(SECTIONS.items(), 1):
        if body := "\n".join(section(dossier)):
            bodies[title] = body
        if progress:
            progress(done, len(SECTIONS))
    opening, chart = recommendation(dossier), search(dossier)
    bodies[_METHOD] = written(show_method, dossier) + chart
    page = _page(net.name or "Decision report", opening, bodies, "walk" in dossier.results)
    if path is not None:
        write_atomically(path, page.encode())
    for part, reason in dossier.left_out.items():
        warnings.warn(f"The report leaves out the {part}, since {reason}", stacklevel=2)
    return page


def _page(title: str, opening: str, bodies: dict[str, str], walks: bool) -> str:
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
            f"<script>{script}</script>" * walks,
            "</body>\n</html>\n",
        ]
    )
