"""The main questions: what one thing is worth, what each is worth, and when."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from decisionnet.errors import LimitError, ModelError, listing
from decisionnet.graph import Nodes
from decisionnet.graph.dominance import find_dominance
from decisionnet.information.ceiling import ceiling
from decisionnet.information.imperfect import Test, with_tests
from decisionnet.information.inquiry import Counter, Inquiry
from decisionnet.information.lanes import Bounds, Question
from decisionnet.information.results import Information, InformationTable, TimingTable
from decisionnet.information.sampling import DEFAULT_SAMPLES, sampled_gain
from decisionnet.information.setting import Names, read_nodes
from decisionnet.model.cells import is_list, read_count
from decisionnet.model.findings import Given
from decisionnet.model.network import Network, require_network


def voi(
    net: Network,
    of: str | Test | Sequence[str | Test],
    before: Names | None = None,
    *,
    given: Given | None = None,
    joint: Any = None,
    samples: int | None = None,
    seed: int = 0,
    time_limit: float | None = None,
    max_memory: float | None = None,
) -> Information:
    """What it is worth to find something out before a decision.

    Parameters
    ----------
    of
        A node, a ``Test``, or several that are learnt together.
    before
        The decision that is told, by default the first. Later ones remember, unless the recall
        is ``as-drawn``: then list all that are told.
    joint
        For a node that the decision influences, the joint table of its outcomes. It has an axis
        for each parent that is not influenced, and then one for each configuration of those that
        are. For other nodes on the way, or for several, give a mapping from names to such tables.
    samples, seed
        Estimate from this many samples. A set that is too large to tabulate is sampled anyway,
        if every open decision is told.
    given, time_limit, max_memory
        As for ``solve``.

    Examples
    --------
    >>> import decisionnet as dn
    >>> round(dn.voi(dn.load("example:oil"), "oil", before="drill").value, 6)
    32.5
    """
    require_network(net)
    items: Any = of if is_list(of) or isinstance(of, set | frozenset) else [of]
    net, names, costs = with_tests(net, items)
    inquiry = Inquiry(net, given, time_limit, max_memory)
    setting = inquiry.setting
    question = setting.question(names, setting.decisions(before))
    joints = _joints(net, joint, setting.names(question.nodes))
    if joints:
        setting.informed(question, joints)
    untold = set(setting.open).difference(setting.remembering(question.told))
    if samples is not None and untold:
        others = listing(setting.names(sorted(untold)))
        raise ModelError(
            f"sampling needs every open decision to be told, and {others} would not be. Ask "
            "before it too, or give the option that it took."
        )
    if samples is not None:
        return _sampled(
            inquiry, question, joints, sum(costs), read_count(samples, "samples", 2), seed
        )
    optimum = inquiry.optima([question], joints)[question]
    if optimum.method == inquiry.TOO_COSTLY and not untold:
        with suppress(LimitError):
            return _sampled(inquiry, question, joints, sum(costs), DEFAULT_SAMPLES, seed)
    return inquiry.information(question, optimum, joints, sum(costs))


def _joints(net: Network, joint: Any, asked: tuple[str, ...]) -> Mapping[str, Any]:
    if joint is None:
        return {}
    if isinstance(joint, Mapping) and all(key in net for key in joint):
        return joint
    if len(asked) != 1:
        raise ModelError("for several nodes, 'joint' maps each node's name to its table.")
    return {asked[0]: joint}


def _sampled(
    inquiry: Inquiry,
    question: Question,
    joint: Mapping[str, Any],
    cost: float,
    samples: int,
    seed: int,
) -> Information:
    setting, base = inquiry.setting, inquiry.base
    bounds = Bounds(
        base.lower, ceiling(setting.problem, question, inquiry.budget), inquiry.TOO_COSTLY
    )
    result = inquiry.information(question, bounds, joint, cost)
    net, report, _ = result._detail.informed
    if not report:
        return replace(result, upper=0.0, exact=True, method="graph")
    if base.lower != base.upper:
        raise LimitError("Sampling needs the model itself solved exactly. Raise the time limit.")
    # The decisions' new arcs are cut along with all else that leaves a sampled node.
    nodes, rules = tuple(net.numbers[name] for name in report), result._detail.baseline_rules()
    seed = read_count(seed, "seed", 0)
    mean, error, count = sampled_gain(
        setting.problem_of(net), nodes, rules, samples, seed, inquiry.budget
    )
    value = min(mean, result.upper)
    return replace(
        result,
        value=value,
        net_value=value - cost,
        method="sampling",
        standard_error=error,
        samples=count,
    )


def voi_table(
    net: Network,
    before: Names | None = None,
    *,
    given: Given | None = None,
    top: int | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
    progress: Counter | None = None,
) -> InformationTable:
    """What it is worth to know each chance node before a decision, best first.

    An entry that is too costly for the limits has bounds, and does not hold up the others.
    With ``top``, only that many are returned, and the order without numbers saves evaluations.
    ``progress`` hears how many entries are done, and of how many.
    """
    inquiry = Inquiry(net, given, time_limit, max_memory, progress)
    told = inquiry.setting.decisions(before)
    nodes = [net.numbers[name] for name in net.chance]
    if top is None:
        found = inquiry.answers([Question((node,), told) for node in nodes])
    else:
        found = _best_few(inquiry, nodes, told, read_count(top, "top", 1))
    ranked = {entry.of[0]: entry for entry in sorted(found, key=_rank)[:top]}
    return InformationTable(ranked, inquiry.setting.names(told), len(nodes) - len(found))


def _rank(entry: Information) -> tuple[float, float]:
    # Values that differ only by rounding keep the model's order.
    return -float(f"{entry.value:.12g}"), -float(f"{entry.upper:.12g}")


def _best_few(inquiry: Inquiry, nodes: list[int], told: Nodes, count: int) -> list[Information]:
    """Xu 6.4.2: a node is evaluated only once all that are above it are among the best."""
    setting = inquiry.setting
    candidates = [node for node in nodes if node not in setting.influenced(told)]
    above, zero = find_dominance(
        setting.problem.graph, tuple(setting.remembering(told)), candidates
    )
    waiting = {node: set(above.get(node, ())) for node in nodes if node not in set(zero)}
    found: dict[int, Information] = {}
    best: set[int] = set()
    while len(best) < count:
        ready = [node for node, higher in waiting.items() if node not in found and higher <= best]
        if not ready and len(found) == len(best):
            ready = [node for node in zero if node not in found][: count - len(best)]
        found.update(
            zip(ready, inquiry.answers([Question((n,), told) for n in ready]), strict=True)
        )
        if not (unplaced := [node for node in found if node not in best]):
            break
        best.add(min(unplaced, key=lambda node: _rank(found[node])))
    return list(found.values())


def voi_timing(
    net: Network,
    of: Names | None = None,
    before: Names | None = None,
    *,
    given: Given | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
    progress: Counter | None = None,
) -> TimingTable:
    """What each node is worth before each decision, and so what delay costs.

    By default it covers every chance node and every open decision.
    """
    inquiry = Inquiry(net, given, time_limit, max_memory, progress)
    setting = inquiry.setting
    columns = setting.decisions(setting.names(setting.open) if before is None else before)
    columns = tuple(sorted(columns, key=net.graph.turn.__getitem__))
    rows = net.chance if of is None else setting.names(read_nodes(net, of, "of"))
    cells = iter(inquiry.answers([setting.question(name, (d,)) for name in rows for d in columns]))
    decisions = setting.names(columns)
    entries = {name: {decision: next(cells) for decision in decisions} for name in rows}
    ranked = sorted(entries.items(), key=lambda pair: min(map(_rank, pair[1].values())))
    return TimingTable(dict(ranked), decisions)
