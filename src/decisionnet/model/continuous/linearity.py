"""Which uncertain parameters can be replaced by their means, with no change to any answer.

A policy's expected total is a sum of products, each with one entry from every chance table and one
from a value table. If a parameter enters every product at most once, and linearly, and is
independent of the other parameters, then its mean gives the expectation exactly. That holds for
every policy at once, with or without findings.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from decisionnet.model.network import Network
from decisionnet.model.nodes import Chance, Value, tables_of
from decisionnet.model.parameters.collection import Parameters
from decisionnet.model.parameters.computed import formulas_of
from decisionnet.model.parameters.formula import NONLINEAR, Term
from decisionnet.model.parameters.scenarios import settings_that_use
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.staged.timing import MOST_LAG, ONCE, lag_of


def dependent_sources(net: Network) -> list[list[str]]:
    """Return the uncertain parameters and rows, in groups that are independent of each other.

    A group also names the continuous nodes that it is correlated with.
    """
    written = net.parameters.written
    groups: dict[object, list[str]] = {}
    for name in net.parameters.sources:
        key = ("joint", written[name].get("joint")) if "draws" in written[name] else name
        groups.setdefault(key, []).append(name)
    found = list(groups.values())
    for first, second, _ in net.correlations:
        joined = [group for group in found if first in group or second in group]
        found = [group for group in found if group not in joined]
        found.append(list(dict.fromkeys([*[n for group in joined for n in group], first, second])))
    return found


def sources_to_draw(net: Network, *, mean_is_enough: bool) -> tuple[list[str], dict[str, float]]:
    """Return the sources that must be drawn, and the means to set in place of the others.

    Unless ``mean_is_enough``, the whole distribution of the total matters. A mean that is the base
    value already is left out.
    """
    sources = net.parameters.sources
    degree = partial(_degree, net, _users_of_names(net), mean_is_enough=mean_is_enough)
    listed = [name for name in sources if "draws" in net.parameters.written[name]]
    if listed and degree(listed) > 1:
        net.parameters.require_rows_matched()
    drawn: set[str] = set()
    means: dict[str, float] = {}
    for group in dependent_sources(net):
        own = [name for name in group if name in sources]
        parts = [part for name in own for part in sources[name]]
        is_linked = any(name in net.numeric for name in group)
        if is_linked or degree(parts) > 1:
            drawn.update(own)
            continue
        for name in own:
            if "value" in net.parameters.written[name]:
                means |= dict(_means(net.parameters, sources[name]))
    return [name for name in sources if name in drawn], means


def _means(parameters: Parameters, parts: Sequence[str]) -> Iterator[tuple[str, float]]:
    for part in parts:
        parameter = parameters[part]
        if parameter.draws is not None:
            yield part, float(parameter.draws.mean())
        else:
            yield part, parameter.distribution.mean if parameter.distribution else 0.0


def _users_of_names(net: Network) -> dict[str, set[str]]:
    """Return, for each name in a formula, the nodes whose tables or weights need it."""
    users: dict[str, set[str]] = defaultdict(set)
    for node in net.nodes:
        needed = [formulas.names for formulas in map(formulas_of, tables_of(node)) if formulas]
        if isinstance(node, Value) and (weight := _weight_formula(net, node)):
            needed.append(set(net.parameters.behind(weight.names)))
        for name in set().union(*needed):
            users[name].add(node.name)
    return users


def _degree(
    net: Network, users: Mapping[str, set[str]], parts: Collection[str], *, mean_is_enough: bool
) -> int:
    """Return the degree of a policy's worth in these parameters, where 2 is any that is higher."""
    if settings_that_use(net, parts):
        return NONLINEAR
    in_chances = 0
    in_values = 0
    for name in set().union(*[users.get(part, ()) for part in parts]):
        node = net[name]
        if isinstance(node, Value):
            own = max(_degree_of(table, parts) for table in tables_of(node))
            in_values = max(in_values, own + _degree_of_weight(net, node, parts))
        elif isinstance(node, Chance):
            in_chances += sum(times * _degree_of(t, parts) for t, times in _tables_used(net, node))
    if in_values and not mean_is_enough:
        return NONLINEAR
    return min(in_chances + in_values, NONLINEAR)


def _degree_of(table: Any, parts: Collection[str]) -> int:
    formulas = formulas_of(table)
    return formulas.degree_in(parts) if formulas else 0


def _tables_used(net: Network, node: Chance) -> Iterator[tuple[Any, int]]:
    """Yield each of a chance node's tables, with at least the number of stages that use it."""
    if not isinstance(net, StagedNetwork) or node.at in ONCE:
        yield node.table, 1
        return
    horizon = net.clock.horizon
    copies = horizon or MOST_LAG + NONLINEAR
    if node.name in net.closing_names:
        copies += 1
    early = max(map(lag_of, node.given), default=0)
    yield node.first, early
    yield node.table, max(copies - early, 0)
    # Stages may share a table's formulas, so each of those counts as repeated.
    for table in {formulas_of(each): each for each in (node.by_stage or {}).values()}.values():
        yield table, NONLINEAR


def _weight_formula(net: Network, node: Value) -> Term | None:
    text = net.setting_formulas.get(("criteria", node.criterion or "", "weight"))
    return None if text is None else net.parameters.parse(text).term


def _degree_of_weight(net: Network, node: Value, parts: Collection[str]) -> int:
    if (term := _weight_formula(net, node)) is None:
        return 0
    degrees = dict.fromkeys(parts, 1)
    for name in net.parameters.behind(term.names):
        if formula := net.parameters[name].formula:
            degrees[name] = formula.term.degree(degrees)
    return term.degree(degrees)


def uses_in_weights(net: Network, parts: Collection[str]) -> bool:
    return any(_degree_of_weight(net, net[name], parts) for name in net.values)
