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
from decisionnet.questions.cost_effectiveness import (
    CostEffectiveness,
)
from decisionnet.questions.report.contents import (
    BY_DECISION,
    DERIVATIVES,
    INFORMATION,
    RISK,
    SENSITIVITY,
    STRATEGIES,
    TOTALS,
    TREE,
    UNCERTAINTY,
    WALK,
    Dossier,
)
from decisionnet.questions.risk_profile import RiskProfile
from decisionnet.questions.sensitivity.derivatives import Derivatives
from decisionnet.questions.sensitivity.sweeps import Tornado
from decisionnet.questions.uncertainty.results import Uncertainty
from decisionnet.views.markup import tag, written
from decisionnet.views.pictures.catalogue import picture_of
from decisionnet.views.report.walk import walk_data
from decisionnet.views.text.economics import show_strategies, show_uncertainty
from decisionnet.views.text.information import show_table
from decisionnet.views.text.policy import show_policy, total_name
from decisionnet.views.text.risk import show_profile
from decisionnet.views.text.sensitivity import SHOWS
from decisionnet.views.text.stages import show_totals

Pieces = Iterator[str]
_MOST_SWEEPS = 3
_MOST_RULE_ROWS = 200
_MOST_ROWS_UNFOLDED = 40
_MOST_NODES = 36
# Pictures shrink to this share of their size, and then scroll.
_SMALLEST = 0.7
_POINTS_ACROSS = {"phone": 255, "page": 600}


def _part(dossier: Dossier, name: str, show: Callable[[Any], str]) -> str:
    """Return a part as HTML, or why it is left out, or nothing if it does not apply."""
    if name in dossier.results:
        return _shown(dossier, name, partial(show, dossier.results[name]), is_needed=True)
    return _left_out(dossier, name) if name in dossier.left_out else ""


def _shown(dossier: Dossier, name: str, html: Callable[[], str], *, is_needed: bool = False) -> str:
    """Showing takes time too. What ``is_needed`` is shown even after the deadline, if it is quick."""
    found = dossier.attempt(name, html, running_budget(), even_if_late=is_needed)
    return _left_out(dossier, name) if found is None else found


def _left_out(dossier: Dossier, name: str) -> str:
    return tag("p", f"Left out, since {dossier.left_out[name]}", "left-out")


def _figure(dossier: Dossier, name: str, subject: Any, **options: Any) -> str:
    def html() -> str:
        picture = picture_of(subject, **options)
        if picture.diagram and picture.diagram.is_tree and not picture.diagram.arrows:
            return ""
        parts = [_framed(picture.svg(), "page"), _framed(picture.svg(narrow=True), "phone")]
        return f'<figure role="img" aria-label="{name}">{"".join(parts)}</figure>'

    return _shown(dossier, name, html) if dossier.can_draw else ""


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


def policy(dossier: Dossier) -> Pieces:
    net = dossier.net
    best = dossier.best
    if net.criteria:
        yield _part(dossier, TOTALS, partial(written, show_totals, net))
    if not dossier.open:
        return
    yield _part(dossier, WALK, lambda walk: _walker(net, walk_data(net, walk)))
    yield tag("h3", "The whole policy")
    if TREE in dossier.left_out:
        yield _left_out(dossier, TREE)
    else:
        yield _figure(dossier, TREE, best, tree=dossier.results.get(TREE))
    rules = partial(written, show_policy, net, best.policy, False, best.given, _MOST_RULE_ROWS)
    yield _folded("The rules as tables", _shown(dossier, "rules", rules, is_needed=True))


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


def information(dossier: Dossier) -> Pieces:
    if not dossier.net.chance or not dossier.open:
        return
    yield tag(
        "p",
        "Each figure is the most that it is worth paying to know one thing for certain. A real "
        "test is worth no more than what it tests for.",
    )
    yield _part(dossier, INFORMATION, partial(_ranked, dossier))
    if timing := _part(dossier, BY_DECISION, partial(_timing, dossier)):
        yield timing


def _timing(dossier: Dossier, timing: Any) -> str:
    if not any(entry.upper for cells in timing.values() for entry in cells.values()):
        return ""
    return tag("h3", "Does it matter when?") + _figure(
        dossier, "chart of the values by decision", timing
    )


def _ranked(dossier: Dossier, table: Any) -> str:
    if not any(entry.upper for entry in table.values()):
        return tag(
            "p",
            f"Nothing is worth more than 0 on its own, before {names(table.before)}.",
        )
    chart = _figure(dossier, "chart of the values of information", table)
    return chart + _folded("Every node's value", written(show_table, dossier.net, table, False))


def risk(dossier: Dossier) -> Pieces:
    def shown(profile: RiskProfile) -> str:
        chart = _figure(dossier, "chart of the risk", profile)
        return chart + written(show_profile, profile, 0.05, 0.0, False)

    yield _part(dossier, RISK, shown)


def over_time(dossier: Dossier) -> Pieces:
    if dossier.net.stages:
        yield _figure(dossier, "chart of the stages", dossier.best, kind="stages")


def inputs(dossier: Dossier) -> Pieces:
    def tables(result: Tornado | Derivatives) -> str:
        return written(SHOWS[type(result)], dossier.net, result, False)

    def shown(tornado: Tornado) -> str:
        text = tables(tornado)
        turning = [sweep for sweep in tornado.values() if sweep.switches][:_MOST_SWEEPS]
        chart = _figure(dossier, "tornado chart", tornado)
        sweeps = [
            _figure(dossier, f"chart of sweep {place}", sweep, relative=True)
            for place, sweep in enumerate(turning, 1)
        ]
        return "".join([chart, text, *sweeps])

    yield _part(dossier, SENSITIVITY, shown) + _part(dossier, DERIVATIVES, tables)


def economics(dossier: Dossier) -> Pieces:
    def shown(table: CostEffectiveness) -> str:
        chart = _figure(dossier, "cost-effectiveness plane", table)
        return chart + written(show_strategies, dossier.net, table, False)

    yield _part(dossier, STRATEGIES, shown)


def research(dossier: Dossier) -> Pieces:
    def shown(result: Uncertainty) -> str:
        text = written(show_uncertainty, dossier.net, result, False)
        kinds = ["bars", "plane", "acceptability"] if result.acceptability else ["bars"]
        charts = [
            _figure(dossier, f"{kind} chart of the draws", result, kind=kind) for kind in kinds
        ]
        return "".join([charts[0], text, *charts[1:]])

    yield _part(dossier, UNCERTAINTY, shown)


def model(dossier: Dossier) -> Pieces:
    if dossier.can_draw:
        yield tag(
            "p",
            "Boxes are decisions, ovals are uncertain, and six-sided shapes are values. An arrow "
            "into a decision means that it is known by then.",
        )
        yield _figure(dossier, "picture of the model", dossier.net, most=_MOST_NODES)


def search(dossier: Dossier) -> str:
    if len(dossier.best.trace) < 3:
        return ""
    return _figure(dossier, "chart of the bounds", dossier.best, kind="bounds")


SECTIONS: dict[str, Callable[[Dossier], Pieces]] = {
    "The policy": policy,
    "What is worth finding out": information,
    "Risk": risk,
    "Over time": over_time,
    "Which inputs matter": inputs,
    "Cost-effectiveness": economics,
    "Uncertain inputs": research,
    "The model": model,
}
