"""Decision networks: what to do, and what is worth finding out first.

>>> import decisionnet as dn
>>> dn.solve(dn.load("example:oil")).value
22.5
"""

from decisionnet.analysis.structure import Analysis, analyze
from decisionnet.errors import DecisionNetError, Fault, LimitError, ModelError
from decisionnet.formats.files import examples, load, load_policy, save
from decisionnet.information.perfect import Information, InformationTable, voi, voi_table
from decisionnet.model.network import Network
from decisionnet.model.nodes import Chance, Decision, Value
from decisionnet.model.policy import Policy
from decisionnet.model.results import Solution
from decisionnet.model.rule import Row, Rule
from decisionnet.model.transform import fix_decision, prune, reverse_arc, smooth
from decisionnet.solvers.condensation import Condensation, condense
from decisionnet.solvers.dispatch import solve
from decisionnet.solvers.evaluation.outcome import Evaluation, evaluate

__version__ = "0.1.0"

__all__ = [
    "Analysis",
    "Chance",
    "Condensation",
    "Decision",
    "DecisionNetError",
    "Evaluation",
    "Fault",
    "Information",
    "InformationTable",
    "LimitError",
    "ModelError",
    "Network",
    "Policy",
    "Row",
    "Rule",
    "Solution",
    "Value",
    "analyze",
    "condense",
    "evaluate",
    "examples",
    "fix_decision",
    "load",
    "load_policy",
    "prune",
    "reverse_arc",
    "save",
    "smooth",
    "solve",
    "voi",
    "voi_table",
]
