"""A policy as a tree of what can happen."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class Branch:
    """One branch of a policy's tree, with all that follows it.

    Attributes
    ----------
    states, chance
        What was seen to get here, and its probability given all before it.
    total
        The expected total from here, with earlier gains and costs included.
    choices, sees, branches
        What is then chosen, and the node that is seen next with its branches.
    goes_on
        Whether later choices are left out.
    """

    states: tuple[str, ...]
    chance: float
    total: float
    choices: list[tuple[str, str]] = field(default_factory=list)
    sees: str | None = None
    branches: list[Branch] = field(default_factory=list)
    goes_on: bool = False

    @property
    def leaves(self) -> int:
        return sum(branch.leaves for branch in self.branches) or 1
