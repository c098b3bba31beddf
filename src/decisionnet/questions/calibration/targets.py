"""What was observed, what the model says of it, and how likely the one is given the other."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from decisionnet.errors import Fault, ModelError, listing, quote
from decisionnet.graph import reachable
from decisionnet.model.cells import CellError, fresh_name, read_number
from decisionnet.model.given import Findings
from decisionnet.model.network import Network
from decisionnet.model.nodes import Value
from decisionnet.model.parameters.families import special
from decisionnet.model.parameters.formula import counted_by
from decisionnet.model.staged.timing import ONCE
from decisionnet.model.stages import read_reference
from decisionnet.questions.batches import Batches
from decisionnet.tensor import Array


@dataclass(frozen=True)
class Target:
    """One observed outcome: a count out of some number, or a value with its standard error.

    Parameters
    ----------
    outcome
        A formula over the nodes, such as ``"health != dead"``. The model gives its mean.
    stage
        When it was observed, in a model with stages.
    among
        A condition that picks those who were looked at, such as the living, or one arm of a trial.
    count, of
        How many had the outcome, and out of how many. The likelihood is then binomial.
    value, standard_error
        Instead, the observed mean. The likelihood is then normal.
    name
        What to call it. The default is its outcome.
    file, line
        Where it was read from, for messages.

    Examples
    --------
    >>> import decisionnet as dn
    >>> dn.Target("health != dead", 10, count=489, of=500).observed
    0.978
    """

    outcome: str
    stage: int | None = None
    _: KW_ONLY
    among: str | None = None
    count: float | None = None
    of: float | None = None
    value: float | None = None
    standard_error: float | None = None
    name: str | None = None
    file: str | None = field(default=None, repr=False)
    line: int | None = field(default=None, repr=False)

    @property
    def title(self) -> str:
        return self.name or (f"{self.outcome} among {self.among}" if self.among else self.outcome)

    @property
    def observed(self) -> float:
        return self.count / self.of if self.count is not None and self.of else self.value or 0.0

    @property
    def error(self) -> float:
        """The standard error of what was observed."""
        if self.of:
            return float(np.sqrt(self.observed * (1 - self.observed) / self.of))
        return self.standard_error or 0.0

    def log_likelihood(self, means: Array) -> Array:
        """Return it up to a constant. Where the model has nobody to look at, it is -inf."""
        if self.count is not None and self.of:
            shares = np.clip(means, 0, 1)
            logs = special().xlogy(self.count, shares) + special().xlog1py(
                self.of - self.count, -shares
            )
        else:
            logs = -(((means - self.observed) / self.error) ** 2) / 2
        return np.where(np.isnan(logs), -np.inf, logs)


@contextmanager
def _faults_of(target: Target) -> Iterator[None]:
    try:
        yield
    except CellError as error:
        raise ModelError(_fault(target, str(error))) from None


def _fault(target: Target, message: str) -> Fault:
    return Fault(f"target {quote(target.title)}: {message}", file=target.file, line=target.line)


def checked_target(target: Any) -> Target:
    if not isinstance(target, Target):
        raise ModelError("the targets are a list of Target. Open a file with load_targets.")
    with _faults_of(target):
        stated = {key: getattr(target, key) for key in ("count", "of", "value", "standard_error")}
        numbers = {key: read_number(each) for key, each in stated.items() if each is not None}
        if set(numbers) not in ({"count", "of"}, {"value", "standard_error"}):
            raise CellError("give it a 'count' and 'of', or else a 'value' and 'standard_error'.")
        if not 0 <= numbers.get("count", 0) <= numbers.get("of", 1) > 0:
            raise CellError("its count must be from 0 to its 'of', which is above 0.")
        if numbers.get("standard_error", 1) <= 0:
            raise CellError("its standard error must be above 0.")
        stage = None if target.stage is None else read_number(target.stage)
        if stage is not None and (stage < 0 or stage % 1):
            raise CellError(f"its stage is a whole number from 0 up, not {stage:g}.")
    return replace(target, stage=None if stage is None else int(stage), **numbers)  # type: ignore[arg-type]


class Predictions:
    """The model's mean of each target, on the batch axis.

    Each target is a value node with a criterion of its own, and so is the share that it is among.
    """

    def __init__(
        self, net: Network, targets: Sequence[Target], findings: Findings, varied: Sequence[str]
    ) -> None:
        self._targets = targets
        self._parts: list[tuple[str, str | None]] = []
        nodes: dict[tuple[str, int | None], Value] = {}
        owners = {}

        def node_for(formula: str, target: Target) -> str:
            if (formula, target.stage) not in nodes:
                name = fresh_name(f"(target {len(nodes)})", net)
                given = _nodes_in(formula, net)
                at = _when(target, given, net)
                nodes[formula, target.stage] = Value(
                    name, given, formula=formula, criterion=name, at=at
                )
                owners[name] = target
            return nodes[formula, target.stage].name

        for target in targets:
            with _faults_of(target):
                _require_decided(target, net, findings)
                among = target.among and node_for(f"if({target.among}, 1, 0)", target)
                formula = f"if({target.among}, {target.outcome}, 0)" if among else target.outcome
                self._parts.append((node_for(formula, target), among or None))
        dropped = ("criteria", "discount", "discount_rate", "duration", "risk_tolerance", "utility")
        try:
            model = net.replace(
                *nodes.values(), without=net.values, goal="maximize", **dict.fromkeys(dropped)
            )
        except ModelError as error:
            raise ModelError(
                *[
                    _fault(owners[f.node], f.message) if f.node in owners else f
                    for f in error.faults
                ]
            ) from None
        self._batches = Batches(model, findings, varied)
        self.chunk = self._batches.chunk_size(0)

    def at(self, points: Mapping[str, Array]) -> Array:
        """Return a row for each target."""
        batches = self._batches
        scenarios = batches.scenarios(points)
        means = {
            name: batches.optimum(batches.problem(scenarios, name).at_random())
            for name in scenarios.weights
        }
        with np.errstate(all="ignore"):
            rows = np.array(
                [means[own] / means.get(among or "", 1.0) for own, among in self._parts]
            )
        for target, row in zip(self._targets, rows, strict=True):
            if target.of and (np.abs(row - 0.5) > 0.5 + 1e-9).any():
                raise ModelError(_fault(target, "a count needs an outcome that is true or false."))
        return rows


def _nodes_in(formula: str, net: Network) -> list[str]:
    """Return the nodes that a formula reads, itself or through the parameters."""
    names = list(net.parameters.parse(formula).term.names)
    for name in net.parameters.behind(names):
        if inner := net.parameters[name].formula:
            names += inner.term.names
    parents = dict.fromkeys(counted_by(name) or name for name in names)
    return [name for name in parents if name in net and name not in net.values]


def _when(target: Target, given: Sequence[str], net: Network) -> Any:
    """Return the ``at`` of a target's value node."""
    if not net.stages:
        if target.stage is not None:
            raise CellError("it has a stage, and the model has none.")
        return None
    if target.stage is None:
        if recurring := [name for name in given if net[name].at not in ONCE]:
            raise CellError(f"{listing(recurring)} changes from stage to stage. Give its 'stage'.")
        return "end" if any(net[name].at == "end" for name in given) else "start"
    if isinstance(net.stages, int) and target.stage > net.stages:
        raise CellError(f"its stage is {target.stage:,}, and the model ends at {net.stages:,}.")
    return "end" if target.stage == net.stages else [target.stage]


def _require_decided(target: Target, net: Network, findings: Findings) -> None:
    """Refuse a target that depends on a choice, unless it is known which was made."""
    names = [node.name for node in net.nodes]
    place = {name: index for index, name in enumerate(names)}

    def bare(parent: str) -> str:
        return read_reference(parent).name if net.stages else parent

    among = _nodes_in(target.among or "1", net)
    read = [place[bare(name)] for name in (*_nodes_in(target.outcome, net), *among)]
    parents = [[place[bare(parent)] for parent in node.given] for node in net.nodes]
    known = {*map(bare, findings), *[n for n in among if not net.stages or net[n].at == "start"]}
    above = [names[number] for number in sorted(reachable(parents, read))]
    if undecided := [name for name in above if name in net.decisions and name not in known]:
        raise CellError(
            f"it depends on {listing(undecided)}. Say what was chosen, with --given or --strategy, "
            "or in 'among'."
        )
