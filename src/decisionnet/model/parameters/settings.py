"""Settings that may be formulas over the parameters, such as weights, discounts and the stages."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from decisionnet.errors import Path
from decisionnet.model.cells import CellError
from decisionnet.model.parameters.collection import Parameters, Values
from decisionnet.model.parameters.formula import as_numbers
from decisionnet.tensor import Array

_NUMBERS = ("risk_tolerance", "discount", "discount_rate", "weight", "stages", "stage_length")
_WORDS = ("infinite", "year", "quarter", "month", "week", "day")
_ROUNDING = 1e-9


def with_numbers(settings: dict[str, Any], parameters: Parameters) -> dict[Path, str]:
    """Put each formula's base value in its place in ``settings``, and return the formulas."""
    holders: dict[Path, dict[str, Any]] = {(): settings}
    if parameters and isinstance(settings["criteria"], Mapping):
        settings["criteria"] = {
            name: dict(entry)
            if isinstance(entry, Mapping)
            else {"weight": entry}
            if entry not in (None, "")
            else {}
            for name, entry in settings["criteria"].items()
        }
        holders |= {("criteria", str(name)): entry for name, entry in settings["criteria"].items()}
    formulas = {}
    for path, holder in holders.items():
        for key in _NUMBERS:
            text = holder.get(key)
            is_a_word = key in ("stages", "stage_length") and str(text).removesuffix("s") in _WORDS
            if isinstance(text, str) and not is_a_word and _over_parameters(text, parameters):
                formulas[(*path, key)] = text
                holder[key] = float(setting_value(text, parameters, {}))
    if ("stages",) in formulas and math.isfinite(settings["stages"]):
        settings["stages"] = math.floor(settings["stages"] + _ROUNDING)
    return formulas


def with_formulas(settings: dict[str, Any], formulas: Mapping[Path, str]) -> dict[str, Any]:
    for (*path, key), text in formulas.items():
        holder: Any = settings
        for step in path:
            holder[step] = holder = dict(holder[step])
        holder[key] = text
    return settings


def setting_value(text: str, parameters: Parameters, changes: Values) -> Array:
    term = parameters.parse(text).term
    return as_numbers(term({name: parameters.value_of(name, changes) for name in term.names}))


def _over_parameters(text: str, parameters: Parameters) -> bool:
    try:
        names = parameters.parse(text).term.names
    except CellError:
        return False
    if not names:
        return "(" in text or "^" in text or "*" in text
    return all(name in parameters for name in names)
