"""The best policy for any utility of the total, perhaps among those that keep some limits.

The utilities become one value node on the listed totals. With no limits, any method can solve that.
With them it takes the integer program, whose rows for the limits are slightly relaxed. Each policy
that it offers is checked exactly, and ruled out if it fails.

Every policy is valued afresh, and the bound is turned into a certain equivalent with all of its
slack. If the two are not close enough for a proof, the search is repeated with utilities measured
from the best policy so far. Last, every policy is tried if that is within reach.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Protocol

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.constants import nearest_zero, size_beyond
from decisionnet.core.optimum import Method, Optimum
from decisionnet.core.policies import NumberedRule, Rules
from decisionnet.core.problem import Problem
from decisionnet.core.ties import TIE, first_best
from decisionnet.errors import LimitError
from decisionnet.solvers.coupled.enumeration import EveryRule, in_reserve
from decisionnet.solvers.coupled.integer_program import IntegerProgram, cluster_entries
from decisionnet.solvers.coupled.search import program_fits
from decisionnet.solvers.linear import Program
from decisionnet.solvers.risk.totals import TotalAsNode
from decisionnet.solvers.risk.utilities import Utilities
from decisionnet.solvers.stakes import AIM, PROVEN
from decisionnet.tensor import Array, Factor

_EXCLUSIONS_AT_FIRST = 3
_MOST_EXCLUSIONS = 500
_MOST_SET_ASIDE = 3
_TABLES_HELD = 6


class Constraint(Protocol):
    def kept(self, chances: Array) -> Array:
        """Return whether each distribution over the totals, on the last axis, keeps the limits."""

    def add_to(self, program: Program, variables: Array, most: Array) -> None:
        """Add rows that hold whenever the limits do. A total's chance is ``most * variables``."""


class OverTotals:
    """``neutral`` maximises an expected total. All values are without the totals' constant."""

    def __init__(
        self, total_node: TotalAsNode, budget: Budget, neutral: Callable[[Problem], Optimum[Rules]]
    ) -> None:
        self.total_node = total_node
        self.budget = budget
        self.neutral = neutral

    def best(self, utilities: Utilities) -> Optimum[Rules]:
        """Return the best rules, and bounds on their certain equivalent."""
        best = self._unlimited(utilities, None)
        if best.lower < best.upper and utilities.has_origin and not self.budget.should_stop():
            again = self._unlimited(utilities, best.lower)
            better = again if again.lower > best.lower else best
            best = self.judged(better._replace(upper=min(best.upper, again.upper)), utilities)
        if best.lower < best.upper:
            with suppress(LimitError):
                return self.enumerated(utilities, None, best.lower) or best
        return best

    def _unlimited(self, utilities: Utilities, origin: float | None) -> Optimum[Rules]:
        found = self.neutral(self.total_node.valuing(utilities.table(origin)))
        highest = found.upper + found.slack + TIE * abs(found.upper)
        lower, upper = utilities.equivalent(np.array([found.lower, highest]), origin).tolist()
        best = Optimum(lower, upper, found.method, found.rules)
        # This spares finding the policy's amounts in the usual case, where they are not needed.
        if (
            lower == upper
            or upper - lower <= AIM * self._sizes(np.array([lower, upper]), utilities).min()
        ):
            return best.proven_within(math.inf)
        with suppress(LimitError):
            return self.judged(best, utilities)
        return best

    def amounts(self, best: Optimum[Rules], utilities: Utilities) -> float:
        met = float(self.total_node.chances(best.rules) @ self._sizes(utilities.totals, utilities))
        worth = float(self._sizes(best.lower, utilities))
        return max(met, worth) if math.isfinite(worth) else met

    def _sizes(self, totals: Array | float, utilities: Utilities) -> Array:
        """Return the sizes of these totals, without the part that every total has."""
        return size_beyond(totals, nearest_zero(utilities.totals[self.total_node.possible]))

    def judged(self, best: Optimum[Rules], utilities: Utilities) -> Optimum[Rules]:
        return best.proven_within(PROVEN / 2 * self.amounts(best, utilities))

    def blurred(self, best: Optimum[Rules], utilities: Utilities) -> Optimum[Rules]:
        """Widen the bounds where a curve is too flat for floats to tell the totals well apart."""
        blur = utilities.blur(best.lower)
        if not blur or blur <= PROVEN / 2 * self.amounts(best, utilities):
            return best
        return best._replace(lower=best.lower - blur, upper=best.upper + blur)

    def best_within(
        self, utilities: Utilities, limits: Constraint, start: Rules, ceiling: float
    ) -> Optimum[Rules]:
        """Return the best rules that keep the limits, given some that do and a bound on all."""
        worth = float(utilities.worth(self.total_node.chances(start)))
        best = self.judged(Optimum(worth, ceiling, Method.INTEGER_PROGRAM, start), utilities)
        if best.lower == best.upper:
            return best
        search = _WithinLimits(self, utilities, limits, best) if self._program_fits else None
        if search and search.is_well_scaled:
            best = search.run(_EXCLUSIONS_AT_FIRST)
        if best.lower == best.upper:
            return best
        with suppress(LimitError):
            return self.enumerated(utilities, limits, best.lower) or best
        if search is None:
            raise LimitError(
                "The model is too large for the integer program that limits on risk need."
            )
        return search.run(_MOST_EXCLUSIONS)

    def enumerated(
        self, utilities: Utilities, limits: Constraint | None, origin: float | None = None
    ) -> Optimum[Rules] | None:
        """Return the best of every policy that keeps the limits, or None if none does.

        Raises ``LimitError`` if there are too many policies, or no time is left.
        """
        budget = in_reserve(self.budget)
        budget.require_time(1, "Trying every policy")
        every = EveryRule(self.part, self.part.graph.decisions, budget)
        keep = (*every.axes, self.total)
        shape = [every.sizes[axis] for axis in keep]
        budget.require(_TABLES_HELD * math.prod(shape), "Trying every policy")
        chances = np.broadcast_to(every.weighted(keep), shape).reshape(-1, shape[-1])
        kept = np.ones(len(chances), dtype=bool) if limits is None else limits.kept(chances)
        if not kept.any():
            return None
        ranks = np.where(kept, utilities.rank(chances, origin), -np.inf)
        place = int(first_best(ranks)[1])
        worth = float(utilities.worth(chances[place]))
        return Optimum(worth, worth, Method.ENUMERATION, self.in_whole(every.rules_at(place)))

    @cached_property
    def _whole(self) -> Problem:
        problem = self.total_node.valuing(self.total_node.totals)
        return replace(problem, graph=problem.graph.written_out())

    @cached_property
    def _nodes(self) -> list[int]:
        return self._whole.ancestors([self.total_node.node, *self._whole.graph.decisions])

    @cached_property
    def part(self) -> Problem:
        """The nodes that bear on the total, renumbered, with every arc written out."""
        return self._whole.part(self._nodes)

    @property
    def total(self) -> int:
        """The total's number in ``part``."""
        return self._nodes.index(self.total_node.node)

    @property
    def _program_fits(self) -> bool:
        # The total follows from its parents, so its own states add nothing to the program.
        sizes = [*self.part.sizes]
        sizes[self.total] = 1
        return program_fits(cluster_entries(self.part.graph, sizes), self.budget)

    def in_whole(self, rules: Rules) -> Rules:
        return {self._nodes[d]: rule.renumbered(self._nodes) for d, rule in rules.items()}

    def in_part(self, rules: Rules) -> Rules:
        """Return the same rules for ``part``, each with a row for all that its decision knows."""
        found = {}
        for decision in self.part.graph.decisions:
            node = self._nodes[decision]
            rule = rules[node].tabulated(self._whole.sizes)
            known = self._whole.graph.parents[node]
            options = Factor(rule.observed, rule.options).aligned(known)
            shape = [self._whole.sizes[each] for each in known]
            found[decision] = NumberedRule(
                self.part.graph.parents[decision], np.broadcast_to(options, shape)
            )
        return found


