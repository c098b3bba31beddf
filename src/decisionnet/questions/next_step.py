"""What to find out next, given what has been found so far: ``next_step``."""

from __future__ import annotations

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Event
from typing import Any

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.inference import margins_of
from decisionnet.core.optimum import Method, Optimum
from decisionnet.core.problem import Problem
from decisionnet.core.ties import first_best
from decisionnet.errors import Fault, ModelError, TimeLimitError
from decisionnet.graph import reachable
from decisionnet.model.compile.offers import STOP
from decisionnet.model.compile.pipeline import compile_model
from decisionnet.model.compile.steps import name_plain_steps
from decisionnet.model.conditions import MISSING
from decisionnet.model.controller import Controller
from decisionnet.model.findings import read_findings
from decisionnet.model.given import Findings, Given
from decisionnet.model.network import Network, require_network
from decisionnet.model.policy import Policy
from decisionnet.questions.information.setting import open_to_information
from decisionnet.questions.named_optimum import solution
from decisionnet.questions.results import Answer, Solution
from decisionnet.questions.sampled.answers import why_inexact
from decisionnet.questions.sampled.estimates import CONFIDENCE, mean_of
from decisionnet.questions.sampled.model import (
    SampledModel,
    is_base_case,
    sampled_model,
    within_valid_tails,
)
from decisionnet.questions.sampled.search import PolicySearch
from decisionnet.questions.solving import solved_in_full
from decisionnet.solvers.ordering.steps import StepPlan
from decisionnet.solvers.planner import Planner

_PLANNER = Planner(first_move_only=True)
_REPLICATES = 8
_WORK_FOR_A_REPLICATE = 4e7


@dataclass(frozen=True)
class NextStep(Answer):
    """What to do now. Every total includes what has been spent on tests so far.

    Attributes
    ----------
    choice
        The name of the best test, or ``"stop"``.
    values
        The expected total of stopping, and of each test that is on offer with its best follow-ups.
        In a search that is not exact, these are what the follow-ups that were found earn.
    bounds
        For each of those, the least and the most that it can be worth.
    on_stopping
        What to choose if no more tests are done, up to where something else has to be seen.
    options
        For each decision that can be taken now, and each test, the total of each of its options.
    reveals
        The node that each test reveals.
    look_at
        Nodes that can be seen now for nothing, and are not among the findings. The best move may
        depend on them, and ``values`` are for a move that does not.
    beliefs
        The probabilities of each chance node that no open decision influences.
    value, lower, upper, exact, confidence, standard_error, method, stopped_because, base_case
        The optimum from here and how sure it is, as for a ``Solution``.
    given
        The findings, with the tests that they show to have been done.
    goal, unit, recall
        The model's.
    policy, policy_on_stopping
        The whole policy from here, and the best one that starts with a decision.

    Examples
    --------
    >>> import decisionnet as dn
    >>> step = dn.next_step(dn.load("example:pump"), {"hum": "no"})
    >>> step.choice, step.on_stopping
    ('stop', {'fix': 'fuse'})
    """

    choice: str
    values: dict[str, float]
    bounds: dict[str, tuple[float, float]] = field(repr=False)
    on_stopping: dict[str, str]
    options: dict[str, dict[str, float]] = field(repr=False)
    reveals: dict[str, str] = field(repr=False)
    look_at: tuple[str, ...]
    beliefs: dict[str, dict[str, float]] = field(repr=False)
    standard_error: float | None
    given: Findings
    goal: str
    unit: str | None
    _stopping: Policy = field(repr=False, compare=False)
    _best: Policy = field(repr=False, compare=False)
    _net: Network = field(repr=False, compare=False)

    @property
    def policy(self) -> Policy:
        return self._best

    @property
    def policy_on_stopping(self) -> Policy:
        return self._stopping

    @property
    def network(self) -> Network:
        """The model, with any tests that were added to it."""
        return self._net


def next_step(
    net: Network,
    given: Given | None = None,
    *,
    costs: Mapping[str, Any] | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
    cancel: Event | None = None,
    base_case: bool = False,
) -> NextStep:
    """Return the test to do next, or the advice to stop and what to do then.

    Parameters
    ----------
    net
        The model.
    given
        The findings so far, as for ``solve``. One on a test's node means that the test was done.
    costs
        More tests to offer: the price of finding out each of these nodes.
    time_limit
        Seconds for the whole question. The default is 60. Where the tests are too many to be sure
        of, the search takes about a hundredth of this.
    max_memory
        Bytes for the computation's tables. The default is half of this machine's memory.
    cancel
        A ``threading.Event``. Setting it stops the question at once, as Ctrl-C does.
    base_case
        Fix each uncertain parameter at its base value. By default its distribution counts.

    Returns
    -------
    NextStep
        The best move, what each other one is worth, and the beliefs.

    Raises
    ------
    ModelError
        If a finding is wrong, or contradicts the others.
    LimitError
        If the limits leave no answer at all.

    Examples
    --------
    >>> import decisionnet as dn
    >>> step = dn.next_step(dn.load("example:pump"))
    >>> step.choice, round(step.values["listen"], 6), round(step.values["stop"], 6)
    ('listen', 169.262275, 185.0)
    """
    require_network(net)
    if net.stages:
        raise ModelError(
            "next is for a model with no stages. Use solve with findings (--given), or Episode."
        )
    with Budget.start(max_memory=max_memory, time_limit=time_limit, cancel=cancel) as budget:
        net = with_tests_of(net, costs, given)
        at_means, model = sampled_model(net, given, base_case=base_case)
        if net.has_fixed_order:
            step = _from_rules(solved_in_full(net, given, budget, base_case=base_case))
        elif model:
            step = within_valid_tails(model, partial(_over_the_draws, budget=budget))
        else:
            step = _at_base_values(at_means, given, budget)
    return replace(step, base_case=is_base_case(net, base_case=base_case), _net=net)


