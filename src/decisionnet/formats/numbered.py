"""The research formats whose nodes have only numbers: UAI influence diagrams, and .limid.

Chance nodes are named ``c0``, decisions ``d1`` and values ``u0``, by their numbers in the file.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import AbstractContextManager

from decisionnet.errors import Fault, ModelError, quote
from decisionnet.formats.drafts import AGRUM_ORDER, Draft, Drafts
from decisionnet.formats.source import Source
from decisionnet.formats.tokens import BLOCK_COMMENT, Tokens
from decisionnet.model.nodes import Chance, Decision, Value

Beside = Callable[[str], AbstractContextManager[str]]
"""Opens the file with the same stem and this ending. Faults raised inside carry its name."""

# Only pyAgrum names each scope in a comment after it.
_AGRUM_SCOPE = re.compile(r"^\d+(?: +\d+){3,}+ +#", re.MULTILINE)


def _tokens(text: str) -> Tokens:
    return Tokens(text, rf"#[^\n]*|{BLOCK_COMMENT}", r"[^\s;]+")


class _Numbered:
    def __init__(self, tokens: Tokens, states: list[list[str]], kinds: str) -> None:
        self.tokens = tokens
        self.drafts = Drafts()
        self.values = 0
        self.names = [f"{kind}{number}" for number, kind in enumerate(kinds)]
        for name, each in zip(self.names, states, strict=True):
            self.drafts.declare(
                name, Draft(Decision if name[0] == "d" else Chance, each, tokens.line)
            )

    def variable(self, tokens: Tokens) -> str:
        return self.names[tokens.count("a variable's number", len(self.names) - 1)]

    def scope(self) -> list[str]:
        return [self.variable(self.tokens) for _ in range(self.tokens.count("a scope's length"))]

    def function(self, kind: str, scope: list[str]) -> str:
        """Unless it is a utility, the scope's last variable is the function's own."""
        if kind == "u":
            scope = [*scope, f"u{self.values}"]
            self.values = self.values + 1
            self.drafts.declare(scope[-1], Draft(Value, (), self.tokens.line))
        elif not scope or scope[-1][0] != kind.replace("p", "c"):
            raise self.tokens.fault(
                f"this scope must end with a {'decision' if kind == 'd' else 'chance variable'}."
            )
        self.drafts.define(scope[-1], scope[:-1], None, self.tokens.line)
        return scope[-1]

    def read_tables(self, names: list[str]) -> None:
        for name in names:
            size = self.tokens.count("a table's length")
            draft = self.drafts[name]
            draft.words = self.tokens.several(size, f"the table of {name}")
            draft.table_line = self.tokens.line
        self.tokens.require_end()

    def inform(self, blocks: list[list[str]], remembers: bool) -> Source:
        """Each decision sees what comes before it in time: all of it, or only the last block."""
        order = []
        unseen = list[str]()
        previous = list[str]()
        for block in blocks:
            for name in block:
                if name[0] == "d":
                    draft = self.drafts[name]
                    draft.given = list(
                        dict.fromkeys([*draft.given, *(unseen if remembers else previous)])
                    )
                    order.append(name)
                unseen = [] if name[0] == "d" else unseen
                if name[0] == "c":
                    unseen.append(name)
            previous = block
        return self.drafts.source(
            recall="perfect" if remembers else "as-drawn", order=order if remembers else ()
        )


def _letters(tokens: Tokens, count: int, *allowed: str) -> str:
    return "".join(tokens.expect(*allowed, *map(str.upper, allowed)).lower() for _ in range(count))


def read_uai(text: str, beside: Beside) -> Source:
    tokens = _tokens(text)
    if (header := tokens.expect("ID", "LIMID", "BAYES", "MARKOV")) == "MARKOV":
        raise tokens.fault("a Markov network has no arcs or decisions, and cannot be read.")
    states = [tokens.numbered_states() for _ in range(tokens.count("the number of variables"))]
    if header == "BAYES":
        model = _Numbered(tokens, states, "c" * len(states))
        model.read_tables(
            [
                model.function("p", model.scope())
                for _ in range(tokens.count("the number of functions"))
            ]
        )
        for name, draft in model.drafts.items() if _AGRUM_SCOPE.search(text) else ():
            if draft.given[1:]:
                raise ModelError(Fault(AGRUM_ORDER, name, line=draft.table_line))
        return model.drafts.source()
    if tokens.peek().lower() in ("c", "d"):
        model = _Numbered(tokens, states, _letters(tokens, len(states), "c", "d"))
        blocks = [[model.variable(tokens)] for _ in states] if header == "ID" else []
        _require_each_once(tokens, model, blocks or [model.names])
        count = tokens.count("the number of functions")
        model.read_tables(
            [
                model.function(_letters(tokens, 1, "p", "d", "u"), model.scope())
                for _ in range(count)
            ]
        )
        return model.inform(blocks, header == "ID")

    count = tokens.count("the number of functions")
    with beside(".id") as listed:
        ids = _tokens(listed)
        ids.expect(str(len(states)))
        model = _Numbered(tokens, states, _letters(ids, len(states), "c", "d"))
        ids.expect(str(count))
        kinds = _letters(ids, count, "p", "u")
    model.read_tables([model.function(kind, model.scope()) for kind in kinds])
    with beside(".pvo") as listed:
        order = _tokens(listed)
        order.expect(str(len(states)))
        order.expect(";")
        blocks = [[] for _ in range(order.count("the number of blocks"))]
        order.expect(";")
        for block in reversed(blocks):
            while not order.skip(";"):
                block.append(model.variable(order))
        _require_each_once(order, model, blocks)
    return model.inform(blocks, header == "ID")


def _require_each_once(tokens: Tokens, model: _Numbered, blocks: list[list[str]]) -> None:
    if sorted(name for block in blocks for name in block) != sorted(model.names):
        raise tokens.fault("the order must list each variable once.")


def read_limid(text: str) -> Source:
    """Two dialects share the header word. The one that uses up the file exactly is meant."""
    tokens = _tokens(text)
    readings = []
    failures = []
    for dialect in (_maua, _lee):
        tokens.restart()
        tokens.expect("LIMID")
        try:
            readings.append(dialect(tokens).drafts.source(recall="as-drawn"))
        except ModelError as error:
            failures.append((tokens.at, error))
    if not readings:
        raise max(failures, key=lambda failure: failure[0])[1]
    if len(sound := [reading for reading in readings if not reading.faults]) > 1:
        raise tokens.fault(
            f"the file fits both dialects of {quote('.limid')}, which differ in meaning."
        )
    return (sound or readings)[0]


def _maua(tokens: Tokens) -> _Numbered:
    chance, decisions, values = (tokens.count("a number of nodes") for _ in range(3))
    model = _Numbered(
        tokens,
        [tokens.numbered_states() for _ in range(chance + decisions)],
        "c" * chance + "d" * decisions,
    )
    # The first parent varies fastest.
    tabled = [model.function(name[0], [*model.scope()[::-1], name]) for name in model.names][
        :chance
    ]
    model.read_tables(tabled + [model.function("u", model.scope()[::-1]) for _ in range(values)])
    return model


def _lee(tokens: Tokens) -> _Numbered:
    states = [tokens.numbered_states() for _ in range(tokens.count("the number of variables"))]
    chance, decisions, values = (tokens.count("a number of nodes") for _ in range(3))
    start = tokens.at
    kinds = ["c"] * len(states)
    # Which variables are decisions shows only in the scopes.
    for function in range(chance + decisions):
        scope = [
            tokens.count("a variable's number", len(states) - 1)
            for _ in range(tokens.count("a scope's length"))
        ]
        if function >= chance and scope:
            kinds[scope[-1]] = "d"
    tokens.at = start
    model = _Numbered(tokens, states, "".join(kinds))
    names = [
        model.function(kind, model.scope())
        for kind in "p" * chance + "d" * decisions + "u" * values
    ]
    model.read_tables([name for name in names if name[0] != "d"])
    return model
