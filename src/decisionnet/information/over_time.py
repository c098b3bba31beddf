"""Information in a staged model (Xu 2003, 3.1, 4.4 and 4.5).

One stage's copy of a node is asked about in a plain network: the first stages, with the best of
what follows already worked out. A *standing* observation is made at every stage, so it is a change
to the stage itself, and the model is solved with it and without.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from decisionnet.errors import Fault, LimitError, ModelError, listing, quote
from decisionnet.information.canonical import CanonicalForm
from decisionnet.information.imperfect import Test, with_tests
from decisionnet.information.results import Information, with_cost
from decisionnet.limits import Budget
from decisionnet.model.attitude import refuse_curve
from decisionnet.model.cells import as_list
from decisionnet.model.common import only_at_stake, with_constants_apart
from decisionnet.model.criteria import weight_of
from decisionnet.model.findings import Given, read_findings
from decisionnet.model.network import Network
from decisionnet.model.nodes import Chance, Decision, Value
from decisionnet.model.policy import Policy
from decisionnet.model.results import Solution
from decisionnet.model.staged.checks import MOST_LAG
from decisionnet.model.staged.counting import with_descendants
from decisionnet.model.staged.findings import stage_findings
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.stages import lagged
from decisionnet.solvers.front import evaluate, solve
from decisionnet.solvers.staged.recursion import longest_discount
from decisionnet.solvers.staged.route import needs_beliefs
from decisionnet.solvers.staged.solving import shortened, unproven_gap

_READINGS = "(readings)"


def node_of(item: Any) -> Any:
    return item.of if isinstance(item, Test) else getattr(item, "name", item)


def in_every_stage(net: Network, item: Any) -> bool:
    """Whether this is a bare name that stands for a copy in each stage."""
    name = node_of(item)
    return (
        isinstance(net, StagedNetwork)
        and net.stage_of(name) is None
        and name not in net.template.once
    )


def as_plain(
    net: Network, of: Sequence[Any] | None, before: Any, given: Given | None, budget: Budget
) -> tuple[Network, Any, Given | None]:
    """A plain network in which to ask about these copies, or with None about any.

    Also ``before`` and ``given`` in its names. A bare decision means every stage's.
    """
    if not isinstance(net, StagedNetwork):
        return net, before, given
    for name in (node_of(item) for item in of or () if in_every_stage(net, item)):
        raise ModelError(
            Fault(f"this question is about one stage's copy. Name it, as in '{name}@0'.", name)
        )
    given, told = stage_findings(net, given), [] if before is None else as_list(before)
    everywhere = net.recall == "as-drawn" and any(in_every_stage(net, name) for name in told)
    if of is None or everywhere:
        plain = with_constants_apart(net).unroll()
    else:
        # The first open decision may be in the stage after the last finding.
        latest = max([net.stage_of(name) or 0 for name in given], default=-1) + 1
        first = [f"{name}@{latest}" for name in net.decisions if in_every_stage(net, name)]
        first = first if latest < (net.clock.horizon or latest + 1) else []
        closed = shortened(net, [*map(node_of, of), *told, *given, *first], budget)
        if closed.doubt and unproven_gap(closed, read_findings(closed.first, given), budget):
            raise LimitError(
                "The later stages were not solved exactly. Raise the time limit, or give a number "
                "of stages (--stages)."
            )
        plain = closed.network()
    copies = [
        copy
        for name in told
        for copy in every_copy(net, plain, name)
        if copy not in given or copy == name
    ]
    if not everywhere and len(told) == 1:
        copies = copies[:1]
    return plain, None if before is None else copies, given


def every_copy(net: Network, plain: Network, name: Any) -> list[Any]:
    if not in_every_stage(net, name):
        return [name]
    return [copy for copy in plain.names if copy.partition("@")[0] == node_of(name)]


class Standing:
    """Standing observations in one model. It is solved as it stands only once."""

    def __init__(
        self, net: StagedNetwork, before: Any, given: Given | None, budget: Budget
    ) -> None:
        self.net, self.given, self.budget = net, given, budget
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

    def _solve(self, net: Network, share: float = 1) -> Solution:
        seconds = self.budget.seconds_left * share
        return solve(net, given=self.given, time_limit=seconds, max_memory=self.budget.max_memory)

    @cached_property
    def base(self) -> Solution:
        return self._solve(self.net, 1 / 3)

    def worth(
        self,
        items: Sequence[Any],
        lag: int,
        cost: float = 0.0,
        share: float = 1 / 2,
        only_at: int | None = None,
    ) -> Information:
        """``cost`` is a fixed one. A test's own cost is paid at every stage, or ``only_at`` one."""
        if self._at_stake is None:
            return self._worth(items, lag, cost, share, only_at)
        whole = self._worth(items, lag, cost, share / 2, only_at)
        gain = self._at_stake._worth(items, lag, cost, share / 2, only_at)
        whole = replace(
            whole, value=gain.value, lower=gain.lower, upper=gain.upper, exact=gain.exact
        )
        assert isinstance(whole._detail, _StandingDetail)
        whole._detail.dependence_range = gain._detail.dependence_range
        return with_cost(whole, whole.cost)

    @cached_property
    def _at_stake(self) -> Standing | None:
        """The same questions without what every policy gets, if that could drown the gain."""
        smaller = only_at_stake(self.net)
        return (
            None if smaller is self.net else Standing(smaller, self.told, self.given, self.budget)
        )

    def _worth(
        self, items: Sequence[Any], lag: int, cost: float, share: float, only_at: int | None
    ) -> Information:
        refuse_curve(self.net.attitude, "An observation at every stage")
        if not isinstance(lag, int) or not -1 <= lag <= MOST_LAG:
            raise ModelError(
                f"'lag' is a whole number of stages from -1 to {MOST_LAG}, not {lag!r}."
            )
        stated = self.net.replace(recall=self.net.recall or "perfect")
        net, names, prices = with_tests(stated, items)
        assert isinstance(net, StagedNetwork)
        names = [net[node_of(name)].name for name in names]
        for name in names:
            if isinstance(net[name], Value):
                raise ModelError(Fault("a value node cannot be observed.", name))
        base, sign = self.base, net.sign
        foreseen = lag < 0 or (lag == 0 and not self._influenced(net).isdisjoint(names))
        informed: Network | None = None
        best, told, mapped, free = None, self.told, foreseen and not lag, foreseen
        with suppress(LimitError):
            if not foreseen and self._sees_already(net, names, lag):
                informed = self.net
            elif foreseen:
                informed, mapped, free = self._foreseeing(net, names, lag)
            elif only_at is None:
                informed = self._seeing(net, names, lag)
            else:
                looks = [_only_at(net, name, only_at) for name in names]
                informed = self._seeing(net.replace(*looks), [look.name for look in looks], lag)
            best = base if informed is self.net else self._solve(informed, share)
        lowest, highest = sorted((sign * base.lower, sign * base.upper))
        most = max(_ceiling(net) - lowest, 0.0)
        value, lower, upper = 0.0, 0.0, most
        if best is base:
            upper = 0.0
        elif best:
            ends = sorted((sign * best.lower, sign * best.upper))
            noise = 1e-12 * max(abs(lowest), abs(ends[0]))
            value, lower, upper = (
                g if g > noise else 0.0
                for g in (ends[0] - lowest, ends[0] - highest, ends[1] - lowest)
            )
        if sum(prices):
            horizon = net.clock.horizon
            span = (
                (0, horizon and horizon - max(lag, 0))
                if only_at is None
                else (only_at, only_at + 1)
            )
            acting = (informed, best.policy) if informed and best else (self.net, base.policy)
            cost += sum(prices) * discounted_readings(self.net, *span, *acting, base.given)
        if only_at is not None:
            names, told = (
                [f"{n}@{only_at}" for n in names],
                [f"{d}@{only_at + lag}" for d in self.told],
            )
        return Information(
            *(
                value,
                lower,
                upper,
                lower == upper,
                best.method if best else "bounds",
                self.net.recall_used,
            ),
            *(tuple(names), tuple(told), base.given),
            unit=net.unit,
            baseline=base.value,
            baseline_is_exact=base.exact,
            dependence="independent" if mapped else None,
            lag=lag if only_at is None else None,
            cost=cost,
            net_value=value - cost,
            standard_error=None,
            samples=None,
            _detail=_StandingDetail(
                informed, best, (0.0, most, False) if free else (lower, upper, lower == upper)
            ),
        )

    def _sees_already(self, net: Network, names: list[str], lag: int) -> bool:
        lags = range(0 if net.recall == "perfect" else lag, lag + 1)
        return all(
            any(lagged(name, each) in net[told].given for each in lags)
            for name in names
            for told in self.told
        )

    def can_look_once(self, names: Sequence[Any], lag: int) -> bool:
        """Whether one stage's copies, told this late, are best asked about over beliefs."""
        net = self.net
        plain_sight = lag > 0 or (
            lag == 0 and self._influenced(net.replace(recall="perfect")).isdisjoint(names)
        )
        return (
            lag <= MOST_LAG
            and plain_sight
            and all(isinstance(net[name], Chance) for name in names)
            and needs_beliefs(net, self.budget)
        )

    def _influenced(self, net: Network) -> set[str]:
        """What those who are told influence within a stage."""
        found = set(self.told)
        if net.recall == "perfect":
            found.update(net.decisions[min(map(net.decisions.index, self.told)) :])
        return with_descendants(found, net.nodes)

    def _seeing(self, net: Any, names: list[str], lag: int) -> Network:
        seen = [name if name in net.template.once else lagged(name, lag) for name in names]
        informed: Network = net.replace(*[_seeing_too(net[name], seen) for name in self.told])
        return informed

    def _foreseeing(
        self, net: StagedNetwork, names: list[str], lag: int
    ) -> tuple[Network, bool, bool]:
        """Each stage in canonical form, whether it maps a node, and if a dependence is open."""
        for name in names:
            if isinstance(net[name], Decision):
                raise ModelError(
                    Fault(f"this choice is not yet made before {listing(self.told)}.", name)
                )
        plain, nodes, free = net.unroll().with_recall_stated(), dict[str, Any](), False
        mapped = False
        for stage in range(net.clock.horizon or 0):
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
        return plain.replace(*nodes.values()), mapped, free


