"""A model whose uncertainty must be drawn, and the discrete networks that stand for it."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.utility import Curve
from decisionnet.errors import BadDraw, Fault, ModelError, listing, quote
from decisionnet.model.cohort.folding import folded
from decisionnet.model.conditions import MISSING
from decisionnet.model.continuous.discretise import Discretised, Resolution
from decisionnet.model.continuous.draws import FAR, NEAR, Draws, Sources
from decisionnet.model.continuous.linearity import sources_to_draw, uses_in_weights
from decisionnet.model.continuous.roles import Roles
from decisionnet.model.continuous.trial import constant_curve
from decisionnet.model.continuous.varying import Spread
from decisionnet.model.findings import read_findings
from decisionnet.model.given import Findings, Given
from decisionnet.model.network import Network
from decisionnet.model.nodes import Chance, Decision
from decisionnet.model.numeric import index_in
from decisionnet.model.parameters.correlations import correlated_names
from decisionnet.model.parameters.families import special
from decisionnet.model.parameters.scenarios import settings_that_use, with_tables
from decisionnet.model.policy import Policy
from decisionnet.model.rule import Rule
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.staged.timing import ONCE
from decisionnet.questions.many_parts import AT_THE_BASE_CASE, refuse_many_parts
from decisionnet.solvers.staged.spreading import needs_beliefs
from decisionnet.tensor import Array

T = TypeVar("T")
_MOST_ENTRIES = 40_000_000


class Route(Enum):
    """How the best policy is found."""

    ON_THE_DRAWS = auto()
    """The discrete network is solved as it stands."""
    AVERAGED = auto()
    """Decisions could learn about the draw from a long past. They plan on averaged tables."""


def is_base_case(net: Network, *, base_case: bool) -> bool:
    """Return whether fixing the parameters leaves anything out."""
    return bool(base_case and net.parameters.sources)


@dataclass(frozen=True)
class SampledModel:
    """A model, what is drawn in it, and the findings.

    Attributes
    ----------
    parameters
        The uncertain parameters and rows that are drawn.
    reach
        How far into the tails the draws go, as a normal score.
    effort
        A factor on the usual number of draws.
    splits_rows
        Whether listed draws are kept apart, for choosing a policy and for valuing it.
    indices
        For some decisions, the numbers and formulas of numbers that their rules look at.
    may_fold
        Whether a cohort's stages may be summed out, because only expected totals are wanted.
    """

    stated: Network
    parameters: Collection[str]
    findings: Findings
    seed: int = 0
    reach: float = FAR
    effort: float = 1.0
    splits_rows: bool = False
    indices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    may_fold: bool = False

    @cached_property
    def net(self) -> Network:
        return _with_indices(self._with_recall_stated(), self.indices, self.findings)

    @property
    def _summed(self) -> Network:
        self.stated.require_total()
        return folded(self.stated, self.findings, self.parts) if self.may_fold else self.stated

    def following(self, policy: Policy) -> SampledModel:
        """Return the model with just the indices that this policy's rules look at."""
        indices = {
            key: own
            for key, rule in policy.items()
            if key in self.stated.decisions and not self._summed.stages
            if (own := [name for name in rule.given if name not in self.stated and index_in(name)])
        }
        return self if indices == self.indices else replace(self, indices=indices)

    @cached_property
    def watched(self) -> list[str]:
        """The drawn numbers that some decision sees."""
        roles = self.roles
        seen = [name for name in roles.drawn if name in roles.seen and name not in roles.curved]
        return [name for name in seen if name not in self.findings]

    @property
    def has_rules_over_numbers(self) -> bool:
        """Whether some rule has thresholds or amounts, which information would move."""
        return bool(self.watched or self.roles.curved)

    def numbers_known(self) -> dict[str, list[str]]:
        """Return, for each decision, those of them that it sees or remembers."""
        known = {name: set(known_to(self.net, name)) for name in self.net.decisions}
        return {name: [n for n in self.watched if n in each] for name, each in known.items()}

    def _with_recall_stated(self) -> Network:
        """Return the model with its recall stated, since the draw links what was independent."""
        net = self._summed
        if not net.has_tables:
            net.require_tables()
        repeats = net.stages and any(net[name].at not in ONCE for name in net.decisions)
        if net.recall or (len(net.decisions) < 2 and not repeats):
            return net
        if isinstance(net, StagedNetwork):
            is_in_line = net.written_out(2 * net.template.deepest + 2).graph.perfect_recall
            return net.replace(recall="perfect" if is_in_line and net.in_line else "as-drawn")
        return net.with_recall_stated()

    @cached_property
    def roles(self) -> Roles:
        return Roles(self.net)

    @cached_property
    def parts(self) -> list[str]:
        """The single parameters that are drawn."""
        return [part for name in self.parameters for part in self.stated.parameters.sources[name]]

    def needs_a_model_for_each_draw(self, budget: Budget) -> bool:
        net = self.net
        settings = [key for key in settings_that_use(net, self.parts) if key != "duration"]
        if attitudes := [key for key in settings if key in ("risk_tolerance", "utility")]:
            raise ModelError(
                f"{listing(attitudes)} is a preference, so it cannot be uncertain. Fix it with "
                "--set, or use --base-case."
            )
        if limits := [key for key in settings if key in ("constraints", "forbidden")]:
            raise ModelError(
                f"what {listing(limits)} rules out must be known, so it cannot depend on an "
                "uncertain parameter. Fix that with --set, or use --base-case."
            )
        if uses_in_weights(net, self.parts):
            settings.append("weight")
        if settings and net.numeric:
            raise ModelError(
                f"in a model with numeric nodes, {listing(settings)} cannot be uncertain. Put it "
                "in the value nodes' formulas, or use --base-case."
            )
        is_hidden = isinstance(net, StagedNetwork) and not net.numeric
        return bool(settings) or (is_hidden and needs_beliefs(net.staged, budget))  # type: ignore[attr-defined]

    def sources(self, needed: Iterable[str] = (), *, is_widened: bool = True) -> Sources:
        """Return what to draw. The values of the nodes in ``needed`` are wanted too."""
        nodes = self.roles.scored(set(needed), set(self.findings))
        # Totals that must be listed one by one would be spread too thin by far tails.
        is_widened = is_widened and not isinstance(self.net.attitude, Curve)
        return Sources(self.net, [*self.parameters], nodes, self._known, self.reach, is_widened)

    @cached_property
    def _known(self) -> dict[str, float]:
        """The normal score of each correlated node whose value was found."""
        scores = {}
        for name in correlated_names(self.net.correlations):
            if name not in self.findings or name not in self.roles.nodes:
                continue
            node = self.net[name]
            if node.given or node.table.formulas.names & set(self.parts):
                message = "a correlated node can be a finding only if its distribution is fixed."
                raise ModelError(Fault(message, name))
            found = np.array([float(self.findings[name])])  # type: ignore[arg-type]
            share = Spread(node, node.table, {}).below(found, name).array.item()
            scores[name] = float(np.clip(special().ndtri(share), -FAR, FAR))
        return scores

    def for_choosing(self, sources: Sources, count: int, label: str = "choosing") -> Draws:
        rows = slice(0, None, 2) if self.splits_rows else slice(None)
        return sources.draw(count, self.seed, label, rows)

    def for_valuing(self, sources: Sources, count: int, replicate: int, of: int) -> Draws:
        """Return one of several independent sets of draws."""
        rows = slice(1 + 2 * replicate, None, 2 * of) if self.splits_rows else slice(None)
        return sources.draw(count, self.seed, f"valuing {replicate}", rows)

    def at(self, draws: Draws, resolution: Resolution, budget: Budget) -> Discretised:
        most = min(_MOST_ENTRIES, budget.entries / 4)
        return Discretised(self.roles, self.findings, draws, resolution, most)

    def curves_found(self) -> dict[str, Rule]:
        """Return a rule for each numeric decision that has been taken already."""
        return {
            name: constant_curve(self.net[name], float(self.findings[name]))  # type: ignore[arg-type]
            for name in self.roles.curved
            if self.findings.get(name, MISSING) != MISSING
        }


