"""Reads the limits on risk that ``solve`` is given."""

from __future__ import annotations

from typing import Any

from decisionnet.errors import ModelError
from decisionnet.model.cells import CellError, read_number
from decisionnet.solvers.risk.limits import RiskLimits

_LEAST_SHARE = 1e-4


def read_limits(sign: int, **written: Any) -> RiskLimits | None:
    numbers = {}
    for key, each in written.items():
        try:
            numbers[key] = None if each is None else read_number(each)
        except CellError as error:
            raise ModelError(f"{key}: {error}") from None
    share, floor, chance, level = (numbers[key] for key in RiskLimits._fields[:4])
    if (share is None and floor is not None) or (chance is None and level is not None):
        raise ModelError("floor goes with worst_share, and loss_level with max_loss_chance.")
    if not (0 < (1 if share is None else share) <= 1 and 0 <= (chance or 0) <= 1):
        raise ModelError("worst_share and max_loss_chance are from 0 to 1, as in 0.2 or 20%.")
    if share is not None and share < _LEAST_SHARE:
        raise ModelError(
            f"worst_share is at least {_LEAST_SHARE:.2%}. To guard the very worst case, give "
            "max_loss_chance 0 and a loss_level."
        )
    if share is None and chance is None:
        return None
    return RiskLimits(share, floor and sign * floor, chance, sign * (level or 0.0), sign)
