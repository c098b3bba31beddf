"""What any rules are worth under an attitude to risk."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.inference import equivalent_of_values
from decisionnet.core.problem import Problem
from decisionnet.core.utility import Exponential
from decisionnet.graph import Nodes
from decisionnet.solvers.evaluation.dense import split
from decisionnet.solvers.risk.totals import TotalAsNode
from decisionnet.solvers.risk.utilities import utilities_for
from decisionnet.tensor import Array, Factor


def worth_of_rules(
    problem: Problem,
    rules: Mapping[int, Factor],
    budget: Budget,
    keep: Nodes = (),
    untabled: Collection[int] = (),
) -> Array:
    """Return the certain equivalent of the total, given each row of ``keep``.

    Each rule is a table of probabilities. The kept nodes in ``untabled`` are set, and not seen.
    """
    if isinstance(problem.utility, Exponential):
        followed = problem.with_chances(rules)
        return equivalent_of_values(followed, problem.utility.tolerance, budget, keep, untabled)
    total_node = TotalAsNode(problem, budget)
    utilities = utilities_for(total_node, problem.utility)
    followed = total_node.valuing(utilities.table()).with_chances(rules)
    chances, weighted = split(followed, keep, untabled, budget)
    return total_node.constant + utilities.equivalent(weighted / np.where(chances > 0, chances, 1))
