"""Decision networks: what to do, and what is worth finding out first.

>>> import decisionnet as dn
>>> dn.solve(dn.load("example:oil")).value
22.5
"""

from decisionnet.analysis.cost_effectiveness import CostEffectiveness, Strategy, cost_effectiveness
from decisionnet.analysis.episode import Episode
from decisionnet.analysis.ladder import Rung, ladder
from decisionnet.analysis.risk_profile import RiskProfile, risk_profile
from decisionnet.analysis.sensitivity.derivatives import Derivatives, derivatives
from decisionnet.analysis.sensitivity.sweeps import (
    Sweep,
    Switch,
    Tornado,
    TwoWaySweep,
    sensitivity,
    sweep,
)
from decisionnet.analysis.simulation import Simulation, simulate
from decisionnet.analysis.structure import Analysis, analyze
from decisionnet.analysis.uncertainty.psa import psa
from decisionnet.analysis.uncertainty.results import Acceptability, Estimate, Study, Uncertainty
from decisionnet.errors import DecisionNetError, Fault, LimitError, ModelError
from decisionnet.formats.agrum import from_pyagrum, to_pyagrum
from decisionnet.formats.files import examples, load, load_policy, save
from decisionnet.formats.frames import to_frame
from decisionnet.information.canonical import canonical_form
from decisionnet.information.control import Control, value_of_control
from decisionnet.information.curve import voi_curve
from decisionnet.information.imperfect import Test
from decisionnet.information.inspection import inspection_bounds
from decisionnet.information.order import InformationOrder, voi_order
from decisionnet.information.perfect import voi, voi_table, voi_timing
from decisionnet.information.prior import MostWorth, max_voi
from decisionnet.information.purchase import Purchase, what_to_buy
from decisionnet.information.results import Information, InformationTable, Report, TimingTable
from decisionnet.model.controller import Controller
from decisionnet.model.network import Network
from decisionnet.model.nodes import Chance, Decision, Value
from decisionnet.model.policy import Policy
from decisionnet.model.results import Solution
from decisionnet.model.rule import Row, Rule
from decisionnet.model.transform import fix_decision, prune, reverse_arc, smooth
from decisionnet.solvers.condensation import Condensation, condense
from decisionnet.solvers.front import Evaluation, evaluate, solve

__version__ = "0.1.0"

__all__ = [
    "Acceptability",
    "Analysis",
    "Chance",
    "Condensation",
    "Control",
    "Controller",
    "CostEffectiveness",
    "Decision",
    "DecisionNetError",
    "Derivatives",
    "Episode",
    "Estimate",
    "Evaluation",
    "Fault",
    "Information",
    "InformationOrder",
    "InformationTable",
    "LimitError",
    "ModelError",
    "MostWorth",
    "Network",
    "Policy",
    "Purchase",
    "Report",
    "RiskProfile",
    "Row",
    "Rule",
    "Rung",
    "Simulation",
    "Solution",
    "Strategy",
    "Study",
    "Sweep",
    "Switch",
    "Test",
    "TimingTable",
    "Tornado",
    "TwoWaySweep",
    "Uncertainty",
    "Value",
    "analyze",
    "canonical_form",
    "condense",
    "cost_effectiveness",
    "derivatives",
    "evaluate",
    "examples",
    "fix_decision",
    "from_pyagrum",
    "inspection_bounds",
    "ladder",
    "load",
    "load_policy",
    "max_voi",
    "prune",
    "psa",
    "reverse_arc",
    "risk_profile",
    "save",
    "sensitivity",
    "simulate",
    "smooth",
    "solve",
    "sweep",
    "to_frame",
    "to_pyagrum",
    "value_of_control",
    "voi",
    "voi_curve",
    "voi_order",
    "voi_table",
    "voi_timing",
    "what_to_buy",
]