def look_over_beliefs(
    net: StagedNetwork,
    items: Sequence[Any],
    before: Any,
    given: Given | None,
    budget: Budget,
    cost: float,
    waiting: float,
) -> Information | None:
    """One look at one stage's nodes, if the model is solved over beliefs and that can answer."""
    told = [] if before is None else as_list(before)
    stages, told_at = ({net.stage_of(node_of(each)) for each in group} for group in (items, told))
    if (
        len(stages) != 1
        or len(told_at) > 1
        or None in (stages | told_at)
        or not needs_beliefs(net, budget)
    ):
        return None
    if not (
        bare := [net[name].name for name in told or net.decisions[:1]]
    ) or net.template.once.intersection(bare):
        return None
    stage = stages.pop() or 0
    lag, standing = (told_at.pop() or 0 if told else 0) - stage, Standing(net, bare, given, budget)
    names = [net[node_of(item)].name for item in items]
    if not standing.can_look_once(names, lag):
        return None
    asked = [
        replace(item, of=name) if isinstance(item, Test) else name
        for item, name in zip(items, names, strict=True)
    ]
    return standing.worth(asked, lag, cost + waiting * lag, only_at=stage)


def discounted_readings(
    net: StagedNetwork,
    first: int,
    stop: int | None,
    informed: Network,
    policy: Policy,
    given: Given,
) -> float:
    """What paying 1 at each of these stages comes to today. With durations the policy matters."""
    factor, stated = (
        net.clock.own,
        any(net.clock.settings[key] is not None for key in ("discount", "discount_rate")),
    )
    if not stated and len(factors := set(net.clock.factors.values())) == 1:
        factor = min(factors)
    elif not stated or (net.duration and factor != 1 and factor not in net.template.running):
        raise ModelError(
            "the criteria are discounted differently, so it is unclear how to discount the test's "
            "cost. Give the model the 'discount' of the criterion that pays."
        )
    if stop is not None and (stop <= first or factor == 1):
        return max(stop - first, 0)
    if factor == 1:
        raise ModelError("with no end, a test's cost needs a 'discount' below 1 for the model.")
    if not net.duration:
        return (factor**first - (0 if stop is None else factor**stop)) / (1 - factor)
    if isinstance(informed, StagedNetwork):
        ones = Value(_READINGS, table=1, at=f"{first}-{'' if stop is None else stop - 1}")
        counted = informed.replace(
            ones, without=informed.values, criteria=None, discount=factor, discount_rate=None
        )
        return float(evaluate(counted, policy, given=given))
    chances = evaluate(informed, policy, given=given).probabilities
    return sum(
        chances[f"{net.template.running[factor]}@{stage}"]["yes"]
        for stage in range(first, stop or 0)
    )


