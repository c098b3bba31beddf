"""Any question about a discrete network's information, as a mean over independent sets of draws.

Each replicate is solved exactly for its draws. The mean of their answers is the estimate, and their
spread gives its error.
"""

from __future__ import annotations

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

from decisionnet.budget import Budget
from decisionnet.core.optimum import Method
from decisionnet.errors import too_few_draws
from decisionnet.model.continuous.discretise import Resolution
from decisionnet.model.given import Given
from decisionnet.model.network import Network, require_network
from decisionnet.questions.information.of_numbers import only_by_bare_name
from decisionnet.questions.information.results import (
    DependenceRange,
    Details,
    Information,
    InformationCurve,
)
from decisionnet.questions.sampled.estimates import CONFIDENCE, mean_of
from decisionnet.questions.sampled.model import (
    Route,
    SampledModel,
    is_base_case,
    sampled_model,
    within_valid_tails,
)
from decisionnet.questions.sampled.search import PolicySearch
from decisionnet.solvers.planner import PLANNER
from decisionnet.stopping import Stop

P = ParamSpec("P")
R = TypeVar("R")
Ask = Callable[[Network, Given | None, float], Any]

_REPLICATES = 8
_FEWEST_REPLICATES = 3
_WORK = 1e7
_WORK_WITH_INTERVALS = 6e7
_FIRST_DRAWS = 64
_FEWEST_INTERVALS = 8
# The loss falls with the square of the spacing, so this is twice what a smooth model needs.
_SHARE_OF_THE_CHANGE = 1 / 4
_CLOSE_ENOUGH = 0.01
_LIMITS = ("time_limit", "max_memory", "cancel")
_AVERAGED = ("baseline", "net_value", "gross_value")


def counting_distributions(question: Callable[P, R]) -> Callable[P, R]:
    """Make a question about a discrete network heed its ``base_case``, which it only declares."""

    @wraps(question)
    def asked(net: Network, *arguments: Any, **options: Any) -> Any:
        require_network(net)
        if not net.parameters and not net.numeric:
            return cast(Any, question)(net, *arguments, **options)
        base_case = options.get("base_case", False)

        def ask(discrete: Network, given: Given | None, seconds: float) -> Any:
            own = options | {"given": given, "time_limit": seconds}
            return cast(Any, question)(discrete, *arguments, **own)

        limits: Any = {key: options.get(key) for key in _LIMITS}
        with Budget.start(**limits) as budget:
            at_means, model = sampled_model(net, options.get("given"), base_case=base_case)
            if model is None:
                result = ask(at_means, options.get("given"), budget.limits.time_limit)
            else:
                result = within_valid_tails(model, lambda each: on_replicates(each, ask, budget))
        return as_base_case(result) if is_base_case(net, base_case=base_case) else result

    return cast(Callable[P, R], asked)


def can_replicate(search: PolicySearch | None) -> bool:
    if search is None or search.roles.gridded or search.intervals < _FEWEST_INTERVALS:
        return False
    return search.route is Route.ON_THE_DRAWS


def search_for(model: SampledModel, budget: Budget) -> PolicySearch | None:
    if model.needs_a_model_for_each_draw(budget):
        return None
    return PolicySearch(model, PLANNER, budget.share(1 / 4))


def on_replicates(model: SampledModel, ask: Ask, budget: Budget) -> Any:
    """Return the answers on several sets of draws as one."""
    search = search_for(model, budget)
    if search is None or not can_replicate(search):
        raise only_by_bare_name(model.net)
    resolution = search.for_other_questions()
    most = search.draws_for(resolution, _WORK_WITH_INTERVALS if resolution.cuts else _WORK)
    replicates = _REPLICATES if search.sources.dimensions else 1

    # A threshold that happens to suit one of these is as far as it can be from the other's.
    coarse = [
        replace(resolution, cuts={name: cuts[start::4] for name, cuts in resolution.cuts.items()})
        for start in ((0, 2) if resolution.cuts else ())
    ]

    def on_draws(count: int) -> Any:
        def answer(number: int, fineness: Resolution = resolution) -> Any:
            draws = model.for_valuing(search.sources, count, number, replicates)
            discrete = model.at(draws, fineness, budget)
            left = replicates - number + (0 if fineness is resolution else len(coarse))
            return ask(discrete.net, discrete.findings, budget.seconds_left / left)

        coarser = [answer(0, each) for each in coarse]
        answers = budget.collect(map(answer, range(replicates)))
        if len(answers) < min(_FEWEST_REPLICATES, replicates):
            raise too_few_draws()
        return _pooled(answers, coarser, model, count * len(answers))

    # A question about stages that are written out can cost far more than the solve that set the
    # count, so a few draws are tried first.
    if model.net.stages and most > _FIRST_DRAWS and _is_close(first := on_draws(_FIRST_DRAWS)):
        return first
    return on_draws(most)


