"""What every policy gets in a network, set apart before stages and discounts can round it in.

These give a network for solving. It holds numbers in place of the formulas that it had to change.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from decisionnet.core.constants import SWAMPING, constant_in, less_constant
from decisionnet.core.problem import least_probability, smallest_size
from decisionnet.core.utility import Curve
from decisionnet.model.cells import fresh_name
from decisionnet.model.criteria import weight_of
from decisionnet.model.network import Network
from decisionnet.model.nodes import Chance, Node, Value, tables_of
from decisionnet.model.parameters.computed import formulas_of, numbers_of
from decisionnet.model.parameters.scenarios import with_tables
from decisionnet.model.staged.counting import influenced_nodes
from decisionnet.model.stages import read_reference

N = TypeVar("N", bound=Network)
_RARE = 1e-3


def with_constants_apart(net: N, *, varying: bool = False) -> N:
    """Return an equivalent network in which each large constant is a value node of its own.

    Parameters
    ----------
    varying
        True if its parameters are going to vary. Tables with formulas then stay as they are.
    """
    values: list[Value] = [net[name] for name in net.values] if net.has_tables else []
    constants = {
        node.name: constant_in(np.concatenate(_tables(node), axis=None), swamping=0)
        for node in values
        if node.given and _can_be_rewritten(node, varying=varying)
    }
    if not any(constants.values()):
        return net
    rests = [_less(node, constants.get(node.name, 0.0)) for node in values]
    swamping = _swamping_size(net, rests)
    changed = []
    for rest in rests:
        if _weight(net, rest) * abs(constant := constants.get(rest.name, 0.0)) > swamping:
            name = fresh_name(f"{rest.name} (constant)", net)
            timing = {"at": rest.at, "counting": rest.counting, "per": rest.per}
            changed += [rest, Value(name, table=constant, criterion=rest.criterion, **timing)]
    return _replaced(net, changed, ())


def only_at_stake(net: N, *, varying: bool = False) -> N:
    """Return the network without the large amounts that every policy gets.

    Every policy's total changes by the same amount. The network itself is returned if there are
    none. ``varying`` is as for ``with_constants_apart``.
    """
    apart = with_constants_apart(net, varying=varying)
    influenced = influenced_nodes(apart.nodes, partial(_bare, net))
    # A stage's length discounts all that follows, so then no amount is the same for every policy.
    lengths = net.duration["given"] if net.duration else ()
    if isinstance(net.attitude, Curve) or any(_bare(net, name) in influenced for name in lengths):
        return net
    values: list[Value] = [apart[name] for name in apart.values]
    steady = [v for v in values if v.name not in influenced and not (net.attitude and v.given)]
    if not steady:
        return net
    swamping = _swamping_size(net, [value for value in values if value not in steady])
    large = [
        node.name
        for node in steady
        if (varying and _has_formulas(node)) or _weight(net, node) * _largest(node) > swamping
    ]
    return _replaced(apart, (), large) if large and len(large) < len(values) else net


def _replaced(net: N, nodes: Iterable[Value], without: Iterable[str]) -> N:
    if not nodes and not without:
        return net
    changed = net.replace(*nodes, without=without)
    assert isinstance(changed, type(net))
    return changed


def _swamping_size(net: Network, values: Iterable[Value]) -> float:
    """Return the size past which an amount would cost these value nodes digits that matter."""
    sizes = [_weight(net, v) * smallest_size(table) for v in values for table in _tables(v)]
    chances = [t for node in net.nodes if isinstance(node, Chance) for t in _tables(node)]
    rarest = min(map(least_probability, chances), default=1.0)
    if net.stages == "infinite" and net.discount and net.discount < 1:
        # With no end, a slight discount magnifies rounding as a rare event does.
        rarest = min(rarest, 1 - net.discount)
    return SWAMPING * min(sizes, default=math.inf) * (rarest if rarest < _RARE else 1.0)


def _can_be_rewritten(node: Value, *, varying: bool) -> bool:
    # A table that serves only at the end of an early stage cannot be written under `by_stage`.
    early = getattr(node.by_stage, "only_when_late", None) is not None
    return not early and not (varying and _has_formulas(node))


def _less(node: Value, constant: float) -> Value:
    if not constant:
        return node
    numeric = replace(node, by_stage=node.by_stage and dict(node.by_stage))
    rest: Value = with_tables(numeric, lambda table: less_constant(numbers_of(table), constant))
    return rest


def _bare(net: Network, reference: str) -> str:
    return read_reference(reference).name if net.stages else reference


def _weight(net: Network, node: Value) -> float:
    """Return the size of the node's weight, or 1 for a criterion that is only compared alone."""
    return abs(weight_of(node, net.criteria)) or 1.0


def _tables(node: Node) -> list[Any]:
    return [table for table in tables_of(node) if table is not None]


def _largest(node: Value) -> float:
    return max(float(np.abs(table).max()) for table in _tables(node))


def _has_formulas(node: Value) -> bool:
    return any(formulas_of(table) for table in _tables(node))
