"""The report's sections. Each gives pieces of HTML, and none if it does not apply to the model."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from decisionnet.budget import running_budget
from decisionnet.model.network import Network
from decisionnet.phrases import names
from decisionnet.questions.economics.results import (
    CostEffectiveness,
)
from decisionnet.questions.report.contents import (
    BY_DECISION,
    BY_STAGE,
    DERIVATIVES,
    INFORMATION,
    RISK,
    SENSITIVITY,
    STRATEGIES,
    TOTALS,
    TREE,
    UNCERTAINTY,
    WALK,
    ReportContents,
)
from decisionnet.questions.risk_profile import RiskProfile
from decisionnet.questions.sensitivity.derivatives import Derivatives
from decisionnet.questions.sensitivity.results import Tornado
from decisionnet.questions.uncertainty.results import Uncertainty
from decisionnet.views.markup import tag, written
from decisionnet.views.pictures.catalogue import picture_of
from decisionnet.views.report.walk import walk_data
from decisionnet.views.text.information import show_table
from decisionnet.views.text.policy import show_policy, total_name
from decisionnet.views.text.risk import show_profile
from decisionnet.views.text.sensitivity import SHOWS
from decisionnet.views.text.stages import show_totals
from decisionnet.views.text.strategies import show_strategies
from decisionnet.views.text.uncertainty import show_uncertainty

Pieces = Iterator[str]
_MOST_SWEEPS = 3
_MOST_RULE_ROWS = 200
_MOST_ROWS_UNFOLDED = 40
_MOST_NODES = 36
# Pictures shrink to this share of their size, and then scroll.
_SMALLEST = 0.7
_POINTS_ACROSS = {"phone": 255, "page": 600}


def _part(contents: ReportContents, name: str, show: Callable[[Any], str]) -> str:
    """Return a part as HTML, or why it is left out, or nothing if it does not apply."""
    if name in contents.results:
        return _shown(contents, name, partial(show, contents.results[name]), is_needed=True)
    return _left_out(contents, name) if name in contents.left_out else ""


def _shown(
    contents: ReportContents, name: str, html: Callable[[], str], *, is_needed: bool = False
) -> str:
    """Return some HTML, or why it is left out.

    Showing takes time too. What ``is_needed`` is shown even after the deadline, if it is quick.
    """
    found = contents.attempt(name, html, running_budget(), even_if_late=is_needed)
    return _left_out(contents, name) if found is None else found


def _left_out(contents: ReportContents, name: str) -> str:
    return tag("p", f"Left out, since {contents.left_out[name]}", "left-out")


def _figure(contents: ReportContents, name: str, subject: Any, **options: Any) -> str:
    def html() -> str:
        picture = picture_of(subject, **options)
        if picture.diagram and picture.diagram.is_tree and not picture.diagram.arrows:
            return ""
        parts = [_framed(picture.svg(), "page"), _framed(picture.svg(narrow=True), "phone")]
        return f'<figure role="img" aria-label="{name}">{"".join(parts)}</figure>'

    return _shown(contents, name, html) if contents.can_draw else ""


def _framed(svg: str, style: str) -> str:
    # Numbered names would repeat from one picture to the next, and nothing refers to them.
    svg = re.sub(r'<g id="[\w.]+_\d+"', "<g", svg)
    if (least := _SMALLEST * float(re.findall(r'width="([\d.]+)pt"', svg)[0])) <= _POINTS_ACROSS[
        style
    ]:
        return f'<div class="{style}">{svg}</div>'
    inside = f'<div class="scroll">{svg}</div>'
    hint = tag("p", "This picture is wide: scroll it sideways.", "dim scrolling")
    return f'<div class="{style}" style="--least:{least:.0f}pt">{hint}{inside}</div>'


def policy(contents: ReportContents) -> Pieces:
    net = contents.net
    best = contents.best
    if net.criteria:
        shown = partial(written, show_totals, net, is_sampled=best.confidence < 1)
        yield _part(contents, TOTALS, shown)
    if not contents.open:
        return
    yield _part(contents, WALK, lambda walk: _walker(net, walk_data(net, walk)))
    yield tag("h3", "The whole policy")
    if TREE in contents.left_out:
        yield _left_out(contents, TREE)
    else:
        yield _figure(contents, TREE, best, tree=contents.results.get(TREE))
    rules = partial(
        written,
        show_policy,
        net,
        best.policy,
        everything=False,
        taken=best.given,
        most_rows=_MOST_RULE_ROWS,
    )
    yield _folded("The rules as tables", _shown(contents, "rules", rules, is_needed=True))


def _folded(title: str, tables: str) -> str:
    """Long tables would bury the sections after them."""
    if tables.count("<tr") <= _MOST_ROWS_UNFOLDED:
        return tables
    return f"<details>{tag('summary', title)}{tables}</details>"


def _walker(net: Network, data: dict[str, Any]) -> str:
    hint = "Pick what was seen, and it gives the next choice."
    if "rules" in data:
        hint += (
            f" Each option shows the {total_name(net)} of the whole path, if the policy is "
            "followed after it. Pick another option to see what would follow."
        )
    if "rules" in data and net.recall == "as-drawn" and len(data["rules"]) > 1:
        hint += " A decision here does not know the whole path, so another option can look better."
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return (
        f'<div class="walking">{tag("h3", "Walk through it")}{tag("p", hint, "dim")}'
        '<div id="walk" aria-live="polite"><noscript>This needs JavaScript.</noscript></div></div>'
        f'<script type="application/json" id="walk-data">{text}</script>'
    )


def information(contents: ReportContents) -> Pieces:
    if not contents.net.chance or not contents.open:
        return
    yield tag(
        "p",
        "Each figure is the most that it is worth paying to know one thing for certain. A real "
        "test is worth no more than what it tests for.",
    )
    yield _part(contents, INFORMATION, partial(_ranked, contents))
    if by_stage := _part(contents, BY_STAGE, partial(_ranked, contents)):
        yield tag("h3", "Each stage, with the parameters at their base values") + by_stage
    if timing := _part(contents, BY_DECISION, partial(_timing, contents)):
        yield timing


def _timing(contents: ReportContents, timing: Any) -> str:
    if not any(entry.upper for cells in timing.values() for entry in cells.values()):
        return ""
    return tag("h3", "Does it matter when?") + _figure(
        contents, "chart of the values by decision", timing
    )


def _ranked(contents: ReportContents, table: Any) -> str:
    if not any(entry.upper for entry in table.values()):
        return tag(
            "p",
            f"Nothing is worth more than 0 on its own, before {names(table.before)}.",
        )
    chart = _figure(contents, "chart of the values of information", table)
    return chart + _folded("Every node's value", written(show_table, contents.net, table))


def risk(contents: ReportContents) -> Pieces:
    def shown(profile: RiskProfile) -> str:
        chart = _figure(contents, "chart of the risk", profile)
        return chart + written(show_profile, profile, 0.05, 0.0)

    yield _part(contents, RISK, shown)


def over_time(contents: ReportContents) -> Pieces:
    if contents.net.stages:
        yield _figure(contents, "chart of the stages", contents.best, kind="stages")


def inputs(contents: ReportContents) -> Pieces:
    def tables(result: Tornado | Derivatives) -> str:
        return written(SHOWS[type(result)], contents.net, result)

    def shown(tornado: Tornado) -> str:
        text = tables(tornado)
        turning = [sweep for sweep in tornado.values() if sweep.switches][:_MOST_SWEEPS]
        chart = _figure(contents, "tornado chart", tornado)
        sweeps = [
            _figure(contents, f"chart of sweep {place}", sweep, relative=True)
            for place, sweep in enumerate(turning, 1)
        ]
        return "".join([chart, text, *sweeps])

    yield _part(contents, SENSITIVITY, shown) + _part(contents, DERIVATIVES, tables)


def economics(contents: ReportContents) -> Pieces:
    def shown(table: CostEffectiveness) -> str:
        chart = _figure(contents, "cost-effectiveness plane", table)
        return chart + written(show_strategies, contents.net, table)

    yield _part(contents, STRATEGIES, shown)


def research(contents: ReportContents) -> Pieces:
    def shown(result: Uncertainty) -> str:
        text = written(show_uncertainty, contents.net, result)
        kinds = ["bars", "plane", "acceptability"] if result.acceptability else ["bars"]
        charts = [
            _figure(contents, f"{kind} chart of the draws", result, kind=kind) for kind in kinds
        ]
        return "".join([charts[0], text, *charts[1:]])

    yield _part(contents, UNCERTAINTY, shown)


def model(contents: ReportContents) -> Pieces:
    if contents.can_draw:
        yield tag(
            "p",
            "Boxes are decisions, ovals are uncertain, and six-sided shapes are values. An arrow "
            "into a decision means that it is known by then.",
        )
        yield _figure(contents, "picture of the model", contents.net, most=_MOST_NODES)


def search(contents: ReportContents) -> str:
    if len(contents.best.trace) < 3:
        return ""
    return _figure(contents, "chart of the bounds", contents.best, kind="bounds")


SECTIONS: dict[str, Callable[[ReportContents], Pieces]] = {
    "The policy": policy,
    "What is worth finding out": information,
    "Risk": risk,
    "Over time": over_time,
    "Which inputs matter": inputs,
    "Cost-effectiveness": economics,
    "Uncertain inputs": research,
    "The model": model,
}
