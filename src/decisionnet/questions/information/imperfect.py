"""A test: imperfect information that is described beside the model, not in it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from decisionnet.errors import Fault, ModelError, listing, quote, suggestion
from decisionnet.model.cells import CellError, fresh_name, is_list, read_count, read_number
from decisionnet.model.checks import read_names
from decisionnet.model.network import Network
from decisionnet.model.nodes import Chance
from decisionnet.model.tables import Frame, read_probabilities
from decisionnet.tensor import Array

MOST_TALLIES = 100_000


@dataclass(frozen=True, eq=False)
class Test:
    """A reading of one chance node.

    Parameters
    ----------
    of
        The node.
    likelihood, results
        For each of its states, the probability of each result, written like any table; and the
        results' names.
    sensitivity, specificity, positive
        Instead of a likelihood: the chance of a positive result in the ``positive`` state or
        states, and of a negative result in the others.
    sd
        For a numeric node or a parameter, the standard deviation of one reading's normal error.
    repeats
        How many readings are taken. They are independent, given the node.
    cost
        Of one reading, in the model's unit.
    name
        Shown in results. By default ``"test of"`` the node.

    Examples
    --------
    >>> import decisionnet as dn
    >>> perfect = dn.Test("oil", [[1, 0, 0], [0, 1, 0], [0, 0, 1]])
    >>> round(dn.voi(dn.load("example:oil"), perfect).value, 6)
    32.5
    """

    __test__ = False  # Keeps pytest from collecting it in users' suites.

    of: str
    likelihood: Any = None
    _: KW_ONLY
    results: Sequence[str] | None = None
    sensitivity: float | None = None
    specificity: float | None = None
    positive: str | Sequence[str] | None = None
    sd: float | None = None
    repeats: int = 1
    cost: float = 0.0
    name: str | None = None


def read_cost(cost: Any, what: str) -> float:
    try:
        if (number := read_number(cost)) >= 0:
            return number
        raise CellError("it cannot be negative.")
    except CellError as error:
        raise ModelError(f"{what}: {error}") from None


def with_tests(net: Network, items: Sequence[Any]) -> tuple[Network, list[Any], list[float]]:
    """Return the network with a node for each test among ``items``, their names and their costs."""
    nodes: dict[str, Chance] = {}
    names = []
    costs = []
    for item in items:
        if not isinstance(item, Test):
            names.append(item)
            costs.append(0.0)
            continue
        tested = net[getattr(item.of, "name", item.of)]
        name = fresh_name(item.name or f"test of {tested.name}", net, nodes)
        if not isinstance(tested, Chance):
            raise ModelError(Fault("only a chance node can be tested.", tested.name))
        results, table = _repeated(*_reading(item, tested, name), item.repeats)
        nodes[name] = Chance(name, results, [tested.name], table, at=tested.at)
        names.append(name)
        costs.append(item.repeats * read_cost(item.cost, f"the cost of {quote(name)}"))
    return net.replace(*nodes.values()) if nodes else net, names, costs


def _reading(test: Test, tested: Chance, name: str) -> tuple[Sequence[str], Array]:
    if test.sd is not None:
        raise ModelError(Fault("'sd' is for a reading of a number, and this has states.", name))
    accuracy = (test.sensitivity, test.specificity)
    if (test.likelihood is None) == (accuracy == (None, None)) or accuracy.count(None) == 1:
        raise ModelError(
            Fault("a test takes a likelihood, or a sensitivity and a specificity.", name)
        )
    frame = Frame(name, [tested.name], [tested.states])
    written = test.likelihood
    results = test.results
    if written is None:
        results = results or ("positive", "negative")
        written = _by_accuracy(test, tested, name)
    elif results is None:
        rows = list(written.values()) if hasattr(written, "values") else written
        first: Any = rows[0] if is_list(rows) and len(rows) else None
        if not is_list(first) and not hasattr(first, "keys"):
            message = (
                f"its likelihood needs a row of probabilities for each of {listing(tested.states)}."
            )
            raise ModelError(Fault(message, name))
        results = (
            list(first)
            if hasattr(first, "keys")
            else [f"result {i + 1}" for i in range(len(first))]
        )
    names = read_names(results, "results", name, frame.faults) or ("",)
    table = read_probabilities(written, frame, names)
    if not frame.faults and not table.any(axis=-1).all():
        frame.complain("a row of its likelihood is all zero.")
    if frame.faults:
        raise ModelError(*frame.faults)
    return names, table


def _by_accuracy(test: Test, tested: Chance, name: str) -> Array:
    try:
        hit = read_number(test.sensitivity)
        clear = read_number(test.specificity)
        if not (0 <= hit <= 1 and 0 <= clear <= 1):
            raise CellError("its sensitivity and specificity must be between 0 and 1.")
        if test.positive is None and (len(tested.states) != 2 or hit != clear):
            raise CellError(f"say which of {listing(tested.states)} it tests for, as 'positive'.")
        listed: Any = tested.states[0] if test.positive is None else test.positive
        positive = [str(state) for state in (listed if is_list(listed) else [listed])]
        for state in positive:
            if state not in tested.states:
                hint = suggestion(state, tested.states)
                raise CellError(f"{quote(state)} is not a state of {quote(tested.name)}. {hint}")
    except CellError as error:
        raise ModelError(Fault(str(error), name)) from None
    return np.array(
        [[hit, 1 - hit] if s in positive else [1 - clear, clear] for s in tested.states]
    )


def _repeated(results: Sequence[str], table: Array, repeats: int) -> tuple[Sequence[str], Array]:
    """Return the results and table of repeated readings, as tallies, since order says nothing."""
    if read_count(repeats, "repeats", 1) == 1:
        return results, table
    kinds = len(results)
    if math.comb(repeats + kinds - 1, kinds - 1) > MOST_TALLIES:
        raise ModelError(
            f"{repeats:,} readings give over {MOST_TALLIES:,} tallies, which is the limit."
        )
    cuts = itertools.combinations(range(repeats + kinds - 1), kinds - 1)
    tallies = np.array([np.diff([-1, *cut, repeats + kinds - 1]) - 1 for cut in cuts])[::-1]
    ways = math.lgamma(repeats + 1) - np.vectorize(math.lgamma)(tallies + 1).sum(axis=1)
    logs = np.log(np.where(table > 0, table, 1.0)) @ tallies.T + ways
    impossible = (table == 0) @ (tallies > 0).T
    labels = [
        ", ".join(f"{n} {r}" for n, r in zip(tally, results, strict=True) if n) for tally in tallies
    ]
    return labels, np.exp(np.where(impossible, -np.inf, logs))
