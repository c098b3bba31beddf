"""Changes a name or a state inside a formula's text, and leaves the rest as it was typed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from decisionnet.model.cells import may_be_formula
from decisionnet.model.parameters.distributions import names_a_distribution
from decisionnet.model.parameters.formula import Token, tokens_of, with_tokens_replaced

_EQUALITIES = ("==", "!=", "=", "<>")
_OPERANDS = ("name", "text", "number")


class _Comparison(NamedTuple):
    """A name, and the words that it is compared with."""

    subject: Token
    others: Sequence[Token]


def _bare(token: Token) -> str:
    return token.word[1:-1] if token.kind == "text" else token.word.replace("`", "")


def _is_one_name(text: str) -> bool:
    return [token[:2] for token in tokens_of(text)] == [("name", text)]


def with_names_respelt(text: str, respelt: Callable[[str], str]) -> str:
    """Return a formula or a distribution with its names changed, but no function or keyword.

    >>> with_names_respelt("normal(sd, sd=sd@-1)", lambda name: name.replace("sd", "a-b"))
    'normal(`a-b`, sd=`a-b`@-1)'
    """
    if not may_be_formula(text):
        return text
    if respelt(text) != text and "(" not in text:
        return _as_a_name(respelt(text))
    tokens = tokens_of(text)
    not_after_a_name = ("(", "=") if names_a_distribution(text) else ("(",)
    words = {}
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        is_a_name = token.kind == "name" and not (following and following.word in not_after_a_name)
        if is_a_name and (new := respelt(_bare(token))) != _bare(token):
            words[token] = _as_a_name(new)
    return with_tokens_replaced(text, words)


def _as_a_name(reference: str) -> str:
    if _is_one_name(reference):
        return reference
    name, at, lag = reference.partition("@")
    return f"`{name}`{at}{lag}"


def _comparisons(tokens: Sequence[Token]) -> Iterator[_Comparison]:
    for place, token in enumerate(tokens[1:-1], 1):
        before = tokens[place - 1]
        after = tokens[place + 1]
        if token.word in _EQUALITIES:
            yield _Comparison(before, [after])
            yield _Comparison(after, [before])
        elif token.word == "in":
            closing = [at for at in range(place, len(tokens)) if tokens[at].word in (")", "]")]
            listed = tokens[place + 2 : min(closing, default=None)]
            subject = tokens[place - 2] if before.word == "not" else before
            yield _Comparison(subject, [each for each in listed if each.kind in _OPERANDS])


def with_state_respelt(
    text: str, is_the_node: Callable[[str], bool], old: str, new: str, *, picks_one: bool
) -> str:
    """Return a formula with a state renamed where it is compared with its node.

    A formula that ``picks_one`` of the node's states also has it outside any comparison.

    >>> with_state_respelt("a == yes and b == yes", "a".__eq__, "yes", "1 off", picks_one=False)
    'a == "1 off" and b == yes'
    """
    if old not in text:
        return text
    tokens = tokens_of(text)
    comparisons = [each for each in _comparisons(tokens) if each.subject.kind == "name"]
    places = [t for each in comparisons if is_the_node(_bare(each.subject)) for t in each.others]
    if picks_one:
        compared = {token for each in comparisons for token in each.others}
        places += [token for token in tokens if token.kind != "number" and token not in compared]
    quoted = f"'{new}'" if '"' in new else f'"{new}"'
    is_plain = _is_one_name(new)
    words = {
        token: new if is_plain and token.kind == "name" else quoted
        for token in places
        if _bare(token) == old
    }
    return with_tokens_replaced(text, words)


def depends_on_spelling(
    text: str, is_the_node: Callable[[str], bool], states: Collection[str]
) -> bool:
    """Return whether a formula uses a node in any way but to compare it with one of its states.

    >>> [depends_on_spelling(each, "a".__eq__, ["x"]) for each in ("a == x", "a == b", "2 * a")]
    [False, True, True]
    """
    if not may_be_formula(text):
        return False
    tokens = tokens_of(text)
    harmless = {
        each.subject
        for each in _comparisons(tokens)
        if all(_bare(other) in states for other in each.others)
    }
    harmless.update(
        t for t, call in zip(tokens[2:], tokens, strict=False) if call.word == "time_in"
    )
    return any(t.kind == "name" and t not in harmless and is_the_node(_bare(t)) for t in tokens)
