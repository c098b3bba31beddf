"""All the answers that a report draws on, worked out within one deadline.

The best policy comes first. Each other part then gets a share of the time that is left, so what a
quick part does not use goes to the later ones. A part with no answer is left out, with its reason.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from decisionnet.budget import Budget, default_max_memory
from decisionnet.chunks import Counter
from decisionnet.core.utility import Curve
from decisionnet.errors import DecisionNetError, LimitError, NotOffered, TimeLimitError
from decisionnet.model.belief_policy import BeliefPolicy
from decisionnet.model.controller import Controller
from decisionnet.model.network import Network
from decisionnet.model.pricing import has_a_pair
from decisionnet.model.shown import with_model_of
from decisionnet.model.staged.clock import AVERAGE
from decisionnet.questions.economics.cost_effectiveness import cost_effectiveness
from decisionnet.questions.information.results import Information, InformationTable
from decisionnet.questions.information.setting import open_to_information
from decisionnet.questions.information.tables import table_of_nodes, voi_table, voi_timing
from decisionnet.questions.next.question import next_step
from decisionnet.questions.policy_tree import policy_tree
from decisionnet.questions.report.next_best import next_best, next_best_move
from decisionnet.questions.report.walk import walk_through
from decisionnet.questions.results import Solution, has_a_chart_of_rules, has_a_tree
from decisionnet.questions.risk_profile import risk_profile
from decisionnet.questions.sampled.answers import in_states
from decisionnet.questions.sensitivity.derivatives import derivatives
from decisionnet.questions.sensitivity.sweeps import sensitivity
from decisionnet.questions.uncertainty.psa import psa
from decisionnet.stopping import Stop

T = TypeVar("T")

NEXT_BEST = "next best"
TOTALS = "totals"
WALK = "walk through the policy"
TREE = "picture of the policy"
INFORMATION = "information"
FORESIGHT = "foresight"
BY_DECISION = "values by decision"
RISK = "risk"
SENSITIVITY = "sensitivity"
DERIVATIVES = "derivatives"
STRATEGIES = "strategies"
UNCERTAINTY = "uncertainty"

_MOST_MEMORY = 2_000_000_000
_MOST_TIMING_CELLS = 200
# Most parts are quick, so each may take this many times an even share.
_EVEN_SHARES = 2
_NO_TIME = "it would take longer than the time limit allows. A higher one may bring it in."

Part = Callable[[Budget], Any]


def can_be_found_out(net: Network, entry: Information) -> bool:
    """Return whether it is settled by the time of the decision, and whatever is chosen then."""

    def stage(name: str) -> float:
        base, _, number = name.rpartition("@")
        if net.stages and base in net and number.isdigit():
            return int(number)
        return math.inf if net.stages and name in net and net[name].at == "end" else 0

    return not entry.dependence and max(map(stage, entry.of)) <= min(map(stage, entry.before))


class ReportContents:
    """The results by part. ``left_out`` says, for each part that has none, why.

    ``open`` lists the decisions that are not wholly settled by the findings, and ``screens`` the
    widths for which pictures are drawn.
    """

    def __init__(
        self,
        net: Network,
        best: Solution,
        *,
        can_draw: bool,
        base_case: bool,
        screens: Sequence[str] = ("page", "phone"),
    ) -> None:
        self.net = net
        self.best = best
        self.can_draw = can_draw
        self.base_case = base_case
        self.screens = screens
        settled = self.best.given
        stages = range(net.stages) if isinstance(net.stages, int) else [0]
        self.open = [
            name
            for name in net.decisions
            if name not in settled and any(f"{name}@{stage}" not in settled for stage in stages)
        ]
        self.results: dict[str, Any] = {}
        self.left_out: dict[str, str] = {}

    def work_out(
        self,
        budget: Budget,
        *,
        draws: int | None,
        seed: int,
        progress: Counter | None,
        only: Collection[str] | None = None,
    ) -> None:
        """Answer every part that applies to the model and has not been tried, or only some."""
        if budget.max_memory == default_max_memory():
            budget = budget.share(max_memory=_MOST_MEMORY)
        tried = self.results.keys() | self.left_out.keys()
        parts = {
            name: part
            for name, part in self._parts(draws, seed)
            if name not in tried and (only is None or name in only)
        }
        for done, (name, part) in enumerate(parts.items()):
            share = budget.share(_EVEN_SHARES / (len(parts) - done + _EVEN_SHARES - 1))
            result = self.attempt(name, partial(part, share), share)
            if result is not None:
                self.results[name] = result
            if progress:
                progress(done + 1, len(parts))
        if INFORMATION in self.results.keys() - tried:
            self._set_foresight_apart(self.results[INFORMATION])

    def _set_foresight_apart(self, table: InformationTable) -> None:
        net = self.net
        # A formula has no uncertainty of its own, and the draws price the parameters if they can.
        numbers = set(net.numeric).intersection(net.chance)
        passed_over = {name for name in numbers if net[name].formula is not None}
        if UNCERTAINTY in self.results:
            passed_over.update(self.results[UNCERTAINTY].evppi)
        entries = {name: each for name, each in table.items() if name not in passed_over}
        findable = {name: each for name, each in entries.items() if can_be_found_out(net, each)}
        foreseen = {name: each for name, each in entries.items() if name not in findable}
        self.results[INFORMATION] = with_model_of(table, replace(table, entries=findable))
        if any(each.upper for each in foreseen.values()):
            self.results[FORESIGHT] = replace(table, entries=foreseen, left_out=(), unknowable=())

    @property
    def short_of_time(self) -> list[str]:
        """The parts that the time limit left out or cut short."""
        found = {"best policy": self.best, **self.results}
        found.pop(FORESIGHT, None)
        stops = {part: getattr(each, "stopped_because", None) for part, each in found.items()}
        cut_short = [part for part, stop in stops.items() if stop == Stop.TIME_LIMIT]
        return cut_short + [part for part, reason in self.left_out.items() if reason == _NO_TIME]

    def attempt(
        self, part: str, work: Callable[[], T], budget: Budget, *, even_if_late: bool = False
    ) -> T | None:
        """Return what the work gives, or else note why the part is left out."""
        reason = _NO_TIME
        try:
            if even_if_late or not budget.should_stop():
                found = budget.attempt(work, overtime=True)
                if found is not None:
                    return found
        except TimeLimitError:
            pass
        except NotOffered as error:
            reason = f"it does not apply. {error}"
        except (LimitError, MemoryError) as error:
            reason = f"it is too large. {error}"
        except DecisionNetError as error:
            reason = str(error)
        if reason == _NO_TIME and budget.stopped_because() in (Stop.CANCEL, Stop.INTERRUPT):
            reason = "the work was stopped before it was finished."
        self.left_out[part] = reason
        return None

    def _parts(self, draws: int | None, seed: int) -> Iterator[tuple[str, Part]]:
        net = self.net
        best = self.best
        policy = best.policy
        has_rules = not isinstance(policy, Controller)

        def asking(question: Callable[..., Any], *arguments: Any, **options: Any) -> Part:
            return lambda budget: question(
                net,
                *arguments,
                given=best.given,
                time_limit=budget.seconds_left,
                max_memory=budget.max_memory,
                **options,
            )

        counting = partial(asking, base_case=self.base_case)

        def on_states() -> Solution:
            discrete, followed = in_states(best._outcome)
            return replace(best, _net=discrete, policy=followed, given=followed.given)

        def information(budget: Budget) -> InformationTable:
            if UNCERTAINTY in self.results:
                return table_of_nodes(net, best.given, budget)
            table: InformationTable = counting(voi_table)(budget)
            return table

        is_on_a_grid = net.stages and net.numeric
        is_by_parts = isinstance(policy, BeliefPolicy)
        if not net.has_fixed_order:
            yield NEXT_BEST, lambda budget: next_best_move(counting(next_step)(budget))
        elif not is_on_a_grid and not is_by_parts and net.horizon != AVERAGE:
            yield NEXT_BEST, lambda budget: next_best(on_states(), budget)
        if net.criteria:
            yield TOTALS, lambda _: best.totals
        if self.open and not is_by_parts and not (is_on_a_grid and has_a_chart_of_rules(best)):
            yield WALK, partial(walk_through, best)
        if self.open and self.can_draw and has_a_tree(best):
            yield (
                TREE,
                lambda budget: policy_tree(
                    *in_states(best._outcome), depth=2, max_memory=budget.max_memory
                ),
            )
        if net.parameters.sources and not self.base_case and not net.numeric:
            yield UNCERTAINTY, asking(psa, draws, seed=seed)
        is_uncertain = net.chance or (net.parameters.sources and not self.base_case)
        if is_uncertain and net.values:
            yield RISK, counting(risk_profile, policy, seed=seed)
        if is_uncertain and self.open:
            yield INFORMATION, information
            cells = len(self.open) * len(net.chance)
            if (
                self.can_draw
                and best.confidence == 1
                and not net.stages
                and len(open_to_information(net, best.given)) > 1
                and cells <= _MOST_TIMING_CELLS
            ):
                yield BY_DECISION, counting(voi_timing)
        if net.numeric:
            if any("range" in each for each in net.parameters.written.values()):
                # It is refused, and the page then says why the ranges went unused.
                yield SENSITIVITY, asking(sensitivity)
            return
        if has_a_pair(net) and self.open:
            yield STRATEGIES, counting(cost_effectiveness, draws=draws, seed=seed)
        if any(each.range for each in net.parameters.values()):
            yield SENSITIVITY, asking(sensitivity)
        elif (
            net.values and has_rules and net.has_fixed_order and not isinstance(net.attitude, Curve)
        ):
            yield DERIVATIVES, asking(derivatives, policy)
