"""Information that is a change to the stage itself (Xu 2003, 4.4 and 4.5).

A *standing* observation is made at every stage. One look at a late stage is the same change, with
a node that shows nothing at the other stages. Either way the model stays a staged one, and is
solved with the change and without, so the earlier stages are never written out. Only foresight
needs them written out, since each stage must then be put in canonical form.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import numpy as np

from decisionnet.budget import Budget, Limits, checked, deferred
from decisionnet.core.optimum import Method, Optimum
from decisionnet.core.utility import Curve
from decisionnet.errors import Fault, LimitError, ModelError, listing, quote
from decisionnet.model.cells import as_list, fresh_name
from decisionnet.model.compile.constants import only_at_stake
from decisionnet.model.compile.pipeline import Compiled, compile_model
from decisionnet.model.findings import read_findings
from decisionnet.model.given import Given
from decisionnet.model.network import Network
from decisionnet.model.nodes import Chance, Decision, Value
from decisionnet.model.policy import Policy
from decisionnet.model.staged.counting import with_descendants
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.staged.timing import MOST_LAG
from decisionnet.model.stages import lagged
from decisionnet.questions.information.baseline import Baseline, at_least, informed_optimum
from decisionnet.questions.information.canonical import CanonicalForm
from decisionnet.questions.information.first_stages import node_of
from decisionnet.questions.information.groups import on_common_runs
from decisionnet.questions.information.imperfect import Test, with_tests
from decisionnet.questions.information.readings import discounted_readings, stages_read
from decisionnet.questions.information.results import DependenceRange, Information
from decisionnet.questions.named_optimum import solution, solved
from decisionnet.questions.results import Solution
from decisionnet.solvers.planner import PLANNER, AnyRules
from decisionnet.solvers.shared_pass import Bounds
from decisionnet.solvers.staged.recursion import plan_recursion
from decisionnet.solvers.staged.spreading import needs_beliefs

_MOST_NODES_WRITTEN_OUT = 1000


class _Solved(NamedTuple):
    compiled: Compiled
    optimum: Optimum[AnyRules]

    def solution(self, budget: Budget) -> Solution:
        return solution(self.compiled, self.optimum, budget)


class _Informed(NamedTuple):
    """The network with the information, or None if it is too large to build.

    It ``is_mapped`` if it reveals outcomes under each option, and ``is_free`` if the tables leave
    the dependence between those open.
    """

    net: Network | None
    is_mapped: bool = False
    is_free: bool = False


class Standing:
    """Standing observations in one model. It is solved as it stands only once."""

    def __init__(
        self, net: StagedNetwork, before: Any, given: Given | None, budget: Budget
    ) -> None:
        self.net = net
        self.findings = read_findings(net, given)
        self.budget = budget
        self._out_of_time = False
        each_stage = [name for name in net.decisions if name not in net.template.once]
        self.told = (
            each_stage[:1] if before is None else [node_of(name) for name in as_list(before)]
        )
        for name in self.told:
            if name not in each_stage:
                net[name]
                raise ModelError(
                    f"a bare node means every stage's, so it goes with a decision that is taken at "
                    f"every stage, and {quote(name)} is not one. Name one stage's node, as in "
                    "'x@0'."
                )
        if not self.told:
            raise ModelError(
                "no decision is taken at each stage. Name one stage's node, as in 'x@0'."
            )
        if net.recall is None and not net.in_line:
            raise ModelError("a stage's decisions have no order, so state the recall first.")

    @cached_property
    def _stated(self) -> StagedNetwork:
        """The network with its recall stated, which makes it safe to add arcs to."""
        return (
            self.net if self.net.recall else cast(StagedNetwork, self.net.replace(recall="perfect"))
        )

    @cached_property
    def _at_stake(self) -> StagedNetwork:
        """The same without what every policy gets, which could drown the gain."""
        return only_at_stake(self._stated)

    @cached_property
    def _as_it_stands(self) -> _Solved:
        compiled = compile_model(self._at_stake, self.findings, self.budget)
        return _Solved(compiled, PLANNER.optimise(compiled.problem, self.budget.share(1 / 3)))

    @cached_property
    def baseline(self) -> Baseline:
        compiled, best = self._as_it_stands
        value = self.net.as_written(best.earned)
        if self._at_stake is not self._stated:
            value = solved(self.net, self.findings, self.budget.share(1 / 3)).value
        return Baseline(
            self.net, self.findings, compiled.problem, Bounds.of(best), value, self.budget.limits
        )

    def worth(
        self,
        items: Sequence[Any],
        lag: int,
        *,
        cost: float = 0.0,
        share: float = 1.0,
        only_at: int | None = None,
    ) -> Information:
        """Return what these nodes or tests are worth, using this share of the time that is left.

        ``cost`` is a fixed one. A test's own cost is paid at every stage, or ``only_at`` one.
        """
        if not isinstance(lag, int) or not -1 <= lag <= MOST_LAG:
            raise ModelError(
                f"'lag' is a whole number of stages from -1 to {MOST_LAG}, not {lag!r}."
            )
        net, asked, prices = with_tests(self._at_stake, items)
        names = [self._observable(net, node_of(name)) for name in asked]
        baseline = self.baseline
        is_foreseen = lag < 0 or (lag == 0 and not self._influenced(net).isdisjoint(names))
        informed = _Informed(None, is_mapped=is_foreseen and not lag, is_free=is_foreseen)
        found: _Solved | None = None

        def work() -> Bounds:
            nonlocal informed, found
            informed = self._informed(net, names, lag, only_at, is_foreseen=is_foreseen)
            assert informed.net is not None
            if informed.net is net:
                found = self._as_it_stands
                return baseline.bounds._replace(method=Method.GRAPH)
            compiled = compile_model(informed.net, self.findings, self.budget)
            if isinstance(net.attitude, Curve):
                return informed_optimum(compiled.problem, baseline.bounds, self.budget.share(share))
            found = _Solved(compiled, PLANNER.optimise(compiled.problem, self.budget.share(share)))
            return at_least(Bounds.of(found.optimum), baseline.bounds)

        optimum = None
        with suppress(LimitError):
            optimum = None if self._out_of_time else self.budget.attempt(work, overtime=True)
            self._out_of_time = optimum is None
        if sum(prices):
            stages = stages_read(self.net, lag) if only_at is None else (only_at, only_at + 1)
            acting = partial((found or self._as_it_stands).solution, self.budget)
            cost += sum(prices) * discounted_readings(self.net, *stages, acting, self.budget)

        paired = None if found is None else (self._as_it_stands.optimum, found.optimum)
        if self._at_stake is not self._stated and informed.net:
            # The user is shown the model with every amount in it.
            found = None
            whole = with_tests(self._stated, items)[0]
            informed = self._informed(whole, names, lag, only_at, is_foreseen=is_foreseen)
        detail = _StandingDetail(informed, found, baseline, optimum or baseline.loosest)
        entry = baseline.information(
            detail.optimum,
            detail,
            self.budget,
            of=names if only_at is None else [f"{name}@{only_at}" for name in names],
            before=self.told if only_at is None else [f"{d}@{only_at + lag}" for d in self.told],
            dependence="independent" if informed.is_mapped else None,
            lag=lag if only_at is None else None,
            cost=cost,
        )
        if detail.optimum.method is Method.GRAPH:
            return replace(entry, method=baseline.bounds.method.value)
        return on_common_runs(entry, *paired) if paired else entry

    @staticmethod
    def _observable(net: Network, name: str) -> str:
        if isinstance(net[name], Value):
            raise ModelError(Fault("a value node cannot be observed.", net[name].name))
        return str(net[name].name)

    def _informed(
        self, net: Network, names: list[str], lag: int, only_at: int | None, *, is_foreseen: bool
    ) -> _Informed:
        """Return the network with the information. It is the same one if nothing new is seen."""
        assert isinstance(net, StagedNetwork)
        if is_foreseen:
            return self._foreseeing(net, names, lag)
        if self._sees_already(net, names, lag):
            return _Informed(net)
        if only_at is None:
            return _Informed(self._seeing(net, names, lag))
        looks = [_only_at(net, name, only_at) for name in names]
        return _Informed(self._seeing(net.replace(*looks), [look.name for look in looks], lag))

    def _sees_already(self, net: Network, names: list[str], lag: int) -> bool:
        lags = range(0 if net.recall == "perfect" else lag, lag + 1)
        return all(
            any(lagged(name, each) in net[told].given for each in lags)
            for name in names
            for told in self.told
        )

    def can_look_once(self, names: Sequence[Any], lag: int) -> bool:
        """Return whether one stage's copies, told this late, can be seen without foresight."""
        if not 0 <= lag <= MOST_LAG or not all(
            isinstance(self.net[name], Chance) for name in names
        ):
            return False
        return lag > 0 or self._influenced(self._stated).isdisjoint(names)

    def _influenced(self, net: Network) -> set[str]:
        """Return what those who are told influence within a stage."""
        found = set(self.told)
        if net.recall == "perfect":
            found.update(net.decisions[min(map(net.decisions.index, self.told)) :])
        return with_descendants(found, net.nodes)

    def _seeing(self, net: Any, names: list[str], lag: int) -> Network:
        seen = [name if name in net.template.once else lagged(name, lag) for name in names]
        informed: Network = net.replace(*[_seeing_too(net[name], seen) for name in self.told])
        return informed

    def _foreseeing(self, net: StagedNetwork, names: list[str], lag: int) -> _Informed:
        """Return the stages written out, each in canonical form."""
        for name in names:
            if isinstance(net[name], Decision):
                raise ModelError(
                    Fault(f"this choice is not yet made before {listing(self.told)}.", name)
                )
        plain = net.written_out().with_recall_stated()
        nodes = dict[str, Any]()
        free = False
        mapped = False
        for stage in checked(range(net.clock.horizon or 0)):
            # Nobody came before the first decisions to foresee their own stage.
            ahead = range(stage - lag if stage else 0, stage - lag + 1)
            told = [f"{name}@{stage}" for name in self.told]
            knowing = plain.graph.remembering([plain.numbers[name] for name in told])
            form = CanonicalForm(plain, [plain.names[decision] for decision in knowing], {})
            report = form.reveal(
                [c for t in ahead for n in names if (c := net.copy_name(n, t)) in plain]
            )
            if twice := nodes.keys() & form.nodes.keys():
                raise ModelError(
                    f"two stages' decisions influence {quote(min(twice))} directly, so it cannot "
                    "be foreseen at every stage. Ask about one stage's copy."
                )
            nodes |= form.nodes | {name: _seeing_too(plain[name], report) for name in told}
            free |= any(len(outcomes.free) > 1 for outcomes in form.mapped.values())
            mapped |= bool(form.mapped)
        return _Informed(plain.replace(*nodes.values()), is_mapped=mapped, is_free=free)


