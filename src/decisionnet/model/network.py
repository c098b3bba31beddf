"""A decision network: valid and immutable once built."""

from __future__ import annotations

import dataclasses
import inspect
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

from decisionnet.core.free_order import needs_a_fixed_order
from decisionnet.core.problem import Problem
from decisionnet.core.utility import Attitude, Curve
from decisionnet.errors import Fault, LimitError, ModelError, Path, listing, quote, suggestion
from decisionnet.graph import Graph
from decisionnet.model.attitude import written_curve
from decisionnet.model.building import TIMING, build_plain, read_model
from decisionnet.model.cells import as_list, as_text, describe
from decisionnet.model.checks import missing_table
from decisionnet.model.compile.combined import (
    Combinations,
    still_combined,
    taken_apart,
)
from decisionnet.model.compile.constraints import (
    restricting_formulas,
)
from decisionnet.model.compile.free_order import FREE
from decisionnet.model.compile.numbering import (
    NodeNames,
)
from decisionnet.model.compile.offers import Offer
from decisionnet.model.criteria import Criteria
from decisionnet.model.frozen import FrozenDict, read_only
from decisionnet.model.groups.copies import Sources
from decisionnet.model.groups.members import (
    Groups,
    copy_name,
    families_among,
    groups_as_written,
)
from decisionnet.model.nodes import Chance, Decision, Node, Value, tables_of
from decisionnet.model.parameters.collection import Parameters
from decisionnet.model.parameters.computed import numbers_of
from decisionnet.model.parameters.correlations import Correlations
from decisionnet.model.parameters.lookups import LookUp
from decisionnet.model.parameters.settings import with_formulas
from decisionnet.model.pricing import read_pair, read_price, reweighted
from decisionnet.model.shown import Drawn
from decisionnet.model.staged.clock import AVERAGE, is_a_time
from decisionnet.model.tables import filled
from decisionnet.tensor import Array

Total = TypeVar("Total", float, Array)

SETTINGS = (
    "name",
    "unit",
    "goal",
    "recall",
    "order",
    *TIMING,
    "groups",
    "risk_tolerance",
    "utility",
    "criteria",
    "tables",
    "parameters",
    "correlations",
    "strategies",
    "constraints",
)


