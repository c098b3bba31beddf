"""Checks the tables of a staged model, and gives them a standard form."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from decisionnet.budget import checked
from decisionnet.errors import Fault, Path, listing
from decisionnet.model.cells import describe, fresh_name, is_list
from decisionnet.model.checks import table_key
from decisionnet.model.compile.counters import counter_states, counting_nodes
from decisionnet.model.conditions import alternatives, nodes_named
from decisionnet.model.frozen import FrozenDict
from decisionnet.model.nodes import Chance, Node, Value
from decisionnet.model.parameters.collection import Parameters
from decisionnet.model.parameters.computed import Computed, formulas_of
from decisionnet.model.parameters.formula import Term, counted_by, parse
from decisionnet.model.parameters.formula_table import (
    FIXED,
    STAGE,
    BadCell,
    BoundFormulas,
    FormulaTable,
)
from decisionnet.model.parameters.staging import (
    MOST_STAGES_WITH_T,
    TablesByStage,
    alike_stages,
    stage_tables,
)
from decisionnet.model.staged.clock import Clock
from decisionnet.model.staged.counting import (
    chosen_within_a_stage,
    counting_of,
    first_whole_stage,
    lasts_to_the_close,
)
from decisionnet.model.staged.timing import ONCE, TimingChecker, lag_of
from decisionnet.model.stages import (
    Schedule,
    Stages,
    named_twice,
    read_reference,
    read_stages,
)
from decisionnet.model.tables import MOST_ENTRIES, Frame

_MOST_ENTRIES_WITH_COUNTERS = 8_000_000
_SHORT_COUNT = 2


class StagedChecker(TimingChecker):
    def __init__(
        self,
        written: Iterable[Node],
        clock: Clock,
        parameters: Parameters,
        faults: list[Fault],
    ) -> None:
        self._frames: dict[BoundFormulas, Frame] = {}
        self._waiting: dict[str, dict[BoundFormulas, Frame]] = {}
        """The tables of each node that uses such a time. They wait until its range is known."""
        self.has_short_counters = False
        super().__init__(written, clock, parameters, faults)

    @cached_property
    def _chosen(self) -> set[str]:
        return chosen_within_a_stage([n for n in self.nodes.values() if n.at not in ONCE])

    def read_tables(self) -> None:
        super().read_tables()
        if self._waiting or self._counted:
            self._add_counters()

    def _with_table(self, node: Chance | Value) -> Node:
        deepest = 0 if node.at in ONCE else max(map(lag_of, node.given), default=0)
        if node.first is not None and not deepest:
            self._complain(
                node, "it has no parent in an earlier stage, so it needs no 'first'.", "first"
            )
            return node
        if reach := max(map(lag_of, nodes_named(node.only_if)), default=0) * (node.at not in ONCE):
            if reach < deepest:
                self._complain(
                    node,
                    "a condition on an earlier stage must reach as far back as its parents.",
                    "only_if",
                )
                return node
            if any(max(map(lag_of, each)) < reach for each in alternatives(node.only_if)):
                message = "each of its conditions must reach equally far back."
                self._complain(node, message, "only_if")
                return node
            # It cannot exist before its condition does, so whatever is read here is not used.
            node = replace(node, first=0)
        present = [parent for parent in node.given if not lag_of(parent)]
        first = (
            None if node.first is None else self._read_table(node, node.first, present, ("first",))
        )
        by_stage, sets = self._by_stage(node, deepest)
        needed = read_stages(node.at) if node.at is not None and node.at not in ONCE else None
        whole = deepest
        if counting_of(node, self._counting) == "end":
            whole = first_whole_stage(node, self._chosen)
        early = range(min(whole, self.horizon or whole))
        bare = [
            t for t in early if not any(s.has(t) for s in sets) and (not needed or needed.has(t))
        ]
        if first is None and bare and node.name not in self._unsound:
            absent = listing(parent for parent in node.given if lag_of(parent) > bare[0])
            over = f"over {listing(present)}" if present else "with no parents"
            self._complain(
                node, f"stage {bare[0]} has no {absent}. Add 'first': its table there, {over}."
            )
        table = self._read_table(node, node.table, node.given, table_key(node))
        node = replace(node, table=table, first=first, by_stage=FrozenDict(by_stage) or None)
        frames = self._frames
        self._frames = {}
        if any(formulas.counters for formulas in frames):
            self._waiting[node.name] = frames
            return node
        return self._over_the_stages(node, frames) if frames else node

    def _add_counters(self) -> None:
        """Add the counters, and finish the tables that waited for them."""
        count = (self.horizon or 0) + 1
        entries = 2 * count**2
        for formulas in (each for frames in self._waiting.values() for each in frames):
            tables = count if formulas.varies_by_stage else 1
            entries += tables * formulas.formula_table.cells.size * count ** len(formulas.counters)
        if entries > _MOST_ENTRIES_WITH_COUNTERS and not self._counted:
            self.has_short_counters = True
            count = _SHORT_COUNT
        for name, frames in self._waiting.items():
            self.nodes[name] = self._with_counters(self.nodes[name], frames, count)
        if 2 * count**2 > MOST_ENTRIES:
            message = "a counter that is listed under 'given' cannot run to this many stages."
            self.faults.append(Fault(message, path=("stages",)))
            return
        for name in self._counted:
            stayed = fresh_name(f"({name} stayed)", self.nodes)
            helpers = counting_nodes(name, len(self.states[name]), count, stayed)
            self.nodes |= {helper.name: helper for helper in helpers}

    def _with_counters(self, node: Any, frames: Mapping[BoundFormulas, Frame], count: int) -> Node:
        """Return the node with the counters that its formulas use as its last parents."""
        counters = list(dict.fromkeys(name for formulas in frames for name in formulas.counters))
        for counted in {read_reference(str(counted_by(name))).name for name in counters}:
            if self._can_count(node, counted, table_key(node)):
                self._counted[counted] = None
        if node.name in self._unsound or self.faults:
            return replace(node, table=np.zeros(()), first=None, by_stage=None)  # type: ignore[no-any-return]
        self.states |= dict.fromkeys(counters, counter_states(count))
        wider_frames = {}

        def wider(table: Any, given: Sequence[str], key: Path) -> Any:
            formulas = table if isinstance(table, BoundFormulas) else formulas_of(table)
            formulas = formulas or self._without_formulas(node, table, given)
            own = {name: self.states[name] for name in counters if counted_by(name) in given}
            longest = {name: self._longest(node, name, formulas) for name in own}
            formulas = formulas.with_counters(own, longest)
            frame = Frame(node.name, [*formulas.parents], [*formulas.parents.values()], key=key)
            wider_frames[formulas] = frame
            return formulas if formulas.varies_by_stage else self._at_base_values(formulas, frame)

        by_stage = {
            key: wider(table, _existing(node.given, read_stages(key).spans[0].start), ("by_stage",))
            for key, table in (node.by_stage or {}).items()
        }
        first = node.first
        node = replace(
            node,
            given=(*node.given, *counters),
            table=wider(node.table, node.given, table_key(node)),
            first=None if first is None else wider(first, _existing(node.given, 0), ("first",)),
            by_stage=FrozenDict(by_stage) or None,
        )
        if any(formulas.varies_by_stage for formulas in wider_frames):
            return self._over_the_stages(node, wider_frames)
        self.faults.extend(fault for frame in wider_frames.values() for fault in frame.faults)
        return node  # type: ignore[no-any-return]

    def _without_formulas(self, node: Node, table: Any, given: Sequence[str]) -> BoundFormulas:
        return BoundFormulas(
            FormulaTable(np.asarray(table), np.full(table.shape, FIXED), ()),
            {name: self.states[name] for name in given},
            tuple(getattr(node, "states", ())),
            self.parameters,
            staged=True,
        )

    def _longest(self, node: Node, counter: str, formulas: BoundFormulas) -> Term:
        """Return the most stages that a counter can show when these formulas read it."""
        is_late = counting_of(node, self._counting) != "start"
        ahead = 1 + is_late - lag_of(counter)
        if formulas.varies_by_stage:
            return parse(f"max({STAGE} + {ahead}, 1)").term
        last = (self.horizon or 0) - (not lasts_to_the_close(node) and node.at != "end")
        return Term("number", (float(max(last + ahead, 1)),))

    def _worked_out(self, formulas: BoundFormulas, frame: Frame) -> Any:
        """Return the table's numbers. One with ``t`` or ``time_in`` waits for their values."""
        if not formulas.varies_by_stage and not formulas.counters:
            return self._at_base_values(formulas, frame)
        self._frames[formulas] = replace(frame, faults=[])
        return formulas

    def _over_the_stages(self, node: Chance | Value, frames: Mapping[BoundFormulas, Frame]) -> Node:
        deepest = 0 if node.at in ONCE else max(map(lag_of, node.given), default=0)
        if not self.horizon or self.horizon > MOST_STAGES_WITH_T:
            most = f"an end, and at most {MOST_STAGES_WITH_T:,} stages"
            self._complain(
                node, f"a formula can use 't' only in a model with {most}. Use 'by_stage'.", "table"
            )
        elif isinstance(node.first, BoundFormulas) and deepest > 1:
            self._complain(
                node,
                "'first' is for several stages here, so it cannot use 't'. Use 'by_stage'.",
                "first",
            )
        if node.name in self._unsound or not self.horizon:
            return replace(node, table=np.zeros(()), first=None, by_stage=None)
        if isinstance(node.first, BoundFormulas):
            node = replace(node, first=self._at_base_values(node.first, frames[node.first], 0))
        if node.at in ONCE:
            stage = self.horizon * (node.at == "end")
            node = replace(node, table=self._at_base_values(node.table, frames[node.table], stage))
        else:
            node = self._with_stage_tables(node, deepest, self.horizon, frames)
        self.faults.extend(fault for frame in frames.values() for fault in frame.faults)
        return node

    def _with_stage_tables(
        self,
        node: Chance | Value,
        deepest: int,
        horizon: int,
        frames: Mapping[BoundFormulas, Frame],
    ) -> Chance | Value:
        written = {**(node.by_stage or {}), None: node.table}
        keys = list(written)
        result: dict[str, Any] = {}
        after_the_last: list[Fault] = []
        only_when_late = None
        schedule = Schedule(keys[:-1])
        present = Schedule([node.at or "0-"])
        stages: dict[str | None, list[int]] = {key: [] for key in keys}
        whole = deepest
        if counting_of(node, self._counting) != "start":
            whole = first_whole_stage(node, self._chosen)
        for stage in checked(range(horizon + lasts_to_the_close(node))):
            if present.find(stage) is None:
                continue
            if (found := schedule.find(stage)) is not None:
                stages[keys[found]].append(stage)
            elif stage >= whole:
                stages[None].append(stage)
                if stage < deepest:
                    only_when_late = stage
        for key, formulas in written.items():
            if not isinstance(formulas, BoundFormulas):
                result.update({key: formulas} if key else {})
                continue
            groups = alike_stages(formulas, stages[key]) if stages[key] else []
            last = [group for group in groups if group[0] == horizon]
            tables = self._stage_tables(
                formulas, groups[: len(groups) - len(last)], frames[formulas]
            )
            late = replace(frames[formulas], faults=[])
            tables |= self._stage_tables(formulas, last, late)
            result.update(tables)
            after_the_last += late.faults
            unused = Computed.of(formulas.stand_in(), formulas, -1)
            written[key] = next(iter(tables.values()), unused)
        table = written.pop(None)
        by_stage = TablesByStage(result, written, after_the_last, only_when_late)
        return replace(node, table=table, by_stage=by_stage)

    def _stage_tables(
        self, formulas: BoundFormulas, groups: list[list[int]], frame: Frame
    ) -> dict[str, Computed]:
        self._entries += len(groups) * formulas.formula_table.cells.size
        if self._entries > MOST_ENTRIES:
            frame.complain(
                f"a table for each stage takes the model past the limit of {MOST_ENTRIES:,} "
                "entries."
            )
        try:
            return stage_tables(formulas, groups) if groups and not frame.faults else {}
        except BadCell as error:
            values = formulas.base_inputs
            stage = groups[error.scenario][0]
            frame.complain(f"{formulas.circumstances(error, values, stage)}{error}", error.row)
            return {}

    def _by_stage(self, node: Chance | Value, deepest: int) -> tuple[dict[str, Any], list[Stages]]:
        tables: dict[str, Any] = {}
        sets: list[Stages] = []
        written = dict(enumerate(node.by_stage)) if is_list(node.by_stage) else node.by_stage or {}
        if not isinstance(written, Mapping):
            self._complain(
                node,
                f"'by_stage' maps stages to tables, but it is {describe(written)}.",
                "by_stage",
            )
            return tables, sets
        for key, table in written.items():
            path = ("by_stage", key if isinstance(key, int | str) else str(key))
            if (stages := self._stages(node, key, path)) is None:
                continue
            earliest = min(span.start for span in stages.spans)
            given = _existing(node.given, earliest)
            later = [
                t
                for span in stages.spans
                for t in span[: deepest + 1]
                if _existing(node.given, t) != given
            ]
            if later:
                message = (
                    f"stage {earliest} has fewer parents than stage {later[0]}, so they need a "
                    "table each."
                )
                self._complain(node, message, *path)
            tables[str(stages)] = self._read_table(node, table, given, path)
            sets.append(stages)
        if (twice := named_twice(sets)) is not None:
            self._complain(node, f"'by_stage' has two tables for stage {twice}.", "by_stage")
        return tables, sets


def _existing(given: Sequence[str], stage: int) -> list[str]:
    return [parent for parent in given if lag_of(parent) <= stage]
