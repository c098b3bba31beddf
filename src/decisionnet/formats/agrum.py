"""To and from pyAgrum's objects, in memory."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from decisionnet.errors import ModelError
from decisionnet.formats.extras import require_extra
from decisionnet.formats.flattening import flattened
from decisionnet.model.network import Network, require_network
from decisionnet.model.nodes import Chance, Decision, Node, Value


def from_pyagrum(model: Any, *, recall: str = "as-drawn", order: Any = ()) -> Network:
    """Return the network of a pyAgrum ``InfluenceDiagram`` or ``BayesNet``.

    There, no-forgetting is a call on the solver. Here it is ``recall="perfect"``.

    Parameters
    ----------
    model
        An influence diagram or Bayesian network of pyAgrum's.
    recall
        ``"perfect"`` or ``"as-drawn"``, in place of what the model says.
    order
        The decisions, earliest first, where the arcs give no order.

    Returns
    -------
    Network
        The same model.

    Raises
    ------
    ModelError
        If the input is wrong. The message says where, and how to fix it.

    Examples
    --------
    >>> import decisionnet as dn
    >>> diagram = dn.to_pyagrum(dn.load("example:oil").replace(unit=""))
    >>> round(dn.solve(dn.from_pyagrum(diagram, recall="perfect")).value, 6)
    22.5
    """
    if not hasattr(model, "cpt"):
        raise ModelError(
            f"expected an InfluenceDiagram or a BayesNet, found {type(model).__name__}."
        )
    nodes: list[Node] = []
    diagram = hasattr(model, "isDecisionNode")
    for number in sorted(model.nodes()):
        variable = model.variable(number)
        name = variable.name()
        states = variable.labels()
        if diagram and model.isDecisionNode(number):
            nodes.append(
                Decision(
                    name, states, [model.variable(p).name() for p in sorted(model.parents(number))]
                )
            )
            continue
        is_value = diagram and model.isUtilityNode(number)
        tensor = model.utility(number) if is_value else model.cpt(number)
        # Its arrays have the first variable, the node's own, on the last axis.
        given = list(tensor.names)[:0:-1]
        table = np.array(tensor.toarray())
        nodes.append(
            Value(name, given, table[..., 0]) if is_value else Chance(name, states, given, table)
        )
    return Network(nodes, recall=recall, order=order)


def to_pyagrum(net: Network) -> Any:
    """Return a pyAgrum ``InfluenceDiagram``, with an arc for all that each decision knows.

    What it cannot hold is told in a warning.

    Parameters
    ----------
    net
        The model.

    Returns
    -------
    pyagrum.InfluenceDiagram
        The same model, with any stages written out.

    Raises
    ------
    ModelError
        If the input is wrong. The message says where, and how to fix it.

    Examples
    --------
    >>> import decisionnet as dn
    >>> dn.to_pyagrum(dn.load("example:oil").replace(unit="")).decisionNodeSize()
    2
    """
    require_network(net)
    gum = require_extra("pyagrum", "pyagrum")
    flat = flattened(net, plain_names=False)
    for note in flat.notes:
        warnings.warn(note, stacklevel=2)
    diagram = gum.InfluenceDiagram()
    adders = {
        Chance: diagram.addChanceNode,
        Decision: diagram.addDecisionNode,
        Value: diagram.addUtilityNode,
    }
    for node in flat.nodes:
        number = adders[type(node)](
            gum.LabelizedVariable(node.name, node.title, list(getattr(node, "states", ["0"])))
        )
        for parent in reversed(node.given):
            diagram.addArc(diagram.idFromName(parent), number)
        if not isinstance(node, Decision):
            tensor = diagram.cpt(number) if isinstance(node, Chance) else diagram.utility(number)
            tensor.fillWith(np.ravel(node.table).tolist())
    return diagram