def with_tests_of(net: Network, costs: Mapping[str, Any] | None, given: Given | None) -> Network:
    """Return the network with a test of each of these nodes, in place of any that it has.

    A new test comes before the first open decision that its node does not depend on.
    """
    if costs is None:
        return net
    if not isinstance(costs, Mapping):
        raise ModelError("'costs' maps each node that can be found out to its price.")
    if not net.decisions:
        raise ModelError(
            "the network has no decision for a test to inform. Add one with with_decision, or rank "
            "its nodes by what they say about one of them (voi --about NODE)."
        )
    still_open = open_to_information(net, read_findings(net, given))
    tests = {}
    for key, cost in costs.items():
        node = net[key].name
        if node not in net.chance:
            raise ModelError(Fault("only a chance node can be found out by a test.", node))
        own = next((test for test in net.tests.values() if test.reveals == node), None)
        above = reachable(net.graph.parents, [net.numbers[node]])
        turns = [place for place, name in enumerate(still_open) if net.numbers[name] in above]
        later = [] if net.is_order_free else still_open[max(turns, default=-1) + 1 :]
        before = own.before if own else next(iter(later), None)
        tests[own.label if own else node] = {"reveals": node, "cost": cost, "before": before}
    return net.replace(tests=tests)


def _at_base_values(net: Network, given: Given | None, budget: Budget) -> NextStep:
    compiled = compile_model(net, given, budget)
    problem = compiled.problem
    assert isinstance(problem, Problem)
    optimum = _PLANNER.optimise(problem, budget.share(0.9))
    best = solution(compiled, optimum, budget)
    if not isinstance(optimum.rules, StepPlan):
        return _from_rules(best)
    chances = margins_of(problem.at_random(), _unsettled(net, best.given), budget)
    beliefs = {
        net.names[node]: dict(zip(net.states[node], margin.tolist(), strict=True))
        for node, margin in chances.items()
    }
    return _from_an_opening(best, optimum.with_rules(optimum.rules), problem, beliefs)


def _from_an_opening(
    best: Solution, optimum: Optimum[StepPlan], problem: Problem, beliefs: dict[str, Any]
) -> NextStep:
    net = best.network
    plan = optimum.rules
    assert problem.free is not None
    tests, stop, options, unseen = plan.opening
    labels = {net.numbers[test.name]: label for label, test in net.tests.items()}
    labels = {test: labels.get(test, net.names[test]) for test in problem.free.tests}
    moves = {STOP: stop} | {labels[test]: ends for test, ends in tests.items()}
    moves = {name: ends for name, ends in moves.items() if ends[0] > -math.inf}
    by_option: dict[str, dict[str, float]] = {}
    for (decision, option), total in options.items():
        if total > -math.inf:
            own = by_option.setdefault(labels.get(decision, net.names[decision]), {})
            own[net.states[decision][option]] = net.as_written(total + plan.constant)
    stopping = Controller(partial(list, name_plain_steps(net, plan.on_stopping())), best.given)
    lowers = np.array([lower for lower, _ in moves.values()] or [0.0])
    return _like(
        best,
        choice=[*moves, STOP][int(first_best(lowers)[1])],
        values={name: net.as_written(lower + plan.constant) for name, (lower, _) in moves.items()},
        bounds={
            name: net.bounds_as_written(
                lower + plan.constant,
                min(upper + plan.constant, max(optimum.upper, lower + plan.constant)),
            )
            for name, (lower, upper) in moves.items()
        },
        on_stopping=_first_choices(stopping, [net.names[test] for test in labels])
        if STOP in moves
        else {},
        options=by_option,
        reveals={
            label: net.names[problem.free.tests[test].reveals]
            for test, label in labels.items()
            if label in moves
        },
        look_at=tuple(net.names[node] for node in unseen),
        beliefs=beliefs,
        _stopping=stopping,
        _best=best.policy,
    )


def _like(best: Solution, **fields: Any) -> NextStep:
    """Return a step with these fields, and those that it shares with the solution."""
    shared = ("value", "lower", "upper", "exact", "method", "recall", "stopped_because")
    shared += ("confidence", "standard_error", "given", "goal", "unit")  # type: ignore[assignment]
    return NextStep(**{key: getattr(best, key) for key in shared}, _net=best.network, **fields)


