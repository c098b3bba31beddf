"""OpenMarkov's .pgmx files, format 0.2. Decisions have perfect recall.

A Markov influence diagram becomes a staged model with a stage for each slice. Its numeric chance
nodes are clocks, whose readings are known beforehand: they become tables ``by_stage``.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from decisionnet.errors import Fault, ModelError, quote
from decisionnet.formats.document import MOST_DEPTH
from decisionnet.formats.drafts import MOST_WRITTEN_OUT, appearance, line_locator, require_room
from decisionnet.formats.pgmx_potentials import Key, Potential, key_of, number_in
from decisionnet.formats.source import Source
from decisionnet.model.nodes import Chance, Decision, Node, Value
from decisionnet.model.stages import lagged, read_reference
from decisionnet.model.tables import MOST_PARENTS
from decisionnet.tensor import Array

MOST_SLICES = 10_000
_KINDS = ("InfluenceDiagram", "BayesianNetwork", "MID", "LIMID")
_WHY_NOT = {
    "DAN": "a decision analysis network has no fixed order of decisions",
    "POMDP": "OpenMarkov's POMDP type does not say how its stages repeat",
}
_IN_YEARS = {"YEAR": 1, "MONTH": 1 / 12, "WEEK": 7 / 365.25, "DAY": 1 / 365.25}


class _Table(NamedTuple):
    """Its axes are named by their slices."""

    axes: list[Key]
    array: Array

    def over(self, axes: list[Key]) -> Array:
        array = self.array.transpose([self.axes.index(key) for key in axes if key in self.axes])
        return array[(*[slice(None) if key in self.axes else None for key in axes], ...)]


def read_pgmx(root: Any) -> Source:
    if (net := root.find("ProbNet")) is None:
        raise ModelError(Fault("expected a <ProbNet>.", line=root.line))
    if (kind := net.get("type", "")) not in _KINDS:
        reason = _WHY_NOT.get(kind, "this kind of network is not supported")
        raise ModelError(
            Fault(f"a network of the type {quote(kind)} cannot be read: {reason}.", line=net.line)
        )
    if not (version := root.get("formatVersion", "0.2")).startswith("0.2"):
        raise ModelError(
            Fault(
                f"format version {quote(version)} cannot be read. Save it as version 0.2.",
                line=root.line,
            )
        )
    for link in net.findall("Links/Link"):
        if link.get("directed") == "false" or len(link.findall("Variable")) != 2 or len(link) != 2:
            raise ModelError(
                Fault(
                    "a link must be directed, between two variables, and unrestricted.",
                    line=link.line,
                )
            )
    return _Reader(root, net).source()


class _Reader:
    def __init__(self, root: Any, net: Any) -> None:
        self.root, self.net, self.entries = root, net, 0
        self.variables: dict[str, Any] = {}
        self.last_slice: dict[str, int | None] = {}
        for element in net.findall("Variables/Variable"):
            name, at = key_of(element)
            before = self.last_slice.get(name, -1)
            if (before is None) or (at is None and name in self.variables):
                raise ModelError(
                    Fault(
                        "another node has this name. Rename one of them.", name, line=element.line
                    )
                )
            self.variables.setdefault(name, element)
            self.last_slice[name] = at if at is None else max(at, before)
        self.states = {
            name: []
            if element.get("role") == "utility" or element.get("type") == "numeric"
            else [state.get("name", "") for state in element.findall("States/State")]
            for name, element in self.variables.items()
        }
        self.potentials: dict[Key, Potential] = {}
        for element in net.findall("Potentials/Potential"):
            potential = Potential(element, self.states)
            if self.potentials.setdefault(potential.own, potential) is not potential:
                raise potential.fault("it has two potentials. Keep one.")
            for key in (potential.own, *potential.parents):
                self._check(key, element)
            if potential.is_utility != (
                self.variables[potential.own.name].get("role") == "utility"
            ):
                raise potential.fault(
                    "a utility's potential, and no other, names it in <UtilityVariable>."
                )
        self.links: dict[Key, list[Key]] = defaultdict(list)
        for link in net.findall("Links/Link"):
            parent, child = (self._check(key_of(each), link) for each in link)
            self.links[child].append(parent)
        self.slices = self._slices()
        self._readings: dict[Key, float] = {}

    def _check(self, key: Key, element: Any) -> Key:
        if key.name not in self.variables or (key.slice is None) != (
            self.last_slice[key.name] is None
        ):
            raise ModelError(
                Fault(f"{quote(key.name)} is not declared like this.", line=element.line)
            )
        return key

    def _fault(self, name: str, message: str) -> ModelError:
        return ModelError(Fault(message, name, line=self.variables[name].line))

    def _slices(self) -> int | None:
        if all(at is None for at in self.last_slice.values()):
            return None
        if (options := self.root.find("InferenceOptions/TemporalOptions")) is None:
            raise ModelError(
                Fault(
                    "it has time slices, and no <TemporalOptions> to say how many.",
                    line=self.net.line,
                )
            )
        if (transition := options.findtext("Transition", "BEGINNING").strip()) != "BEGINNING":
            message = (
                f"the transition {quote(transition)} cannot be read. Save it with transitions at "
                "the beginning, convert it to YAML, and set 'counting' there."
            )
            raise ModelError(Fault(message, line=options.line))
        if (count := number_in(options, options.findtext("Slices"))) not in range(
            1, MOST_SLICES + 1
        ):
            raise ModelError(
                Fault(f"<Slices> must be from 1 to {MOST_SLICES:,}.", line=options.line)
            )
        return int(count)

    def _potential(self, key: Key) -> tuple[Potential, int]:
        """The one that holds at this slice, and how many slices on from its own that is."""
        last = self.last_slice[key.name]
        shift = 0 if key.slice is None or last is None else max(key.slice - last, 0)
        if (potential := self.potentials.get(key.later(-shift))) is None:
            raise self._fault(
                key.name,
                f"it has no potential{'' if key.slice is None else f' for slice {key.slice}'}.",
            )
        return potential, shift

    def _reading(self, key: Key) -> float:
        """Slices are worked out in order, so a clock's previous reading is at hand."""
        if key not in self._readings:
            potential, shift = self._potential(key)
            earlier = [parent.later(shift) for parent in potential.parents]
            if potential.kind == "Delta":
                self._readings[key] = number_in(
                    potential.element, potential.element.findtext("NumericValue")
                )
            elif (
                potential.kind == "CycleLengthShift"
                and len(earlier) == 1
                and earlier[0] in self._readings
            ):
                unit = self.net.find("TimeUnit")
                self._readings[key] = self._readings[earlier[0]] + (
                    1 if unit is None else number_in(unit, unit.get("Value", "1"))
                )
            else:
                raise potential.fault(
                    "it is continuous. Only a clock, set by Delta and advanced by "
                    "CycleLengthShift, can be read."
                )
        return self._readings[key]

    def _table(self, key: Key, depth: int = 0) -> _Table:
        potential, shift = self._potential(key)
        if depth > MOST_DEPTH:
            raise potential.fault(
                f"its sums and products form a cycle, or are over {MOST_DEPTH} deep."
            )
        if potential.kind in ("Sum", "Product") and potential.is_utility and potential.parents:
            parts = [self._table(each, depth + 1) for each in self._operands(potential, shift)]
            axes = list(dict.fromkeys(axis for part in parts for axis in part.axes))
            self._reserve(axes, key.name)
            return _Table(
                axes,
                np.asarray(
                    reduce(
                        np.add if potential.kind == "Sum" else np.multiply,
                        [p.over(axes) for p in parts],
                    )
                ),
            )
        if any(self.variables[clock.name].get("role") == "utility" for clock in potential.clocks):
            raise potential.fault(
                f"it combines utilities by {quote(potential.kind)}. Only a Sum or a Product can be "
                "read."
            )
        readings = {clock: self._reading(clock.later(shift)) for clock in potential.clocks}
        self._reserve(potential.axes, key.name)
        return _Table([axis.later(shift) for axis in potential.axes], potential.table(readings))

    def _operands(self, potential: Potential, shift: int) -> list[Key]:
        if any(self.variables[key.name].get("role") != "utility" for key in potential.parents):
            raise potential.fault("a sum or product can only be of utilities.")
        return [key.later(shift) for key in potential.parents]

    def _reserve(self, axes: list[Key], name: str) -> None:
        # Each table counts for something, so that shared operands cannot multiply the work.
        self.entries += (entries := math.prod(len(self.states[key.name]) for key in axes)) + 100
        too_much = len(axes) > MOST_PARENTS or self.entries > 5 * MOST_WRITTEN_OUT
        require_room(MOST_WRITTEN_OUT + 1 if too_much else entries, name, self.variables[name].line)

    def _terms(self) -> list[tuple[str, str]]:
        """Each utility that counts, with the last one that it is added into. Sums stay apart."""
        roles = {name: each.get("role") for name, each in self.variables.items()}
        used = {
            key.name for each in self.potentials.values() if each.is_utility for key in each.parents
        }
        terms = [
            (name, name) for name, role in roles.items() if role == "utility" and name not in used
        ]
        found = []
        for name, top in terms:
            if len(terms) > 10 * len(roles):
                raise self._fault(name, "its sums form a cycle, or share too many parts.")
            potential = self.potentials.get(Key(name, None))
            if (
                potential
                and potential.kind == "Sum"
                and all(k.slice is None for k in potential.parents)
            ):
                terms += [(key.name, top) for key in self._operands(potential, 0)]
            else:
                found.append((name, top))
        return found

    def _named(self, key: Key, now: int | None) -> str:
        if key.slice is not None and (now is None or key.slice > now):
            raise self._fault(
                key.name, "a node with no time slice, or an earlier one, depends on it."
            )
        return key.name if key.slice is None or now is None else lagged(key.name, now - key.slice)

    def _tables(self, name: str, is_value: bool, times: int = 1) -> dict[str, Any]:
        """The node's parents and its tables, as keys of the model file."""
        slices: list[Any] = (
            [None] if self.last_slice[name] is None else [*range((self.slices or 0) + 1)]
        )
        made = [self._table(Key(name, at)) for at in slices]
        parents: dict[str, Key] = {}
        for at, table in zip(slices, made, strict=True):
            parents |= {
                self._named(key, at): key.later(-(at or 0))
                for key in table.axes
                if key != Key(name, at)
            }
        arrays = []
        for at, table in zip(slices, made, strict=True):
            axes = [
                key for each in parents.values() if ((key := each.later(at or 0)).slice or 0) >= 0
            ] + [Key(name, at)] * (not is_value)
            self._reserve(axes, name)
            # With transitions at the beginning, slice 0 earns nothing.
            weight = times * (at != 0) if is_value else 1
            arrays.append(
                np.broadcast_to(
                    table.over(axes) * weight, [len(self.states[key.name]) for key in axes]
                ).copy()
            )
        keys: dict[str, Any] = {"given": list(parents), "table": arrays[-1]}
        if any("@" in parent for parent in parents) and slices[0] is not None:
            keys["first"] = arrays[0]
        other = {
            at: array
            for at, array in enumerate(arrays)
            if not np.array_equal(array, keys.get("first" if not at else "table", arrays[-1]))
        }
        return keys | {"by_stage": other or None}

    def _seen(self, name: str) -> list[str]:
        """A decision's parents, which must be the same in each slice in which they exist."""
        slices: list[Any] = (
            [None] if (last := self.last_slice[name]) is None else [*range(last + 1)]
        )
        seen = [
            [self._named(key, at) for key in self.links[Key(name, at)] if self.states[key.name]]
            for at in slices
        ]
        for at, each in enumerate(seen[:-1]):
            if set(each) != {parent for parent in seen[-1] if read_reference(parent).lag <= at}:
                raise self._fault(
                    name,
                    f"it sees other things in slice {at} than in slice {last}, which cannot be "
                    "read.",
                )
        return list(dict.fromkeys(seen[-1]))

    def _common(self, name: str) -> dict[str, Any]:
        point = self.variables[name].find("Coordinates")
        look = appearance(name, None, None if point is None else [point.get("x"), point.get("y")])
        return look | {"at": "start" if self.slices and self.last_slice[name] is None else None}

    def source(self) -> Source:
        nodes: list[Node] = []
        roles = {name: each.get("role") for name, each in self.variables.items()}
        for name, role in roles.items():
            if role not in ("chance", "decision", "utility"):
                raise self._fault(name, f"its role, {quote(role)}, is not known.")
            for at in (
                range((self.slices or 0) + 1) if role == "chance" and not self.states[name] else ()
            ):
                self._reading(Key(name, None if self.last_slice[name] is None else at))
        for name, role in roles.items():
            if role == "decision":
                nodes.append(
                    Decision(name, self.states[name], self._seen(name), **self._common(name))
                )
            elif role == "chance" and self.states[name]:
                nodes.append(
                    Chance(
                        name, self.states[name], **self._tables(name, False), **self._common(name)
                    )
                )
        criteria, terms = self._criteria(), Counter(self._terms())
        uses = Counter(name for name, _ in terms)
        for (name, top), times in terms.items():
            stated = [
                each.get("name")
                for n in (top, name)
                for each in self.variables[n].findall("Criterion")
            ]
            if not stated and len(criteria) > 1:
                raise self._fault(name, "it does not say which criterion it counts towards.")
            criterion = [*stated, *criteria][0] if criteria else None
            label = name if uses[name] == 1 else f"{name} in {top}"
            nodes.append(
                Value(
                    label,
                    criterion=criterion,
                    **self._tables(name, True, times),
                    **self._common(name),
                )
            )
        settings = {
            "recall": "as-drawn" if self.net.get("type") == "LIMID" else "perfect",
            "criteria": criteria or None,
            "stages": self.slices and self.slices + 1,
        }
        source = Source(
            nodes,
            settings,
            line_locator({name: {"": each.line} for name, each in self.variables.items()}),
        )
        cases = [case for case in self.root.findall("Evidence/EvidenceCase") if len(case)]
        source.stored_findings = {
            each.get("variable", ""): each.get("state", "") for case in cases[:1] for each in case
        }
        imposed = [
            Potential(each, self.states).own for each in self.root.findall("Policies/Potential")
        ]
        source.stored_policies = [
            *{
                key.name: None
                for key in (*imposed, *self.potentials)
                if roles.get(key.name) == "decision"
            }
        ]
        if cases[1:]:
            source.notes.append(
                f"The file has {len(cases)} cases of findings. Only the first is kept."
            )
        if len(criteria) > 1 and all(each["weight"] == 1 for each in criteria.values()):
            source.notes.append(
                "The file gives every criterion the weight 1, so the total adds them as they are. "
                "Set the weights, or read the totals by criterion."
            )
        return source

    def _criteria(self) -> dict[str, dict[str, Any]]:
        options = "InferenceOptions/MulticriteriaOptions/Unicriterion/Scales/Scale"
        scales = {
            each.get("Criterion"): number_in(each, each.get("Value"))
            for each in self.root.findall(options)
        }
        criteria = {
            each.get("name", ""): {"weight": scales.get(each.get("name"), 1.0)}
            for each in self.net.findall("DecisionCriteria/Criterion")
        }
        cycle = self.net.find("TimeUnit")
        for each in (
            self.root.findall("InferenceOptions/TemporalOptions/DiscountRates/DiscountRate")
            if self.slices
            else ()
        ):
            rate, units = number_in(each, each.get("value")), 1.0
            if rate and each.get("unit", "CYCLE") != "CYCLE" and cycle is not None:
                if not {each.get("unit"), cycle.get("unit")} <= _IN_YEARS.keys():
                    raise ModelError(
                        Fault(
                            "the unit of time of this rate, or of the cycle, cannot be read.",
                            line=each.line,
                        )
                    )
                units = (
                    number_in(cycle, cycle.get("Value", "1"))
                    * _IN_YEARS[cycle.get("unit")]
                    / _IN_YEARS[each.get("unit")]
                )
            if (
                not 0 <= rate < 1
                or not units > 0
                or (rate and each.get("Criterion") not in criteria)
            ):
                raise ModelError(
                    Fault(
                        "a discount rate must be from 0 up to 1, for a listed criterion.",
                        line=each.line,
                    )
                )
            if rate:
                criteria[each.get("Criterion")]["discount"] = (1 + rate) ** -units
        # One criterion that changes nothing is what every plain diagram has.
        return {} if [*criteria.values()] == [{"weight": 1}] else criteria
