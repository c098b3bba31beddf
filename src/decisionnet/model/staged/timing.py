"""Checks when the nodes of a staged model exist, and what they look back at."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from decisionnet.budget import checked
from decisionnet.core.stages import ENDLESS
from decisionnet.errors import Fault, Path, quote, suggestion
from decisionnet.model.cells import CellError, describe
from decisionnet.model.checks import NodeChecker
from decisionnet.model.compile.counters import counter_states
from decisionnet.model.conditions import renamed
from decisionnet.model.forbidden import stated_situations
from decisionnet.model.nodes import Chance, Decision, Node, Value
from decisionnet.model.numeric import holds_a_number
from decisionnet.model.parameters.collection import Parameters
from decisionnet.model.parameters.formula import counted_by
from decisionnet.model.parameters.staging import (
    MOST_STAGES_WITH_T,
    as_written,
)
from decisionnet.model.staged.clock import IN_YEARS, SIMPSON, Clock, read_counting
from decisionnet.model.staged.counting import (
    counting_of,
    lasts_to_the_close,
)
from decisionnet.model.stages import (
    Schedule,
    Stages,
    lagged,
    read_reference,
    read_stages,
)

MOST_LAG = 100
ONCE = ("start", "end")


def lag_of(parent: str) -> int:
    return read_reference(parent).lag


class TimingChecker(NodeChecker):
    staged = True

    def __init__(
        self,
        written: Iterable[Node],
        clock: Clock,
        parameters: Parameters,
        faults: list[Fault],
    ) -> None:
        self.horizon = clock.horizon
        self._counting = clock.counting
        self._counted: dict[str, None] = {}
        """The nodes whose time in a state is needed."""
        super().__init__(written, parameters, faults)

    def _complain(self, node: Node, message: str, *path: str | int) -> None:
        self.faults.append(Fault(message, node.name, path))
        self._unsound.add(node.name)

    def _check_timing(self, node: Node) -> Node:
        if "@" in node.name:
            self._complain(node, "in a staged model '@' marks a stage, so a name cannot have one.")
        given = tuple(self._reference(node, p, ("given", i)) for i, p in enumerate(node.given))
        if len(set(given)) < len(given):
            self._complain(node, "'given' lists a node more than once.", "given")
        standard = dict(zip(node.given, given, strict=True))
        node = replace(node, given=given)
        if not isinstance(node, Decision):
            node = self._with_usual_table(replace(node, by_stage=as_written(node.by_stage)))
        if node.only_if and node.name not in self._unsound:
            node = replace(node, only_if=renamed(node.only_if, standard))
        if isinstance(node, Decision) and isinstance(node.forbidden, Mapping):
            for written in node.forbidden.values():
                for case in stated_situations(written):
                    for parent in self._names_in(case):
                        self._reference(node, str(parent), ("forbidden",))
        if getattr(node, "seen", None):
            self._complain(node, "'seen' is for a model with no stages.", "seen")
        if node.at == "end" and self.horizon is None:
            self._complain(node, "the model has no end, so nothing can be 'at: end'.", "at")
        if node.at is not None and not (isinstance(node.at, str) and node.at in ONCE):
            if isinstance(node, Chance):
                self._complain(node, "a chance node is 'at' start or end, or in every stage.", "at")
            stages = self._stages(node, node.at, ("at",))
            node = replace(node, at=stages and str(stages))
        return self._check_own_keys(node)

    def _names_in(self, situation: Any) -> Iterable[Any]:
        if isinstance(situation, str):
            # A faulty formula is reported when the forbidden options are read.
            with suppress(CellError):
                return self.parameters.parse(situation).term.names
        return situation if isinstance(situation, Mapping) else ()

    def _with_usual_table(self, node: Chance | Value) -> Chance | Value:
        """Return the node with its last table as ``table``, if ``by_stage`` covers every stage."""
        if node.table is not None or not isinstance(node.by_stage, Mapping) or not node.by_stage:
            return node
        sets = [self._stages(node, key, ("by_stage",)) for key in node.by_stage]
        listed = {
            str(stages): key for stages, key in zip(sets, node.by_stage, strict=True) if stages
        }
        if len(listed) < len(sets):
            return node
        schedule = Schedule(list(listed))
        end = min(self.horizon or ENDLESS, schedule.last_named + 2)
        for stage in checked(range(max(map(lag_of, node.given), default=0), end)):
            if schedule.find(stage) is None:
                message = f"it has no table for stage {stage}. Add one, or a 'table' for the rest."
                self._complain(node, message, "by_stage")
                return node
        last = max(listed, key=lambda stages: read_stages(stages).last_named)
        return replace(node, table=node.by_stage[listed[last]])

    def _check_own_keys(self, node: Node) -> Node:
        once = node.at in ONCE
        if isinstance(node, Decision):
            sometimes = node.at is not None and not once
            otherwise = None if node.otherwise is None else str(node.otherwise)
            if sometimes and otherwise not in node.options:
                hint = suggestion(otherwise or "", node.options)
                message = f"'otherwise' must name the option that holds in the other stages. {hint}"
                self._complain(node, message, "otherwise")
            elif otherwise is not None and not sometimes and node.name not in self._unsound:
                self._complain(
                    node, "'otherwise' goes with a list of stages under 'at'.", "otherwise"
                )
            return replace(node, otherwise=otherwise)
        for key in ("first", "by_stage") if once else ():
            if getattr(node, key) is not None:
                self._complain(node, f"it exists once, so it cannot have {quote(key)}.", key)
        if isinstance(node, Value) and node.counting is not None:
            try:
                read_counting(node.counting)
                if node.at is not None:
                    raise CellError("an amount with 'at' is one-off, and is counted only then.")
            except CellError as error:
                self._complain(node, f"'counting': {error}", "counting")
        if isinstance(node, Value) and node.per is not None:
            if not isinstance(node.per, str) or node.per not in IN_YEARS:
                hint = suggestion(str(node.per), list(IN_YEARS))
                self._complain(node, f"'per' cannot be {describe(node.per)}. {hint}", "per")
            elif once:
                self._complain(node, "it exists once, so it is an amount and not a rate.", "per")
        if counting_of(node, self._counting) == SIMPSON and self.horizon is None:
            self._complain(node, "Simpson's rule needs a model with an end.", "counting")
        return node

    def _reference(self, node: Node, text: str, path: Path) -> str:
        """Return the parent in standard form, with its states filed under that."""
        name, lag, stage = read_reference(text)
        if (parent := self.nodes.get(name)) is None:
            counted = counted_by(name)
            if counted is None or stage is not None:
                return name
            if not self._can_count(node, counted, path):
                # It has been refused, and need not also be reported as an unknown parent.
                self.states[name] = counter_states(1)
                return name
            self._counted[counted] = None
            parent = self.nodes[counted]
            self.states[name] = counter_states((self.horizon or 0) + 1)
        message = None
        if lag < 0:
            message = (
                f"it is given {quote(text)}, a parent from the future. Only earlier stages can be "
                f"parents, as in {quote(lagged(name, 1))}."
            )
        elif stage:
            message = (
                f"it is given {quote(text)}. A parent is counted back from this stage, as in "
                f"{quote(lagged(name, stage))}."
            )
        elif lag > MOST_LAG:
            message = f"a parent can be at most {MOST_LAG} stages back."
        elif lag and (parent.at in ONCE or node.at == "start"):
            which = name if parent.at in ONCE else node.name
            message = f"it is given {quote(text)}, but {quote(which)} exists only once."
        elif parent.at == "end" and node.at != "end":
            message = f"it is given {quote(text)}, which exists only at the end."
        elif stage == 0 and node.at != "start":
            message = f"it is given {quote(text)}. For the same stage, write {quote(name)}."
        if message:
            self._complain(node, message, *path)
        if name in self.states:
            self.states[text] = self.states[lagged(name, lag)] = self.states[name]
        return lagged(name, lag) if name in self.states else name

    def _stages(self, node: Node, written: Any, path: Path) -> Stages | None:
        try:
            stages = read_stages(written)
        except CellError as error:
            self._complain(node, str(error), *path)
            return None
        if self.horizon is None and stages.repeats_forever:
            self._complain(
                node, "a model with no end must settle, so it cannot skip stages for ever.", *path
            )
        elif self.horizon is not None and stages.last_named >= self.horizon + lasts_to_the_close(
            node
        ):
            message = (
                f"there is no stage {stages.last_named}: the {self.horizon:,} stages are 0 to "
                f"{self.horizon - 1:,}."
            )
            self._complain(node, message, *path)
        return stages

    def _can_count(self, user: Node, name: str, path: Path) -> bool:
        """Return whether the time that a node spends in a state can be counted."""
        if (
            name not in self.states
            or self.nodes[name].at in ONCE
            or holds_a_number(self.nodes[name])
        ):
            message = f"time_in needs a node with states in every stage, and not {quote(name)}."
        elif not self.horizon or self.horizon > MOST_STAGES_WITH_T:
            message = (
                f"time_in needs a model with an end, and at most {MOST_STAGES_WITH_T:,} stages."
            )
        else:
            return True
        self._complain(user, message, *path)
        return False
