"""Histories drawn at random under a policy: ``simulate``."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from decisionnet.budget import Budget, running_budget
from decisionnet.chunks import SLICES_AHEAD, in_order
from decisionnet.core.free_order import PlainStep
from decisionnet.core.policies import NumberedPolicy, RuleTables
from decisionnet.core.problem import Problem
from decisionnet.errors import short_of_time
from decisionnet.model.belief_policy import BeliefPolicy
from decisionnet.model.cells import read_count
from decisionnet.model.compile.pipeline import conditioned, staged_problem
from decisionnet.model.compile.policies import number_steps
from decisionnet.model.conditions import MISSING
from decisionnet.model.continuous.discretise import Discretised
from decisionnet.model.controller import Controller, as_policy
from decisionnet.model.findings import read_findings
from decisionnet.model.given import Findings, Given
from decisionnet.model.network import Network, require_network
from decisionnet.model.nodes import Chance
from decisionnet.model.numeric import index_in
from decisionnet.model.parameters.collection import stream
from decisionnet.model.policy import Policy
from decisionnet.model.shown import Shown, naming_its_model
from decisionnet.phrases import number
from decisionnet.questions.completion import added_nodes, ready_to_follow
from decisionnet.questions.outcomes.controller import with_beliefs
from decisionnet.questions.outcomes.parts import numbered_rules, plant_of
from decisionnet.questions.outcomes.plain import follow
from decisionnet.questions.outcomes.steps import (
    goes_by_steps,
    no_choice_error,
    require_allowed_runs,
    steps_of,
)
from decisionnet.questions.sampled.model import (
    SampledModel,
    is_base_case,
    sampled_model,
    within_valid_tails,
)
from decisionnet.questions.sampled.replicates import Instance, Replicates
from decisionnet.questions.sampled.run_by_run import RunByRun, goes_run_by_run
from decisionnet.solvers.belief.steps import FollowedController
from decisionnet.solvers.ordering.simulator import simulate_steps
from decisionnet.solvers.parts.runs import FollowedParts
from decisionnet.solvers.simulator import FIRST_BATCH, SimulatedRuns, in_batches, simulate_runs
from decisionnet.tensor import Array

_ENTRIES_FOR_A_RUN = 12
_MOST_RUNS_ON_ONE_SET = 2**16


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
        For each node, or each stage's copy of it, the number of its state in each run. For a
        numeric node or an uncertain parameter, its value.
    runs
        How many were drawn.
    seed
        The seed of the draws.
    recall
        What the decisions were taken to remember.
    base_case
        Whether uncertain parameters were fixed at their base values.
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
    base_case: bool
    totals: Array = field(repr=False)
    states: dict[str, Array] = field(repr=False)
    _names: dict[str, tuple[str, ...]] = field(repr=False)

    def history(self, run: int) -> dict[str, str]:
        """Return what happened in one run, by name. A number is given to six digits."""

        def in_words(node: str, drawn: Any) -> str:
            if node in self._names:
                return self._names[node][int(drawn)]
            return MISSING if math.isnan(drawn) else number(drawn).replace(",", "")

        return {node: in_words(node, drawn[run]) for node, drawn in self.states.items()}


@naming_its_model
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
    executor: Executor | None = None,
    base_case: bool = False,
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
        Seconds for the whole question. The default is 60.
    max_memory
        Bytes for the computation's tables. The default is half of this machine's memory.
    cancel
        A ``threading.Event``. Setting it stops the question at once, as Ctrl-C does.
    executor
        A ``concurrent.futures.Executor`` that shares out the work. The numbers do not depend on it.
    base_case
        Fix each uncertain parameter at its base value. By default its distribution counts.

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
    net.require_histories()
    runs = read_count(runs, "runs", 1)
    seed = read_count(seed, "seed", 0)
    with Budget.start(
        max_memory=max_memory, time_limit=time_limit, executor=executor, cancel=cancel
    ) as budget:
        policy = as_policy(policy, net)
        findings = read_findings(net, policy.given if given is None else given)
        stated = net
        net, policy = ready_to_follow(net, policy, findings, budget, base_case=base_case)
        added = added_nodes(stated, net)
        at_means, model = sampled_model(
            net, findings, base_case=base_case, mean_is_enough=False, seed=seed
        )

        def simulated(parts: Iterator[_Batch]) -> list[_Batch]:
            # Joining the batches takes a part of the time too.
            return budget.share(0.8).collect(parts)

        if model:
            batches = within_valid_tails(
                model, lambda each: simulated(_on_draws(each, policy, runs, stages, budget))
            )
        else:
            instance = Instance(1.0, at_means, policy, findings)
            batches = simulated(_named_batches(instance, runs, seed, stages, budget))
        if not batches:
            raise short_of_time("No run was finished in time.")
        totals = net.as_written(np.concatenate([batch.totals for batch in batches]))
        stopped_because = budget.stopped_because() if len(totals) < runs else None

    error = float(totals.std(ddof=1)) / math.sqrt(len(totals)) if len(totals) > 1 else None
    return Simulation(
        mean=float(totals.mean()),
        standard_error=error,
        runs=len(totals),
        seed=seed,
        recall=net.recall_used,
        stopped_because=stopped_because,
        base_case=is_base_case(net, base_case=base_case),
        totals=totals,
        states={
            name: np.concatenate([batch.states.pop(name) for batch in batches])
            for name in list(batches[0].states)
            if name not in added and name.rpartition("@")[0] not in added
        },
        _names=batches[0].names,
    )


class _Batch(NamedTuple):
    """Some runs. A node that has no ``names`` is numeric, and its ``states`` are its values."""

    totals: Array
    states: dict[str, Array]
    names: dict[str, tuple[str, ...]]


def _on_draws(
    model: SampledModel, policy: Policy, runs: int, stages: int | None, budget: Budget
) -> Iterator[_Batch]:
    """Yield runs on fresh draws, of which there are at least as many as runs."""
    if goes_run_by_run(model, policy, budget):
        method = RunByRun(model, policy, stages, budget)
        _require_room(method.plain, runs, budget)
        for batch, parameters in method.batches(runs, model.seed, budget):
            totals, states, names = _named(batch, method.plain)
            yield _Batch(totals, {**parameters, **states}, names)
        return
    replicates = Replicates(model, policy, budget, for_histories=True)

    def sets(left: int) -> Iterator[tuple[int, int, int]]:
        place = 0
        size = FIRST_BATCH
        while left > 0:
            most = 2 ** math.ceil(math.log2(size))
            count = min(left, size, replicates.draws(most) or size)
            yield place, most, count
            place += 1
            left -= count
            size = min(4 * size, _MOST_RUNS_ON_ONE_SET)

    work = partial(_on_one_set, replicates, model.seed, stages)
    for batches in in_order(work, sets(runs), budget.executor, SLICES_AHEAD):
        yield from batches


def _on_one_set(
    replicates: Replicates, seed: int, stages: int | None, place: int, most: int, runs: int
) -> list[_Batch]:
    budget = running_budget()
    rng = stream(seed, f"runs {place}")
    instances = replicates.instances(place, most, budget)
    counts = rng.multinomial(runs, [each.weight for each in instances])
    batches: list[_Batch] = []
    for instance, own in zip(instances, counts.tolist(), strict=True):
        batches += _named_batches(instance, own, int(rng.integers(2**62)), stages, budget)
    return batches


def _named_batches(
    instance: Instance, runs: int, seed: int, stages: int | None, budget: Budget
) -> Iterator[_Batch]:
    _, net, policy, findings, discrete = instance
    plain = net.earned_in(stages)
    _require_room(plain, runs, budget)
    for batch in batches_of_runs(net, plain, policy, findings, runs, seed, budget):
        _, states, names = _named(batch, plain)
        if discrete:
            numbers = _numbers_in(states, len(batch.totals), discrete)
            ordered = [*[n for n in numbers if n not in states], *states]
            ordered = [name for name in ordered if not _is_added(name, discrete)]
            states = {n: numbers.get(n, states.get(n)) for n in ordered}  # type: ignore[misc]
            names = {
                name: each for name, each in names.items() if name in states and name not in numbers
            }
        yield _Batch(batch.totals, states, names)


def _require_room(plain: Network, runs: int, budget: Budget) -> None:
    budget.require(runs * (len(plain.names) // 2 + _ENTRIES_FOR_A_RUN), "Simulating")


def _named(batch: SimulatedRuns, plain: Network) -> _Batch:
    states = {plain.names[node]: drawn for node, drawn in batch.states.items()}
    names = {plain.names[node]: plain.states[node] for node in batch.states}
    return _Batch(batch.totals, states, names)


def _is_added(name: str, discrete: Discretised) -> bool:
    """Return whether this is the draw, or an index that the policy looks at."""
    node = discrete.roles.nodes.get(name)
    is_index = isinstance(node, Chance) and node.formula == name and bool(index_in(name))
    return is_index or name == discrete.draw


def _numbers_in(states: Mapping[str, Array], runs: int, discrete: Discretised) -> dict[str, Array]:
    """Return the values that the drawn parameters and the numeric nodes have in some runs."""
    numbers = {}
    for name, (axes, array) in discrete.numbers.items():
        if name not in discrete.resolution.grids and all(axis in states for axis in axes):
            numbers[name] = np.broadcast_to(array[tuple(states[axis] for axis in axes)], runs)
    for name, drawn in states.items():
        if (base := discrete.roles.base_name(name)) in discrete.resolution.grids:
            numbers[name] = discrete.points(base)[drawn]
    return numbers


def batches_of_runs(
    net: Network,
    plain: Network,
    policy: Policy,
    findings: Findings,
    runs: int,
    seed: int,
    budget: Budget,
) -> Iterator[SimulatedRuns]:
    """Return runs of ``plain``, which is ``net`` written out, in batches of fixed sizes."""
    follow_for: Callable[[int, np.random.Generator], SimulatedRuns]
    if goes_by_steps(plain, policy, findings):
        problem = conditioned(plain, findings, budget)
        follow_for = partial(
            _runs_of_steps, plain, problem, steps_of(plain, policy, findings, problem)
        )
    else:
        problem, followed = _in_numbers(net, plain, policy, findings, budget)
        clocks = {plain.numbers[name] for name in plain.clocks} if net.stages else set()
        follow_for = partial(simulate_runs, problem, followed, clocks=clocks)
    return in_batches(follow_for, problem, runs, seed, budget)


def _in_numbers(
    net: Network, plain: Network, policy: Policy, findings: Findings, budget: Budget
) -> tuple[Problem, NumberedPolicy]:
    if not isinstance(policy, Controller):
        outcome = follow(plain, policy, findings, budget)
        return outcome.problem, RuleTables(outcome.rules)
    staged = with_beliefs(net)
    policy.require_start(net, findings)
    numbers = {staged.numbered.copy_named(name): node for name, node in plain.numbers.items()}
    if isinstance(policy, BeliefPolicy):
        plant = plant_of(staged, findings)
        return plain.problem, FollowedParts(plant, numbered_rules(plant, policy), numbers)
    steps = number_steps(staged, policy.steps)
    followed = FollowedController(steps, staged_problem(staged, findings), numbers, budget)
    return conditioned(plain, findings, budget), followed


def _runs_of_steps(
    net: Network, problem: Problem, steps: list[PlainStep], runs: int, rng: np.random.Generator
) -> SimulatedRuns:
    """Return runs under a policy of steps, or refuse it if one of them goes wrong."""
    assert problem.free is not None
    simulated, left_out = simulate_steps(problem, steps, runs, rng)
    for decision, is_left_out in left_out.items():
        if is_left_out.any() and decision not in problem.free.idle:
            raise no_choice_error(net, decision, {})
    require_allowed_runs(net, problem, simulated.states)
    return simulated
