"""Tables of information: what each node is worth, and what it is worth before each decision."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Any

from decisionnet.budget import Budget, check, checked, running_budget
from decisionnet.chunks import Counter, in_order
from decisionnet.core.utility import Curve
from decisionnet.errors import LimitError, ModelError, short_of_time
from decisionnet.graph import Nodes
from decisionnet.graph.dominance import find_dominance
from decisionnet.model.cells import as_list, read_count
from decisionnet.model.given import Given
from decisionnet.model.network import Network, require_network
from decisionnet.model.shown import naming_its_model
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.questions.information.first_stages import (
    as_plain,
    every_copy,
    in_every_stage,
)
from decisionnet.questions.information.groups import first_copies, told_by_group, under_group_names
from decisionnet.questions.information.of_numbers import Comparison
from decisionnet.questions.information.of_parameters import by_regression
from decisionnet.questions.information.on_replicates import (
    as_base_case,
    can_replicate,
    counting_distributions,
    on_replicates,
    search_for,
)
from decisionnet.questions.information.results import (
    Information,
    InformationTable,
    TimingTable,
    why_stopped,
)
from decisionnet.questions.information.setting import Names, read_nodes
from decisionnet.questions.information.standing import Standing
from decisionnet.questions.information.valuation import Valuation
from decisionnet.questions.sampled.model import (
    is_base_case,
    sampled_model,
    within_valid_tails,
)
from decisionnet.solvers.shared_pass import Question

# Even with no arithmetic, this many cells take a noticeable time to fill in.
_CELLS_AT_ONCE = 4000
# A table with more entries than this shares out their draws.
_ENTRIES_IN_FULL = 3


@naming_its_model
def voi_table(
    net: Network,
    before: Names | None = None,
    *,
    given: Given | None = None,
    top: int | None = None,
    lag: int = 0,
    time_limit: float | None = None,
    max_memory: float | None = None,
    cancel: Event | None = None,
    executor: Executor | None = None,
    progress: Counter | None = None,
    base_case: bool = False,
) -> InformationTable:
    """Return what it is worth to know each chance node before a decision, best first.

    An entry that is too costly for the limits has bounds, and does not hold up the others.
    With ``top``, only that many are returned, and the order without numbers saves evaluations.
    ``progress`` hears how many entries are done, and of how many.

    In a staged model with a bare ``before``, each entry is a standing observation, ``lag`` stages
    late. Before one stage's decision, there is an entry for every stage's copy.

    Parameters
    ----------
    net
        The model.
    before
        The decision that is told, or several. The default is the first that is still open.
    given
        Findings, as for ``solve``.
    top
        Return only this many of the best.
    lag
        How many stages late a standing observation comes.
    time_limit
        Seconds for the whole question. The default is 60.
    max_memory
        Bytes for the computation's tables. The default is half of this machine's memory.
    cancel
        A ``threading.Event``. Setting it stops the question at once, as Ctrl-C does.
    executor
        A ``concurrent.futures.Executor`` that shares out the work. The numbers do not depend on it.
    progress
        Called with how much is done, and of how much.
    base_case
        Fix each uncertain parameter at its base value. By default its distribution counts.

    Returns
    -------
    InformationTable
        A mapping from each chance node to its ``Information``.

    Raises
    ------
    ModelError
        If the input is wrong. The message says where, and how to fix it.
    LimitError
        If the limits leave no answer at all.

    Examples
    --------
    >>> import decisionnet as dn
    >>> round(dn.voi_table(dn.load("example:oil"))["oil"].value, 6)
    32.5
    """
    require_network(net)
    top = None if top is None else read_count(top, "top", 1)
    with Budget.start(
        max_memory=max_memory, time_limit=time_limit, executor=executor, cancel=cancel
    ) as budget:
        if not net.numeric and (base_case or not net.parameters.sources):
            table = _discrete_table(net, before, given, top, lag, budget, progress)
        else:
            table = _table_with_numbers(
                net, before, given, lag, budget, progress, base_case=base_case
            )
            table = replace(table, entries=dict(list(table.items())[:top]))
    return as_base_case(table) if is_base_case(net, base_case=base_case) else table


@naming_its_model
def table_of_nodes(net: Network, given: Given | None, budget: Budget) -> InformationTable:
    """Return ``voi_table`` without the uncertain parameters, for one who has those from ``psa``."""
    return _table_with_numbers(
        net, None, given, 0, budget, None, base_case=False, with_parameters=False
    )


def _table_with_numbers(
    net: Network,
    before: Names | None,
    given: Given | None,
    lag: int,
    budget: Budget,
    progress: Counter | None,
    *,
    base_case: bool,
    with_parameters: bool = True,
) -> InformationTable:
    """Return the table of the discrete nodes, the numeric ones and the uncertain parameters."""
    at_means, model = sampled_model(net, given, base_case=base_case)
    discrete = [name for name in _observable(net) if name not in net.numeric]
    quantities = [name for name in _observable(net) if name in net.numeric]
    if with_parameters and not base_case:
        quantities += [name for name in net.parameters.sources if name not in net]

    def ask(plain: Network, findings: Given | None, seconds: float) -> InformationTable:
        return _discrete_table(
            plain, before, findings, None, lag, budget.share(seconds=seconds), None
        )

    table = None
    if model is None:
        table = ask(at_means, given, budget.seconds_left / 2)
    elif (
        discrete
        and not net.stages
        and not model.has_rules_over_numbers
        and can_replicate(search_for(model, budget))
    ):
        table = within_valid_tails(
            model, lambda each: on_replicates(each, ask, budget.share(1 / 2))
        )
    entries = {} if table is None else dict(table)
    names = [*([] if table else discrete), *quantities]
    is_for_one_stage = table and net.stages and any("@" in name for name in table.before)
    if table and (isinstance(net.attitude, Curve) or is_for_one_stage):
        return replace(table, left_out=tuple(names))

    comparison = Comparison(net, before, given, budget, base_case=base_case)
    names = [name for name in names if name not in comparison.findings]
    unknowable = [name for name in names if name in net and not comparison.can_be_known(name, lag)]
    asked = [name for name in names if name not in unknowable]

    parameters = [name for name in asked if name not in net]
    if sum(len(net.parameters.sources[name]) for name in parameters) > _ENTRIES_IN_FULL:
        entries |= by_regression(comparison, {name: (name,) for name in parameters}, budget)
        asked = [name for name in asked if name not in entries]

    def compared() -> Iterator[Information]:
        if asked and budget.executor:
            # It is solved here, so that no worker has to solve it again.
            _ = comparison.baseline
        effort = min(_ENTRIES_IN_FULL / max(len(asked), 1), 1)
        shares = [min(3 / left, 1) for left in range(len(asked), 0, -1)]
        work = partial(_worth_if_it_fits, comparison, lag=lag, effort=effort)
        for done, entry in enumerate(
            in_order(work, zip(asked, shares, strict=True), budget.executor)
        ):
            if entry is not None:
                yield entry
            if progress:
                progress(done + 1, len(asked))

    entries |= {entry.of[0]: entry for entry in budget.collect(compared())}
    if asked and not entries:
        raise short_of_time("No value was found in time.")
    is_told_once = not net.numeric and not _each_stage_is_told(net, comparison.told)
    copied = [name for name in unknowable if is_told_once and in_every_stage(net, name)]
    return InformationTable(
        dict(sorted(entries.items(), key=lambda pair: _rank(pair[1]))),
        table.before if table else tuple(comparison.told),
        left_out=tuple(name for name in asked if name not in entries),
        unknowable=tuple(name for name in unknowable if name not in copied),
        in_each_stage=tuple(copied),
    )


def _worth_if_it_fits(
    comparison: Comparison, name: str, share: float, *, lag: int, effort: float
) -> Information | None:
    with suppress(LimitError):
        return comparison.worth([name], running_budget().share(share), lag, effort)
    return None


def _discrete_table(
    net: Network,
    before: Names | None,
    given: Given | None,
    top: int | None,
    lag: int,
    budget: Budget,
    progress: Counter | None,
) -> InformationTable:
    before = first_copies(net, before)
    if isinstance(net, StagedNetwork) and _each_stage_is_told(net, before):
        standing = Standing(net, before, given, budget)
        family = {copy: name for name, copies in net.families.items() for copy in copies}
        asked: dict[str, list[str]] = {}
        for name in net.chance:
            if net[name].at != "end" and not net[name].helper:
                asked.setdefault(family.get(name, name), []).append(name)
        entries = [
            under_group_names(net, standing.worth(names, lag, share=1 / (len(asked) - done)))
            for done, names in enumerate(asked.values())
        ]
        return InformationTable(
            {e.of[0]: e for e in sorted(entries, key=_rank)[:top]},
            told_by_group(net, standing.told),
        )
    if lag:
        raise ModelError("'lag' is for standing observations, in a model with stages.")
    net, before, given = as_plain(net, None, before, given, budget)
    valuation = Valuation(net, given, budget, progress)
    told = valuation.setting.decisions(before)
    nodes = [net.numbers[name] for name in _observable(net)]
    if top is None or net.attitude or net.constraints or not net.has_fixed_order:
        found = list(valuation.answers([Question((node,), told) for node in nodes]))
    else:
        found = _best_few(valuation, nodes, told, top)
    ranked = {entry.of[0]: entry for entry in sorted(found, key=_rank)[:top]}
    return InformationTable(ranked, valuation.setting.names(told), len(nodes) - len(found))


def _each_stage_is_told(net: Network, before: Names | None) -> bool:
    told = net.decisions if before is None else as_list(before)
    return any(in_every_stage(net, name) for name in told)


def _observable(net: Network) -> list[str]:
    return [name for name in net.chance if not net[name].helper]


def _rank(entry: Information) -> tuple[float, float]:
    # Values that differ only by rounding keep the model's order.
    return -float(f"{entry.value:.12g}"), -float(f"{entry.upper:.12g}")


def _best_few(valuation: Valuation, nodes: list[int], told: Nodes, count: int) -> list[Information]:
    """Xu 6.4.2: a node is evaluated only once all that are above it are among the best."""
    setting = valuation.setting
    candidates = [node for node in nodes if node not in setting.influenced(told)]
    above, zero = find_dominance(
        setting.problem.graph, tuple(setting.remembering(told)), candidates
    )
    worthless = set(zero)
    waiting = {node: set(above.get(node, ())) for node in nodes if node not in worthless}
    found: dict[int, Information] = {}
    best: set[int] = set()
    while len(best) < count:
        ready = [node for node, higher in waiting.items() if node not in found and higher <= best]
        if not ready and len(found) == len(best):
            ready = [node for node in zero if node not in found][: count - len(best)]
        found.update(
            zip(ready, valuation.answers([Question((n,), told) for n in ready]), strict=True)
        )
        if not (unplaced := [node for node in found if node not in best]):
            break
        best.add(min(unplaced, key=lambda node: _rank(found[node])))
    return list(found.values())


@naming_its_model
@counting_distributions
def voi_timing(
    net: Network,
    of: Names | None = None,
    before: Names | None = None,
    *,
    given: Given | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
    cancel: Event | None = None,
    progress: Counter | None = None,
    base_case: bool = False,
) -> TimingTable:
    """Return what each node is worth before each decision, and so what delay costs.

    By default it covers every chance node and every open decision. In a staged model, a bare name
    stands for every stage's copy.

    Parameters
    ----------
    net
        The model.
    of
        The nodes to ask about.
    before
        The decisions to ask about.
    given
        Findings, as for ``solve``.
    time_limit
        Seconds for the whole question. The default is 60.
    max_memory
        Bytes for the computation's tables. The default is half of this machine's memory.
    cancel
        A ``threading.Event``. Setting it stops the question at once, as Ctrl-C does.
    progress
        Called with how much is done, and of how much.
    base_case
        Fix each uncertain parameter at its base value. By default its distribution counts.

    Returns
    -------
    TimingTable
        An ``Information`` for each node and decision.

    Raises
    ------
    ModelError
        If the input is wrong. The message says where, and how to fix it.
    LimitError
        If the limits leave no answer at all.

    Examples
    --------
    >>> import decisionnet as dn
    >>> round(dn.voi_timing(dn.load("example:oil"))["oil"]["drill"].value, 6)
    32.5
    """
    require_network(net)
    with Budget.start(max_memory=max_memory, time_limit=time_limit, cancel=cancel) as budget:
        plain, _, given = as_plain(net, None, None, given, budget)
        valuation = Valuation(plain, given, budget, progress)
        setting = valuation.setting

        def copies(names: Names) -> list[Any]:
            return [copy for name in as_list(names) for copy in every_copy(net, plain, name)]

        told = setting.decisions(setting.names(setting.open) if before is None else copies(before))
        columns = sorted(told, key=plain.graph.turn.__getitem__)
        rows = (
            _observable(plain) if of is None else setting.names(read_nodes(plain, copies(of), "of"))
        )
        entries = _timing_rows(valuation, rows, columns)
        unfinished = tuple(name for name in rows if name not in entries)
        cells = (entry for row in entries.values() for entry in row.values())
        stopped_because = budget.stopped_because() if unfinished else why_stopped(cells)

    later = [d for d in columns if setting.comes_no_later((columns[0],), (d,))]
    return TimingTable(
        dict(sorted(entries.items(), key=lambda row: min(map(_rank, row[1].values())))),
        decisions=setting.names(columns),
        unfinished=unfinished,
        stopped_because=stopped_because,
        _remembering=frozenset(setting.names(later)),
    )


def _timing_rows(
    valuation: Valuation, rows: Sequence[str], columns: Sequence[int]
) -> dict[str, dict[str, Information]]:
    """Return the rows that there is time for. Those that are asked together share their work."""
    setting = valuation.setting
    decisions = setting.names(columns)
    at_once = max(_CELLS_AT_ONCE // len(columns), 1)
    entries: dict[str, dict[str, Information]] = {}

    def fill(names: Sequence[str], cells: Iterator[Information]) -> None:
        for name in names:
            entries[name] = {decision: next(cells) for decision in decisions}
            check()

    for start in range(0, len(rows), at_once):
        if start and valuation.budget.should_stop():
            break
        some = rows[start : start + at_once]
        questions = [setting.question(name, (d,)) for name in checked(some) for d in columns]
        valuation.budget.attempt(partial(fill, some, valuation.answers(questions)), overtime=True)
    return entries
