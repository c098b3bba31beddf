"""Draws or displays any model or result, after working out what its picture still needs."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from decisionnet.errors import DecisionNetError
from decisionnet.model.cells import read_count
from decisionnet.model.shown import Drawn
from decisionnet.questions.evaluation import Evaluation
from decisionnet.questions.policy_tree import policy_tree
from decisionnet.questions.results import Solution, has_a_tree
from decisionnet.questions.sampled.answers import in_states
from decisionnet.questions.structure import analyze
from decisionnet.questions.uncertainty.results import Uncertainty
from decisionnet.views.notebook import as_tables
from decisionnet.views.pictures.catalogue import kind_of_picture, picture_of
from decisionnet.views.pictures.picture import Picture


def draw(subject: Any, kind: str | None = None, **options: Any) -> Picture:
    kind = kind_of_picture(subject, kind, options)
    if kind == "policy":
        options["depth"] = read_count(options.get("depth", 3), "depth", 1)
        tree = None
        if has_a_tree(subject):
            tree = policy_tree(*in_states(subject._outcome), **options)
        options = {"tree": tree}
    elif kind == "network" and (options.get("removable") or options.get("tails")):
        subject.require_fixed_order("marking arcs or tails")
        options["analysis"] = analyze(subject)
    return picture_of(subject, kind, **options)


def as_html(subject: Any) -> str:
    """Return HTML for Jupyter: a picture where one suits, and otherwise tables."""
    if isinstance(subject, Drawn) and not isinstance(subject, Solution | Evaluation | Uncertainty):
        with suppress(DecisionNetError):
            return str(draw(subject)._repr_html_())
    return as_tables(subject)
