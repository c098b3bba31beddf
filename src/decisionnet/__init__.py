"""Decision networks: what to do, and what is worth finding out first.

>>> import decisionnet as dn
>>> dn.solve(dn.load("example:oil")).value
22.5
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name is imported when it is first used, so a command loads only what it needs. Type checkers
# read the same list in __init__.pyi.
_HOMES = {
    "analysis.cost_effectiveness": "CostEffectiveness Strategy cost_effectiveness",
    "analysis.episode": "Episode",
    "analysis.ladder": "Rung ladder",
    "analysis.risk_profile": "RiskProfile risk_profile",
    "analysis.sensitivity.derivatives": "Derivatives derivatives",
    "analysis.sensitivity.sweeps": "Sweep Switch Tornado TwoWaySweep sensitivity sweep",
    "analysis.simulation": "Simulation simulate",
    "analysis.structure": "Analysis analyze",
    "analysis.uncertainty.psa": "psa",
    "analysis.uncertainty.results": "Acceptability Estimate Study Uncertainty",
    "errors": "DecisionNetError Fault LimitError ModelError",
    "formats.agrum": "from_pyagrum to_pyagrum",
    "formats.files": "examples load load_policy save",
    "formats.frames": "to_frame",
    "information.canonical": "canonical_form",
    "information.control": "Control value_of_control",
    "information.curve": "voi_curve",
    "information.imperfect": "Test",
    "information.inspection": "inspection_bounds",
    "information.order": "InformationOrder voi_order",
    "information.perfect": "voi voi_table voi_timing",
    "information.prior": "MostWorth max_voi",
    "information.purchase": "Purchase what_to_buy",
    "information.results": "Information InformationCurve InformationTable Report TimingTable",
    "model.controller": "Controller",
    "model.network": "Network",
    "model.nodes": "Chance Decision Value",
    "model.policy": "Policy",
    "model.results": "Solution",
    "model.rule": "Row Rule",
    "model.transform": "fix_decision prune reverse_arc smooth",
    "solvers.condensation": "Condensation condense",
    "solvers.front": "Evaluation evaluate solve",
    "views.pictures.picture": "Picture",
    "views.report.page": "report",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'decisionnet' has no attribute {name!r}")
    globals()[name] = found = getattr(import_module(f"decisionnet.{_HOME_OF[name]}"), name)
    return found


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
