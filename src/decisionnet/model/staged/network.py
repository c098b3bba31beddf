"""A network with ``stages``, and the plain networks that it stands for."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from decisionnet.budget import checked
from decisionnet.cache import cached
from decisionnet.core.recall import unordered_fault
from decisionnet.core.stages import (
    MOST_UNROLLED_NODES,
    NEEDS_AN_END,
    StagedProblem,
    too_many_stages,
)
from decisionnet.errors import Fault, ModelError, quote
from decisionnet.graph import reachable, topological_order
from decisionnet.model.building import adopt
from decisionnet.model.cells import as_list, as_text, describe, fresh_name, read_count
from decisionnet.model.compile.counters import as_stated
from decisionnet.model.compile.events import with_events_as_conditions
from decisionnet.model.compile.numbering import TOO_LARGE_TO_PROVE, named_numbers
from decisionnet.model.compile.stages import NumberedTemplate, numbered_stages
from decisionnet.model.compile.template import Template
from decisionnet.model.criteria import Criteria, read_criteria
from decisionnet.model.forbidden import has_a_dead_end
from decisionnet.model.frozen import FrozenDict, frozen, read_only
from decisionnet.model.network import Network
from decisionnet.model.nodes import Chance, Decision, Node, Value, tables_of
from decisionnet.model.parameters.collection import Parameters
from decisionnet.model.parameters.staging import as_written
from decisionnet.model.staged.checks import StagedChecker
from decisionnet.model.staged.clock import Clock
from decisionnet.model.staged.curves import faults_of_following, from_survival_curves, no_moves
from decisionnet.model.staged.timing import lag_of
from decisionnet.model.stages import read_reference, read_stages
from decisionnet.model.tables import is_complete

_DURATION = "(duration)"
_MOST_STAGES_TO_CHECK = 5000
_SETTINGS_OF_ALL_STAGES = (
    "name",
    "unit",
    "goal",
    "recall",
    "attitude",
    "risk_tolerance",
    "utility",
    "has_tables",
)


class StagedNetwork(Network):
    """What ``Network`` builds when it is given ``stages``. Its nodes are those of one stage.

    It has no graph of its own: ``unroll`` gives a network that does.
    """

    template: Template
    clock: Clock
    numbered: NumberedTemplate
    staged: StagedProblem
    """The numbers, for the solvers. A sketch has only their structure."""

    def _build(
        self, nodes: Iterable[Node], timing: dict[str, Any], criteria: Any, faults: list[Fault]
    ) -> None:
        nodes = with_events_as_conditions(as_stated(nodes), faults)
        state = vars(self)
        state["criteria"] = read_criteria(criteria, nodes, faults, staged=True)
        state["clock"] = clock = Clock(timing, self.criteria, faults)
        lengths = fresh_name(_DURATION, {as_text(getattr(node, "name", None)) for node in nodes})
        nodes += _duration_node(lengths, timing["duration"], faults)
        checker = StagedChecker(nodes, clock, self.parameters, faults)
        checker.read_tables()
        state["has_short_counters"] = checker.has_short_counters
        duration: Any = checker.nodes.pop(lengths, None)
        adopt(self, checker.nodes, faults)
        if duration and not faults:
            _check_duration(duration, clock, faults)
            message = "with a 'duration' the stages differ in length. Multiply the rate yourself."
            faults += [Fault(message, n.name, ("per",)) for n in self if getattr(n, "per", None)]
        if not faults:
            faults += faults_of_following(checker.nodes)
        if self.attitude and not faults and (curves := from_survival_curves(checker.nodes)):
            message = f"{no_moves(curves[0])}, which an attitude to risk needs."
            faults.append(Fault(message, curves[0]))
        if self.attitude and (duration or clock.horizon is None) and not faults:
            key = "duration" if duration else "stages"
            message = "an attitude to risk needs a fixed number of stages, of fixed length."
            faults.append(Fault(message, path=(key,)))
        if faults:
            raise ModelError(*[_of_duration(f) if f.node == lengths else f for f in faults])
        stated = duration and FrozenDict(given=duration.given, table=duration.table)
        state.update(
            clock.settings, duration=stated, template=Template(checker.nodes, clock, duration)
        )
        try:
            self._number_and_check()
        except ModelError as error:
            raise ModelError(*self._in_the_stage(error.faults)) from None

    def require_histories(self) -> None:
        super().require_histories()
        self.require_moves_of(self.chance)

    def require_moves_of(self, names: Iterable[str]) -> None:
        """Refuse to follow one person through any of these nodes that has only shares."""
        named = {read_reference(name).name for name in names}
        if not named:
            return
        for name in from_survival_curves(self._by_name):
            if name in named:
                message = (
                    f"{no_moves(name)}. So it has expected totals, but no one person's history to "
                    "follow or to find out."
                )
                raise ModelError(Fault(message, name))

    def _in_the_stage(self, faults: Sequence[Fault]) -> list[Fault]:
        """Return the first of each fault in the stages' copies, under the node's own name."""
        origin = self.template.origin
        first = {
            (fault.node and origin.get(read_reference(fault.node).name), fault.path): fault
            for fault in reversed(faults)
        }
        return [replace(fault, node=node) for (node, _), fault in reversed(first.items())]

    def _number_and_check(self) -> None:
        """Cycles, recall and rows of zeros show up in the first few stages."""
        horizon = self.clock.horizon
        vars(self)["numbered"] = NumberedTemplate(self.template)
        vars(self)["staged"] = numbered_stages(self, self.numbered)
        count = 2 * self.template.deepest + 2
        if self._has_empty_rows():
            self._check_first_stages(self._stages_to_meet_every_row(count))
        else:
            # The verdict then depends on the structure alone.
            key = ("valid", self.staged.structure.key, self.order, type(self.attitude))
            cached(key, partial(self._check_first_stages, count), nodes=len(self.nodes))
        if horizon:
            self._check_closing(horizon)

    def _has_empty_rows(self) -> bool:
        for node in self.nodes:
            if isinstance(node, Decision):
                if has_a_dead_end(node, lambda name: self[name].states):
                    return True
            elif isinstance(node, Chance):
                tables = [table for table in tables_of(node) if table is not None]
                if not all(is_complete(table) or table.any(axis=-1).all() for table in tables):
                    return True
        return False

    def _stages_to_meet_every_row(self, count: int) -> int:
        """Whatever can ever occur does so before the states that are carried on have run out."""
        template = self.template
        horizon = self.clock.horizon
        parents = {parent for node in template.each for parent in node.given}
        carried = [parent for parent in parents if lag_of(parent) or parent in template.once]
        count += template.settles
        count += math.prod(len(self[parent].states) ** (lag_of(parent) or 1) for parent in carried)
        if horizon:
            count = horizon if template.skips else min(horizon, count)
        if count > _MOST_STAGES_TO_CHECK:
            raise ModelError(TOO_LARGE_TO_PROVE)
        return count

    def _check_first_stages(self, count: int) -> None:
        """Check them as any network is checked. Stages that are written out later need not be."""
        count = min(count, self.clock.horizon or count)
        order = []
        if self.staged.structure.remembers_all:
            for stage, group in self.template.groups(count, closing=True):
                here = {node.name for node in group}
                order += [self.copy_name(name, stage) for name in self.decisions if name in here]
        Network(
            self.placed(self.template, count, closing=True),
            recall=self.recall,
            criteria=self._undiscounted_criteria,
            **dict[str, Any](self.settings_in_numbers, order=order),
        )

    @property
    def _undiscounted_criteria(self) -> Criteria:
        return {
            name: {key: entry[key] for key in ("weight", "role") if key in entry}
            for name, entry in self.criteria.items()
        }

    @cached_property
    def closing_names(self) -> frozenset[str]:
        """The nodes that also exist after the last stage."""
        horizon = self.clock.horizon
        return (
            frozenset(node.name for node in self.template.closing(horizon))
            if horizon
            else frozenset()
        )

    def _check_closing(self, horizon: int) -> None:
        closing = self.closing_names
        for node in self.template.each:
            by_stage = getattr(node, "by_stage", None)
            if node.name in closing and (late := getattr(by_stage, "after_the_last", ())):
                raise ModelError(*late)
            for key in as_written(by_stage) or ():
                if read_stages(key).last_named == horizon and node.name not in closing:
                    message = f"there is no stage {horizon}: the stages are 0 to {horizon - 1:,}."
                    raise ModelError(Fault(message, node.name, ("by_stage", key)))

    def __getitem__(self, name: str) -> Any:
        """Return a node of the template. A stage after ``@`` is ignored."""
        if name not in self:
            hint = self._hint_for(read_reference(str(name)).name)
            raise ModelError(f"{describe(name)} is not a node. {hint}")
        return self._by_name[read_reference(name).name]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and read_reference(name).name in self._by_name

    @property
    def decisions(self) -> tuple[str, ...]:
        return self._sequence

    @cached_property
    def _sequence(self) -> tuple[str, ...]:
        """The decisions by name: those at the start, those of a stage, those at the end."""
        rank = {"start": 0, "end": 2}
        nodes = sorted(self.nodes, key=lambda node: rank.get(node.at, 1))
        place = {node.name: index for index, node in enumerate(nodes)}
        before = [[place[p] for p in node.given if p in place] for node in nodes]
        for earlier, later in zip(self.order, self.order[1:], strict=False):
            before[place[later]].append(place[earlier])
        ordered = dict.fromkeys([*topological_order(before), *range(len(nodes))])
        return tuple(nodes[index].name for index in ordered if isinstance(nodes[index], Decision))

    def stage_of(self, name: object) -> int | None:
        """Return the stage of ``x@2``.

        None for a bare name; an error for a stage that does not exist.
        """
        text = as_text(getattr(name, "name", name)) or ""
        node = self[text]
        (base, lag, stage) = read_reference(text)
        if lag or (stage is not None and base in self.template.once):
            which = "exists once" if base in self.template.once else "is named by its stage"
            raise ModelError(
                f"{quote(text)}: {quote(base)} {which}, as in "
                f"{quote(base if base in self.template.once else base + '@0')}."
            )
        horizon = self.clock.horizon
        if stage is None or horizon is None or stage < horizon:
            return stage
        if stage > horizon or node.name not in self.closing_names:
            raise ModelError(f"{quote(text)}: the {horizon:,} stages are 0 to {horizon - 1:,}.")
        return stage

    def unroll(self, stages: int | None = None) -> Network:
        """Return the equivalent plain network, whose nodes are named like ``market@2``.

        It keeps the parameters, and has the discounts multiplied in. ``stages`` cuts it short,
        without what is at the end, and is needed for a model with no end.
        """
        self.require_discrete()
        plain = self.written_out(stages)
        if not self.parameters or not self.has_tables:
            return plain
        from decisionnet.model.staged.unrolling import with_parameters_kept

        return with_parameters_kept(self, plain, stages)

    def written_out(self, stages: int | None = None) -> Network:
        if stages is not None and read_count(stages, "stages", 1) < (
            self.clock.horizon or math.inf
        ):
            return self.first_stages(stages)
        if self.clock.horizon is None:
            raise ModelError(NEEDS_AN_END)
        return self._whole

    def earned_in(self, stages: int | None) -> Network:
        plain = self.written_out(stages)
        if stages is None or stages >= (self.clock.horizon or math.inf):
            return plain
        owed = [self.copy_name(node.name, stages) for node in self.template.owed(stages)]
        if not owed:
            return plain
        longer = self.first_stages(stages + 1)
        needed = reachable(longer.graph.parents, [longer.numbers[name] for name in owed])
        kept = {*plain.names, *[longer.names[node] for node in needed]}
        return longer.replace(without=[name for name in longer.names if name not in kept])

    @cached_property
    def _whole(self) -> Network:
        return self.first_stages(self.clock.horizon or 0, closing=True)

    def require_room_for(self, count: int) -> None:
        if count * len(self.template.each) > MOST_UNROLLED_NODES:
            raise too_many_stages(count)

    def first_stages(self, count: int, *, closing: bool = False) -> Network:
        """Return stages 0 to ``count - 1``, and with ``closing`` what follows the last.

        Its nodes have the numbers that they have in ``staged.unroll``.
        """
        self.require_whole_counters()
        layout = self.staged.layout(count, closing=closing)
        nodes = self.placed(self.template, count, closing=closing)
        by_number = [node for _, node in sorted(zip(layout.places, nodes, strict=True))]
        decisions = tuple([by_number[decision].name for decision in layout.graph.decisions])
        clocks = self.staged.structure.clocks
        net = object.__new__(Network)
        vars(net).update(
            named_numbers(by_number, layout.graph),
            **{key: getattr(self, key) for key in _SETTINGS_OF_ALL_STAGES},
            order=decisions if self.staged.structure.remembers_all else (),
            criteria=frozen(self._undiscounted_criteria),
            parameters=Parameters(self.settings_in_numbers["parameters"], [], self.tables),
            setting_formulas=FrozenDict(),
            nodes=tuple(nodes),
            numeric=tuple(
                n.name
                for n in nodes
                if self.numeric and read_reference(n.name).name in self.numeric
            ),
            _by_name={node.name: node for node in nodes},
            clocks=frozenset(
                node.name
                for node, copy in zip(by_number, layout.copies, strict=True)
                if copy.node in clocks
            ),
            skeleton=self.staged.with_layout(layout, count, closing=closing),
        )
        return net

    def placed(self, template: Template, count: int, *, closing: bool) -> list[Node]:
        """Return the nodes of ``first_stages``, from a template that may have other tables."""
        groups = template.groups(count, closing=closing)
        return [self._placed(node, stage) for stage, group in checked(groups) for node in group]

    @cached_property
    def in_line(self) -> bool:
        """Whether arcs and ``order`` settle the sequence of the decisions within each stage."""
        before = {node.name: {p for p in node.given if p in self._by_name} for node in self.nodes}
        for earlier, later in zip(self.order, self.order[1:], strict=False):
            before[later].add(earlier)
        for earlier, later in zip(self.decisions, self.decisions[1:], strict=False):
            if earlier in before[later]:
                continue
            above = set(before[later])
            while more := {parent for name in above for parent in before[name]} - above:
                above |= more
            parts = [
                self[name].at if name in self.template.once else None for name in (earlier, later)
            ]
            if earlier not in above and parts[0] == parts[1]:
                if self.recall == "perfect":
                    raise ModelError(unordered_fault(earlier, later))
                return False
        return True

    def copy_name(self, reference: str, stage: int) -> str:
        """Return the plain name of what ``reference`` means in this stage."""
        name, lag, _ = read_reference(reference)
        return name if name in self.template.once else f"{name}@{stage - lag}"

    def _placed(self, node: Node, stage: int) -> Node:
        changes: dict[str, Any] = {
            "name": self.copy_name(node.name, stage),
            "given": tuple([self.copy_name(parent, stage) for parent in node.given]),
        }
        if isinstance(node, Value) and node.table is not None:
            changes["table"] = read_only(
                np.asarray(node.table * self.template.factor(node) ** stage)
            )
        elif isinstance(node, Decision) and node.forbidden:
            cases: Any = node.forbidden
            changes["forbidden"] = frozen(
                {
                    option: [
                        {self.copy_name(n, stage): states for n, states in case.items()}
                        for case in cases[option]
                    ]
                    for option in cases
                }
            )
        return replace(node, **changes)


def _duration_node(name: str, written: Any, faults: list[Fault]) -> list[Value]:
    if written is None:
        return []
    if not isinstance(written, Mapping) or not set(written) <= {"given", "table"}:
        message = "'duration' has 'given' and 'table', like a value node."
        faults.append(Fault(message, path=("duration",)))
        return []
    given = written.get("given", ())
    if any(isinstance(each, str) and read_reference(each).lag for each in as_list(given)):
        message = "'duration': it can depend only on its own stage, and on what is at the start."
        faults.append(Fault(message, path=("duration", "given")))
        return []
    return [Value(name, given, written.get("table"))]


def _check_duration(duration: Value, clock: Clock, faults: list[Fault]) -> None:
    if duration.by_stage:
        faults.append(Fault("it cannot depend on the stage 't'.", duration.name, ("table",)))
    shortest = 1 if duration.table is None else duration.table.min()
    if shortest < 0 or (shortest == 0 and clock.horizon is None):
        message = "a stage cannot take less than no time, or with no end, no time at all."
        faults.append(Fault(message, duration.name, ("table",)))


def _of_duration(fault: Fault) -> Fault:
    row = f", row {fault.row}" if fault.row else ""
    return Fault(f"'duration'{row}: {fault.message}", path=("duration", *fault.path))
