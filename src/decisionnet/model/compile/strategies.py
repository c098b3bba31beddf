"""Strategies: some policies become the options of one decision, which the others then follow.

Whatever compares a model's policies then compares just those, and a model with decisions in its
stages becomes a cohort.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from decisionnet.budget import checked
from decisionnet.core.stages import ENDLESS
from decisionnet.errors import Fault, ModelError, listing, quote, suggestion
from decisionnet.model.cells import CellError, fresh_name
from decisionnet.model.compile.offers import DECLINED
from decisionnet.model.continuous.varying import Varying
from decisionnet.model.controller import Controller
from decisionnet.model.intervals import NOWHERE, entries_at
from decisionnet.model.network import Network
from decisionnet.model.nodes import Decision
from decisionnet.model.parameters.staging import as_runs
from decisionnet.model.policy import Policy
from decisionnet.model.rule import Rule
from decisionnet.model.staged.counting import Followed
from decisionnet.model.staged.timing import ONCE, lag_of
from decisionnet.model.stages import lagged, read_reference, read_stages
from decisionnet.tensor import Array


def named_policies(net: Network) -> dict[str, Policy]:
    """Return the model's ``strategies``, each with a rule for every decision.

    A test that a strategy does not mention is not done.
    """
    policies = {}
    for name, written in net.strategies.items():
        with faults_of_strategy(name):
            rules = {test.name: DECLINED for test in net.tests.values()} | dict(written)
            policies[name] = Policy(_within_the_horizon(rules, net), net)
            ruled = {key.partition("@")[0] if net.stages else key for key in rules}
            if open_decisions := [each for each in net.decisions if each not in ruled]:
                raise ModelError(f"it has no rule for {listing(open_decisions)}.")
    return policies


def _within_the_horizon(rules: Mapping[str, Any], net: Network) -> dict[str, Any]:
    """Return the rules without the stages after the last, so that a horizon can be shortened."""
    kept = {}
    for key, rule in rules.items():
        name, _, written = key.partition("@")
        stages = None
        # The policy itself reports stages that cannot be read.
        with suppress(CellError):
            stages = read_stages(written)
        if stages is None or not isinstance(net.stages, int) or stages.last_named < net.stages:
            kept[key] = rule
        elif (earlier := stages.before(net.stages)).spans:
            kept[f"{name}@{earlier}"] = rule
    return kept


def strategy_called(name: str, net: Network) -> Policy:
    if name not in net.strategies:
        hint = suggestion(name, list(net.strategies)) if net.strategies else "The model names none."
        raise ModelError(f"there is no strategy {quote(name)}. {hint}")
    return named_policies(net)[name]


@contextmanager
def faults_of_strategy(name: str) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise ModelError(
            *[
                Fault(
                    f"strategy {quote(name)}: {fault}",
                    path=("strategies", name, *filter(None, [fault.node]), *fault.path),
                )
                for fault in error.faults
            ]
        ) from None


def with_strategies_as_options(net: Network, policies: Mapping[str, Policy]) -> Network:
    """Return the network whose only decision is which of these policies to follow."""
    for name, policy in policies.items():
        if isinstance(policy, Controller) or any(r.situations is not None for r in policy.values()):
            raise ModelError(f"the strategy {quote(name)} needs a table of choices for each rule.")
    choice = Decision(
        fresh_name("strategy", net, net.parameters),
        list(policies),
        at="start" if net.stages else None,
    )
    followers = [following(net, net[name], policies, choice.name) for name in net.decisions]
    unseen = [replace(net[name], seen=None) for name in net.chance if net[name].seen]
    settings: Any = {"recall": None, "order": (), "strategies": None, "constraints": None}
    return net.replace(*unseen, *followers, choice, **settings)


def following(
    net: Network,
    decision: Decision,
    policies: Mapping[str, Policy],
    choice: str | None = None,
    taken: Collection[int] = (),
) -> Followed:
    """Return the chance node that takes each strategy's option for a decision.

    With no ``choice`` among them there is one policy. The tables then have one more state, for the
    stages in which that has no rule, or in which the decision has been ``taken`` already.
    """
    stages: dict[tuple[str | None, ...], list[int]] = defaultdict(list)
    for stage in checked(_stages_of(net, decision, policies, taken)):
        keys = tuple(
            None if stage in taken else policy.key_for(decision.name, stage)
            for policy in policies.values()
        )
        if choice and None in keys:
            name = quote(list(policies)[keys.index(None)])
            message = f"the strategy {name} has no rule for it at stage {stage}."
            raise ModelError(Fault(message, decision.name))
        stages[keys].append(stage)
    seen = {
        (keys, own[0]): [
            [_from_its_stage(name, own[0], net) for name in (policy[key].given if key else ())]
            for key, policy in zip(keys, policies.values(), strict=True)
        ]
        for keys, own in stages.items()
    }
    given = list(dict.fromkeys(n for each in seen.values() for names in each for n in names))
    deepest = max(map(lag_of, given), default=0) if net.stages else 0

    def table(keys: Any, first: int, parents: Sequence[str]) -> Array:
        if not any(keys):
            is_open = np.arange(len(decision.options) + 1) == len(decision.options)
            return np.broadcast_to(
                1.0 * is_open, [*[len(net[p].states) for p in parents], is_open.size]
            )
        rules = [policy[key] for key, policy in zip(keys, policies.values(), strict=True)]
        pairs = zip(rules, seen[keys, first], strict=True)
        tables = [_choices(rule, names, parents, decision, net) for rule, names in pairs]
        return np.stack(tables) if choice else np.pad(tables[0], [*[(0, 0)] * len(parents), (0, 1)])

    by_stage = {}
    is_once = not net.stages or decision.at in ONCE
    for keys, own in () if is_once else stages.items():
        for stage in (stage for stage in own if stage < deepest):
            by_stage[str(stage)] = table(keys, own[0], [p for p in given if lag_of(p) <= stage])
        if later := [stage for stage in own if stage >= deepest]:
            by_stage[as_runs(later)] = table(keys, own[0], given)
    last, own = max(stages.items(), key=lambda pair: pair[1][-1])
    return Followed(
        decision.name,
        decision.options,
        [choice, *given] if choice else given,
        table(last, own[0], given),
        by_stage=by_stage or None,
        at=decision.at if is_once else None,
    )


def _stages_of(
    net: Network, decision: Decision, policies: Mapping[str, Policy], taken: Collection[int]
) -> range:
    """Return the stages that need a table. In a model with no end, later ones repeat the last."""
    if not net.stages or decision.at == "start":
        return range(1)
    if isinstance(net.stages, int):
        return range(net.stages, net.stages + 1) if decision.at == "end" else range(net.stages)
    settles = max(policy.last_change for policy in policies.values())
    settles = max(settles, max(taken, default=-1) + 1)
    if settles >= ENDLESS:
        raise ModelError("in a model with no end, a strategy cannot skip stages for ever.")
    lags = [lag_of(n) for policy in policies.values() for r in policy.values() for n in r.given]
    return range(settles + max(lags, default=0) + 1)


def _from_its_stage(observed: str, stage: int, net: Network) -> str:
    """Return what a rule looks at as a parent, which is counted back from the rule's own stage."""
    if not net.stages:
        return observed
    reference = read_reference(observed)
    return lagged(reference.name, stage - reference.at(stage))


def _choices(
    rule: Rule, seen: Sequence[str], parents: Sequence[str], decision: Decision, net: Network
) -> Array:
    """Return a rule as probabilities over these parents. A row that it leaves out is all zero."""
    if unknown := [name for name in seen if name not in parents]:
        message = f"a strategy's rule looks at {listing(unknown)} before that exists."
        raise ModelError(Fault(message, decision.name))
    places = [
        [states.index(state) if state in states else NOWHERE for state in net[name].states]
        for name, states in zip(seen, rule.states, strict=True)
    ]
    options = [rule.options.index(o) if o in rule.options else NOWHERE for o in decision.options]
    chances = entries_at(rule.probabilities, np.ix_(*places, options), 0.0)
    axes = [*parents, decision.name]
    table = Varying((*seen, decision.name), chances).over(axes)
    return np.broadcast_to(table, [len(net[name].states) for name in axes])
