"""A model's parameters: their base values, ranges and distributions, and drawing from those."""

from __future__ import annotations

import copy
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from decisionnet.errors import Fault, ModelError, NoSuchKey, listing, quote, suggestion
from decisionnet.graph import find_cycle, reachable, topological_order
from decisionnet.model.cells import (
    ROW_SUM_TOLERANCE,
    CellError,
    as_text,
    describe,
    is_list,
    may_be_formula,
    read_number,
    read_numbers,
)
from decisionnet.model.frozen import FrozenDict, frozen
from decisionnet.model.parameters.correlations import Correlations, correlated_names, mixing
from decisionnet.model.parameters.distributions import (
    CENTRAL_SHARE,
    Distribution,
    names_a_distribution,
    read_distribution,
)
from decisionnet.model.parameters.formula import (
    CALL,
    QUOTE_HINT,
    Formula,
    Term,
    as_numbers,
    counted_by,
    parse,
    read_constant,
)
from decisionnet.model.parameters.lookups import LookUp
from decisionnet.model.rounding import sums_to_one, without_slight_negatives
from decisionnet.model.shown import Shown
from decisionnet.tensor import Array

KEYS = ("value", "range", "distribution", "parts", "draws", "joint", "title")
Values = Mapping[str, Any]
"""For some parameters a number, or an array with one for each scenario."""


@dataclass(frozen=True, eq=False)
class Parameter:
    """One named number.

    Attributes
    ----------
    value
        Its base value. It is None for a formula that depends on the stage or on a node.
    row
        The row of probabilities that it is a part of, if any.
    """

    name: str
    value: float | None
    stated_range: tuple[float, float] | None = None
    distribution: Distribution | None = None
    formula: Formula | None = field(default=None, repr=False)
    draws: Array | None = field(default=None, repr=False)
    row: str | None = None

    @property
    def uncertain(self) -> bool:
        return self.distribution is not None or self.draws is not None

    @property
    def range(self) -> tuple[float, float] | None:
        """As stated, or else the middle 95% of its distribution."""
        if self.stated_range is None and self.draws is not None:
            low, high = np.quantile(self.draws, [(1 - CENTRAL_SHARE) / 2, (1 + CENTRAL_SHARE) / 2])
            return float(low), float(high)
        return self.stated_range or (self.distribution.central if self.distribution else None)


class SameFile(str):
    """The ``joint`` of draws for which the user stated none: the name of their file."""

    __slots__ = ()