def one_look(
    net: StagedNetwork,
    items: Sequence[Any],
    before: Any,
    given: Given | None,
    budget: Budget,
    *,
    cost: float,
    waiting: float,
) -> Information | None:
    """Return one look at one stage's nodes, or None if it cannot be a change to the stage."""
    told = [] if before is None else as_list(before)
    seen_at = {net.stage_of(node_of(item)) for item in items}
    told_at = {net.stage_of(node_of(name)) for name in told} or {0}
    bare = [net[node_of(name)].name for name in told or net.decisions[:1]]
    if len(seen_at) != 1 or len(told_at) != 1 or not bare or net.template.once.intersection(bare):
        return None
    stage = seen_at.pop()
    decided = told_at.pop()
    if stage is None or decided is None:
        return None

    lag = decided - stage
    standing = Standing(net, bare, given, budget)
    names = [net[node_of(item)].name for item in items]
    if not standing.can_look_once(names, lag):
        return None
    asked = [
        replace(item, of=name) if isinstance(item, Test) else name
        for item, name in zip(items, names, strict=True)
    ]
    return standing.worth(asked, lag, cost=cost + waiting * lag, only_at=stage)


def _only_at(net: StagedNetwork, name: str, stage: int) -> Chance:
    """Return a node that shows this one at one stage, and nothing at the others."""
    states = net[name].states
    nothing = fresh_name("(not looked at)", states)
    table = np.eye(len(states) + 1)
    return Chance(
        fresh_name(f"{name} (looked at)", net),
        (*states, nothing),
        [name],
        table[[-1] * len(states)],
        by_stage={str(stage): table[:-1]},
    )