def _only_at(net: StagedNetwork, name: str, stage: int) -> Chance:
    """A node that shows this one at one stage, and nothing at the others."""
    states, nothing = net[name].states, "(not looked at)"
    table = np.eye(len(states) + 1)
    return Chance(
        f"{name} (looked at)",
        (*states, nothing),
        [name],
        table[[-1] * len(states)],
        by_stage={str(stage): table[:-1]},
    )


def _seeing_too(decision: Decision, names: Sequence[str]) -> Decision:
    return replace(decision, given=tuple(dict.fromkeys((*decision.given, *names))))


def _ceiling(net: StagedNetwork) -> float:
    """What no policy can pass, whatever it knows: every value node at its best, at every stage."""
    horizon, total = net.clock.horizon, 0.0
    for node in (net[name] for name in net.values):
        weight = net.sign * weight_of(node, net.criteria)
        tables = [node.table, node.first, *(node.by_stage or {}).values()]
        best = max(float((weight * table).max()) for table in tables if table is not None)
        factor = longest_discount(net) if net.duration else net.clock.factors[node.criterion]
        stages = (
            (horizon or 0)
            if factor == 1
            else (1 - (factor**horizon if horizon else 0)) / (1 - factor)
        )
        total += max(best, 0.0) * (1 if node.name in net.template.once else stages)
    return total


class _StandingDetail:
    """A standing observation has no single report, and no single choice to change."""

    chance_of_change = None
    reports: tuple[()] = ()

    def __init__(
        self, net: Network | None, best: Solution | None, span: tuple[float, float, bool]
    ) -> None:
        self._net, self._best, self.dependence_range = net, best, span
        self.has_policy = best is not None

    @property
    def network(self) -> Network:
        if self._net is None:
            raise LimitError("The model with this information is too large to build.")
        return self._net

    @property
    def policy(self) -> Policy:
        if self._best is None:
            raise LimitError("The model with this information is too large to solve.")
        return self._best.policy