class Network(Drawn):
    """An acyclic graph of chance, decision and value nodes.

    Parameters
    ----------
    nodes
        In any order. A network with no tables at all is a sketch, whose structure can be analysed.
    name, unit
        Shown with the results.
    goal
        ``"maximize"`` or ``"minimize"`` the expected sum of the value nodes.
    recall
        ``"perfect"``: a decision knows every earlier decision and all that those knew. ``"as-
        drawn"``: it knows only what it is given. It may be left out when the two agree.
    order
        Decisions in the order they are taken, where the arcs leave that open. With ``"free"``
        their order is part of the policy, and a node that some decision is given is seen as soon
        as no decision above it is open.
    tests
        For each test, the node that it ``reveals``, its ``cost``, and the decision ``before``
        which it can be done. Any can be done once, in any order, each after seeing the last.
    constraints
        Named formulas over decisions and what they know, which every policy must keep.
    groups
        For each group, the number of its members or their names. A node with ``each`` has a copy
        for each member. A formula goes over them with ``count``, ``sum``, ``any``, ``all``,
        ``min`` or ``max``.
    criteria
        For each kind of value, its ``weight`` in the total and, over time, its own discount. A
        ``role`` of ``"cost"`` or ``"effect"`` with no weight makes a model that has no total.
    parameters
        Named numbers that formulas can use, each with a value, a range or a distribution.
    tables
        Look-up tables that formulas can call, each with its keys under ``by`` and its ``rows``.
    strategies
        Named policies. ``cost_effectiveness`` and ``psa`` then compare just these.
    correlations
        Triples of two uncertain parameters or continuous nodes, and the correlation of their
        normal scores.
    learn_from, prior
        As on a ``Chance`` node, for every one that has no table.
    risk_tolerance, utility
        Exponential utility of the total; or any other, as a formula over ``total`` or a function.
    stages
        A number, a formula, or ``"infinite"``. The nodes are then those of one stage, and
        ``"x@-1"`` is a parent one stage back.
    horizon
        A time such as ``"12 years"``, after which nothing counts. Or ``"average"``, for the
        long-run mean per stage. With neither that nor a discount, a model with no end has the
        total until nothing more counts.
    discount, discount_rate, stage_length
        A factor for each stage; or a yearly rate, with a stage's length in years.
    duration
        ``{"given": ..., "table": ...}``: how many stage lengths pass, if that varies.
    counting
        When a stage's reward counts: ``"start"``, ``"end"``, ``"half-cycle"`` or ``"simpson"``.

    Raises
    ------
    ModelError
        With every fault that was found.

    Examples
    --------
    >>> net = Network([
    ...     Chance("oil", ["dry", "wet"], table=[0.6, 0.4]),
    ...     Decision("drill", ["yes", "no"]),
    ...     Value("payoff", given=["drill", "oil"], table=[[-70, 200], [0, 0]]),
    ... ])
    >>> net["oil"].states
    ('dry', 'wet')
    """

    name: str | None
    unit: str | None
    goal: str
    recall: str | None
    order: tuple[str, ...]
    is_order_free = False
    constraints: Mapping[str, str] = FrozenDict()
    groups: Groups = FrozenDict()
    """The members of each group."""
    sources: Sources = Sources(FrozenDict(), FrozenDict())
    """How the nodes that stand for a group's were written."""
    combinations: Combinations = FrozenDict()
    criteria: Criteria
    parameters: Parameters
    correlations: Correlations = ()
    strategies: Mapping[str, Any] = FrozenDict()
    """The named policies, as they were written."""
    numeric: tuple[str, ...] = ()
    """The nodes that hold a number and not a state."""
    risk_tolerance: float | None
    utility: Any
    attitude: Attitude | None
    setting_formulas: dict[Path, str]
    """The settings that are formulas. The attributes hold their base values."""
    stages: int | str | None = None
    horizon = discount = discount_rate = stage_length = counting = None
    duration: Any = None
    nodes: tuple[Node, ...]
    """In the order written, with tuples for names and read-only arrays for tables."""
    names: tuple[str, ...]
    """By number, which puts parents before children."""
    states: tuple[tuple[str, ...], ...]
    """By number: a node's states or options."""
    numbers: dict[str, int]
    graph: Graph
    stored_findings: Mapping[str, Any] = FrozenDict()
    """Findings that were saved in another tool's file. Pass them as ``given`` to apply them."""
    notes: tuple[str, ...] = ()
    """What else that file says, and no answer applies."""
    of_expected_values: tuple[str, ...] = ()
    """Value nodes that such a file makes from expected values, given what the decisions know."""
    files: tuple[os.PathLike[str], ...] = ()
    """The files that it was read from: its own, and any spreadsheets."""
    clocks: frozenset[str] = frozenset()
    """In stages that are written out, the nodes that stand for their random lengths."""
    _by_name: dict[str, Node]
    has_tables: bool
    has_short_counters = False
    """Whether ``time_in`` would make its tables too large, so that they hold only its start."""
    skeleton: Problem
    """The problem's axes and sizes, which are enough to plan with. A sketch's arrays are empty."""

    def __new__(cls, *_: Any, stages: Any = None, horizon: Any = None, **__: Any) -> Network:
        if stages is None and horizon is None:
            return super().__new__(cls)
        from decisionnet.model.staged.network import StagedNetwork

        return super().__new__(StagedNetwork)

    def __init__(
        self,
        nodes: Iterable[Node],
        *,
        name: str | None = None,
        unit: str | None = None,
        goal: str = "maximize",
        recall: str | None = None,
        order: Sequence[str] = (),
        tests: Mapping[str, Any] | None = None,
        constraints: Mapping[str, str] | None = None,
        groups: Mapping[str, int | Sequence[str]] | None = None,
        criteria: Mapping[str, Any] | None = None,
        parameters: Mapping[str, Any] | None = None,
        tables: Mapping[str, Any] | None = None,
        strategies: Mapping[str, Any] | None = None,
        correlations: Sequence[Sequence[Any]] | None = None,
        learn_from: Any = None,
        prior: float | None = None,
        risk_tolerance: float | str | None = None,
        utility: Any = None,
        stages: int | str | None = None,
        horizon: str | None = None,
        discount: float | str | None = None,
        discount_rate: float | str | None = None,
        stage_length: float | str | None = None,
        duration: Mapping[str, Any] | None = None,
        counting: str | None = None,
    ) -> None:
        written = {
            "name": name,
            "unit": unit,
            "goal": goal,
            "recall": recall,
            "order": order,
            "tests": tests,
            "constraints": constraints,
            "groups": groups,
            "criteria": criteria,
            "parameters": parameters,
            "tables": tables,
            "strategies": strategies,
            "correlations": correlations,
            "learn_from": learn_from,
            "prior": prior,
            "risk_tolerance": risk_tolerance,
            "utility": utility,
            "stages": stages,
            "horizon": horizon,
            "discount": discount,
            "discount_rate": discount_rate,
            "stage_length": stage_length,
            "duration": duration,
            "counting": counting,
        }
        read_model(self, nodes, written)

    @cached_property
    def titles(self) -> dict[str, str]:
        """The title of each node and parameter that has one, unless it could mean another too."""
        stated = {name: each.get("title") for name, each in self.parameters.written.items()}
        stated |= {node.name: node.title for node in self.nodes}
        uses = Counter(str(title or name) for name, title in stated.items())
        return {
            name: str(title) for name, title in stated.items() if title and uses[str(title)] == 1
        }

    @cached_property
    def families(self) -> dict[str, tuple[str, ...]]:
        """The names of the copies of each node that has one for each member of a group."""
        return {
            name: tuple([copy_name(name, member) for member in self.groups[group]])
            for name, group in families_among(self._by_name, self.groups).items()
        }

    def _build(
        self, nodes: Iterable[Node], timing: dict[str, Any], criteria: Any, faults: list[Fault]
    ) -> None:
        build_plain(self, nodes, timing, criteria, faults)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A Network cannot be changed. Use replace() to make another.")

    def __delattr__(self, name: str) -> None:
        raise AttributeError("A Network cannot be changed. Use replace() to make another.")

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An array comes out of a pickle as one that can be written to.
        vars(self).update(state)
        for node in self.nodes:
            for table in tables_of(node):
                read_only(table)

    def __getitem__(self, name: str) -> Any:
        return self._by_name[self.names[self.number(name)]]

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes)

    def __repr__(self) -> str:
        title = f" {self.name!r}" if self.name else ""
        counts = f"{len(self.chance)} chance, {len(self.decisions)} decision, {len(self.values)}"
        stages = f", {self.stages} stages" if self.stages else ""
        return f"<Network{title}: {counts} value nodes{stages}>"

    @property
    def chance(self) -> tuple[str, ...]:
        """The names of the chance nodes."""
        return tuple(node.name for node in self.nodes if isinstance(node, Chance))

    @property
    def decisions(self) -> tuple[str, ...]:
        """The names of the decisions, earliest first."""
        return tuple(self.names[node] for node in self.graph.decisions)

    @property
    def values(self) -> tuple[str, ...]:
        """The names of the value nodes."""
        return tuple(node.name for node in self.nodes if isinstance(node, Value))

    @property
    def tests(self) -> Mapping[str, Offer]:
        """The tests on offer. Each is a decision, which ``reveals`` a node ``before`` another."""
        return {node.label: node for node in self.nodes if isinstance(node, Offer)}

    @property
    def test_decisions(self) -> frozenset[str]:
        """The names that the tests have as decisions."""
        return frozenset(test.name for test in self.tests.values())

    @property
    def has_fixed_order(self) -> bool:
        """False if the order in which things are decided and seen is part of the policy."""
        return bool(self.stages) or self.skeleton.free is None

    def require_fixed_order(self, job: str) -> None:
        if not self.has_fixed_order:
            raise needs_a_fixed_order(job)

    @property
    def tables(self) -> Mapping[str, LookUp]:
        """The look-up tables, each of which can be called with its keys."""
        return self.parameters.tables

    @property
    def settings(self) -> dict[str, Any]:
        settings = with_formulas({k: getattr(self, k) for k in SETTINGS}, self.setting_formulas)
        settings["stages"] = None if is_a_time(self.horizon) else settings["stages"]
        settings["groups"] = groups_as_written(self.groups) or None
        return settings | {"order": FREE} if self.is_order_free else settings

    @property
    def stated_order(self) -> list[str]:
        """The ``order``, with a group's decision in the place of its copies."""
        return list(dict.fromkeys(self.sources.of.get(name, name) for name in self.order))

    @property
    def settings_in_numbers(self) -> dict[str, Any]:
        """The settings for the same order, risks and limits, with no parameter that tables use."""
        needed: dict[str, Any] = dict(
            written_curve(self.attitude).values if isinstance(self.attitude, Curve) else {}
        )
        for _, text in restricting_formulas(self):
            for name in self.parameters.behind(self.parameters.parse(text).term.names):
                parameter = self.parameters[name]
                needed[name] = parameter.formula.text if parameter.formula else parameter.value
        return {
            "order": FREE if self.is_order_free else self.order,
            "risk_tolerance": self.risk_tolerance,
            "utility": self.utility,
            "constraints": self.constraints,
            "parameters": needed or None,
            "tables": self.tables or None,
        }

    @property
    def recall_used(self) -> str:
        """The recall that results report."""
        return self.recall or "not stated"

    @property
    def sign(self) -> int:
        """Turns the solvers' utilities into the user's numbers, and back."""
        return -1 if self.goal == "minimize" else 1

    def as_written(self, total: Total) -> Total:
        """Return a total of the solvers', who always maximise, as the user would write it."""
        written: Total = self.sign * total + 0.0
        return written

    def bounds_as_written(self, lower: float, upper: float) -> tuple[float, float]:
        """Return the solvers' bounds as the user would write them, the lower one first."""
        ends = (self.as_written(lower), self.as_written(upper))
        return ends if self.sign > 0 else ends[::-1]

    @property
    def labels(self) -> NodeNames:
        """The words for its numbered nodes and states."""
        return NodeNames(self.names, self.states)

    @property
    def problem(self) -> Problem:
        """The numbers, for the solvers. A sketch has none."""
        self.require_tables()
        return self.skeleton

    @property
    def has_total(self) -> bool:
        """False for a model with a cost and an effect, until it has a willingness to pay."""
        return all(entry["weight"] is not None for entry in self.criteria.values())

    def require_tables(self) -> None:
        """Refuse a model that lacks any of the numbers from which its total is made."""
        if not self.has_tables:
            raise ModelError(*[missing_table(n) for n in self.nodes if not isinstance(n, Decision)])
        self.require_total()
        self.require_discrete()

    def require_outcomes(self, job: str) -> None:
        """Refuse a job that would change the expected values from which some value is made."""
        if self.of_expected_values:
            raise ModelError(
                f"{job} needs the outcomes of {listing(self.of_expected_values)}, which GeNIe "
                "makes from expected values. In our own file, a formula over value nodes goes by "
                "outcomes."
            )

    def require_whole_counters(self) -> None:
        if self.has_short_counters:
            raise LimitError(
                "With time_in over this many stages, the model can only be followed as a cohort. "
                "solve, evaluate, cea, psa, sensitivity, breakdown and calibrate do that, if every "
                "decision is at the start or settled by 'strategies'. Otherwise use fewer stages."
            )

    def require_histories(self) -> None:
        """Refuse a model in which single cases cannot be followed."""
        self.require_whole_counters()

    def require_discrete(self) -> None:
        self.require_whole_counters()
        if self.numeric:
            raise ModelError(
                f"this needs a model whose nodes all have states, and {listing(self.numeric)} "
                "hold numbers. solve, evaluate, risk, simulate, voi and report take those."
            )

    def require_total(self) -> None:
        if not self.has_total:
            raise ModelError(
                "the model has a cost and an effect, and no total until you give a willingness to "
                "pay for a unit of effect. Add --wtp AMOUNT, or in Python call "
                "net.with_willingness_to_pay(amount). cea (cost_effectiveness) compares the "
                "strategies without one."
            )

    def unroll(self, stages: int | None = None) -> Network:
        """Return the equivalent plain network. One with no stages is that already."""
        return self

    def written_out(self, stages: int | None = None) -> Network:
        """Do the same at the base values, which is much quicker for a model with parameters."""
        return self

    def earned_in(self, stages: int | None) -> Network:
        """Return the first stages written out, with what they earn that counts in the next one."""
        return self

    def replace(self, *nodes: Node, without: Iterable[str] = (), **settings: Any) -> Network:
        """Return a new network with these nodes added or put in place of their namesakes."""
        without = [without] if isinstance(without, str) else list(without)
        stated = self.sources.stated
        kept = self.settings
        combinations = still_combined(self.combinations, nodes, without)
        written = taken_apart(self.nodes, combinations)
        # A change to a whole group is made to the nodes as they were written.
        if stated and all(n.each is not None for n in nodes) and set(without) <= stated.keys():
            changed = {node.name: node for node in self.sources.folded(written)}
            kept["order"] = self.stated_order
        else:
            changed = {node.name: node for node in written}
            without = [self[name].name for name in without]
        changed |= {node.name: node for node in nodes}
        for name in without:
            changed.pop(name, None)
        if self.order:
            kept["order"] = [n for n in kept["order"] if isinstance(changed.get(n), Decision)]
        net = Network(changed.values(), **overridden(kept, settings))
        vars(net).update(
            {
                key: each
                for key in ("stored_findings", "notes", "of_expected_values", "files", "clocks")
                if (each := getattr(self, key))
            }
        )
        return net

    def with_parameters(self, changes: Mapping[str, Any]) -> Network:
        """Return a network in which these parameters have a new value, formula or distribution."""
        if not isinstance(changes, Mapping):
            raise ModelError(
                f"expected a value for each of some parameters, not {describe(changes)}."
            )
        return self.replace(parameters=self.parameters.with_changes(changes)) if changes else self

    def with_willingness_to_pay(self, amount: float | str) -> Network:
        """Return a new network whose total is the net benefit at this price for a unit of effect.

        That is ``amount * effect - cost``, or its negative if the goal is to minimise. Any further
        criterion gets the weight 0, as it is left out of ``cost_effectiveness`` too.

        Raises
        ------
        ModelError
            If the criteria do not show which is the cost and which the effect.

        Examples
        --------
        >>> import decisionnet as dn
        >>> dn.load("example:hiv").with_willingness_to_pay(5000).criteria["life years"]["weight"]
        5000.0
        """
        return reweighted(self, read_pair(self), per_cost=1.0, per_effect=read_price(amount))

    def in_numbers(self) -> Network:
        """Return the plain network with no formulas, for changes that work on the base values."""
        self.require_discrete()
        if (plain := self.written_out()) is not self or not self.parameters:
            return plain
        nodes = [
            dataclasses.replace(n, table=numbers_of(n.table))
            for n in self
            if not isinstance(n, Decision)
        ]
        return self.replace(
            *nodes, criteria=self.criteria, correlations=None, **self.settings_in_numbers
        )

    def with_decision(
        self, name: str, about: str, utilities: Mapping[str, Any], given: Sequence[str] = ()
    ) -> Network:
        """With a decision and its utility added: for each option, a table over ``about``.

        >>> net = Network([Chance("oil", ["dry", "wet"], table=[0.6, 0.4])])
        >>> net.with_decision("drill", "oil", {"yes": [-70, 200], "no": 0}).values
        ('drill utility',)
        """
        if not isinstance(utilities, Mapping):
            raise ModelError(
                f"'utilities' maps each option to its amounts, not {describe(utilities)}."
            )
        decision = Decision(name, list(utilities), given)
        value = Value(f"{name} utility", [name, *as_list(about)], utilities)
        if taken := [node.name for node in (decision, value) if node.name in self]:
            raise ModelError(Fault("another node has this name. Choose another.", taken[0]))
        return self.replace(decision, value)

    def not_applied(self, given: Mapping[str, Any]) -> tuple[str, ...]:
        """Return what the model's file says that an answer with these findings leaves out."""
        if unused := [
            f"{name} = {state}" for name, state in self.stored_findings.items() if name not in given
        ]:
            return (
                f"The file's findings are not applied: {listing(unused)}. --given stored applies "
                "them.",
                *self.notes,
            )
        return self.notes

    def filled_table(self, name: str) -> Array:
        """Return a chance node's table, with any row that cannot occur made even."""
        table: Array = self._by_name[name].table  # type: ignore[union-attr]
        return filled(table)

    def with_recall_stated(self) -> Network:
        """Return the same network with its recall stated, so that arcs can safely be added."""
        if self.recall == "as-drawn" or not self.has_fixed_order:
            return self
        if self.graph.perfect_recall:
            stated = (self.recall, self.order) == ("perfect", self.decisions)
            return self if stated else self.replace(recall="perfect", order=self.decisions)
        decisions = [
            dataclasses.replace(self[name], given=[self.names[n] for n in self.graph.known(number)])
            for name, number in zip(self.decisions, self.graph.decisions, strict=True)
        ]
        return self.replace(*decisions, recall="as-drawn")

    def number(self, name: object) -> int:
        """Return a node's number, or an error that suggests the nearest name."""
        name = name.name if isinstance(name, Chance | Decision | Value) else name
        if (number := self.numbers.get(as_text(name) or "")) is None:
            raise ModelError(f"{describe(name)} is not a node. {self._hint_for(str(name))}")
        return number

    def _hint_for(self, name: str) -> str:
        """Return what may have been meant by a name that is not a node's."""
        if titled := [own for own, title in self.titles.items() if title == name and own in self]:
            return f"It is the title of {quote(titled[0])}. Use that name."
        if copies := self.families.get(name):
            return f"Each member of its group has a copy. Name one, such as {quote(copies[0])}."
        own = [node.name for node in self.nodes if not getattr(node, "helper", None)]
        return suggestion(name, own)


# help() would otherwise show the arguments of __new__.
Network.__signature__ = inspect.signature(partial(Network.__init__, None))  # type: ignore[attr-defined, arg-type]


def overridden(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings with these changes. A new end takes the place of any that was stated."""
    ends = {"stages": None, "horizon": None}
    is_endless = changes.get("stages") == "infinite" and settings.get("horizon") == AVERAGE
    has_a_new_end = any(changes.get(key) is not None for key in ends) and not is_endless
    return {**settings, **(ends if has_a_new_end else {}), **changes}


def require_network(net: object) -> None:
    if not isinstance(net, Network):
        hint = " Open a file with load() first." if isinstance(net, str | os.PathLike) else ""
        raise ModelError(f"expected a Network, found {type(net).__name__}.{hint}")
