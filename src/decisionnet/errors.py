"""The exceptions that decisionnet raises, and the wording that their messages share."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Fault:
    """One thing wrong with the input, and where it is.

    ``path`` holds the keys that lead to it, from the node if there is one and otherwise from the
    top of the model. A file reader turns that into ``line``. If ``message`` advises a key of
    our own model file, ``foreign_message`` is what to say of a file that has no such keys.

    Attributes
    ----------
    message
        What is wrong, and how to fix it.
    node, row, path
        Where in the model.
    file, line
        Where in its file.
    foreign_message
        What to say of another tool's file.

    Examples
    --------
    >>> import decisionnet as dn
    >>> str(dn.Fault("it has no table.", node="oil", file="oil.yaml", line=3))
    "oil.yaml:3: node 'oil': it has no table."
    """

    message: str
    node: str | None = None
    path: Path = ()
    row: str | None = None
    file: str | None = None
    line: int | None = None
    foreign_message: str | None = field(default=None, repr=False, compare=False)

    def for_another_tool(self) -> Fault:
        """Return the fault with advice that can be followed in another tool's file."""
        return replace(self, message=self.foreign_message or self.message)

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file
        subject = None if self.node is None else f"node {quote(self.node)}"
        if subject and self.row:
            subject += f", row {self.row}"
        return ": ".join(part for part in (place, subject, self.message) if part)


class DecisionNetError(Exception):
    """The base of every error that decisionnet raises on purpose.

    Examples
    --------
    >>> import decisionnet as dn
    >>> issubclass(dn.ModelError, dn.DecisionNetError)
    True
    """


class ModelError(DecisionNetError, ValueError):
    """Bad input. ``faults`` lists everything that was found wrong.

    Attributes
    ----------
    faults
        Each ``Fault``.

    Examples
    --------
    >>> import decisionnet as dn
    >>> try:
    ...     dn.Network([dn.Chance("coin", ["heads", "tails"], table=[0.5, 0.4])])
    ... except dn.ModelError as error:
    ...     print(error.faults[0].node)
    coin
    """

    def __init__(self, *faults: Fault | str) -> None:
        self.faults = tuple(Fault(fault) if isinstance(fault, str) else fault for fault in faults)
        super().__init__(*self.faults)

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))


class BadDraw(ModelError):
    """Some values of the uncertain quantities make a formula or a distribution invalid."""


class NotAllowed(ModelError):
    """A policy breaks a constraint, takes a forbidden option, or lacks a choice that it needs."""


class NoSuchKey(ModelError, KeyError):
    """A wrong name in a mapping."""


class DiskFullError(ModelError):
    """The place that was named for a file has no room for it."""


class LimitError(DecisionNetError):
    """A limit on memory or time left no answer at all.

    Examples
    --------
    >>> import decisionnet as dn
    >>> try:
    ...     dn.solve(dn.load("example:oil"), max_memory=1, method="stepwise")
    ... except dn.LimitError:
    ...     print("refused")
    refused
    """


class NotOffered(LimitError):
    """The question does not apply to this kind of model, however small it is."""


class TimeLimitError(LimitError):
    """More time would have given an answer."""


def short_of_time(what: str) -> TimeLimitError:
    """Return the refusal that has this sentence, and then the remedy."""
    return TimeLimitError(f"{what} Raise time_limit (--time-limit).")


def too_few_draws() -> TimeLimitError:
    return short_of_time("Too few draws were solved in time.")


class WorkerError(LimitError):
    """The processes or the cluster that were given the work have failed."""


def quote(text: object, longest: int = 80) -> str:
    """Quote a user's text for a message, with control characters made visible."""
    plain = str(text)
    return repr(plain if len(plain) <= longest else plain[:longest] + "...")


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names and count the rest."""
    items = list(names)
    shown = ", ".join(quote(name) for name in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def suggestion(wrong: str, choices: Sequence[str]) -> str:
    """Return a sentence that offers the nearest of ``choices``, or else lists them."""
    # Fuzzy matching is slow, and a huge model may hold thousands of wrong names.
    folded = {choice.casefold(): choice for choice in choices[:2000]}
    nearest = difflib.get_close_matches(wrong[:200].casefold(), folded, n=1)
    if nearest:
        return f"Did you mean {quote(folded[nearest[0]])}?"
    return f"Choose from {listing(choices)}." if choices else "There are none."
