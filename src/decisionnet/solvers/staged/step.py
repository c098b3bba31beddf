"""One stage of backward induction, planned once and run at every stage (Xu 2003, 4.2).

The plan is made on a *window*: the first few stages written out, with the last standing for any
later one. All that is still to come is *carried* as value tables over that stage and those before
it. The stage's decisions are solved one at a time, and then its chance nodes are summed out of what
is left. That gives the tables to carry to the stage before. Those over different nodes stay apart.
So do those that no decision influences, which could drown the differences between the options.

This holds if no tail needs a table from the window's first stages. Otherwise what a decision needs
to know reaches back for ever, and the hidden nodes that it passes through are *spreading*.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, cast

import numpy as np

from decisionnet.graph import VALUE, Nodes, Tail, reachable
from decisionnet.limits import Budget
from decisionnet.model.criteria import weight_of
from decisionnet.model.forbidden import allowed_options
from decisionnet.model.network import Network
from decisionnet.model.nodes import Chance, Decision, Value
from decisionnet.model.problem import smallest_size
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.stages import lagged, read_reference
from decisionnet.model.tables import Frame, filled
from decisionnet.solvers.stepwise import Step, Stepwise
from decisionnet.solvers.tail_plan import TailPlan
from decisionnet.solvers.ties import TIE, first_best
from decisionnet.tensor import Array, Factor

Scopes = tuple[tuple[str, ...], ...]
"""The nodes of each carried table, named relative to the latest stage that is not yet solved."""


def is_influenced(net: StagedNetwork, names: Iterable[str]) -> bool:
    """Return whether some decision bears on one of these nodes, whatever their stages."""
    return any(read_reference(name).name in net.template.influenced for name in names)


class ReachesBack(Exception):
    """The window is too short for this stage, or its decisions cannot be solved one at a time."""


class _Bound(NamedTuple):
    """The tables of one kind of stage, by node. ``plans`` may have sparse kernels for them."""

    tables: dict[int, Array]
    forbidden: dict[int, Array]
    rewards: list[tuple[int, float]]
    """Each value node, and how much faster than the model it is discounted."""
    plans: list[TailPlan]


class StageStep:
    """
    Attributes
    ----------
    decisions
        Each of the stage's decisions, with the nodes along its rule's axes.
    passes_on
        The scopes that it carries to the stage before.
    uses_start
        Whether a rule depends on the table of a hidden node that exists once.
    """

    def __init__(
        self,
        net: StagedNetwork,
        window: Network,
        last: int,
        closing: bool,
        carried: Scopes,
        budget: Budget,
    ) -> None:
        self.net, self.window, self.last, self.closing = net, window, last, closing
        self.stage_of = [read_reference(name).stage for name in window.names]
        for node, name in enumerate(window.names):
            if name in net.template.once:
                self.stage_of[node] = last if net[name].at == "end" else None
        self.inputs = range(len(window.names), len(window.names) + len(carried))
        scopes = [
            tuple(window.numbers[net.copy_name(name, last)] for name in each) for each in carried
        ]
        earlier = {value for value in window.graph.values if self.stage_of[value] != last}
        problem = window.skeleton.with_values([Factor(s, np.empty(0)) for s in scopes], earlier)
        stepwise = Stepwise(problem, budget)
        self._solve_decisions(stepwise)
        self._collect(stepwise)
        self.steps: list[Step] = stepwise.steps
        self.operations, self.peak = stepwise.operations, stepwise.peak
        self.decisions = [
            (
                self._relative(tail.decision, last),
                tuple(self._relative(node, last) for node in tail.observed),
            )
            for tail, _, _ in self.steps
            if tail.decision is not None
        ]
        used = {node for tail, _, _ in self.steps for node in (*tail.values, *tail.tables)}
        self._own = sorted(
            node for node in used if node not in self.inputs and node not in window.graph.turn
        )
        self._offsets = sorted(
            {0} | {last - s for n in self._own if (s := self.stage_of[n]) is not None}
        )
        self._operands = [(*tail.values, *tail.tables) for tail, _, _ in self.steps]
        self._bound: dict[Hashable, _Bound] = {}
        self._discount = 1.0 if net.duration else max(net.clock.factors.values())
        self._tag = window.skeleton.tag
        self._dust: dict[int, float] = {}

    def _relative(self, node: int, stage: int) -> str:
        name, _, own = read_reference(self.window.names[node])
        return name if own is None else lagged(name, stage - own)

    def _solve_decisions(self, stepwise: Stepwise) -> None:
        peeling, self.uses_start = stepwise.peeling, False
        waiting = [d for d in peeling.undecided if self.stage_of[d] == self.last]
        while waiting:
            tail = next(filter(None, map(peeling.tail, waiting)), None)
            if tail is None or tail.decision is None:
                raise ReachesBack
            stages = [self.stage_of[node] for node in tail.tables]
            evidence = any(
                node in tail.observed and self.stage_of[node] is not None for node in tail.tables
            )
            early = any(s is not None and s < self.net.template.deepest for s in stages)
            if early or (evidence and None in stages):
                raise ReachesBack
            self.uses_start |= None in stages
            waiting.remove(tail.decision)
            peeling.cut(tail)
            stepwise.plan([tail])

    def _collect(self, stepwise: Stepwise) -> None:
        kinds, parents = stepwise.peeling.kinds, stepwise.peeling.parents
        earlier = {node for node, stage in enumerate(self.stage_of) if stage != self.last}
        found = {
            value: reachable(parents, [value], earlier) - {value}
            for value, kind in enumerate(kinds)
            if kind == VALUE
        }
        groups: dict[frozenset[int], list[int]] = {}
        for value in sorted(found, key=lambda each: -len(found[each] & earlier)):
            scope = frozenset(found[value] & earlier)
            hosts = (
                wide
                for wide in groups
                if scope <= wide and self._is_influenced(scope) == self._is_influenced(wide)
            )
            groups.setdefault(next(hosts, scope), []).append(value)
        scopes = []
        for observed, values in sorted(
            (tuple(sorted(scope, reverse=True)), values) for scope, values in groups.items()
        ):
            tables = sorted(set().union(*[found[value] for value in values]) - earlier)
            stepwise.plan([Tail(None, observed, values, tables, [])])
            scopes.append(tuple(self._relative(node, self.last - 1) for node in observed))
        self.passes_on: Scopes = tuple(scopes)

    def _is_influenced(self, nodes: Iterable[int]) -> bool:
        return is_influenced(self.net, [self.window.names[node] for node in nodes])

    def _tables_for(self, stage: int) -> _Bound:
        template = self.net.template
        kind = tuple([template.kind(stage - offset) for offset in self._offsets])
        if (bound := self._bound.get(kind)) is None:
            bound = self._bound[kind] = self._bind(stage)
        return bound

    def run(
        self,
        stage: int,
        carried: Sequence[Array],
        rewards: float | None = None,
        rules: Sequence[Array] = (),
        tie: float = TIE,
    ) -> tuple[list[Array], list[Array]]:
        """The tables to carry back, in the value of the stage before, and the decisions' choices.

        ``rewards`` scales those discounted at the model's slowest rate, and drops the others.
        ``rules`` are followed in place of the best choices.
        """
        bound = self._tables_for(stage)
        tables = bound.tables.copy()
        tables.update(zip(self.inputs, carried, strict=True))
        for value, ratio in bound.rewards:
            weight = ratio**stage if rewards is None else rewards * (ratio == 1)
            if weight != 1:
                tables[value] = weight * tables[value]
        passed: list[Array] = []
        choices: list[Array] = []
        for (tail, _, _), plan, operands in zip(
            self.steps, bound.plans, self._operands, strict=True
        ):
            expected = plan.run([tables[node] for node in operands], self._tag)
            if (decision := tail.decision) is None:
                passed.append(np.multiply(expected, self._discount, order="C"))
            elif rules:
                choices.append(rules[len(choices)])
                tables[decision] = np.take_along_axis(expected, choices[-1][None], axis=0)[0]
            else:
                if decision in bound.forbidden:
                    expected = np.where(bound.forbidden[decision], -np.inf, expected)
                if decision not in self._dust:
                    self._dust[decision] = self._dust_in(expected)
                dust = self._dust[decision] * tie / TIE
                tables[decision], chosen = first_best(expected, dust, tie)
                choices.append(chosen)
        return passed, choices

    def _dust_in(self, expected: Array) -> float:
        """Return the window's dust if the last stage's rewards cancel to that, and otherwise 0.

        Earlier stages cannot be asked, since a distant reward may rightly be as small there.
        """
        skeleton = self.window.skeleton
        smallest = smallest_size(expected)
        return (
            skeleton.dust if smallest <= TIE * skeleton.scale and smallest <= skeleton.dust else 0.0
        )

    def _bind(self, stage: int) -> _Bound:
        net, window, template = self.net, self.window, self.net.template
        own = template.closing(stage) if self.closing else template.stage(stage)
        groups = {offset: template.stage(stage - offset) for offset in self._offsets[1:]} | {0: own}
        nodes = {(self.last - o, node.name): node for o, group in groups.items() for node in group}
        tables = {}
        rewards = []
        forbidden = {}
        for number in self._own:
            template_table = window.skeleton.tables[number].array
            node = nodes.get(
                (self.stage_of[number] or 0, read_reference(window.names[number]).name)
            )
            if self.stage_of[number] is None:
                tables[number] = template_table
            elif isinstance(node, Chance):
                table, shape = filled(node.table), template_table.shape
                tables[number] = table if table.shape == shape else table.reshape(shape)
            elif isinstance(node, Value):
                weighted = net.sign * weight_of(node, net.criteria) * node.table
                tables[number] = np.reshape(weighted, template_table.shape)
                rewards.append((number, template.factor(node) / self._discount))
        for tail, axes, _ in self.steps:
            if tail.decision is not None:
                decision = nodes[self.last, self._relative(tail.decision, self.last)]
                if isinstance(decision, Decision) and decision.forbidden:
                    forbidden[tail.decision] = ~self._allowed(tail.decision, decision).aligned(axes)
        plans = [
            cast(TailPlan, step.plan).using_sparse(
                {place: tables[n] for place, n in enumerate(operands) if n in step.tail.tables}
            )
            for step, operands in zip(self.steps, self._operands, strict=True)
        ]
        return _Bound(tables, forbidden, rewards, plans)

    def _allowed(self, number: int, decision: Decision) -> Factor:
        window = self.window
        conditions: Nodes = window.graph.conditions.get(number, ())
        names = [self._relative(node, self.last) for node in conditions]
        frame = Frame(decision.name, names, [window.states[node] for node in conditions])
        allowed = Factor(
            (*conditions, number),
            allowed_options(decision.forbidden or {}, decision.options, frame),
        )
        return allowed.sliced({node: 0 for node in conditions if len(window.states[node]) == 1})