def known_to(net: Network, decision: str) -> list[str]:
    """Return the nodes that a decision sees or remembers. In a staged model, those of one stage.

    Where the order is free, they are all that it might come to know.
    """
    if not net.has_fixed_order:
        revealed = [test.reveals for test in net.tests.values()]
        shown = [name for name in net.chance if net[name].seen or name in revealed]
        known = net.graph.known(
            net.graph.decisions[-1] if net.is_order_free else net.numbers[decision]
        )
        return list(dict.fromkeys([*[net.names[node] for node in known], *shown]))
    if not net.stages:
        return [net.names[node] for node in net.graph.known(net.numbers[decision])]
    earlier = net.decisions[: net.decisions.index(decision)] if net.recall != "as-drawn" else ()
    return list(dict.fromkeys([*earlier, *[p for d in (*earlier, decision) for p in net[d].given]]))


def can_be_in_an_index(net: Network, name: str) -> bool:
    """Return whether this is a numeric node that a formula can name."""
    if name not in net.numeric or "`" in name:
        return False
    return name not in net.parameters or getattr(net[name], "formula", "") in (name, f"`{name}`")


def _with_indices(net: Network, indices: Mapping[str, Sequence[str]], found: Findings) -> Network:
    """Return the network with a calculated node for each index, which its decisions see."""
    added = {}
    for decision, own in indices.items():
        known = {*known_to(net, decision), *found}
        for index in own:
            if index in net or (formula := index_in(index)) is None:
                continue
            for name in formula.names:
                if name not in known or not can_be_in_an_index(net, name):
                    message = f"{quote(name)} in its rule's formula is not a number that it knows."
                    raise ModelError(Fault(message, decision, ("given",)))
            # A node that shows a parameter has its name, and the formula reads the parameter.
            parents = [name for name in formula.names if name not in net.parameters]
            added[index] = Chance(index, given=parents, formula=index)
    told = [
        replace(net[decision], given=[*net[decision].given, *[n for n in own if n in added]])
        for decision, own in indices.items()
    ]
    return net.replace(*added.values(), *told) if added else net


