"""Formulas that use the stage ``t``, turned into a table for each set of stages."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from decisionnet.budget import checked
from decisionnet.errors import Fault
from decisionnet.model.frozen import FrozenDict
from decisionnet.model.parameters.computed import Computed
from decisionnet.model.parameters.formula_table import BoundFormulas
from decisionnet.model.stages import Stages, read_stages

MOST_STAGES_WITH_T = 100_000


class TablesByStage(FrozenDict[str, Any]):
    """A node's ``by_stage`` with its formulas worked out. ``written`` is what the user gave.

    ``after_the_last`` is what went wrong in the stage after the last, which may never be needed.
    ``only_when_late`` is a stage whose table here is for counting at its end, when all the parents
    exist. At its start they do not.
    """

    def __init__(
        self,
        tables: Mapping[str, Any],
        written: Mapping[Any, Any] | None = None,
        after_the_last: Sequence[Fault] = (),
        only_when_late: int | None = None,
    ) -> None:
        super().__init__(tables)
        self.written = FrozenDict(written or {})
        self.after_the_last = tuple(after_the_last)
        self.only_when_late = only_when_late


def with_each_table(by_stage: Any, change: Callable[[Any], Any]) -> Any:
    """Return a node's ``by_stage`` with a change made to each of its tables."""
    if not by_stage:
        return by_stage
    changed = {key: change(table) for key, table in by_stage.items()}
    if not isinstance(by_stage, TablesByStage):
        return changed
    return TablesByStage(
        changed, by_stage.written, by_stage.after_the_last, by_stage.only_when_late
    )


def as_written(by_stage: Any) -> Any:
    return by_stage.written if isinstance(by_stage, TablesByStage) else by_stage


def alike_stages(formulas: BoundFormulas, stages: Sequence[int]) -> list[list[int]]:
    """Return the stages in groups that share a table."""
    groups: dict[bytes, list[int]] = {}
    for stage, signature in zip(stages, formulas.stage_signatures(np.array(stages)), strict=True):
        groups.setdefault(signature.tobytes(), []).append(stage)
    return list(groups.values())


def stage_tables(formulas: BoundFormulas, groups: list[list[int]]) -> dict[str, Computed]:
    firsts = np.array([group[0] for group in groups])
    tables = formulas.at_base_values(len(groups), firsts)
    return {
        as_runs(group): Computed.of(tables[..., place].copy(), formulas, group[0])
        for place, group in enumerate(groups)
    }


def as_runs(stages: list[int]) -> str:
    runs = np.split(stages, np.flatnonzero(np.diff(stages) > 1) + 1)
    return str(Stages(tuple(range(run[0], run[-1] + 1) for run in checked(runs))))


def stages_of_tables(by_stage: Any, *, without: int | None) -> Iterator[tuple[str, Any, int]]:
    """Yield the entries of a ``by_stage`` as a user could write them, each with its first stage.

    The stage ``without`` is left out, and so is one for which the node's own table will do.
    """
    left_out = {without, getattr(by_stage, "only_when_late", None)} - {None}
    for key, table in checked((by_stage or {}).items()):
        stages = read_stages(key)
        if getattr(table, "stage", None) is not None:
            if kept := [t for span in checked(stages.spans) for t in span if t not in left_out]:
                yield as_runs(kept), table, kept[0]
        else:
            yield key, table, min(span.start for span in stages.spans)
