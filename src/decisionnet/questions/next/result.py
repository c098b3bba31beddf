"""The answer of ``next_step``."""

from __future__ import annotations

from dataclasses import dataclass, field

from decisionnet.model.given import Findings
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.questions.results import Answer


@dataclass(frozen=True)
class NextStep(Answer):
    """What to do now. Every total includes what has been spent on tests so far.

    Attributes
    ----------
    choice
        The name of the best test, or ``"stop"``.
    values
        The expected total of stopping, and of each test that is on offer with its best follow-ups.
        In a search that is not exact, these are what the follow-ups that were found earn.
    bounds
        For each of those, the least and the most that it can be worth.
    on_stopping
        What to choose if no more tests are done, up to where something else has to be seen.
    options
        For each decision that can be taken now, and each test, the total of each of its options.
    reveals
        The node that each test reveals.
    look_at
        Nodes that can be seen now for nothing, and are not among the findings. The best move may
        depend on them, and ``values`` are for a move that does not.
    beliefs
        The probabilities of each chance node that no open decision influences.
    value, lower, upper, exact, confidence, standard_error, method, stopped_because, base_case
        The optimum from here and how sure it is, as for a ``Solution``.
    given
        The findings, with the tests that they show to have been done.
    goal, unit, recall
        The model's.
    policy, policy_on_stopping
        The whole policy from here, and the best one that starts with a decision.

    Examples
    --------
    >>> import decisionnet as dn
    >>> step = dn.next_step(dn.load("example:pump"), {"hum": "no"})
    >>> step.choice, step.on_stopping
    ('stop', {'fix': 'fuse'})
    """

    choice: str
    values: dict[str, float]
    bounds: dict[str, tuple[float, float]] = field(repr=False)
    on_stopping: dict[str, str]
    options: dict[str, dict[str, float]] = field(repr=False)
    reveals: dict[str, str] = field(repr=False)
    look_at: tuple[str, ...]
    beliefs: dict[str, dict[str, float]] = field(repr=False)
    standard_error: float | None
    given: Findings
    goal: str
    unit: str | None
    _stopping: Policy = field(repr=False, compare=False)
    _best: Policy = field(repr=False, compare=False)
    _net: Network = field(repr=False, compare=False)

    @property
    def policy(self) -> Policy:
        return self._best

    @property
    def policy_on_stopping(self) -> Policy:
        return self._stopping

    @property
    def network(self) -> Network:
        """The model, with any tests that were added to it."""
        return self._net
