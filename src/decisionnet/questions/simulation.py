"""Histories drawn at random under a policy: ``simulate``."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from threading import Event
from typing import Any

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.policies import NumberedPolicy, RuleTables
from decisionnet.errors import TimeLimitError
from decisionnet.model.cells import read_count
from decisionnet.model.compile.pipeline import conditioned, staged_problem
from decisionnet.model.compile.policies import number_steps
from decisionnet.model.controller import Controller, as_policy
from decisionnet.model.findings import read_findings
from decisionnet.model.given import Findings, Given
from decisionnet.model.network import Network, require_network
from decisionnet.model.policy import Policy
from decisionnet.model.shown import Shown
from decisionnet.questions.outcomes.controller import with_beliefs
from decisionnet.questions.outcomes.plain import follow
from decisionnet.solvers.belief.steps import FollowedController
from decisionnet.solvers.simulator import SimulatedRuns, simulate_runs
from decisionnet.tensor import Array

# Runs go in growing batches, so that a short time limit still leaves some.
_FIRST_BATCH = 1000
_DRAWS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Simulation(Shown):
    """Histories that were drawn at random under a policy.

    Attributes
    ----------
    mean, standard_error
        The mean total and its standard error, which is None for a single run.
    totals
        Each run's total, discounted and weighted.
    states
        For each node, or each stage's copy of it, the number of its state in each run.
    runs
        How many were drawn.
    seed
        The seed of the draws.
    recall
        What the decisions were taken to remember.
    stopped_because
        None if nothing cut the answer short. Otherwise ``"time_limit"``, ``"max_memory"``,
        ``"cancel"``, ``"interrupt"``, ``"gap"`` or ``"precision"``.

    Examples
    --------
    >>> import decisionnet as dn
    >>> runs = dn.simulate(dn.load("example:oil"), {"test": "no", "drill": "no"}, 5)
    >>> runs.mean, runs.history(0)["drill"]
    (0.0, 'no')
    """

    mean: float
    standard_error: float | None
    runs: int
    seed: int
    recall: str
    stopped_because: str | None
    totals: Array = field(repr=False)
    states: dict[str, Array] = field(repr=False)
    _names: dict[str, tuple[str, ...]] = field(repr=False)

    def history(self, run: int) -> dict[str, str]:
        """Return what happened in one run, by name."""
        return {node: self._names[node][drawn[run]] for node, drawn in self.states.items()}


def simulate(
    net: Network,
    policy: Policy | Mapping[str, Any],
    runs: int = 1000,
    *,
    seed: int = 0,
    stages: int | None = None,
    given: Given | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
    cancel: Event | None = None,
) -> Simulation:
    """Follow a policy many times. The same seed gives the same histories.

    ``stages`` stops each history early, and is needed for a model with no end.

    Parameters
    ----------
    net
        The model.
    policy
        A ``Policy``, or the mapping from which one would be made.
    runs
        How many histories. If the time runs out there are fewer.
    seed
        The same seed gives the same numbers.
    stages
        Stop each history after this many stages.
    given
        Findings, as for ``solve``.
    time_limit
        Seconds for the whole question. By default there is no limit.
    max_memory
        Bytes for the computation's tables. The default is half of this machine's memory.
    cancel
        A ``threading.Event``. Setting it stops the question at once, as Ctrl-C does.

    Returns
    -------
    Simulation
        Each run's total and states.

    Raises
    ------
    ModelError
        If the input is wrong. The message says where, and how to fix it.
    LimitError
        If the limits leave no answer at all.

    Examples
    --------
    >>> import decisionnet as dn
    >>> oil = dn.load("example:oil")
    >>> runs = dn.simulate(oil, dn.solve(oil).policy, 10_000)
    >>> abs(runs.mean - 22.5) < 4 * runs.standard_error
    True
    """
    require_network(net)
    runs = read_count(runs, "runs", 1)
    seed = read_count(seed, "seed", 0)
    with Budget.start(max_memory=max_memory, time_limit=time_limit, cancel=cancel) as budget:
        policy = as_policy(policy, net)
        findings = read_findings(net, policy.given if given is None else given)
        plain = net.unroll(stages)
        each_run = len(plain.names) // 2 + 2 * max(plain.problem.sizes) + 4
        budget.require(runs * each_run, "Simulating")
        # Joining the batches takes a part of the time too.
        batches = budget.share(0.8).collect(
            batches_of_runs(net, plain, policy, findings, runs, seed, budget)
        )
        if not batches:
            raise TimeLimitError("No run was finished in time. Raise time_limit (--time-limit).")
        totals = net.as_written(np.concatenate([batch.totals for batch in batches]))
        stopped_because = budget.stopped_because() if len(totals) < runs else None

    nodes = list(batches[0].states)
    return Simulation(
        mean=float(totals.mean()),
        standard_error=float(totals.std(ddof=1)) / math.sqrt(len(totals))
        if len(totals) > 1
        else None,
        runs=len(totals),
        seed=seed,
        recall=net.recall_used,
        stopped_because=stopped_because,
        totals=totals,
        states={
            plain.names[n]: np.concatenate([batch.states.pop(n) for batch in batches])
            for n in nodes
        },
        _names={plain.names[node]: plain.states[node] for node in nodes},
    )


def batches_of_runs(
    net: Network,
    plain: Network,
    policy: Policy,
    findings: Findings,
    runs: int,
    seed: int,
    budget: Budget,
) -> Iterator[SimulatedRuns]:
    """Yield runs of ``plain``, which is ``net`` written out, in batches of fixed sizes."""
    followed: NumberedPolicy
    if isinstance(policy, Controller):
        staged = with_beliefs(net)
        policy.require_start(net, findings)
        problem = conditioned(plain, findings, budget)
        numbers = {staged.numbered.copy_named(name): node for name, node in plain.numbers.items()}
        steps = number_steps(staged, policy.steps)
        followed = FollowedController(steps, staged_problem(staged, findings), numbers, budget)
    else:
        outcome = follow(plain, policy, findings, budget)
        problem = outcome.problem
        followed = RuleTables(outcome.rules)

    rng = np.random.default_rng(seed)
    clocks = {plain.numbers[name] for name in plain.clocks} if net.stages else set()
    largest = max(_DRAWS_AT_ONCE // (len(plain.names) + max(problem.sizes)), _FIRST_BATCH)
    size = _FIRST_BATCH
    while runs > 0:
        yield simulate_runs(problem, followed, min(size, runs), rng, clocks=clocks)
        runs -= size
        size = min(4 * size, largest)
