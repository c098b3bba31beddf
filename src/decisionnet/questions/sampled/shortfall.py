"""How much more than the policy that was found the best one may earn.

The mean of the optima on fresh draws is at least the true optimum (Mak, Morton and Wood 1999). That
bounds the shortfall for the search's intervals, and half as many show what finer ones could add.
Where the intervals are too coarse for that, the decisions are told the draw.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from decisionnet.errors import ModelError
from decisionnet.model.compile.pipeline import compile_model
from decisionnet.model.continuous.discretise import Discretised, Resolution
from decisionnet.model.criteria import weight_of
from decisionnet.model.network import Network
from decisionnet.model.nodes import Value
from decisionnet.model.parameters.computed import formulas_of
from decisionnet.model.policy import Policy
from decisionnet.questions.sampled.curves import halving_offsets
from decisionnet.questions.sampled.effort import is_late
from decisionnet.questions.sampled.estimates import mean_of
from decisionnet.questions.sampled.model import Route, told
from decisionnet.questions.sampled.rules import discrete_outcome, resolution_for
from decisionnet.questions.sampled.search import PolicySearch
from decisionnet.questions.sampled.thresholds import around
from decisionnet.tensor import Array

_WORK = 6e7
_REPLICATES = 4
# With fewer intervals than this, halving them says too little about finer ones.
_FEWEST_TRUSTED = 8
_MOST_NUMBERS_PROBED = 2
_HALVINGS = (1, 2, 3, 4, 5, *range(6, 22, 2))
_ROUGH = 0.02
_MORE_DRAWS = 4
# These shares of the stake are allowed for what could be gained only in the far tails.
_BEYOND_THE_CUTS = 1e-5
_BEYOND_THE_DRAWS = 1e-7


def shortfall_of(policy: Policy, search: PolicySearch, *, earned: float) -> float:
    """Return how much more than this policy the best may earn, at ``CONFIDENCE``."""
    found = _shortfall(policy, search, _WORK / _MORE_DRAWS if is_late(search.budget) else _WORK)
    # Each interval's choice gains from luck in its draws, and more draws leave less to luck.
    is_rough = 0 < _ROUGH * abs(earned) < found
    if is_rough and search.watched and not _is_told(search) and search.model.effort >= 1:
        again = partial(_shortfall, policy, search, _MORE_DRAWS * _WORK)
        found = search.budget.attempt(again) or found
    return found


def highest_total(net: Network) -> float:
    """Return a total that nothing can exceed, if each value node is a plain table of numbers."""
    values = [net[name] for name in net.values]
    if net.stages or net.criteria or any(formulas_of(node.table) for node in values):
        return math.inf
    return math.fsum(float(np.max(net.sign * node.table)) for node in values)


def _is_told(search: PolicySearch) -> bool:
    is_coarse = bool(search.ignored or (search.watched and search.intervals < _FEWEST_TRUSTED))
    return search.route is Route.AVERAGED or (is_coarse and not search.planner.risk_limits)


def _shortfall(policy: Policy, search: PolicySearch, work: float) -> float:
    model = search.model
    thresholds = resolution_for(model, policy).cuts if model.roles.nodes else {}
    fine = _probing(search, thresholds, every=1)
    count = search.draws_for(fine, work, is_told=_is_told(search))

    def at(replicate: int, resolution: Resolution) -> Discretised:
        draws = model.for_valuing(search.sources, count, replicate, _REPLICATES)
        return search.at(draws, resolution)

    def best_and_gain(discrete: Discretised) -> tuple[float, float]:
        total = discrete_outcome(policy, discrete, search.budget).total(search.budget)
        best = _optimum(search, discrete)
        return best, max(best - model.net.sign * total, 0.0)

    gains = []
    for replicate in reversed(range(_REPLICATES if search.sources.dimensions else 1)):
        discrete = at(replicate, fine)
        best, gain = best_and_gain(discrete)
        gains.append(gain)
    mean = mean_of(gains)
    # The grids also misjudge the options that the policy passes over.
    hidden = search.grids.error(
        fine, search.points, lambda coarser: best_and_gain(at(0, coarser))[1] - gain
    )
    margin = mean.margin + float(hidden)
    # The offsets, and the cuts near a threshold, are four times apart, and find half the gain.
    if _is_told(search):
        return (2 if fine.offsets else 1) * mean.value + margin

    finer = 0.0
    if search.watched and math.isfinite(best):
        # Over several numbers a boundary is a staircase, which uses nearly every cut.
        halved = _probing(search, thresholds if search.most_known == 1 else {}, every=2)
        finer = max(best - _optimum(search, at(0, halved)), 0.0)
    unreached = (_BEYOND_THE_CUTS if search.watched else _BEYOND_THE_DRAWS) * _stake_in(discrete)
    factor = 2 if thresholds or fine.offsets else 1
    return factor * (mean.value + finer) + margin + unreached


def _probing(search: PolicySearch, thresholds: Mapping[str, Array], *, every: int) -> Resolution:
    """Return the search's resolution with room to move each threshold and each amount."""
    cuts = {}
    for name, each in search.resolution.cuts.items():
        near = thresholds.get(name, np.zeros(0))
        if search.most_known <= _MOST_NUMBERS_PROBED:
            near = around(near, each)
        cuts[name] = np.union1d(each[every - 1 :: every], near)
    net = search.model.net
    offsets = {n: halving_offsets(net[n].range, _HALVINGS) for n in search.open_curves}
    return replace(search.resolution, cuts=cuts, offsets=offsets)


def _optimum(search: PolicySearch, discrete: Discretised) -> float:
    net = told(discrete) if _is_told(search) else discrete.net
    problem = compile_model(net, discrete.findings, search.budget).problem
    try:
        return search.planner.optimise(problem, search.budget.share(1 / 6)).upper
    except ModelError:
        if not search.planner.risk_limits:
            raise
        # On these draws no policy keeps the limits, so none is better.
        return -math.inf


def _stake_in(discrete: Discretised) -> float:
    """Return the usual size of the amounts in the value nodes, at their largest over the rows."""
    stake = 0.0
    for node in discrete.nodes:
        if isinstance(node, Value):
            sizes = np.abs(node.table * weight_of(node, discrete.model.criteria))
            stake += float(
                (sizes @ discrete.draws.weights if discrete.draw in node.given else sizes).max()
            )
    return stake
