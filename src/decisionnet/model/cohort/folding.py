"""The pass that sums a cohort's stages out, and leaves a small network with no stages.

That network has the nodes that are at the start. Each other value node keeps its name, and its
table is a formula that follows the cohort under the parameters. So every method that takes draws or
sweeps on the batch axis works on it unchanged, and gives the same totals.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

from decisionnet.graph import reachable
from decisionnet.model.cohort.cohort import Cohort
from decisionnet.model.cohort.tables import NotACohort
from decisionnet.model.given import Given
from decisionnet.model.network import Network
from decisionnet.model.nodes import Value, tables_of
from decisionnet.model.parameters.computed import formulas_of
from decisionnet.model.parameters.formula import CALL, Formula, Term
from decisionnet.model.parameters.formula_table import STAGE
from decisionnet.model.parameters.scenarios import settings_that_use
from decisionnet.model.parameters.staging import MOST_STAGES_WITH_T
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.stages import read_reference
from decisionnet.tensor import Array

_FOLDED = "_folded"


class _Total(NamedTuple):
    """One value node's table, as a function of the cohort's inputs."""

    cohort: Cohort
    value: int
    given: tuple[str, ...]

    def __call__(self, *inputs: Array) -> Array:
        totals = self.cohort.totals(*inputs)[self.value]
        own: Array = totals[
            tuple(slice(None) if n in self.given else 0 for n in self.cohort.starts)
        ]
        return own.reshape(-1, totals.shape[-1])


def folded(
    net: Network, given: Given | None = None, varied: Collection[str] = (), *, by: str | None = None
) -> Network:
    """Return the network with its stages summed out, or itself if that cannot be done.

    Only its expected totals are the same, and only while just the ``varied`` parameters change.
    Its cohort keeps the amounts apart by the state of the node ``by``.
    """
    if not isinstance(net, StagedNetwork) or not net.has_tables or net.attitude or net.duration:
        return net
    if any(name not in net or net[name].at != "start" for name in given or ()):
        return net
    if settings_that_use(net, net.parameters.moved_by(varied)):
        return net
    if any(net.parameters[name].value is None for name in varied):
        return net
    made = vars(net).setdefault(_FOLDED, {})
    if by not in made:
        made[by] = _folded(net, by)
    return made[by] or net


def cohort_in(net: Network) -> Cohort | None:
    """Return the cohort that a folded network's values follow."""
    for name in net.values:
        formulas = formulas_of(net[name].table)
        for term in formulas.terms if formulas else ():
            if term.kind == CALL and isinstance(total := term.parts[0].parts[0], _Total):
                return total.cohort
    return None


def _folded(net: StagedNetwork, by: str | None) -> Network | None:
    if not 0 < (net.clock.horizon or 0) <= MOST_STAGES_WITH_T:
        return None
    try:
        cohort = Cohort(net, by)
    except NotACohort:
        return None
    if not cohort.values or set(cohort.inputs) & set(cohort.starts):
        return None
    at_start: list[Any] = [replace(node, at=None) for node in net.nodes if node.at == "start"]
    settings = net.settings
    criteria = {
        name: {key: entry[key] for key in ("weight", "unit", "role") if key in entry}
        for name, entry in settings["criteria"].items()
    }
    kept = ("name", "unit", "goal", "recall", "order", "tables", "correlations")
    return Network(
        [*at_start, *_summed_values(net, cohort)],
        criteria=criteria,
        parameters=_parameters_at_the_start(net),
        **{key: settings[key] for key in kept},
    )


def _summed_values(net: StagedNetwork, cohort: Cohort) -> list[Value]:
    names = [node.name for node in net.nodes]
    place = {name: index for index, name in enumerate(names)}
    parents = [[place[read_reference(p).name] for p in node.given] for node in net.nodes]
    at_start = {place[name] for name in cohort.starts}
    inputs = [Term("name", (name,)) for name in cohort.inputs]
    values = []
    for number, name in enumerate(cohort.values):
        above = reachable(parents, [place[name]], stops=at_start)
        given = tuple(start for start in cohort.starts if place[start] in above)
        total = Term("function", (_Total(cohort, number, given),))
        formula = Formula("the sum over the stages", Term(CALL, (total, *inputs)))
        values.append(Value(name, given, formula, criterion=net[name].criterion))
    return values


def _parameters_at_the_start(net: StagedNetwork) -> Any:
    """Return the parameters, with the stage among them if a node at the start uses it."""
    tables = [table for node in net.nodes if node.at == "start" for table in tables_of(node)]
    used = {name for formulas in map(formulas_of, tables) if formulas for name in formulas.names}
    by_stage = {name for name, each in net.parameters.items() if each.value is None}
    kept = net.parameters.without(by_stage - used)
    return {STAGE: 0, **kept.written} if STAGE in used else kept