def _first_choices(policy: Controller, tests: Container[str]) -> dict[str, str]:
    choices = {}
    step = policy.steps[0]
    while not step.sees and step.then:
        step = policy.steps[step.then[()]]
        if step.decision in tests:
            break
        if step.option != MISSING:
            choices[str(step.decision)] = str(step.option)
    return choices


def _unsettled(net: Network, findings: Findings) -> list[int]:
    """Return the chance nodes that have not been found, and that no open decision influences."""
    taken = {net.numbers[name] for name in findings if name in net.decisions}
    still_open = [decision for decision in net.graph.decisions if decision not in taken]
    influenced = reachable(net.graph.children, still_open, stops=taken)
    return [
        net.numbers[name]
        for name in net.chance
        if not isinstance(findings.get(name), str)
        and net.numbers[name] not in influenced
        and not (net[name].helper or name in net.numeric)
    ]


def _from_rules(best: Solution) -> NextStep:
    """Return the step where no test is on offer, or none could be searched."""
    net = best.network
    tests = {test.name for test in net.tests.values()}
    rules = [r for name, r in best.policy.items() if name not in best.given and name not in tests]
    known: dict[str, Any] = {n: each for n, each in best.given.items() if isinstance(each, str)}
    choices = {}
    for rule in rules:
        if not known.keys() >= set(rule.given):
            break
        known[rule.decision] = choices[rule.decision] = rule.choose(known)
    options = {}
    for rule in (rule for rule in rules[:1] if not rule.given and not rule.range):
        totals = next(rule.with_figures_if_possible().rows()).values or {}
        options[rule.decision] = {o: total for o, total in totals.items() if total is not None}
    chances = best._outcome.probabilities
    unsettled = [net.names[node] for node in _unsettled(net, best.given)]
    return _like(
        best,
        choice=STOP,
        values={STOP: best.value},
        bounds={STOP: (best.lower, best.upper)},
        on_stopping={name: str(option) for name, option in choices.items() if option != MISSING},
        options=options,
        reveals={},
        look_at=tuple(name for rule in rules[:1] for name in rule.given if name not in known),
        beliefs={name: chances[name] for name in unsettled if name in chances},
        _stopping=best.policy,
        _best=best.policy,
    )


def _over_the_draws(model: SampledModel, budget: Budget) -> NextStep:
    """Return the mean of the steps on independent sets of draws."""
    if model.needs_a_model_for_each_draw(budget):
        raise ModelError("next cannot allow for an uncertain weight. Use --base-case, or --set.")
    search = PolicySearch(model, _PLANNER, budget)
    count = search.draws_for(search.resolution, _WORK_FOR_A_REPLICATE)

    def on_replicate(number: int) -> NextStep:
        draws = model.for_valuing(search.sources, count, number, _REPLICATES)
        discrete = search.at(draws, search.resolution)
        return _at_base_values(discrete.net, discrete.findings, budget)

    steps = budget.collect(map(on_replicate, range(_REPLICATES)))
    if len(steps) < 2:
        raise TimeLimitError("Too few draws were solved in time. Raise time_limit (--time-limit).")
    net = model.stated

    def widened(ends: Sequence[tuple[float, float]]) -> tuple[float, float]:
        lower, upper = (mean_of(each) for each in zip(*ends, strict=True))
        return lower.value - lower.margin, upper.value + upper.margin

    values = _means([step.values for step in steps])
    choice = list(values)[int(first_best(net.sign * np.array([*values.values()]))[1])]
    options = _means([step.options for step in steps])
    # The replicate that agrees best with the means gives the decisions on stopping.
    favoured = {d: max(own, key=lambda o: net.sign * own[o]) for d, own in options.items()}
    typical = max(steps, key=lambda step: len(step.on_stopping.items() & favoured.items()))
    total = mean_of([step.value for step in steps])
    lower, upper = widened([(step.lower, step.upper) for step in steps])
    return replace(
        typical,
        value=total.value,
        lower=lower,
        upper=upper,
        exact=False,
        confidence=CONFIDENCE,
        standard_error=total.standard_error,
        method=Method.SAMPLING.value,
        stopped_because=why_inexact(budget),
        choice=choice,
        values=values,
        bounds={name: widened([step.bounds[name] for step in steps]) for name in values},
        options=options,
        beliefs={
            name: margin
            for name, margin in _means([step.beliefs for step in steps]).items()
            if name not in net.numeric
        },
        given=model.findings,
    )


def _means(tables: Sequence[Any]) -> Any:
    """Return the mean of some numbers, or of mappings of them, for the keys that all have."""
    if not isinstance(tables[0], dict):
        return math.fsum(tables) / len(tables)
    shared = [key for key in tables[0] if all(key in each for each in tables)]
    return {key: _means([each[key] for each in tables]) for key in shared}
