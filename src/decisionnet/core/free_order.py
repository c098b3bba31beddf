"""What may come when, in a problem whose order is part of the policy (Zhang 1994, 1.5.3).

Such a problem's graph has its decisions in one possible order, and is no guide to what they know.
Its policy is a list of steps, each of which takes one decision and then looks at what that shows.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from decisionnet.errors import ModelError
from decisionnet.graph import Nodes


class Result(NamedTuple):
    """One way in which a test can go: the option taken, and the state that it reveals."""

    option: int
    state: int


class OptionalTest(NamedTuple):
    """A decision that reveals a node, unless it takes the option ``declined``.

    Declining shows nothing, so it can always be put off until some other decision needs it settled.
    If the node is the test's own result, ``silence`` is the state that it has then.
    """

    reveals: int
    declined: int
    results: tuple[Result, ...]
    silence: int | None = None


class FreeOrder(NamedTuple):
    """The open decisions, and what each waits for.

    Attributes
    ----------
    after
        For each open decision and each node in ``seen``, all the decisions that come before it.
    seen
        The nodes that are seen for nothing, as soon as those decisions have been taken.
    tests
        The decisions that are tests. No test waits for another.
    idle
        For a decision that a policy may leave out, the option that it then takes: a test is
        declined, and one with a condition does not arise.
    """

    after: Mapping[int, frozenset[int]]
    decisions: Nodes
    seen: Nodes
    tests: Mapping[int, OptionalTest]
    idle: Mapping[int, int]

    def given(self, certain: Mapping[int, int]) -> FreeOrder:
        """Return what is left once these decisions have been taken and these nodes found."""
        after = dict(self.after)
        seen = list(self.seen)
        for decision, test in self.tests.items():
            if certain.get(decision, test.declined) != test.declined:
                seen.append(test.reveals)
                after[test.reveals] = after[decision]
        return FreeOrder(
            after={node: each.difference(certain) for node, each in after.items()},
            decisions=tuple(decision for decision in self.decisions if decision not in certain),
            seen=tuple(node for node in dict.fromkeys(seen) if node not in certain),
            tests={test: each for test, each in self.tests.items() if test not in certain},
            idle=self.idle,
        )


class PlainStep(NamedTuple):
    """Take ``option``. The states of the nodes in ``sees`` then pick the next step from ``then``.

    Step 0 is the start, and has no decision. Where ``then`` has no entry, the policy ends.
    """

    decision: int | None
    option: int
    sees: Nodes
    then: dict[tuple[int, ...], int]


def needs_a_fixed_order(job: str) -> ModelError:
    return ModelError(
        f"{job} needs the decisions in a fixed order, and this model has 'tests' or 'order: free'."
    )