class Parameters(Mapping[str, Parameter], Shown):
    """By name. ``written`` is what a file holds, and ``rows`` has the parts of each row.

    ``tables`` are the look-up tables that formulas can call.
    """

    def __init__(
        self, written: Any, faults: list[Fault], tables: Mapping[str, LookUp] = FrozenDict()
    ) -> None:
        self.tables = tables
        self.written: dict[str, dict[str, Any]] = {}
        self.rows: dict[str, tuple[str, ...]] = {}
        self.shaping: set[str] = set()
        """Those that some distribution's arguments depend on."""
        self._each: dict[str, Parameter] = {}
        if written is not None and not isinstance(written, Mapping):
            message = f"'parameters' maps each name to its value, but it is {describe(written)}."
            faults.append(Fault(message, path=("parameters",)))
            return
        self._stated = {str(name): _as_entry(entry) for name, entry in (written or {}).items()}
        for name, entry in self._stated.items():
            try:
                self._read(name, entry)
            except CellError as error:
                faults.append(parameter_fault(str(name), str(error)))
        self._order_formulas(faults)
        self.written = frozen(self.written)
        self.rows = FrozenDict(self.rows)

    def __getitem__(self, name: str) -> Parameter:
        if name not in self._each:
            hint = suggestion(str(name), list(self._each))
            if name in self.rows:
                hint = f"It is a row, whose parts are {listing(self.rows[name])}."
            raise NoSuchKey(f"there is no parameter {quote(name)}. {hint}")
        return self._each[name]

    def __contains__(self, name: object) -> bool:
        return name in self._each

    def __iter__(self) -> Iterator[str]:
        return iter(self._each)

    def __len__(self) -> int:
        return len(self._each)

    def __repr__(self) -> str:
        return f"<Parameters: {listing(self._each) or 'none'}>"

    def parse(self, text: str) -> Formula:
        """Return a formula that can call the look-up tables."""
        return parse(text, tuple(self.tables.values()))

    def _read(self, name: str, entry: dict[str, Any]) -> None:
        text = entry.get("distribution")
        distribution = None if text is None else read_distribution(str(text), self.constant)
        if distribution and "draws" in entry:
            raise CellError("give it a distribution or draws, not both.")
        if is_list(entry.get("value")) or (distribution and distribution.family == "dirichlet"):
            added = self._read_row(name, entry, distribution)
        else:
            added = [_read_single(name, entry, distribution, self.parse)]
        for parameter in added:
            if parameter.name in self._each or parameter.name in self.rows:
                raise CellError(f"the name {quote(parameter.name)} is used twice.")
            self._each[parameter.name] = parameter
        self.written[name] = entry
        if "draws" in entry and len({len(self[n].draws) for n in self._joint(name)}) > 1:  # type: ignore[arg-type]
            raise CellError("joint draws must be equally many for each of their parameters.")

    @cached_property
    def _certain(self) -> Parameters:
        certain = {
            name: entry
            for name, entry in self._stated.items()
            if entry.keys().isdisjoint(("distribution", "draws"))
        }
        return Parameters(certain, [], self.tables)

    def constant(self, name: str) -> float:
        """Return a parameter that is not uncertain, for use in a distribution or a range."""
        if name not in self._certain or (value := self._certain[name].value) is None:
            raise CellError(
                f"a distribution can use only parameters that are not uncertain, and {quote(name)} "
                f"is not one. {suggestion(name, [*self._certain])}"
            )
        self.shaping.update(self._certain.behind([name]))
        return value

    def _joint(self, name: str) -> list[str]:
        joint = self.written[name].get("joint")
        return [n for n, e in self.written.items() if "draws" in e and e.get("joint") == joint]

    def _read_row(
        self, name: str, entry: dict[str, Any], distribution: Distribution | None
    ) -> list[Parameter]:
        counts = distribution.arguments if distribution else ()
        if (
            "range" in entry
            or "draws" in entry
            or (distribution and distribution.family != "dirichlet")
        ):
            raise CellError("a row of probabilities takes only a dirichlet distribution.")
        base = [count / sum(counts) for count in counts]
        if "value" in entry:
            stated = entry["value"] if is_list(entry["value"]) else []
            row = without_slight_negatives(np.array([read_constant(cell) for cell in stated]))
            fits = len(row) > 0 and len(row) == len(counts or stated)
            if not fits or row.min() < 0 or not sums_to_one(row):
                raise CellError("its value must be a row of probabilities, which sums to 1.")
            if abs(row.sum() - 1) > ROW_SUM_TOLERANCE:
                row /= row.sum()
            entry["value"] = base = row.tolist()
        parts = entry.get("parts", [f"{name}_{place + 1}" for place in range(len(base))])
        if not is_list(parts) or len(parts) != len(base) or not all(map(as_text, parts)):
            raise CellError(f"'parts' must give a name to each of its {len(base)} entries.")
        self.rows[name] = tuple(map(str, parts))
        margins = [
            Distribution("beta", (count, sum(counts) - count)) if count else None
            for count in counts or [0] * len(base)
        ]
        return [
            Parameter(part, value, distribution=margin, row=name)
            for part, value, margin in zip(self.rows[name], base, margins, strict=True)
        ]

    def _order_formulas(self, faults: list[Fault]) -> None:
        self._names = names = list(self._each)
        self._number = {name: number for number, name in enumerate(names)}
        self._uses = [
            [self._number[n] for n in each.formula.term.names if n in self] if each.formula else []
            for each in self._each.values()
        ]
        if cycle := [names[number] for number in find_cycle(self._uses)]:
            route = " -> ".join(map(quote, cycle[:20]))
            faults.append(parameter_fault(cycle[0], f"it depends on itself: {route}."))
        self._turn = {number: turn for turn, number in enumerate(topological_order(self._uses))}
        for number in self._turn:
            parameter = self._each[names[number]]
            if parameter.formula is None:
                continue
            inputs = {
                n: self._each[n].value if n in self else None for n in parameter.formula.term.names
            }
            try:
                if None not in inputs.values():
                    value = number_from(parameter.formula.term, inputs)
                    self._each[parameter.name] = replace(parameter, value=value)
            except CellError as error:
                faults.append(parameter_fault(parameter.name, str(error)))

    def check_names(self, others: Collection[str], faults: list[Fault]) -> None:
        """``others`` are all the names, besides the parameters, that a formula could mean."""
        for parameter in self._each.values():
            for name in parameter.formula.term.names if parameter.formula else ():
                node = (counted_by(name) or name).partition("@")[0]
                if name not in self and node not in others and name not in others:
                    message = f"{quote(name)} is not a parameter. {suggestion(name, self._names)}"
                    faults.append(parameter_fault(parameter.name, message))

    def behind(self, names: Iterable[str]) -> list[str]:
        """Those of ``names`` that are parameters, each after all that its formula needs."""
        found = reachable(self._uses, [self._number[name] for name in names if name in self])
        return [self._names[number] for number in sorted(found, key=self._turn.__getitem__)]

    def inputs(self, changes: Values) -> dict[str, Any]:
        """Return the value of all that are not formulas.

        The rest of a row makes room for a changed part, in proportion.
        """
        values: dict[str, Any] = {n: p.value for n, p in self._each.items() if not p.formula}
        for row in {self[name].row for name in changes} - {None}:
            parts = self.rows[str(row)]
            left = 1 - sum(changes[part] for part in parts if part in changes)
            others = [part for part in parts if part not in changes]
            total = sum(values[part] for part in others)
            values |= {p: left * (values[p] / total if total else 1 / len(others)) for p in others}
        return values | dict(changes)

    def value_of(self, name: str, changes: Values) -> Array:
        """One parameter, which may be a formula, under these changes."""
        if self[name].value is None and name not in changes:
            raise ModelError(
                f"{quote(name)} varies with the stage or a node: it is not one number."
            )
        values = self.inputs(changes)
        for each in self.behind([name]):
            if each not in values:
                values[each] = self[each].formula.term(values)  # type: ignore[union-attr]
        return np.asarray(values[name], dtype=float)

    def moved_by(self, changes: Iterable[str]) -> set[str]:
        """Return these parameters, and the other parts of their rows."""
        return {part for name in changes for part in self.rows.get(self[name].row or "", [name])}

    def without(self, names: Collection[str]) -> Parameters:
        """Return the others, none of which may need these."""
        fewer = copy.copy(self)
        fewer._each = {name: each for name, each in self._each.items() if name not in names}
        fewer.written = FrozenDict({n: e for n, e in self.written.items() if n not in names})
        return fewer

    def with_changes(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """Return the parameters as they are written, with these defined anew."""
        written: dict[str, Any] = dict(self.written)
        for name, change in changes.items():
            if name in self.rows:
                change = (
                    change.split(",") if isinstance(change, str) and "(" not in change else change
                )
                written[name] = {"parts": self.rows[name], **_as_entry(change)}
            elif (row := self[name].row) is not None:
                try:
                    parts = {p: read_constant(changes[p]) for p in self.rows[row] if p in changes}
                except CellError as error:
                    raise ModelError(parameter_fault(name, str(error))) from None
                values = self.inputs(parts)
                written[row] = {
                    "parts": self.rows[row],
                    "value": [values[p] for p in self.rows[row]],
                }
            else:
                kept = {
                    key: each for key, each in written[name].items() if key in ("range", "title")
                }
                written[name] = change if isinstance(change, Mapping) else kept | _as_entry(change)
        return written

    @property
    def sources(self) -> dict[str, Sequence[str]]:
        """Each uncertain parameter or row, with the parameters that it draws."""
        return {
            name: self.rows.get(name, (name,))
            for name, entry in self.written.items()
            if "distribution" in entry or "draws" in entry
        }

    @property
    def fits(self) -> dict[str, tuple[str, ...]]:
        """The coefficients of each multivariate normal, which one study would teach together."""
        fits: dict[str, tuple[str, ...]] = {}
        for name, entry in self.written.items():
            if "joint" in entry and "distribution" in entry:
                fits[str(entry["joint"])] = (*fits.get(str(entry["joint"]), ()), name)
        return fits

    def distribution_of(self, source: str) -> Distribution:
        """Return the distribution of an uncertain parameter, or of a whole row."""
        if source in self.rows:
            return read_distribution(self.written[source]["distribution"], self.constant)
        found = self[source].distribution
        assert found is not None
        return found

    def require_uncertain(self, name: str) -> None:
        """Refuse a name unless it is of a row or a single number about which one could learn."""
        self.require_rows_matched()
        parts = self.rows.get(name) or [self[name].name]
        if not any(self[each].uncertain for each in self.behind(parts)):
            raise ModelError(
                f"parameter {quote(name)} is not uncertain, so there is nothing to learn."
            )
        self.value_of(parts[0], {})

    def require_rows_matched(self) -> None:
        """Refuse draws from several files, if nothing says whether their rows go together."""
        joints = {name: entry.get("joint") for name, entry in self.written.items()}
        files = {joint: name for name, joint in joints.items() if isinstance(joint, SameFile)}
        if len(files) > 1:
            first, second, *_ = files.values()
            message = (
                f"its draws and those of {quote(first)} are in different files. Do the rows go "
                "together, as one simulation? If so, give both the same 'joint', such as joint: "
                "run 1. If they are independent, give them different ones."
            )
            raise ModelError(parameter_fault(second, message))

    def draw(self, count: int, seed: int, correlations: Correlations = ()) -> dict[str, Array]:
        """Each source has its own stream, so adding a parameter leaves the others' draws alone."""
        drawn = {}
        for name, parts in self.sources.items():
            entry = self.written[name]
            if "draws" in entry:
                rng = stream(seed, "joint", str(entry.get("joint")))
                listed = entry["draws"]
                turns = [rng.permutation(len(listed)) for _ in range(-(-count // len(listed)))]
                drawn[name] = listed[np.concatenate(turns)[:count]]
            else:
                columns = self.distribution_of(name).draw(stream(seed, name), count)
                drawn.update(zip(parts, columns.reshape(count, -1).T.copy(), strict=True))
        if linked := [name for name in correlated_names(correlations) if name in drawn]:
            streams = [stream(seed, "score", name) for name in linked]
            independent = np.array([each.standard_normal(count) for each in streams])
            scores = mixing(correlations, linked) @ independent
            for name, score in zip(linked, scores, strict=True):
                drawn[name] = self.distribution_of(name).quantile(score)
        return drawn


def number_from(term: Term, values: Values) -> float:
    try:
        return read_number(as_numbers(term(values)))
    except CellError:
        raise CellError(missing_row([term], values) or "its formula gives no number.") from None


def missing_row(terms: Iterable[Term], values: Values) -> str | None:
    """Return what is wrong, if one of these terms looks up a row that its table does not have."""
    for call in (each for term in terms for each in term.walk() if each.kind == CALL):
        table = call.parts[0].parts[0]
        if complaint := table.complaint(*[np.squeeze(key(values)) for key in call.parts[1:]]):
            return str(complaint)
    return None


def stream(seed: int, *labels: str) -> np.random.Generator:
    codes = [zlib.crc32(label.encode(errors="replace")) for label in labels]
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=codes))


def parameter_fault(name: str, message: str) -> Fault:
    return Fault(f"parameter {quote(name)}: {message}", path=("parameters", name))


def _as_entry(written: Any) -> dict[str, Any]:
    if not isinstance(written, Mapping):
        return {"distribution" if names_a_distribution(written) else "value": written}
    return {str(key): each for key, each in written.items() if each is not None}


def _read_single(
    name: str,
    entry: dict[str, Any],
    distribution: Distribution | None,
    parse: Callable[[str], Formula],
) -> Parameter:
    for key in entry.keys() - set(KEYS):
        hint = QUOTE_HINT if key.endswith(")") else suggestion(key, [*KEYS, "draws_from"])
        raise CellError(f"unknown key {quote(key)}. {hint}")
    if "parts" in entry:
        raise CellError("'parts' goes with a dirichlet distribution.")
    span = draws = formula = None
    value = distribution.mean if distribution else None
    if "range" in entry:
        ends = [read_constant(end) for end in entry["range"]] if is_list(entry["range"]) else []
        if len(ends) != 2 or ends[0] > ends[1]:
            raise CellError("'range' is its lowest and highest value, as in [0.1, 0.4].")
        entry["range"] = ends
        span = (ends[0], ends[1])
    if "draws" in entry:
        if not is_list(entry["draws"]) or len(entry["draws"]) < 2:
            raise CellError("'draws' must list two or more numbers.")
        entry["draws"] = draws = read_numbers(entry["draws"])
        value = float(draws.mean())
    if "value" in entry:
        try:
            value = read_number(entry["value"])
            entry["value"] = entry["value"] if isinstance(entry["value"], str) else value
        except CellError:
            if not may_be_formula(entry["value"]):
                raise
            value = None
            formula = parse(entry["value"])
            if not formula.term.names:
                value = number_from(formula.term, {})
                formula = None
            elif distribution or draws is not None:
                raise CellError(
                    "a formula over other parameters cannot have a distribution too."
                ) from None
    elif value is None:
        raise CellError("give it a 'value' or a 'distribution'.")
    return Parameter(name, value, span, distribution, formula, draws)