def sampled_model(
    net: Network,
    given: Given | None,
    *,
    base_case: bool,
    mean_is_enough: bool = True,
    seed: int = 0,
) -> tuple[Network, SampledModel | None]:
    """Return the network with every mean put in that will do, and the rest of it to be drawn.

    The second is None if nothing is left to draw, and the first then answers exactly.
    """
    if base_case or not net.parameters or not net.parameters.sources:
        drawn: list[str] = []
    else:
        drawn, means = sources_to_draw(net, mean_is_enough=mean_is_enough and not net.attitude)
        net = net.with_parameters(means)
    if not drawn and not net.numeric:
        return net, None
    refuse_many_parts(net, "uncertain parameters", AT_THE_BASE_CASE)
    return net, SampledModel(net, drawn, read_findings(net, given), seed)


def within_valid_tails(model: SampledModel, work: Callable[[SampledModel], T]) -> T:
    """Do the work, with the draws held nearer if the far tails make the model invalid."""
    try:
        return work(model)
    except BadDraw:
        if model.reach == NEAR:
            raise
    result = work(replace(model, reach=NEAR))
    warnings.warn(
        "The model is not valid in the far tails of its distributions, so these were cut off at "
        "about 1 in 75,000. Truncate them with low= and high=.",
        stacklevel=4,
    )
    return result


def averaged(discrete: Discretised, weights: Array) -> Network:
    """Return the network in which each table is averaged on its own over draws of these weights.

    If the decisions see one number that depends on the draw alone, it is averaged given that.
    """
    draw = discrete.draw
    nodes: list[Any] = discrete.nodes[1:]
    seen = [n for n in nodes if n.name in discrete.roles.drawn and list(n.given) == [draw]]
    kept = seen[0] if len(seen) == 1 and isinstance(seen[0], Chance) else None
    if kept:
        joint = kept.table.T * weights + 1e-300
        mixture = joint / joint.sum(axis=1, keepdims=True)

    def without_draw(node: Any) -> Any:
        if draw not in node.given:
            return node
        # The draw is the last parent of every table.
        is_kept = kept is not None and node is not kept and kept.name not in node.given
        given = [p for p in node.given if p != draw]

        def mixed(table: Array) -> Array:
            axis = table.ndim - 1 - isinstance(node, Chance)
            if not is_kept:
                return np.asarray(np.tensordot(weights, table, (0, axis)))
            return np.asarray(np.tensordot(mixture, table, (1, axis)))

        return replace(with_tables(node, mixed), given=[seen[0].name, *given] if is_kept else given)

    return discrete.network_of([without_draw(node) for node in nodes], averaging=weights)


def told(discrete: Discretised) -> Network:
    """Return the network in which every decision sees the draw, which no policy can beat."""
    return discrete.network_of(
        [
            replace(node, given=[discrete.draw, *node.given])
            if isinstance(node, Decision)
            else node
            for node in discrete.nodes
        ]
    )