def _is_close(answer: Any) -> bool:
    if isinstance(answer, Mapping):
        return all(map(_is_close, answer.values()))
    return bool(answer.exact or answer.upper - answer.lower < _CLOSE_ENOUGH * abs(answer.value))


def _pooled(answers: Sequence[Any], coarser: Sequence[Any], model: SampledModel, draws: int) -> Any:
    """Return the mean. ``coarser`` has the first again, with a quarter of the intervals."""
    first = answers[0]
    if isinstance(first, Mapping):
        keys = [key for key in first if all(key in each for each in (*answers, *coarser))]
        # The intervals of a number are not the number itself.
        keys = [key for key in keys if key not in model.roles.nodes or key in model.net.decisions]
        entries = {
            key: _pooled([a[key] for a in answers], [c[key] for c in coarser], model, draws)
            for key in keys
        }
        return _with_entries(first, entries)
    if all(each.exact and each.method == Method.GRAPH for each in answers):
        return replace(first, **_shared_fields(answers, model))

    value = mean_of([each.value for each in answers])
    lower = mean_of([each.lower for each in answers])
    upper = mean_of([each.upper for each in answers])
    grid_error = _SHARE_OF_THE_CHANGE * sum(_change(first, each) for each in coarser)
    least = 0.0 if isinstance(first, Information) else -float("inf")
    reasons = [each.stopped_because for each in answers if each.stopped_because]
    changes = _shared_fields(answers, model)
    if hasattr(first, "buy"):
        # Near break-even the replicates differ on what to buy, and its figures must be its own.
        usual = statistics.mode(each.buy for each in answers)
        alike = [each for each in answers if each.buy == usual]
        first = alike[0]
        changes = _shared_fields(alike, model)
    if isinstance(first, Information):
        changes |= {"standard_error": value.standard_error, "samples": draws}
        changes["_detail"] = _Loose(first._detail)
    return replace(
        first,
        value=value.value,
        lower=max(lower.value - lower.margin - grid_error, least),
        upper=upper.value + upper.margin + grid_error,
        exact=False,
        confidence=CONFIDENCE,
        stopped_because=next(iter(reasons), str(Stop.PRECISION)),
        **changes,
    )


def _change(answer: Any, other: Any) -> float:
    """Return a bound on how far the optimum differs, with the information or without it."""
    baselines = [getattr(each, "baseline", 0.0) for each in (answer, other)]
    return float(abs(answer.value - other.value) + abs(baselines[0] - baselines[1]))


def _shared_fields(answers: Sequence[Any], model: SampledModel) -> dict[str, Any]:
    own = {field.name for field in fields(answers[0])}
    changes: dict[str, Any] = {"given": model.findings, "recall": model.stated.recall_used}
    for name in _AVERAGED:
        if name in own:
            changes[name] = statistics.fmean(getattr(each, name) for each in answers)
    changes["baseline_is_exact"] = False
    return {name: each for name, each in changes.items() if name in own}


def _with_entries(table: Any, entries: dict[Any, Any]) -> Any:
    if isinstance(table, InformationCurve):
        return InformationCurve(entries, table.by)
    return replace(table, entries=entries) if hasattr(table, "entries") else entries


def as_base_case(result: Any) -> Any:
    """Return an answer, or a table of them, marked as being for the base case."""
    if isinstance(result, Mapping):
        return _with_entries(result, {key: as_base_case(each) for key, each in result.items()})
    return replace(result, base_case=True)


@dataclass(frozen=True)
class _Loose:
    """One replicate's details, which are only estimates of the model's."""

    details: Details

    @property
    def dependence_range(self) -> DependenceRange:
        return self.details.dependence_range._replace(tight=False)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "details":
            raise AttributeError(name)
        return getattr(self.details, name)
