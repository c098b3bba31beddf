"""A network with ``stages``, and the plain networks that it stands for."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from decisionnet.errors import Fault, LimitError, ModelError, quote, suggestion
from decisionnet.graph import topological_order
from decisionnet.model.cells import as_text, describe, read_count
from decisionnet.model.compiling import TOO_LARGE_TO_PROVE
from decisionnet.model.criteria import read_criteria
from decisionnet.model.forbidden import has_a_dead_end
from decisionnet.model.network import Network
from decisionnet.model.nodes import Chance, Decision, Node, Value
from decisionnet.model.parameters.staging import as_written
from decisionnet.model.recall import unordered_fault
from decisionnet.model.staged.checks import StagedChecker, lag_of
from decisionnet.model.staged.clock import Clock
from decisionnet.model.staged.template import Template
from decisionnet.model.stages import read_reference, read_stages
from decisionnet.model.tables import is_complete

MOST_UNROLLED_NODES = 500_000
_DURATION = "(duration)"
_MOST_STAGES_TO_CHECK = 5000


class _Window(Network):
    """Stages past the model's end, or an end that comes early. Such rows may never occur in it."""

    is_hypothetical = True


class StagedNetwork(Network):
    """What ``Network`` builds when it is given ``stages``. Its nodes are those of one stage.

    It has no graph or numbers of its own: ``unroll`` gives a network that does.
    """

    template: Template
    clock: Clock
    _short: Mapping[int, Network] = {}
    """The first few stages, on which nearly every plan is made."""

    def _build(
        self, nodes: Iterable[Node], timing: dict[str, Any], criteria: Any, faults: list[Fault]
    ) -> None:
        nodes, state = list(nodes), vars(self)
        state["criteria"] = read_criteria(criteria, nodes, True, faults)
        state["clock"] = clock = Clock(timing, self.criteria, faults)
        checker = StagedChecker(
            [*nodes, *_duration_node(timing["duration"], faults)],
            clock,
            self.parameters,
            faults,
        )
        checker.read_tables()
        duration: Any = checker.nodes.pop(_DURATION, None)
        self._adopt(checker.nodes, faults)
        if duration and not faults:
            _check_duration(duration, clock, faults)
        if self.attitude and (duration or clock.horizon is None) and not faults:
            key = "duration" if duration else "stages"
            message = "an attitude to risk needs a fixed number of stages, of fixed length."
            faults.append(Fault(message, path=(key,)))
        if faults:
            raise ModelError(*[_of_duration(f) if f.node == _DURATION else f for f in faults])
        stated = duration and {"given": duration.given, "table": duration.table}
        state.update(
            clock.settings, duration=stated, template=Template(checker.nodes, clock, duration)
        )
        self._check_unrolled()
        deepest = self.template.deepest
        state["_short"] = {count: self.first_stages(count) for count in (deepest, deepest + 1)}

    def _check_unrolled(self) -> None:
        """Cycles, recall and rows of zeros show up in the first few stages."""
        template, horizon = self.template, self.clock.horizon
        count = 2 * template.deepest + 2
        tables = [
            t
            for n in template.each
            if isinstance(n, Chance)
            for t in (n.table, n.first, *(n.by_stage or {}).values())
        ]
        decisions = [node for node in self.nodes if isinstance(node, Decision)]
        if any(has_a_dead_end(node, lambda name: self[name].states) for node in decisions) or any(
            table is not None and not is_complete(table) and not table.any(axis=-1).all()
            for table in tables
        ):
            # Whatever can ever occur does so before the states that are carried on have run out.
            carried = {
                p for node in template.each for p in node.given if lag_of(p) or p in template.once
            }
            count += template.settles + math.prod(
                len(self[p].states) ** (lag_of(p) or 1) for p in carried
            )
            count = (horizon or count) if template.skips else min(horizon or count, count)
            if count > _MOST_STAGES_TO_CHECK:
                raise ModelError(TOO_LARGE_TO_PROVE)
        try:
            self.first_stages(min(count, horizon or count), closing=True, checked=True)
            if horizon:
                self._check_closing(horizon)
        except ModelError as error:
            faults = {
                (f.node and template.origin.get(read_reference(f.node).name), f.path): f
                for f in reversed(error.faults)
            }
            raise ModelError(
                *[replace(f, node=node) for (node, _), f in reversed(faults.items())]
            ) from None

    def _check_closing(self, horizon: int) -> None:
        closing = {node.name for node in self.template.closing(horizon)}
        for node in self.template.each:
            by_stage = getattr(node, "by_stage", None)
            if node.name in closing and (late := getattr(by_stage, "after_the_last", ())):
                raise ModelError(*late)
            for key in as_written(by_stage) or ():
                if read_stages(key).last_named == horizon and node.name not in closing:
                    message = f"there is no stage {horizon}: the stages are 0 to {horizon - 1:,}."
                    raise ModelError(Fault(message, node.name, ("by_stage", key)))

    def __getitem__(self, name: str) -> Any:
        """A node of the template. A stage after ``@`` is ignored."""
        if name not in self:
            hint = suggestion(read_reference(str(name)).name, list(self._by_name))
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
        """The stage of ``x@2``. None for a bare name; an error for a stage that does not exist."""
        text = as_text(getattr(name, "name", name)) or ""
        node, (base, lag, stage) = self[text], read_reference(text)
        if lag or (stage is not None and base in self.template.once):
            which = "exists once" if base in self.template.once else "is named by its stage"
            raise ModelError(
                f"{quote(text)}: {quote(base)} {which}, as in "
                f"{quote(base if base in self.template.once else base + '@0')}."
            )
        horizon = self.clock.horizon
        if stage is not None and horizon is not None and stage >= horizon:
            closing = stage == horizon and any(
                n.name == node.name for n in self.template.closing(horizon)
            )
            if not closing:
                raise ModelError(f"{quote(text)}: the {horizon:,} stages are 0 to {horizon - 1:,}.")
        return stage

    def unroll(self, stages: int | None = None) -> Network:
        """The equivalent plain network, whose nodes are named like ``market@2``.

        It holds numbers, not formulas, with the discounts multiplied in.
        ``stages`` cuts it short, without what is
        at the end, and is needed for a model with no end.
        """
        if stages is not None and read_count(stages, "stages", 1) < (
            self.clock.horizon or math.inf
        ):
            return self.first_stages(stages)
        if self.clock.horizon is None:
            raise ModelError(
                "this needs every stage written out, and the model has no end. Give it a number "
                "of stages (--stages)."
            )
        return self._whole

    @cached_property
    def _whole(self) -> Network:
        return self.first_stages(self.clock.horizon or 0, closing=True)

    def require_room_for(self, count: int) -> None:
        if count * len(self.template.each) > MOST_UNROLLED_NODES:
            raise LimitError(
                f"This needs {count:,} stages written out, which is over the limit of "
                f"{MOST_UNROLLED_NODES:,} nodes. Use fewer stages."
            )

    def first_stages(self, count: int, closing: bool = False, *, checked: bool = False) -> Network:
        """Return stages 0 to ``count - 1``, and with ``closing`` what follows the last.

        Unless it is ``checked``, one that is no part of the real model may meet an empty row.
        """
        if count in self._short and not closing:
            return self._short[count]
        self.require_room_for(count)
        nodes = self.placed(self.template, count, closing)
        criteria = {
            name: {key: each[key] for key in ("weight", "role") if key in each}
            for name, each in self.criteria.items()
        }
        order = []
        if self.recall != "as-drawn":
            for stage, group in self.template.groups(count, closing):
                here = {node.name for node in group}
                order += [self.copy_name(name, stage) for name in self.decisions if name in here]
        if not self.in_line:
            order = []
        settings = {key: getattr(self, key) for key in ("name", "unit", "goal", "recall")}
        horizon = self.clock.horizon or math.inf
        real = checked or count == horizon or (count < horizon and not closing)
        return (Network if real else _Window)(
            nodes, order=order, criteria=criteria, **settings, **self.attitude_in_numbers
        )

    def placed(self, template: Template, count: int, closing: bool) -> list[Node]:
        """The nodes of ``first_stages``, from a template that may have other tables."""
        groups = template.groups(count, closing)
        return [self._placed(node, stage) for stage, group in groups for node in group]

    @cached_property
    def in_line(self) -> bool:
        """Whether arcs and ``order`` settle the sequence of the decisions within each stage."""
        before = {node.name: {p for p in node.given if p in self._by_name} for node in self.nodes}
        for earlier, later in zip(self.order, self.order[1:], strict=False):
            before[later].add(earlier)
        for earlier, later in zip(self.decisions, self.decisions[1:], strict=False):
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
        """The plain name of what ``reference`` means in this stage."""
        name, lag, _ = read_reference(reference)
        return name if name in self.template.once else f"{name}@{stage - lag}"

    def _placed(self, node: Node, stage: int) -> Node:
        changes: dict[str, Any] = {
            "name": self.copy_name(node.name, stage),
            "given": tuple([self.copy_name(parent, stage) for parent in node.given]),
        }
        if isinstance(node, Value) and node.table is not None:
            changes["table"] = np.asarray(node.table * self.template.factor(node) ** stage)
        elif isinstance(node, Decision) and node.forbidden:
            cases: Any = node.forbidden
            changes["forbidden"] = {
                option: [
                    {self.copy_name(n, stage): states for n, states in case.items()}
                    for case in cases[option]
                ]
                for option in cases
            }
        return replace(node, **changes)


def _duration_node(written: Any, faults: list[Fault]) -> list[Value]:
    if written is None:
        return []
    if not isinstance(written, Mapping) or not set(written) <= {"given", "table"}:
        message = "'duration' has 'given' and 'table', like a value node."
        faults.append(Fault(message, path=("duration",)))
        return []
    return [Value(_DURATION, written.get("given", ()), written.get("table"))]


def _check_duration(duration: Value, clock: Clock, faults: list[Fault]) -> None:
    if duration.by_stage:
        faults.append(Fault("it cannot depend on the stage 't'.", _DURATION, ("table",)))
    shortest = 1 if duration.table is None else duration.table.min()
    if shortest < 0 or (shortest == 0 and clock.horizon is None):
        message = "a stage cannot take less than no time, or with no end, no time at all."
        faults.append(Fault(message, _DURATION, ("table",)))


def _of_duration(fault: Fault) -> Fault:
    row = f", row {fault.row}" if fault.row else ""
    message = fault.message
    if "'first'" in message:
        message = "it can depend only on its own stage, and on what is at the start."
    return Fault(f"'duration'{row}: {message}", path=("duration", *fault.path))
