"""The main questions: what one thing is worth, what each is worth, and when."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from decisionnet.chunks import Counter
from decisionnet.errors import LimitError, ModelError, listing
from decisionnet.graph import Nodes
from decisionnet.graph.dominance import find_dominance
from decisionnet.information.ceiling import ceiling
from decisionnet.information.detail import Detail
from decisionnet.information.imperfect import Test, read_cost, with_tests
from decisionnet.information.inquiry import MEMORY_FOR_A_FEW, Inquiry
from decisionnet.information.lanes import Bounds, Question
from decisionnet.information.over_time import (
    Standing,
    as_plain,
    discounted_readings,
    every_copy,
    in_every_stage,
    look_over_beliefs,
    node_of,
)
from decisionnet.information.results import Information, InformationTable, TimingTable, with_cost
from decisionnet.information.sampling import DEFAULT_SAMPLES, sampled_gain
from decisionnet.information.setting import Names, read_nodes
from decisionnet.limits import Budget
from decisionnet.model.attitude import refuse_attitude
from decisionnet.model.cells import as_list, read_count
from decisionnet.model.findings import Given
from decisionnet.model.network import Network, require_network
from decisionnet.model.noisy import PART
from decisionnet.model.policy import Policy
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.staged.template import RUNNING


def voi(
    net: Network,
    of: str | Test | Sequence[str | Test],
    before: Names | None = None,
    *,
    given: Given | None = None,
    lag: int | None = None,
    cost: float = 0.0,
    waiting_cost: float = 0.0,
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
    lag
        In a staged model, a bare ``of`` is observed at every stage, and told this many stages
        later. -1 foresees the next stage. For one stage's copy, it picks the decision's stage.
    cost, waiting_cost
        A fixed cost, and one for each stage between the observation and the decision. Both are
        in today's value, and come off ``net_value``.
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
    items, budget = as_list(of), Budget(max_memory, time_limit)
    fixed, waiting = read_cost(cost, "the cost"), read_cost(waiting_cost, "the cost of waiting")
    if isinstance(net, StagedNetwork) and any(in_every_stage(net, item) for item in items):
        if (
            joint is not None
            or samples is not None
            or any(net.stage_of(node_of(i)) is not None for i in items)
        ):
            raise ModelError(
                "a standing observation takes only bare names, and no joint or samples."
            )
        return Standing(net, before, given, budget).worth(
            items, lag or 0, fixed + waiting * max(lag or 0, 0)
        )
    if not net.stages and (lag is not None or waiting):
        raise ModelError("'lag' and 'waiting_cost' are for a model with stages.")
    staged, seen = net, [node_of(item) for item in items]
    if isinstance(staged, StagedNetwork) and lag is not None:
        if before is not None and not all(in_every_stage(net, name) for name in as_list(before)):
            raise ModelError(
                "'lag' picks the decision's stage. Leave it out, or give the decision's bare name."
            )
        stage = max(staged.stage_of(name) or 0 for name in seen) + lag
        before = [
            f"{name}@{max(stage, 0)}" for name in Standing(staged, before, given, budget).told
        ]
    if (
        isinstance(staged, StagedNetwork)
        and joint is None
        and samples is None
        and (look := look_over_beliefs(staged, items, before, given, budget, fixed, waiting))
    ):
        return look
    net, before, given = as_plain(net, items, before, given, budget)
    net, names, costs = with_tests(net, items)
    result = _one_look(
        Inquiry(net, given, time_limit, max_memory), names, seen, before, joint, samples, seed
    )
    if not isinstance(staged, StagedNetwork):
        return with_cost(result, fixed + sum(costs))
    stages = [staged.stage_of(name) or 0 for name in seen]
    delay = max(min(staged.stage_of(name) or 0 for name in result.before) - max(stages), 0)
    readings = 0.0
    for price, stage in zip(costs, stages, strict=True):
        if price:
            acting = (
                (result.network, result.policy) if staged.duration and stage else (net, Policy({}))
            )
            readings += price * (
                discounted_readings(staged, stage, stage + 1, *acting, result.given) if stage else 1
            )
    return with_cost(result, fixed + readings + waiting * delay)


def _one_look(
    inquiry: Inquiry,
    names: list[Any],
    seen: list[Any],
    before: Names | None,
    joint: Any,
    samples: int | None,
    seed: int,
) -> Information:
    setting = inquiry.setting
    question = setting.question(names, setting.decisions(before))
    joints = _joints(setting.net, joint, seen)
    if joints:
        setting.informed(question, joints)
    untold = set(setting.open).difference(setting.remembering(question.told))
    if samples is not None:
        refuse_attitude(setting.net.attitude, "Sampling")
    if samples is not None and untold:
        others = listing(setting.names(sorted(untold)))
        raise ModelError(
            f"sampling needs every open decision to be told, and {others} would not be. Ask "
            "before it too, or give the option that it took."
        )
    if samples is not None:
        return _sampled(inquiry, question, joints, read_count(samples, "samples", 2), seed)
    optimum = inquiry.optima([question], joints, room=math.inf if untold else MEMORY_FOR_A_FEW)[
        question
    ]
    if optimum.method == inquiry.TOO_COSTLY and not untold and not setting.net.attitude:
        with suppress(LimitError):
            return _sampled(inquiry, question, joints, DEFAULT_SAMPLES, seed)
    return inquiry.information(question, optimum, joints)


def _joints(net: Network, joint: Any, asked: list[str]) -> Mapping[str, Any]:
    if joint is None:
        return {}
    if isinstance(joint, Mapping) and all(key in net for key in joint):
        return joint
    if len(asked) != 1:
        raise ModelError("for several nodes, 'joint' maps each node's name to its table.")
    return {asked[0]: joint}


def _sampled(
    inquiry: Inquiry, question: Question, joint: Mapping[str, Any], samples: int, seed: int
) -> Information:
    setting, base = inquiry.setting, inquiry.base
    bounds = Bounds(
        base.lower, ceiling(setting.problem, question, inquiry.budget), inquiry.TOO_COSTLY
    )
    result, detail = (
        inquiry.information(question, bounds, joint),
        Detail(inquiry, question, joint, bounds),
    )
    net, report, _ = detail.informed
    if not report:
        return replace(result, upper=0.0, exact=True, method="graph")
    if base.lower != base.upper:
        raise LimitError("Sampling needs the model itself solved exactly. Raise the time limit.")
    nodes, rules = tuple(net.numbers[name] for name in report), detail.baseline_rules()
    seed = read_count(seed, "seed", 0)
    mean, error, count = sampled_gain(
        setting.problem_of(net), nodes, rules, samples, seed, inquiry.budget
    )
    return replace(
        result,
        value=mean,
        upper=max(result.upper, mean),
        net_value=mean,
        method="sampling",
        standard_error=min(error, max(result.upper, mean)),
        samples=count,
    )


def voi_table(
    net: Network,
    before: Names | None = None,
    *,
    given: Given | None = None,
    top: int | None = None,
    lag: int = 0,
    time_limit: float | None = None,
    max_memory: float | None = None,
    progress: Counter | None = None,
) -> InformationTable:
    """What it is worth to know each chance node before a decision, best first.

    An entry that is too costly for the limits has bounds, and does not hold up the others.
    With ``top``, only that many are returned, and the order without numbers saves evaluations.
    ``progress`` hears how many entries are done, and of how many.

    In a staged model with a bare ``before``, each entry is a standing observation, ``lag`` stages
    late. Before one stage's decision, there is an entry for every stage's copy.
    """
    require_network(net)
    budget = Budget(max_memory, time_limit)
    top = None if top is None else read_count(top, "top", 1)
    if isinstance(net, StagedNetwork) and _each_stage_is_told(net, before):
        standing, names = (
            Standing(net, before, given, budget),
            [n for n in net.chance if net[n].at != "end"],
        )
        entries = [
            standing.worth([name], lag, share=1 / (len(names) - i)) for i, name in enumerate(names)
        ]
        return InformationTable(
            {e.of[0]: e for e in sorted(entries, key=_rank)[:top]}, tuple(standing.told)
        )
    if lag:
        raise ModelError("'lag' is for standing observations, in a model with stages.")
    net, before, given = as_plain(net, None, before, given, budget)
    inquiry = Inquiry(net, given, time_limit, max_memory, progress)
    told = inquiry.setting.decisions(before)
    nodes = [net.numbers[name] for name in _observable(net)]
    if top is None or net.attitude:
        found = inquiry.answers([Question((node,), told) for node in nodes])
    else:
        found = _best_few(inquiry, nodes, told, top)
    ranked = {entry.of[0]: entry for entry in sorted(found, key=_rank)[:top]}
    return InformationTable(ranked, inquiry.setting.names(told), len(nodes) - len(found))


def _each_stage_is_told(net: StagedNetwork, before: Names | None) -> bool:
    told = net.decisions if before is None else as_list(before)
    return any(in_every_stage(net, name) for name in told)


def _observable(net: Network) -> list[str]:
    return [name for name in net.chance if not name.startswith((RUNNING, PART))]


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

    By default it covers every chance node and every open decision. In a staged model, a bare name
    stands for every stage's copy.
    """
    require_network(net)
    staged = net
    net, _, given = as_plain(staged, None, None, given, Budget(max_memory, time_limit))
    of, before = (
        None
        if names is None
        else [c for name in as_list(names) for c in every_copy(staged, net, name)]
        for names in (of, before)
    )
    inquiry = Inquiry(net, given, time_limit, max_memory, progress)
    setting = inquiry.setting
    columns = setting.decisions(setting.names(setting.open) if before is None else before)
    columns = tuple(sorted(columns, key=net.graph.turn.__getitem__))
    rows = _observable(net) if of is None else setting.names(read_nodes(net, of, "of"))
    cells = iter(inquiry.answers([setting.question(name, (d,)) for name in rows for d in columns]))
    decisions = setting.names(columns)
    entries = {name: {decision: next(cells) for decision in decisions} for name in rows}
    ranked = sorted(entries.items(), key=lambda pair: min(map(_rank, pair[1].values())))
    later = [
        name
        for name, d in zip(decisions, columns, strict=True)
        if setting.comes_no_later(columns[:1], (d,))
    ]
    return TimingTable(dict(ranked), decisions, frozenset(later))
