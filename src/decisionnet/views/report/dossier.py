"""All the answers that a report draws on. Each is worked out once, within its own time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from decisionnet.errors import DecisionNetError, LimitError
from decisionnet.formats.extras import require_extra
from decisionnet.limits import Budget, CutOff, cut_off_after
from decisionnet.model.findings import Given
from decisionnet.model.network import Network
from decisionnet.solvers.front import solve
from decisionnet.views.pictures.picture import require_pictures

T = TypeVar("T")
_MOST_MEMORY = 2_000_000_000
# Searches are asked to stop at this share of the time, so that their bounds can still be shown.
_SEARCHING = 0.4


class Dossier:
    """``left_out`` says, for each part that has no answer, why."""

    def __init__(
        self,
        net: Network,
        given: Given | None,
        seconds: float,
        max_memory: float | None,
        draws: int | None,
        seed: int,
    ) -> None:
        budget = Budget(max_memory, seconds)
        self.net, self.seconds, self.draws, self.seed = net, seconds, draws, seed
        self.best = solve(net, given=given, time_limit=seconds, max_memory=max_memory)
        self.memory = budget.max_memory if max_memory else min(budget.max_memory, _MOST_MEMORY)
        self.limits: dict[str, Any] = {
            "given": self.best.given,
            "time_limit": _SEARCHING * seconds,
            "max_memory": self.memory,
        }
        stages = range(net.stages) if isinstance(net.stages, int) else [0]
        self.open = [
            name
            for name in net.decisions
            if name not in self.best.given
            and any(f"{name}@{t}" not in self.best.given for t in stages)
        ]
        """The decisions that are not wholly settled by the findings."""
        self.results: dict[str, Any] = {}
        self.left_out: dict[str, str] = {}
        self.can_draw = True
        try:
            require_pictures()
            require_extra("pygraphviz", "pictures")
        except DecisionNetError as error:
            self.can_draw, self.left_out["pictures"] = False, str(error)

    def attempt(self, part: str, work: Callable[[], T]) -> T | None:
        try:
            with cut_off_after(self.seconds):
                self.results[part] = result = work()
            return result
        except CutOff:
            reason = (
                f"it would take longer than the {self.seconds:g} s allowed. A higher time "
                "limit may bring it in."
            )
        except (LimitError, MemoryError) as error:
            reason = f"it is too large. {error}"
        except DecisionNetError as error:
            reason = str(error)
        self.left_out[part] = reason
        return None
