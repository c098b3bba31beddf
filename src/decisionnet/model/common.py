"""A network without what every policy gets, for questions that compare one total with another."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from decisionnet.model.attitude import Curve
from decisionnet.model.constants import constant_in, less_constant
from decisionnet.model.criteria import weight_of
from decisionnet.model.network import Network
from decisionnet.model.nodes import Value
from decisionnet.model.parameters.recipe import sheet_of
from decisionnet.model.parameters.scenarios import tables_of, with_tables
from decisionnet.model.parameters.staging import TablesByStage
from decisionnet.model.problem import smallest_size
from decisionnet.model.staged.counting import influenced_nodes
from decisionnet.model.stages import read_reference

# Beside an amount that is this many times as large, a small one starts to lose digits that matter.
_DROWNING = 1e4


def only_at_stake(net: Network, *, varying: bool = False) -> Network:
    """Return the network without its steady value nodes, and without the constants in the others.

    Every policy's total changes by the same amount. The network itself is returned if that amount
    is too small to cost any digits.

    Parameters
    ----------
    varying
        True if its parameters are going to vary. Formulas then stay, whatever their size is now.
    """
    influenced = influenced_nodes(net.nodes, partial(_bare, net))
    # A stage's length discounts all that follows, so then no amount is the same for every policy.
    lengths = net.duration["given"] if net.duration else ()
    if isinstance(net.attitude, Curve) or any(_bare(net, name) in influenced for name in lengths):
        return net
    values: list[Value] = [net[name] for name in net.values]
    steady = [v for v in values if v.name not in influenced and not (net.attitude and v.given)]
    others = [value for value in values if value not in steady]
    largest = 0.0
    smallest = math.inf
    for node in steady:
        for table in _tables(node):
            moves = varying and sheet_of(table)
            largest = max(largest, math.inf if moves else _weight(net, node) * np.abs(table).max())
    centred = []
    for node in others:
        kept = isinstance(node.by_stage, TablesByStage) or (varying and _has_formulas(node))
        constant = 0.0 if kept else max(abs(constant_in(table)) for table in _tables(node))
        if constant:
            node = with_tables(node, lambda table: less_constant(table, constant_in(table)))
            centred.append(node)
        largest = max(largest, _weight(net, node) * constant)
        smallest = min(smallest, _weight(net, node) * min(map(smallest_size, _tables(node))))
    if not others or not largest or largest <= _DROWNING * smallest:
        return net
    return net.replace(*centred, without=[node.name for node in steady])


def _bare(net: Network, reference: str) -> str:
    return read_reference(reference).name if net.stages else reference


def _weight(net: Network, node: Value) -> float:
    """A criterion that has no weight in the total may still be compared on its own."""
    return abs(weight_of(node, net.criteria)) or 1.0


def _tables(node: Value) -> list[Any]:
    return [table for table in tables_of(node) if table is not None]


def _has_formulas(node: Value) -> bool:
    return any(sheet_of(table) for table in _tables(node))
