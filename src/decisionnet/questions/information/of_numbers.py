"""The value of knowing a parameter or a numeric node, or any node beside those.

The decisions that are told get it as a parent, and that model is solved like any other. Its policy
and the best one without the information are then valued on the same draws, which chose neither. So
something worthless comes to 0, and a lucky fit gains nothing.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from decisionnet.budget import Budget
from decisionnet.core.optimum import Method
from decisionnet.core.utility import refuse_curve
from decisionnet.errors import (
    Fault,
    LimitError,
    ModelError,
    listing,
    quote,
    suggestion,
)
from decisionnet.graph.dag import invert, reachable
from decisionnet.model.cells import as_list, fresh_name, read_count
from decisionnet.model.controller import is_over_beliefs
from decisionnet.model.findings import read_findings
from decisionnet.model.given import Given
from decisionnet.model.network import Network
from decisionnet.model.nodes import Chance
from decisionnet.model.policy import Policy
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.stages import lagged
from decisionnet.questions.information.first_stages import in_every_stage, node_of
from decisionnet.questions.information.imperfect import Test, read_cost, with_tests
from decisionnet.questions.information.readings import discounted_readings, stages_read
from decisionnet.questions.information.results import DependenceRange, Information, Report
from decisionnet.questions.information.setting import Names, open_to_information, require_own_turn
from decisionnet.questions.results import Solution
from decisionnet.questions.sampled.answers import Valued, optimised, valued, why_inexact
from decisionnet.questions.sampled.estimates import CONFIDENCE, Mean, mean_of
from decisionnet.questions.sampled.model import (
    SampledModel,
    known_to,
    sampled_model,
    within_valid_tails,
)
from decisionnet.questions.sampled.rules import numbers_needed
from decisionnet.questions.sampled.valuing import SampledOutcome
from decisionnet.questions.solving import solved_in_full
from decisionnet.solvers.planner import PLANNER


def only_by_bare_name(net: Network) -> ModelError:
    """Return the refusal of a question that needs one discrete network to stand for the model."""
    cause = "this model's numbers" if net.numeric else "this model's distributions counted"
    return ModelError(
        f"with {cause}, voi can only price a node or a parameter, before a decision that is named "
        f"without a stage.{'' if net.numeric else ' For other questions, use --base-case.'}"
    )


@dataclass(frozen=True)
class _Informed:
    """The details of a value of information that was found by solving the informed model."""

    network: Network
    policy: Policy
    dependence_range: DependenceRange
    has_policy: bool = True
    chance_of_change: None = None
    reports: Sequence[Report] = ()


def is_a_quantity(net: Network, item: Any) -> bool:
    """Return whether this names, or tests, a parameter or a numeric node."""
    name = node_of(item)
    if not isinstance(name, str):
        return False
    if name in net:
        return net[name].name in net.numeric
    return name in net.parameters or name in net.parameters.rows


class Comparison:
    """Values of information in one model, against one baseline."""

    def __init__(
        self,
        net: Network,
        before: Names | None,
        given: Given | None,
        budget: Budget,
        *,
        base_case: bool,
        seed: int = 0,
    ) -> None:
        refuse_curve(net.attitude, "A number or a parameter")
        self.findings = read_findings(net, given)
        self.stated = net
        self.net = SampledModel(net, (), self.findings).net
        self.base_case = base_case
        self.seed = seed
        self.budget = budget
        self.open = open_to_information(self.net, self.findings)
        self.told = self._read_told(before)

    def _read_told(self, before: Names | None) -> list[str]:
        if before is None:
            is_once = not self.net.stages or (self.open and self.net[self.open[0]].at == "start")
            told = self.open[:1] if is_once else self.open
        else:
            told = [str(getattr(name, "name", name)) for name in as_list(before)]
        for name in told:
            require_own_turn(self.net, name, self.open)
            if name not in self.open and name in self.net and self.net[name].name in self.open:
                raise only_by_bare_name(self.net)
            if name not in self.open:
                hint = suggestion(name, self.open)
                raise ModelError(f"{quote(name)} is not an open decision. {hint}")
        if not told:
            raise ModelError("there is no open decision to tell.")
        return told

    @cached_property
    def baseline(self) -> Solution:
        share = self.budget.share(1 / 4)
        return solved_in_full(self.net, self.findings, share, base_case=self.base_case)

    def can_be_known(self, name: str, lag: int = 0) -> bool:
        """Return whether a node has turned out by then, whatever the decisions that are told do."""
        net = self.net
        if net.stages and net[name].at != "start":
            if net[name].at == "end" or any(net[d].at == "start" for d in self.told):
                return False
            if lag:
                return lag > 0
        return name not in self._influenced

    @cached_property
    def _influenced(self) -> set[str]:
        """The nodes that depend, within a stage, on a decision that comes to know what is told."""
        net = self.net
        first = min(map(net.decisions.index, self.told))
        later = self.told if net.recall == "as-drawn" else net.decisions[first:]
        names = [node.name for node in net.nodes]
        place = {each: index for index, each in enumerate(names)}
        parents = [[place[p] for p in node.given if p in place] for node in net.nodes]
        return {names[each] for each in reachable(invert(parents), [place[d] for d in later])}

    def information(self, of: Sequence[str], **figures: Any) -> Information:
        """Return an answer with these figures, and the fields that all its answers share."""
        return Information(
            of=tuple(of),
            before=tuple(self.told),
            given=self.findings,
            unit=self.net.unit,
            recall=self.stated.recall_used,
            baseline=self.baseline.value,
            baseline_is_exact=self.baseline.exact,
            dependence=None,
            **figures,
        )

    def worth(
        self, items: Sequence[Any], budget: Budget, lag: int = 0, effort: float = 1.0
    ) -> Information:
        informed = self._informed(items, lag)
        price = math.fsum(self._price_of(item, lag) for item in items if isinstance(item, Test))
        if self._is_known_already(items):
            return self._worthless(items, informed)
        at_means, model = sampled_model(
            informed, self.findings, base_case=self.base_case, seed=self.seed
        )
        model = model or SampledModel(at_means, (), self.findings)
        is_listed = any("draws" in self.net.parameters.written[name] for name in model.parameters)
        model = replace(model, effort=effort, splits_rows=is_listed, may_fold=True)
        base = self.baseline
        found, gain, slack = within_valid_tails(model, lambda each: self._gain(each, budget))

        # The baseline's bounds are lopsided by what its policy may leave on the table, and that is
        # no gain of the information.
        short = abs(base.lower + base.upper - 2 * base.value)
        margin = gain.margin + slack
        lower = max(gain.value - margin - short, 0.0)
        upper = max(gain.value + margin + found.earnings.shortfall, lower)
        value = min(max(gain.value, 0.0), upper)
        is_standing = any(
            in_every_stage(self.net, item) for item in items if node_of(item) in self.net
        )
        return self.information(
            [_name_of(item) for item in items],
            value=value,
            lower=lower,
            upper=upper,
            exact=False,
            confidence=CONFIDENCE,
            method=found.method.value,
            stopped_because=why_inexact(self.budget),
            lag=lag if is_standing else None,
            cost=price,
            net_value=value - price,
            standard_error=gain.standard_error if found.earnings.draws else None,
            samples=found.earnings.draws or None,
            _detail=_Informed(
                informed, found.outcome.policy(), DependenceRange(lower, upper, tight=False)
            ),
        )

    def _is_known_already(self, items: Sequence[Any]) -> bool:
        if (
            self.net.stages
            or not self.net.has_fixed_order
            or any(isinstance(item, Test) for item in items)
        ):
            return False
        names = set(map(node_of, items))
        return all(names <= {*known_to(self.net, name), *self.findings} for name in self.told)

    def _worthless(self, items: Sequence[Any], informed: Network) -> Information:
        policy = self.baseline.policy
        return self.information(
            [_name_of(item) for item in items],
            value=0.0,
            lower=0.0,
            upper=0.0,
            exact=True,
            method=Method.GRAPH.value,
            stopped_because=None,
            lag=None,
            cost=0.0,
            net_value=0.0,
            standard_error=None,
            samples=None,
            _detail=_Informed(informed, policy, DependenceRange(0.0, 0.0, tight=True)),
        )

    def _gain(self, model: SampledModel, budget: Budget) -> tuple[Valued, Mean, float]:
        """Return the informed optimum, its gain over the baseline, and the error of the grid."""
        if model.needs_a_model_for_each_draw(budget):
            return self._between_bounds(model, budget)
        usual = self.baseline.policy
        if is_over_beliefs(usual, self.net):
            raise LimitError(
                "This model is solved over beliefs, so its parameters cannot be priced. Use fewer "
                "stages (--stages)."
            )
        needed = numbers_needed(usual, model.stated)
        found = optimised(model, PLANNER, budget.share(3 / 4), needed)
        assert isinstance(found.outcome, SampledOutcome)
        valuation = found.outcome.valuation

        def gain_of(totals: Sequence[float]) -> Mean:
            return _mean_gain(totals, valuation.of_another(usual, budget))

        gain = gain_of(found.earnings.replicates)
        if valuation.is_too_rough(gain) and (
            more := valuation.with_more_draws(budget.share(1 / 3))
        ):
            gain = budget.attempt(partial(gain_of, more)) or gain
        return found, gain, 2 * found.earnings.bias

    def _between_bounds(self, model: SampledModel, budget: Budget) -> tuple[Valued, Mean, float]:
        """Do the same where each draw is a model of its own."""
        found = optimised(model, PLANNER, budget.share(3 / 4))
        without = valued(model, self.baseline.policy, budget).earnings.replicates
        return found, _mean_gain(found.earnings.replicates, without), 0.0

    def _informed(self, items: Sequence[Any], lag: int) -> Network:
        """Return the model in which the decisions are told these items, free of charge."""
        net, names, _ = with_tests(self.net, [i for i in items if not is_a_quantity(self.net, i)])
        added: dict[str, Chance] = {}
        for item in items:
            name = node_of(item)
            if name in net:
                self._require_knowable(name, lag)
            if not is_a_quantity(net, item):
                continue
            if name in net and not isinstance(item, Test):
                names.append(name)
                continue
            for node in self._readings(item):
                node = replace(node, name=fresh_name(node.name, net, added))
                added[node.name] = node
                names.append(node.name)

        def as_parent(name: str) -> str:
            is_late = lag and net.stages and (added.get(name) or net[name]).at is None
            return lagged(name, lag) if is_late else name

        seen = [as_parent(name) for name in names]
        told = [replace(net[d], given=[*dict.fromkeys([*net[d].given, *seen])]) for d in self.told]
        return net.replace(*added.values(), *told)

    def _price_of(self, test: Test, lag: int) -> float:
        """Return what a test costs today. One of a node in every stage is paid for in each."""
        net = self.net
        price = test.repeats * read_cost(test.cost, "the cost of the test")
        if (
            price
            and isinstance(net, StagedNetwork)
            and node_of(test) in net
            and in_every_stage(net, test)
        ):
            stages = stages_read(net, lag)
            price *= discounted_readings(net, *stages, lambda: self.baseline, self.budget)
        return price

    def _require_knowable(self, name: str, lag: int) -> None:
        if not isinstance(self.net[name], Chance) or self.net[name].name != name:
            raise ModelError(
                Fault("here, only a chance node can be found out, by its bare name.", name)
            )
        if not self.can_be_known(name, lag):
            message = (
                f"it has not turned out before {listing(self.told)}, or depends on that. Ask "
                "before a later decision, or about what it depends on."
            )
            raise ModelError(Fault(message, name))

    def _readings(self, item: Any) -> Iterator[Chance]:
        """Yield the nodes that show a parameter, or a noisy reading of a number."""
        net = self.net
        name = node_of(item)
        at = net[name].at if name in net else "start" if net.stages else None
        if name not in net:
            net.parameters.require_uncertain(name)
            if self.base_case:
                raise ModelError(f"in the base case {quote(name)} is fixed, so it is known.")
        if isinstance(item, Test):
            if item.sd is None or name in net.parameters.rows:
                raise ModelError(Fault("a reading of one number needs its 'sd' (--sd).", name))
            spread = read_cost(item.sd, "a reading's sd") / math.sqrt(
                read_count(item.repeats, "repeats", 1)
            )
            given = [name] if name in net else []
            yield Chance(
                _name_of(item), given=given, distribution=f"normal(`{name}`, {spread!r})", at=at
            )
            return
        parts = [
            part for part in net.parameters.rows.get(name, ()) if net.parameters[part].uncertain
        ]
        for part in parts[:-1] or [name]:
            yield Chance(part, formula=f"`{part}`", at=at)


def _mean_gain(informed: Sequence[float], without: Sequence[float]) -> Mean:
    """Return the mean difference, over the replicates that there was time for on both sides."""
    return mean_of([own - other for own, other in zip(informed, without, strict=False)])


def _name_of(item: Any) -> str:
    if isinstance(item, Test):
        return item.name or f"test of {node_of(item)}"
    return str(node_of(item))