class _WithinLimits:
    """The integer program, and the best policy so far that keeps the limits."""

    def __init__(
        self, over: OverTotals, utilities: Utilities, limits: Constraint, best: Optimum[Rules]
    ) -> None:
        self.over = over
        self.utilities = utilities
        self.limits = limits
        self.best = best
        self.program = IntegerProgram(over.part)
        self._variables, self._most = self.program.probabilities(over.total)
        limits.add_to(self.program.program, self._variables, self._most)
        self._times_set_aside = 0

    @property
    def is_well_scaled(self) -> bool:
        return self.program.is_well_scaled(self._aim())

    def _aim(self) -> float:
        """Measure the rewards from the best policy so far, and return the gap to close in them."""
        origin = self.best.lower
        table = np.where(self.over.total_node.possible, self.utilities.table(origin), 0)
        self.program.rewards = [(self._variables, self._most * table)]
        amounts = self.over.amounts(self.best, self.utilities)
        return AIM * amounts * self.utilities.slope(origin, amounts)

    def run(self, most_rounds: int) -> Optimum[Rules]:
        budget = self.over.budget
        for _ in range(most_rounds):
            if self.best.lower == self.best.upper or budget.should_stop():
                break
            if self._round():
                continue
            if self._times_set_aside == _MOST_SET_ASIDE:
                break
            # A policy that meets next to nothing is proven only by showing that others earn less.
            self.program.exclude(self.over.in_part(self.best.rules), budget)
            self._times_set_aside += 1
        return self.best

    def _round(self) -> bool:
        """Run the program once. Return whether another run could show more."""
        over = self.over
        best = self.best
        origin = best.lower
        proof = self.program.solve(over.in_part(best.rules), self._aim(), over.budget)

        changed = False
        for offer in proof.offers:
            rules = over.in_whole(offer)
            chances = over.total_node.chances(rules)
            if not self.limits.kept(chances):
                self.program.exclude(offer, over.budget)
                changed = True
            elif (worth := float(self.utilities.worth(chances))) > best.lower:
                best = best._replace(lower=worth, rules=rules)
                changed = True
        claim = float(self.utilities.equivalent(proof.upper, origin))
        # A claim that a policy in the program beats shows that the solver's arithmetic broke down.
        if self._times_set_aside or claim >= best.lower - TIE * abs(best.lower):
            best = best._replace(upper=min(best.upper, max(claim, best.lower)))
        self.best = over.judged(best, self.utilities)
        return changed
