"""Histories drawn at random under a policy: ``simulate``."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from decisionnet.graph import CHANCE, VALUE
from decisionnet.limits import Budget, check_cut_off
from decisionnet.model.cells import read_count
from decisionnet.model.controller import Controller, as_policy
from decisionnet.model.findings import Given, conditioned, read_findings
from decisionnet.model.network import Network, require_network
from decisionnet.model.policy import Policy
from decisionnet.model.problem import Choices
from decisionnet.model.shown import Shown
from decisionnet.model.staged.findings import stage_findings
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.staged.template import RUNNING
from decisionnet.solvers.belief.segments import Cutter
from decisionnet.solvers.belief.steps import next_step
from decisionnet.solvers.evaluation.outcome import follow
from decisionnet.solvers.staged.route import require_memory_and_stages
from decisionnet.tensor import Array
from decisionnet.tensor.rows import distinct_rows


@dataclass(frozen=True)
class Simulation(Shown):
    """
    Attributes
    ----------
    mean, standard_error
        Of the totals. The error is None for a single run.
    totals
        Each run's total, discounted and weighted.
    states
        For each node, or each stage's copy of it, the number of its state in each run.
    """

    mean: float
    standard_error: float | None
    runs: int
    seed: int
    recall: str
    totals: Array = field(repr=False)
    states: dict[str, Array] = field(repr=False)
    _names: dict[str, tuple[str, ...]] = field(repr=False)

    def history(self, run: int) -> dict[str, str]:
        """What happened in one run, by name."""
        return {node: self._names[node][drawn[run]] for node, drawn in self.states.items()}


def simulate(
    net: Network,
    policy: Policy | Mapping[str, Any],
    runs: int = 1000,
    *,
    seed: int = 0,
    stages: int | None = None,
    given: Given | None = None,
    max_memory: float | None = None,
) -> Simulation:
    """Follow a policy many times. The same seed gives the same histories.

    ``stages`` stops each history early, and is needed for a model with no end.
    """
    require_network(net)
    budget, policy = Budget(max_memory), as_policy(policy, net)
    runs, rng = read_count(runs, "runs", 1), np.random.default_rng(read_count(seed, "seed", 0))
    given = policy.given if given is None else given
    if isinstance(net, StagedNetwork):
        given = stage_findings(net, given)
    plain = net.unroll(stages)
    budget.require(runs * (len(plain.names) // 2 + 2 * max(plain.problem.sizes) + 4), "Simulating")
    findings, runner = read_findings(plain, given), None
    if isinstance(policy, Controller):
        policy.require_start(net, findings)
        runner = _Runner(
            Cutter(require_memory_and_stages(net), findings, budget), plain, policy, runs
        )
        problem, rules = conditioned(plain, findings, budget), runner.order
    else:
        outcome = follow(plain, policy, findings, budget)
        problem, rules = outcome.problem, outcome.rules
    drawn: dict[int, Array] = {}
    # A random stage length does not stop the history. It weighs what follows instead.
    weights: dict[int, Array] = {}
    totals = np.zeros(runs)
    for node in problem.in_order(range(len(plain.names)), rules):
        check_cut_off()
        if problem.graph.kinds[node] == VALUE:
            weight = math.prod(weights[p] for p in problem.graph.parents[node] if p in weights)
            totals += weight * problem.tables[node].sliced(drawn).array
        elif problem.graph.kinds[node] != CHANCE and runner:
            drawn[node] = runner.choose(node, drawn)
        elif problem.graph.kinds[node] != CHANCE:
            rule = rules[node]
            rows = np.array([drawn[seen] for seen in rule.observed], dtype=int).reshape(-1, runs).T
            drawn[node] = rule.at(rule.places(rule.observed, rows)).astype(np.int32)
        elif net.stages and plain.names[node].startswith(RUNNING):
            before = math.prod(weights[p] for p in problem.graph.parents[node] if p in weights)
            weights[node] = before * problem.tables[node].sliced(drawn).array[..., 0]
            drawn[node] = np.zeros(runs, dtype=np.int32)
        else:
            drawn[node] = problem.draw(node, drawn, runs, rng)
    totals = plain.sign * totals + 0.0
    shown = [node for node in sorted(drawn) if node not in weights]
    return Simulation(
        float(totals.mean()),
        float(totals.std(ddof=1)) / math.sqrt(runs) if runs > 1 else None,
        *(runs, seed, net.recall_used, totals),
        {plain.names[node]: drawn[node] for node in shown},
        {plain.names[node]: plain.states[node] for node in shown},
    )


class _Runner:
    """Keeps each run's step in a controller. ``order`` says what each decision must come after."""

    def __init__(self, cutter: Cutter, plain: Network, policy: Controller, runs: int) -> None:
        self.cutter, self.steps, self.now = cutter, policy.steps, np.zeros(runs, dtype=int)
        self.turns, self.order, previous = {}, dict[int, Choices](), tuple[int, ...]()
        self.taken = {
            plain.numbers[name]: plain[name].options.index(finding)
            for name, finding in cutter.findings.items()
            if name in plain.decisions
        }
        self.order |= dict.fromkeys(self.taken, Choices((), np.zeros(0)))
        for began, segment in cutter:
            stage = began + segment.later
            if (
                not segment.after
                or (name := cutter.net.copy_name(segment.after.decision, stage)) not in plain
            ):
                break
            seen = tuple(plain.numbers[cutter.net.copy_name(each, stage)] for each in segment.sees)
            self.turns[plain.numbers[name]] = segment, seen, plain[name].options
            self.order[plain.numbers[name]] = Choices((*previous, *seen), np.zeros(0))
            previous = (plain.numbers[name],)

    def choose(self, decision: int, drawn: Mapping[int, Array]) -> Array:
        if decision in self.taken:
            return np.full(len(self.now), self.taken[decision], dtype=np.int32)
        segment, seen, options = self.turns[decision]
        signals = {tuple(row): number for number, row in enumerate(segment.signals.tolist())}
        cases, whose = distinct_rows(np.stack([self.now, *[drawn[node] for node in seen]], axis=1))
        following = [
            next_step(self.steps, step, self.cutter, segment, signals[tuple(row)])
            for step, *row in cases.tolist()
        ]
        self.now = np.array(following)[whose]
        return np.array(
            [options.index(self.steps[step].option) for step in following], dtype=np.int32
        )[whose]
