"""The next step in a network of plain tables, read from the first move of its best policy."""

from __future__ import annotations

import math
from collections.abc import Container
from functools import partial
from typing import Any

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.inference import margins_of
from decisionnet.core.optimum import Optimum
from decisionnet.core.problem import Problem
from decisionnet.core.ties import first_best
from decisionnet.graph import reachable
from decisionnet.model.compile.offers import STOP
from decisionnet.model.compile.pipeline import compile_model
from decisionnet.model.compile.steps import name_plain_steps
from decisionnet.model.conditions import MISSING
from decisionnet.model.controller import Controller
from decisionnet.model.given import Findings, Given
from decisionnet.model.network import Network
from decisionnet.questions.named_optimum import solution
from decisionnet.questions.next.result import NextStep
from decisionnet.questions.results import Solution
from decisionnet.solvers.ordering.steps import StepPlan
from decisionnet.solvers.planner import FIRST_MOVE


def at_base_values(net: Network, given: Given | None, budget: Budget) -> NextStep:
    compiled = compile_model(net, given, budget)
    problem = compiled.problem
    assert isinstance(problem, Problem)
    optimum = FIRST_MOVE.optimise(problem, budget.share(0.9))
    best = solution(compiled, optimum, budget)
    if not isinstance(optimum.rules, StepPlan):
        return from_rules(best)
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


def from_rules(best: Solution) -> NextStep:
    """Return the step where no test is on offer, or none could be searched."""
    net = best.network
    tests = net.test_decisions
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
