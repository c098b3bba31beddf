"""Solves a staged model, and gives its policy as runs of stages that share a rule."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from decisionnet.errors import LimitError, listing
from decisionnet.limits import Budget
from decisionnet.model.common import with_constants_apart
from decisionnet.model.findings import Findings, Given, conditioned, read_findings
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy, number_policy
from decisionnet.model.problem import Choices, Problem
from decisionnet.model.results import Solution
from decisionnet.model.rule import Figures, Rule
from decisionnet.model.staged.findings import stage_findings
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.staged.template import RUNNING
from decisionnet.model.stages import ENDLESS, Stages, lagged, read_reference
from decisionnet.solvers.dispatch import answer, optimise, refusal_of_figures
from decisionnet.solvers.evaluation.outcome import Outcome
from decisionnet.solvers.optimum import Optimum
from decisionnet.solvers.staged.outcome import StagedOutcome
from decisionnet.solvers.staged.recursion import Closed, Recursion, Run
from decisionnet.solvers.staged.route import spreading_variables
from decisionnet.solvers.stakes import separate, without_constants

_MOST_NODES_STRETCHED = 20_000
_CLOCK = re.compile(rf"{re.escape(RUNNING)}( \d+)?\)(@-?\d+)?")


def solve_staged(
    net: StagedNetwork,
    given: Given | None,
    budget: Budget,
    optimiser: Callable[[Problem], Optimum],
    whole: bool = False,
) -> Solution:
    """``optimiser`` is given the first stages, or with ``whole`` all of them."""
    given = stage_findings(net, given)
    try:
        closed = _whole(net) if whole else shortened(net, given, budget)
    except LimitError:
        # Written out, a stage that is too large can be sliced or bounded.
        if (net.clock.horizon or ENDLESS) * len(net.nodes) > _MOST_NODES_STRETCHED:
            raise
        closed = _whole(net)
    plain = closed.first
    findings = read_findings(plain, given)
    try:
        best = optimiser(conditioned(plain, findings, budget, closed.later))
    except LimitError as error:
        raise LimitError(f"{error}{_why_unrolled(net) if closed.whole else ''}") from None
    if gap := unproven_gap(closed, findings, budget):
        best = best._replace(upper=max(best.upper + gap, math.nextafter(best.lower, math.inf)))
    name = best.method
    if not closed.whole and best.method == "stepwise":
        name = "staged" if net.clock.horizon else "policy-iteration"
    policy = _policy(net, closed, best, findings, budget)
    outcome = StagedOutcome(net, policy, findings, budget)
    return answer(net, findings, best._replace(method=name), policy, outcome)


def unproven_gap(closed: Closed, findings: Findings, budget: Budget) -> float:
    """Return how much the optimum might gain from the doubt about the endless stages.

    It is 0 if that is little enough for a proof, as when the doubt is only about states that good
    policies avoid.
    """
    if closed.doubt is None:
        return 0.0
    plain = closed.first
    generous = conditioned(plain, findings, budget, [*closed.later, *closed.doubt.gaps])
    gaps = generous.graph.values[-len(closed.doubt.gaps) :]
    stakes = separate(generous.with_values(without=gaps))
    constants = {v: amount for v, amount in stakes.constants.items() if v < len(plain.names)}
    generous = without_constants(generous.with_values(without=stakes.steady), constants)
    earned = optimise(generous.with_values(without=gaps), budget).lower
    gap = optimise(generous, budget).upper - earned
    return gap if gap > closed.doubt.tolerance * abs(earned + closed.doubt.gain) else 0.0


def shortened(net: StagedNetwork, named: Iterable[Any], budget: Budget) -> Closed:
    """A plain network that can answer any question about these nodes: short, if that can be."""
    net.require_tables()
    net = with_constants_apart(net)
    named = list(named)
    stages = [net.stage_of(name) for name in named]
    at_the_end = any(net[getattr(name, "name", name)].at == "end" for name in named)
    recursion = Recursion.plan(net, budget)
    if recursion and not at_the_end and not (named and recursion.uses_start):
        count = recursion.stages_needed(max([s or 0 for s in stages], default=None))
        if count < (net.clock.horizon or ENDLESS):
            return recursion.close(count)
    if net.clock.horizon is None:
        reason = _why_unrolled(net) or " What is asked about bears on every stage."
        raise LimitError(
            f"This model has no end, and cannot be solved one stage at a time.{reason}"
        )
    return _whole(net)


def _whole(net: StagedNetwork) -> Closed:
    net.require_tables()
    return Closed(with_constants_apart(net).unroll(), [], {}, whole=True)


def _why_unrolled(net: StagedNetwork) -> str:
    if not (spreading := spreading_variables(net)):
        return ""
    return (
        f" No decision sees {listing(spreading)}, so it links every stage with all before it. Use "
        "fewer stages (--stages), or let a decision see it."
        + (
            " With perfect recall it can be solved over beliefs."
            if net.recall == "as-drawn" and not net.attitude
            else ""
        )
    )


def _policy(
    net: StagedNetwork,
    closed: Closed,
    best: Optimum,
    findings: Findings,
    budget: Budget,
) -> Policy:
    plain, runs = closed.first, {name: list(each) for name, each in closed.runs.items()}
    for decision in reversed(plain.graph.decisions):
        name, _, stage = read_reference(plain.names[decision])
        first = (net.clock.horizon if net[name].at == "end" else stage) or 0
        observed, options, situations = best.rules[decision]
        seen = [read_reference(plain.names[node]) for node in observed]
        given = tuple(n if s is None else lagged(n, first - s) for n, _, s in seen)
        runs.setdefault(name, []).append(Run(first, first + 1, given, options, situations))
    source, named = _Figures(net, closed, findings, budget), {}
    source.refusal = refusal_of_figures(best)
    for name in net.decisions:
        merged: list[Run] = []
        for run in map(_still_running, reversed(runs[name])):
            if merged and _same_rule(merged[-1], run):
                merged[-1] = merged[-1]._replace(stop=run.stop)
            else:
                merged.append(run)
        for first, stop, given, choices, situations in merged:
            key = f"{name}@{Stages((range(first, stop),))}" if len(merged) > 1 else name
            once = name in net.template.once
            named[key] = Rule(
                *(key, net[name].options, given[::-1], [net[each].states for each in given[::-1]]),
                choices.T,
                None if situations is None else situations[:, ::-1],
                source if once else None,
                first if once else None,
            )
    source.policy = Policy(named, given=findings, by_stage=source)
    return source.policy


def _still_running(run: Run) -> Run:
    """Without the nodes that stand for random lengths: once they stop, nothing matters."""
    clocks = [bool(_CLOCK.fullmatch(name)) for name in run.given]
    if not any(clocks):
        return run
    given = tuple(name for name, clock in zip(run.given, clocks, strict=True) if not clock)
    if run.situations is None:
        return run._replace(
            given=given, choices=run.choices[(*[0 if c else slice(None) for c in clocks], ...)]
        )
    kept = ~run.situations[:, clocks].any(axis=1)
    situations = run.situations[kept][:, np.logical_not(clocks)]
    return run._replace(given=given, choices=run.choices[kept], situations=situations)


def without_clocks(plain: Network, rules: Mapping[int, Choices]) -> dict[int, Choices]:
    """The same for the rules of an unrolled model, so that they act as if time never ran out."""
    kept = {}
    for decision, (observed, *table) in rules.items():
        run = _still_running(Run(0, 0, tuple(plain.names[node] for node in observed), *table))  # type: ignore[arg-type]
        kept[decision] = Choices(
            tuple(plain.numbers[name] for name in run.given), run.choices, run.situations
        )
    return kept


def _same_rule(first: Run, second: Run) -> bool:
    dense = first.situations is None and second.situations is None
    return dense and first.given == second.given and np.array_equal(first.choices, second.choices)


class _Figures:
    """The figures of one stage's rule, from a plain network that reaches that stage."""

    policy: Policy
    refusal: LimitError | None = None

    def __init__(
        self, net: StagedNetwork, closed: Closed, findings: Findings, budget: Budget
    ) -> None:
        self.net, self.closed, self.findings = net, closed, findings
        self.max_memory = budget.max_memory

    def figures(self, decision: str) -> Figures:
        if self.refusal:
            raise self.refusal
        if decision not in self.closed.first:
            self.closed = shortened(self.net, [decision, *self.findings], Budget(self.max_memory))
            vars(self).pop("_outcome", None)
        return self._outcome.figures(decision)

    @cached_property
    def _outcome(self) -> Outcome:
        plain, budget = self.closed.network(), Budget(self.max_memory)
        rules = number_policy(
            plain, Policy({name: self.policy[name] for name in plain.decisions}), ()
        )
        return Outcome(
            plain, self.findings, conditioned(plain, self.findings, budget), rules, budget
        )
