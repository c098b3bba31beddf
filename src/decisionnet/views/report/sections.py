"""The report's sections. Each gives pieces of HTML, and none if it does not apply to the model."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from decisionnet.analysis.cost_effectiveness import cost_effectiveness, has_a_pair
from decisionnet.analysis.risk_profile import risk_profile
from decisionnet.analysis.sensitivity.derivatives import derivatives
from decisionnet.analysis.sensitivity.sweeps import sensitivity
from decisionnet.analysis.uncertainty.psa import psa
from decisionnet.information.perfect import voi_table, voi_timing
from decisionnet.limits import Budget
from decisionnet.model.attitude import Curve
from decisionnet.model.controller import Controller
from decisionnet.model.network import Network
from decisionnet.phrases import names
from decisionnet.views.markup import tag, written
from decisionnet.views.pictures.picture import Picture
from decisionnet.views.report.dossier import Dossier
from decisionnet.views.report.recommendation import INFORMATION, RISK, SENSITIVITY, UNCERTAINTY
from decisionnet.views.report.walk import walk_data
from decisionnet.views.text.economics import show_strategies, show_uncertainty
from decisionnet.views.text.information import show_table
from decisionnet.views.text.policy import show_policy, total_name
from decisionnet.views.text.risk import show_profile
from decisionnet.views.text.sensitivity import SHOWS
from decisionnet.views.text.stages import show_totals

STRATEGIES = "strategies"
Pieces = Iterator[str]
_MOST_SWEEPS = 3
_MOST_RULE_ROWS = 200
_MOST_ROWS_UNFOLDED = 40
_MOST_NODES = 36
_MOST_TIMING_CELLS = 200
# Pictures shrink to this share of their size, and then scroll.
_SMALLEST = 0.7
_POINTS_ACROSS = {"phone": 255, "page": 600}


def _part(dossier: Dossier, name: str, work: Callable[[], Any], show: Callable[[Any], str]) -> str:
    if (result := dossier.attempt(name, work)) is None:
        return tag("p", f"Left out, since {dossier.left_out[name]}", "left-out")
    return show(result)


def _figure(dossier: Dossier, name: str, draw: Callable[[], Picture]) -> str:
    def html() -> str:
        picture = draw()
        if picture.diagram and picture.diagram.is_tree and not picture.diagram.arrows:
            return ""
        parts = [_framed(picture.svg(), "page"), _framed(picture.svg(narrow=True), "phone")]
        return f'<figure role="img" aria-label="{name}">{"".join(parts)}</figure>'

    return _part(dossier, name, html, str) if dossier.can_draw else ""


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
    net, best = dossier.net, dossier.best
    if net.criteria:
        yield _part(dossier, "totals", lambda: written(show_totals, net, best.totals), str)
    if not dossier.open:
        return
    yield _part(
        dossier,
        "walk",
        lambda: walk_data(net, best.policy, Budget(dossier.memory)),
        partial(_walker, net),
    )
    yield tag("h3", "The whole policy")
    yield _figure(
        dossier, "picture of the policy", partial(best.draw, depth=2, max_memory=dossier.memory)
    )
    yield _part(
        dossier,
        "rules",
        lambda: written(show_policy, net, best.policy, False, best.given, _MOST_RULE_ROWS),
        partial(_folded, "The rules as tables"),
    )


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
    net, limits = dossier.net, dossier.limits
    if not net.chance or not dossier.open:
        return
    yield tag(
        "p",
        "Each figure is the most that it is worth paying to know one thing for certain. A real "
        "test is worth no more than what it tests for.",
    )
    yield _part(dossier, INFORMATION, lambda: voi_table(net, **limits), partial(_ranked, dossier))
    decisions = len(dossier.open)
    if (
        not net.stages
        and decisions > 1
        and decisions * len(net.chance) <= _MOST_TIMING_CELLS
        and dossier.can_draw
    ):
        yield _part(
            dossier,
            "values by decision",
            lambda: voi_timing(net, **limits),
            partial(_timing, dossier),
        )


def _timing(dossier: Dossier, timing: Any) -> str:
    if not any(entry.upper for cells in timing.values() for entry in cells.values()):
        return ""
    return tag("h3", "Does it matter when?") + _figure(
        dossier, "chart of the values by decision", timing.draw
    )


def _ranked(dossier: Dossier, table: Any) -> str:
    if not any(entry.upper for entry in table.values()):
        return tag(
            "p",
            f"Nothing is worth more than 0 on its own, before {names(table.before)}.",
        )
    chart = _figure(dossier, "chart of the values of information", table.draw)
    return chart + _folded("Every node's value", written(show_table, dossier.net, table, False))


def risk(dossier: Dossier) -> Pieces:
    if dossier.net.chance and dossier.net.values:
        yield _part(
            dossier,
            RISK,
            lambda: risk_profile(
                dossier.net, dossier.best.policy, seed=dossier.seed, **dossier.limits
            ),
            lambda profile: (
                _figure(dossier, "chart of the risk", profile.draw)
                + written(show_profile, profile, 0.05, 0.0, False)
            ),
        )


def over_time(dossier: Dossier) -> Pieces:
    if dossier.net.stages and dossier.can_draw:
        yield _figure(dossier, "chart of the stages", lambda: dossier.best.draw(kind="stages"))


def inputs(dossier: Dossier) -> Pieces:
    net, limits = dossier.net, dossier.limits

    def shown(tornado: Any) -> str:
        turning = [sweep for sweep in tornado.values() if sweep.switches][:_MOST_SWEEPS]
        charts = [
            _figure(dossier, f"chart of sweep {place}", partial(sweep.draw, relative=True))
            for place, sweep in enumerate(turning, 1)
        ]
        return "".join(
            [
                _figure(dossier, "tornado chart", tornado.draw),
                written(SHOWS[type(tornado)], net, tornado, False),
                *charts,
            ]
        )

    if any(each.range for each in net.parameters.values()):
        yield _part(dossier, SENSITIVITY, lambda: sensitivity(net, **limits), shown)
    elif (
        net.values
        and not isinstance(dossier.best.policy, Controller)
        and not isinstance(net.attitude, Curve)
    ):
        yield _part(
            dossier,
            "derivatives",
            lambda: derivatives(net, dossier.best.policy, **limits),
            lambda slopes: written(SHOWS[type(slopes)], net, slopes, False),
        )


def economics(dossier: Dossier) -> Pieces:
    net = dossier.net
    if has_a_pair(net) and dossier.open:
        yield _part(
            dossier,
            STRATEGIES,
            lambda: cost_effectiveness(net, **dossier.limits),
            lambda table: (
                _figure(dossier, "cost-effectiveness plane", table.draw)
                + written(show_strategies, net, table, False)
            ),
        )


def research(dossier: Dossier) -> Pieces:
    net = dossier.net

    def shown(result: Any) -> str:
        kinds = ["bars", *["plane", "acceptability"] * bool(result.acceptability)]
        charts = [
            _figure(dossier, f"{kind} chart of the draws", partial(result.draw, kind=kind))
            for kind in kinds
        ]
        return "".join([charts[0], written(show_uncertainty, net, result, False), *charts[1:]])

    if net.parameters.sources:
        yield _part(
            dossier,
            UNCERTAINTY,
            lambda: psa(net, dossier.draws, seed=dossier.seed, **dossier.limits),
            shown,
        )


def model(dossier: Dossier) -> Pieces:
    if dossier.can_draw:
        yield tag(
            "p",
            "Boxes are decisions, ovals are uncertain, and six-sided shapes are values. An arrow "
            "into a decision means that it is known by then.",
        )
        yield _figure(dossier, "picture of the model", partial(dossier.net.draw, most=_MOST_NODES))


def search(dossier: Dossier) -> str:
    if len(dossier.best.trace) < 3:
        return ""
    return _figure(dossier, "chart of the bounds", lambda: dossier.best.draw(kind="bounds"))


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
