"""Policies from the user's names to the solvers' numbers, and back."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from functools import cache, cached_property

import numpy as np

from decisionnet.budget import checked
from decisionnet.core.policies import NO_CHOICE, NumberedRule, NumberedStep, Rules, Run, misfit
from decisionnet.core.references import Lagged, StageLabels
from decisionnet.core.stages import ENDLESS
from decisionnet.errors import Fault, ModelError, listing, quote, suggestion
from decisionnet.model.controller import Step
from decisionnet.model.given import Given
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy, decision_of
from decisionnet.model.rule import FigureSource, Rule
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.stages import Reference, Stages, read_reference
from decisionnet.tensor import Array


def name_policy(
    net: Network, rules: Mapping[int, NumberedRule], source: FigureSource, given: Given
) -> Policy:
    """Return the solver's rules with names, observations earliest first."""
    decisions = checked(net.graph.decisions)
    named = {net.names[each]: name_rule(net, each, rules[each], source) for each in decisions}
    return Policy(named, given=given)


def name_rule(net: Network, decision: int, rule: NumberedRule, source: FigureSource) -> Rule:
    observed = rule.observed[::-1]
    return Rule(
        net.names[decision],
        net.states[decision],
        tuple([net.names[node] for node in observed]),
        [net.states[node] for node in observed],
        rule.options.T,
        situations=None if rule.situations is None else rule.situations[:, ::-1],
        source=source,
    )


def number_policy(
    net: Network, policy: Policy, settled: Iterable[str], *, in_any_order: bool = False
) -> Rules:
    """Return a policy's rules by number, checked against the network and matched to it by name.

    Nodes in ``settled`` are findings: every decision knows them, and they need no rule. If the
    rules are followed ``in_any_order``, what they know is not checked here.
    """
    settled = set(settled)
    known = net.numbers if in_any_order else settled
    faults = [
        Fault("the policy has no rule for this decision.", name)
        for name in net.decisions
        if name not in policy and name not in settled
    ]
    # A staged policy may have rules for stages that this network leaves out.
    for key in policy:
        if key not in net and f"{key.rpartition('@')[0] or key}@0" not in net:
            hint = suggestion(key, net.decisions)
            faults.append(Fault(f"the model has no such decision. {hint}", key))
    rules = {}
    for name in checked(net.decisions):
        try:
            if name in policy and name not in settled:
                rules[net.numbers[name]] = number_rule(net, name, policy[name], known)
        except ModelError as error:
            faults.extend(error.faults)
    if faults:
        raise ModelError(*faults)
    return rules


def number_rule(net: Network, name: str, rule: Rule, settled: Container[str] = ()) -> NumberedRule:
    def places(node: int, listed: Sequence[str]) -> Array:
        """Where each of the rule's states is in the network."""
        place = {state: index for index, state in enumerate(net.states[node])}
        if unknown := [state for state in listed if state not in place]:
            message = f"the rule names {listing(unknown)}, which {quote(net.names[node])} lacks."
            raise ModelError(Fault(message, name))
        return np.array([place[state] for state in listed], dtype=int)

    if rule.chances is not None:
        message = "only evaluate, simulate and risk can follow a rule that chooses at random."
        raise ModelError(Fault(message, name))
    decision = net.numbers[decision_of(net, name).name]
    seen = [given if given in net else rule.placed(given) for given in rule.given]
    knows = net.graph.knows(decision)
    for given in seen:
        if given == name or given not in net or not (knows(net.numbers[given]) or given in settled):
            message = f"the rule depends on {quote(given)}, which this decision does not know."
            raise ModelError(Fault(message, name, ("given",)))
    observed = tuple(net.numbers[given] for given in seen)
    moves = [places(node, states) for node, states in zip(observed, rule.states, strict=True)]
    # NO_CHOICE is -1, so it picks the entry that is appended here.
    options = np.append(places(decision, rule.options), NO_CHOICE)[rule.choices]
    if rule.situations is not None:
        columns = [move[column] for move, column in zip(moves, rule.situations.T, strict=True)]
        return NumberedRule(observed[::-1], options, np.stack(columns[::-1], axis=1))
    table = np.full([len(net.states[node]) for node in observed], NO_CHOICE)
    table[np.ix_(*moves)] = options
    return NumberedRule(observed[::-1], table.T)


