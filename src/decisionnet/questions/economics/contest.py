"""Which policies a comparison is among, and for whom."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget
from decisionnet.errors import Fault, ModelError, listing
from decisionnet.model.compile.strategies import (
    faults_of_strategy,
    named_policies,
    with_strategies_as_options,
)
from decisionnet.model.given import Given
from decisionnet.model.network import Network
from decisionnet.model.nodes import Chance
from decisionnet.model.policy import Policy
from decisionnet.questions.batches import Batches
from decisionnet.questions.economics.results import CostEffectiveness
from decisionnet.questions.evaluation import evaluated
from decisionnet.solvers.evaluation.dense import split


class Contest(NamedTuple):
    """A network whose policies are those to compare. With ``named`` ones, they are its options."""

    net: Network
    named: Mapping[str, Policy]
    recall: str

    def as_stated(self, name: str, policy: Policy) -> Policy:
        """Return a policy of this network as one of the user's."""
        return self.named.get(name, policy)

    def with_stated_policies(self, table: CostEffectiveness) -> CostEffectiveness:
        if not self.named:
            return table
        strategies = [replace(s, policy=self.as_stated(s.name, s.policy)) for s in table.strategies]
        return replace(table, strategies=tuple(strategies), recall=self.recall)


def contest_in(net: Network, given: Given | None, budget: Budget) -> Contest:
    """Return the contest among the model's named strategies, or else among all its policies."""
    if not net.strategies:
        return Contest(net, {}, net.recall_used)
    if taken := [name for name in given or () if name in net and net[name].name in net.decisions]:
        raise ModelError(f"the strategies settle {listing(taken)}, so it cannot also be given.")
    named = named_policies(net)
    # Following each one shows any choice that is forbidden, or that uses what is not known.
    for name, policy in () if net.has_short_counters else named.items():
        with faults_of_strategy(name):
            evaluated(net, policy, {}, budget)
    return Contest(with_strategies_as_options(net, named), named, net.recall_used)


def subgroups_of(net: Network, by: str, given: Given | None, budget: Budget) -> dict[str, float]:
    """Return each state of a node that can occur, with its share at the base values."""
    node = net[by]
    if not isinstance(node, Chance) or (net.stages and node.at != "start") or by in (given or ()):
        where = " that is 'at: start'" if net.stages else ""
        raise ModelError(Fault(f"subgroups go by a chance node{where}, which is not given.", by))
    batches = Batches(net, given, ())
    problem = batches.base_problem.at_random()
    chances = split(problem, (batches.model.plain.numbers[by],), (), budget)[0]
    shares = np.broadcast_to(chances, len(node.states)).tolist()
    return {state: share for state, share in zip(node.states, shares, strict=True) if share > 0}