def _seeing_too(decision: Decision, names: Sequence[str]) -> Decision:
    return replace(decision, given=tuple(dict.fromkeys((*decision.given, *names))))


@dataclass(eq=False)
class _StandingDetail:
    """A standing observation has no single report, and no single choice to change."""

    informed: _Informed
    known: _Solved | None
    baseline: Baseline
    optimum: Bounds
    chance_of_change: None = None
    reports: tuple[()] = ()

    @property
    def limits(self) -> Limits:
        return self.baseline.limits

    @property
    def has_policy(self) -> bool:
        return self.optimum.method is not Method.BOUNDS

    @property
    def dependence_range(self) -> DependenceRange:
        if self.informed.is_free:
            return DependenceRange(
                0.0, self.baseline.most_gained(self.baseline.loosest.upper), tight=False
            )
        _, lower, upper = self.baseline.gain(self.optimum)
        return DependenceRange(lower, upper, tight=lower == upper)

    @property
    def network(self) -> Network:
        if self.informed.net is None:
            raise LimitError("The model with this information is too large to build.")
        return self.informed.net

    @deferred
    def policy(self, budget: Budget) -> Policy:
        if not self.has_policy:
            raise LimitError("The model with this information is too large to solve.")
        if self.known:
            return self.known.solution(budget).policy
        return solved(self.network, self.baseline.findings, budget).policy


def looks_in_place(net: StagedNetwork, stage: int, budget: Budget) -> bool:
    """Return whether a look at this stage is better made without writing out those before it."""
    if needs_beliefs(net.staged, budget):
        return True
    is_late = stage * len(net.nodes) > _MOST_NODES_WRITTEN_OUT
    return is_late and plan_recursion(net.staged, budget) is not None