def name_runs(
    net: StagedNetwork, runs: Mapping[int, Sequence[Run]], source: FigureSource, given: Given
) -> Policy:
    """Return rules by stage with names. A decision with several runs has a key for each."""
    numbered = net.numbered
    named = {}
    for name in net.decisions:
        own = runs[numbered.numbers[name]]
        once = name in net.template.once
        for run in checked(own):
            key = name if len(own) == 1 else f"{name}@{Stages((range(run.first, run.stop),))}"
            observed = run.given[::-1]
            named[key] = Rule(
                key,
                net[name].options,
                tuple([numbered.lagged(reference) for reference in observed]),
                [numbered.states[reference.node] for reference in observed],
                run.choices.T,
                situations=None if run.situations is None else run.situations[:, ::-1],
                source=source if once else None,
                stage=run.first if once else None,
            )
    return Policy(named, given=given, by_stage=source)


class PolicyByStage:
    """A named policy, as the pass through the stages reads it. Rules are checked as they are met.

    ``looks_at`` is None if a rule is sparse, or names a node by its stage.
    """

    def __init__(self, net: StagedNetwork, policy: Policy) -> None:
        self._net = net
        self._policy = policy
        self._each_stage = [name for name in net.decisions if name not in net.template.once]
        named = {name for rule in policy.values() for name in rule.given}
        is_dense = all(rule.situations is None for rule in policy.values())
        is_relative = all(self._is_relative(read_reference(name)) for name in named)
        self.looks_at = None
        if is_dense and is_relative:
            self.looks_at = {net.numbered.reference(name) for name in named}

    def _is_relative(self, reference: Reference) -> bool:
        number = self._net.numbered.numbers.get(reference.name)
        has_states = number is not None and bool(self._net.numbered.states[number])
        return has_states and reference.stage is None

    @property
    def last_change(self) -> int:
        return self._policy.last_change

    def kind(self, stage: int) -> Hashable:
        return tuple([self._policy.key_for(name, stage) for name in self._each_stage])

    @cached_property
    def _window(self) -> tuple[Network, int]:
        """The first stages and their number. Any later stage knows what the last of these does."""
        net = self._net
        horizon = net.clock.horizon
        reach = max([net.template.deepest, *[reference.lag for reference in self.looks_at or ()]])
        count = min(reach + 1, horizon or ENDLESS)
        return net.first_stages(count, closing=horizon is not None), count

    def rule(self, decision: int, stage: int) -> tuple[tuple[Lagged, ...], Array]:
        net = self._net
        name = net.numbered.names[decision]
        once = name in net.template.once
        rule = self._policy[name if once else f"{name}@{stage}"]
        window, count = self._window
        twin = min(stage, count if once else count - 1)
        numbered = number_rule(window, net.copy_name(name, twin), rule.at_stage(twin))
        return tuple(map(net.numbered.reference, rule.given)), numbered.options.T


def name_steps(labels: StageLabels, steps: Iterable[NumberedStep]) -> list[Step]:
    """Return a controller's steps with names."""

    @cache
    def states(sees: tuple[Lagged, ...], row: tuple[int, ...]) -> tuple[str, ...]:
        return tuple([labels.state(seen.node, s) for seen, s in zip(sees, row, strict=True)])

    return [
        Step(
            decision=None if decision is None else labels.node(decision),
            option=None if decision is None else labels.state(decision, option),
            sees=tuple(map(labels.lagged, sees)),
            then={states(sees, row): following for row, following in then.items()},
        )
        for decision, option, sees, then in checked(steps)
    ]


def number_steps(net: StagedNetwork, steps: Sequence[Step]) -> list[NumberedStep]:
    """Return a controller's steps in numbers. Branches for states that the model lacks go."""
    numbered = net.numbered
    places = [{state: place for place, state in enumerate(each)} for each in numbered.states]

    @cache
    def states(sees: tuple[Lagged, ...], row: tuple[str, ...]) -> tuple[int, ...]:
        return tuple([places[seen.node].get(s, -1) for seen, s in zip(sees, row, strict=False)])

    found = []
    for number, step in enumerate(checked(steps)):
        if unknown := [name for name in step.sees if name not in net]:
            message = f"the policy waits to see {listing(unknown)}, which is not newly seen here."
            raise ModelError(Fault(message, step.decision))
        decision = numbered.numbers.get(step.decision or "")
        option = None if decision is None else places[decision].get(step.option or "")
        if number and option is None:
            raise misfit(number, step.decision, step.option, expected=step.decision)
        sees = tuple(map(numbered.reference, step.sees))
        then = {states(sees, row): following for row, following in step.then.items()}
        found.append(NumberedStep(decision, option or 0, sees, then))
    return found
