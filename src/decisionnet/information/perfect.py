"""The value of perfect information: ``voi`` and ``voi_table``."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from decisionnet.errors import Fault, LimitError, ModelError, listing, quote, suggestion
from decisionnet.graph import DECISION, VALUE, Nodes, reachable
from decisionnet.information.lanes import AS_IT_STANDS, NO_EFFECT, Question, informed_optima
from decisionnet.limits import Budget
from decisionnet.model.findings import Given, conditioned, read_findings
from decisionnet.model.network import Network
from decisionnet.model.policy import NoSuchKey
from decisionnet.model.results import Answer

Names = str | Sequence[str]


@dataclass(frozen=True)
class Information(Answer):
    """What it is worth to know ``of`` before taking the decisions in ``before``."""

    of: tuple[str, ...]
    before: tuple[str, ...]
    without: float


@dataclass(frozen=True)
class InformationTable(Mapping[str, Information]):
    """Each chance node's value of information, best first."""

    entries: dict[str, Information]
    before: tuple[str, ...]
    influenced: tuple[str, ...]

    def __getitem__(self, name: str) -> Information:
        if name not in self.entries:
            raise NoSuchKey(f"{quote(name)} is not in the table. {suggestion(name, [*self])}")
        return self.entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)


class _Inquiry:
    def __init__(self, net: Network, before: Names | None, given: Given | None, budget: Budget):
        self.net, self.budget = net, budget
        findings = read_findings(net, given)
        self.problem = conditioned(net, findings, budget)
        if before is None:
            before = [name for name in net.decisions if name not in findings][:1]
        self.told = self.numbers(before)
        if not self.told:
            raise ModelError("there is no decision left for information to inform.")
        for node in self.told:
            if net.graph.kinds[node] != DECISION:
                message = f"it is not a decision. The decisions are {listing(net.decisions)}."
                raise ModelError(Fault(message, net.names[node]))
        graph = self.problem.graph
        self.influenced = reachable(graph.children, graph.remembering(self.told))

    def numbers(self, names: Names) -> Nodes:
        return tuple(map(self.net.number, [names] if isinstance(names, str) else names))

    def answers(self, subjects: Sequence[Nodes]) -> list[Information]:
        net, questions = self.net, [Question(nodes, self.told) for nodes in subjects]
        optima = informed_optima(self.problem, questions, self.budget)
        base = optima[AS_IT_STANDS]
        assert not isinstance(base, LimitError)
        answers = []
        for question in questions:
            if isinstance(informed := optima[question], LimitError):
                raise informed
            gain = informed.lower - base.lower
            if informed.method == NO_EFFECT or gain <= 1e-12 * abs(base.lower):
                gain = 0.0
            of, before = (tuple(net.names[node] for node in nodes) for nodes in question)
            figures = (gain, gain, gain, True, informed.method, net.recall_used)
            answers.append(Information(*figures, of, before, net.sign * base.lower))
        return answers


def voi(
    net: Network,
    of: Names,
    before: Names | None = None,
    *,
    given: Given | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
) -> Information:
    """What it is worth to know one node, or several together, before a decision."""
    inquiry = _Inquiry(net, before, given, Budget(max_memory, time_limit))
    nodes = inquiry.numbers(of)
    for node in nodes:
        if net.graph.kinds[node] == VALUE:
            raise ModelError(Fault("a value node cannot be observed.", net.names[node]))
        if node in inquiry.influenced:
            message = "the decision influences it, so it cannot be known beforehand."
            raise ModelError(Fault(message, net.names[node]))
    return inquiry.answers([nodes])[0]


def voi_table(
    net: Network,
    before: Names | None = None,
    *,
    given: Given | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
) -> InformationTable:
    """What it is worth to know each chance node before a decision, best first."""
    inquiry = _Inquiry(net, before, given, Budget(max_memory, time_limit))
    nodes = [net.numbers[name] for name in net.chance]
    answers = inquiry.answers([(node,) for node in nodes if node not in inquiry.influenced])
    return InformationTable(
        {answer.of[0]: answer for answer in sorted(answers, key=lambda answer: -answer.value)},
        tuple(net.names[node] for node in inquiry.told),
        tuple(net.names[node] for node in nodes if node in inquiry.influenced),
    )
