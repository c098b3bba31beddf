"""How each numeric node of a model is made discrete.

One that exists once is *drawn*: it is a function of the draw and of discrete nodes. One that exists
in every stage turns out anew each time, so it goes on a *grid*, unless it is a plain formula that
can be *inlined* in the nodes that use it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from decisionnet.errors import Fault, ModelError
from decisionnet.graph import topological_order
from decisionnet.model.network import Network
from decisionnet.model.nodes import Chance, Decision, Node, tables_of
from decisionnet.model.parameters.computed import formulas_of
from decisionnet.model.parameters.correlations import correlated_names
from decisionnet.model.parameters.formula_table import BoundFormulas
from decisionnet.model.stages import read_reference


def bound_formulas(node: Node) -> Iterator[BoundFormulas]:
    for table in tables_of(node):
        if formulas := formulas_of(table):
            yield formulas


class Roles:
    """The numeric nodes of a network, sorted by how they are treated. Each list has parents first.

    Attributes
    ----------
    seen, used
        Those that a decision is given, and those that a formula needs.
    """

    def __init__(self, net: Network) -> None:
        self.net = net
        place = {node.name: index for index, node in enumerate(net.nodes)}
        parents = [[place[p] for p in node.given if p in place] for node in net.nodes]
        ordered = [net.nodes[index] for index in topological_order(parents)]
        self.nodes: Mapping[str, Any] = {n.name: n for n in ordered if n.name in net.numeric}
        watched = [p for name in net.decisions for p in net[name].given]
        watched += [test.reveals for test in net.tests.values()]
        watched += [name for name in net.chance if net[name].seen]
        self.seen = {self.base_name(parent) for parent in watched} & self.nodes.keys()
        needed = [p for node in net for each in bound_formulas(node) for p in each.numbers]
        self.used = {self.base_name(parent) for parent in needed}

    def base_name(self, reference: str) -> str:
        return read_reference(reference).name if self.net.stages else reference

    def exists_once(self, node: Node) -> bool:
        return not self.net.stages or node.at == "start"

    def is_random(self, name: str) -> bool:
        return any(formulas.is_random for formulas in bound_formulas(self.nodes[name]))

    def can_be_missing(self, name: str) -> bool:
        node = self.net[name]
        parents = [p for p in node.given if p in self.nodes and not isinstance(node, Decision)]
        return bool(node.only_if) or any(map(self.can_be_missing, parents))

    @cached_property
    def drawn(self) -> list[str]:
        return [name for name, node in self.nodes.items() if self.exists_once(node)]

    @cached_property
    def curved(self) -> list[str]:
        """The numeric decisions that are taken once, and so follow a curve."""
        return [name for name in self.drawn if isinstance(self.nodes[name], Decision)]

    @cached_property
    def gridded(self) -> list[str]:
        net = self.net
        lagged = {self.base_name(p) for node in net for p in node.given if p not in net.numeric}
        countings = {net.counting, *[net[name].counting for name in net.values]}
        # A reward that counts at a stage's end must know which of its parents were chosen.
        can_inline = countings <= {None, "start"}
        gridded = []
        for name, node in self.nodes.items():
            if self.exists_once(node):
                continue
            if name in correlated_names(net.correlations):
                raise ModelError(Fault("only a node 'at: start' can be correlated.", name))
            is_plain = isinstance(node, Chance) and node.first is None and not node.by_stage
            is_plain = is_plain and node.at is None and not self.is_random(name)
            if not (can_inline and is_plain) or name in self.seen or name in lagged:
                gridded.append(name)
        return gridded

    def scored(self, also_used: set[str], found: set[str]) -> list[str]:
        """Return the nodes that need a score in each draw.

        One that is only seen needs none: its distribution gives each interval's probability.
        """
        needed = self.used | also_used | set(correlated_names(self.net.correlations))
        return [n for n in self.drawn if n in needed and n not in found and self.is_random(n)]
