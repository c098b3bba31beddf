"""Formulas: parsed into a tree of the functions listed here, and worked out on arrays.

Nothing is ever run as code. A value is an array of floats, or of text for a node's state. Truth is
1 or 0, and whatever is undefined is NaN, which the caller reports if it reaches the result.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from decisionnet.budget import import_slowly
from decisionnet.errors import quote, suggestion
from decisionnet.model.cells import CellError, may_be_formula, read_number
from decisionnet.model.parameters.survival import CUMULATIVE_HAZARDS
from decisionnet.tensor import Array

if TYPE_CHECKING:
    from decisionnet.model.parameters.lookups import LookUp

LONGEST_FORMULA = 2000
DEEPEST_FORMULA = 100
NONLINEAR = 2
DISTRIBUTION = "distribution"
"""The kind of term whose parts are a family, its keywords, and then their arguments."""
CALL = "call"
"""The kind of term whose parts are a ``function`` of the model's own, and then its arguments."""
TIME_IN = "time_in"
QUOTE_HINT = 'Inside [ ] or { }, put quotes round anything with a comma, as in "min(a, b)".'
_SAME = 1e-12
_KEYWORDS = "if|else|and|or|not|in"
_WORD = rf"(?!(?:{_KEYWORDS})\b)"
_TOKEN = re.compile(
    rf"""\s*(?:
    (?P<text>"[^"]*"|'[^']*'|\u201c[^\u201d]*\u201d)
    |(?P<name>(?:`[^`]+`|n/a\b|{_WORD}[^\W\d]\w*(?:\ +{_WORD}\w+)*(?:\[[^\[\]]+\])?)(?:@-\d+)?)
    |(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?:\s*%)?)
    |(?P<sign>\*\*|[<>=!]=|<>|[-+*/^()\[\],<>=]|(?:{_KEYWORDS})\b)
    )""",
    re.VERBOSE,
)
_COUNTER = re.compile(rf"{TIME_IN}\((.+)\)(@-\d+)?", re.DOTALL)
_LEAVES = ("number", "text", "name", "function")
_GROUPED = re.compile(r"(?<![\w.])[1-9]\d{0,2},\d{3}(?!\d)")
_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u00d7": "*", "\u2264": "<=", "\u2265": ">="})
_SPELLINGS = {"^": "**", "=": "==", "<>": "!="}
_OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.And: "and",
    ast.Or: "or",
}


class Term(NamedTuple):
    """A ``number``, ``text``, ``name`` or ``function``; or an operation with its arguments."""

    kind: str
    parts: tuple[Any, ...]

    @property
    def arguments(self) -> tuple[Term, ...]:
        return () if self.kind in _LEAVES else self.parts

    def walk(self) -> Iterator[Term]:
        yield self
        for argument in self.arguments:
            yield from argument.walk()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple({term.parts[0]: None for term in self.walk() if term.kind == "name"})

    def degree(self, degrees: Mapping[str, int]) -> int:
        """Return 0 for a constant, 1 if it is provably linear, and otherwise ``NONLINEAR``.

        ``degrees`` has the same for the names, of which the others are constants.
        """
        if self.kind == "name":
            return degrees.get(self.parts[0], 0)
        each = [argument.degree(degrees) for argument in self.arguments]
        if not any(each):
            return 0
        if self.kind == "*":
            return min(sum(each), NONLINEAR)
        is_linear = (
            self.kind in ("+", "-")
            or (self.kind == "/" and not each[1])
            or (self.kind in ("if", "npv") and not each[0])
        )
        return max(each) if is_linear else NONLINEAR

    def __call__(self, values: Mapping[str, Any]) -> Array:
        if self.kind == "name":
            return np.asarray(values[self.parts[0]])
        if not self.arguments:
            return np.asarray(self.parts[0])
        if self.kind == CALL:
            function = self.parts[0].parts[0]
            arguments = [argument(values) for argument in self.parts[1:]]
        else:
            function = operation(self.kind)
            arguments = [argument(values) for argument in self.parts]
        if self.kind not in ON_STATES:
            arguments = [as_numbers(argument) for argument in arguments]
        with np.errstate(all="ignore"):
            return np.asarray(function(*arguments))


class Formula(NamedTuple):
    text: str
    term: Term


def as_numbers(value: Array) -> Array:
    """Return the value as numbers. A state that is named by a number counts as that number."""
    if value.dtype.kind != "U":
        return value
    distinct, places = np.unique(value, return_inverse=True)
    return np.array([state_number(str(text)) for text in distinct])[places].reshape(value.shape)


def state_number(state: str) -> float:
    try:
        return read_number(state)
    except CellError:
        return np.nan


def equal(first: Array, second: Array) -> Array:
    texts = [each.dtype.kind == "U" for each in (first, second)]
    if all(texts):
        return np.asarray(first == second, dtype=float)
    one = as_numbers(first)
    other = as_numbers(second)
    same = (one == other) | (np.abs(one - other) < _SAME * np.abs(other))
    return _truth(same, *[each for each in (first, second) if each.dtype.kind != "U"])


def _truth(holds: Array, *operands: Array) -> Array:
    return np.where(reduce(np.logical_or, map(np.isnan, operands)), np.nan, holds)


def _choose(condition: Array, then: Array, otherwise: Array) -> Array:
    condition = as_numbers(condition)
    if "U" not in (then.dtype.kind, otherwise.dtype.kind):
        return _truth(np.where(condition != 0, then, otherwise), condition)
    then, otherwise = (
        each if each.dtype.kind == "U" else np.char.mod("%.15g", each) for each in (then, otherwise)
    )
    return np.where(np.isnan(condition), "", np.where(condition != 0, then, otherwise))


def _comparing(compare: Callable[[Array, Array], Array]) -> tuple[Callable[..., Array], int]:
    return lambda a, b: _truth(compare(a, b), a, b), 2


def _special() -> Any:
    return import_slowly("scipy.special")


def _positive(spread: Array) -> Array:
    return np.where(spread > 0, spread, np.nan)


def _normal_density(x: Array, mean: Array, sd: Array) -> Array:
    return np.asarray(np.exp(-(((x - mean) / sd) ** 2) / 2) / (_positive(sd) * np.sqrt(2 * np.pi)))


def _present_value(rate: Array, *amounts: Array) -> Array:
    """Return the amounts discounted as a spreadsheet's NPV does, the first by one period."""
    factor = 1 / _positive(1 + rate)
    return np.asarray(sum(amount * factor**period for period, amount in enumerate(amounts, 1)))


def _rate_to_prob(rate: Array, out: Array | None = None) -> Any:
    return np.negative(np.expm1(np.negative(rate, out=out), out=out), out=out)


ON_STATES = ("==", "if", CALL)
"""The operations that take text as it is. The others take a state's name as a number."""
_ARITHMETIC: dict[str, tuple[Callable[..., Any], int]] = {
    "==": (equal, 2),
    "+": (np.add, 2),
    "-": (np.subtract, 2),
    "*": (np.multiply, 2),
    "/": (np.divide, 2),
    "**": (np.power, 2),
    "<": _comparing(np.less),
    "<=": _comparing(np.less_equal),
    ">": _comparing(np.greater),
    ">=": _comparing(np.greater_equal),
    "not": (lambda a: _truth(a == 0, a), 1),
    "and": (lambda a, b: np.where(a == 0, 0.0, _truth(b != 0, a, b)), 2),
    "or": (lambda a, b: np.where(a == 0, _truth(b != 0, b), _truth(a != 0, a)), 2),
}
FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    "exp": (np.exp, 1),
    "log": (np.log, 1),
    "ln": (np.log, 1),
    "log10": (np.log10, 1),
    "sqrt": (np.sqrt, 1),
    "abs": (np.abs, 1),
    **{name: (getattr(np, name), 1) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": (getattr(np, f"arc{name}"), 1) for name in ("sin", "cos", "tan")},
    "floor": (np.floor, 1),
    "ceil": (np.ceil, 1),
    "round": (lambda a: np.copysign(np.floor(np.abs(a) + 0.5), a), 1),
    "mod": (np.mod, 2),
    "min": (lambda *each: reduce(np.minimum, each), 0),
    "max": (lambda *each: reduce(np.maximum, each), 0),
    "logit": (lambda p: np.log(p / (1 - p)), 1),
    "expit": (lambda x: 1 / (1 + np.exp(-x)), 1),
    "rate_to_prob": (_rate_to_prob, 1),
    "prob_to_rate": (lambda p: -np.log1p(-p), 1),
    "normal_cdf": (lambda x, mean, sd: _special().ndtr((x - mean) / _positive(sd)), 3),
    "normal_pdf": (_normal_density, 3),
    "normal_quantile": (lambda p, mean, sd: mean + _positive(sd) * _special().ndtri(p), 3),
    "gamma_cdf": (
        lambda x, a, scale: _special().gammainc(a, np.maximum(x, 0) / _positive(scale)),
        3,
    ),
    "gamma_quantile": (lambda p, a, scale: _positive(scale) * _special().gammaincinv(a, p), 3),
    "beta_cdf": (lambda x, a, b: _special().betainc(a, b, np.clip(x, 0, 1)), 3),
    "beta_quantile": (lambda p, a, b: _special().betaincinv(a, b, p), 3),
    "npv": (_present_value, 0),
    "if": (_choose, 3),
    **{
        f"{family}_cumhaz": (hazard, 1 + len(arguments))
        for family, (hazard, arguments) in CUMULATIVE_HAZARDS.items()
    },
}
"""Each with its number of arguments, where 0 means two or more."""
_OPERATIONS = FUNCTIONS | _ARITHMETIC
_CURVES = {
    f"{family}_{form}": (family, times)
    for family in CUMULATIVE_HAZARDS
    for form, times in (("survival", ("time",)), ("prob", ("start", "end")))
}


def operation(kind: str) -> Callable[..., Any]:
    return _OPERATIONS[kind][0]


def is_built_in(name: str) -> bool:
    return name.lower() in (*FUNCTIONS, *_CURVES, TIME_IN)


def counter_name(parent: str) -> str:
    """Return the name under which formulas know the time that a parent has spent in its state.

    >>> counter_name("health@-1")
    'time_in(health)@-1'
    """
    node, at, lag = parent.partition("@")
    return f"{TIME_IN}({node}){at}{lag}"


def counted_by(counter: str) -> str | None:
    """Return the parent whose time a name stands for, if it is that kind of name."""
    match = _COUNTER.fullmatch(counter)
    return match and match[1] + (match[2] or "")


@lru_cache(maxsize=4096)
def parse(text: str, tables: tuple[LookUp, ...] = ()) -> Formula:
    """Return the formula that the text stands for. It can call these look-up tables.

    >>> float(parse("2 * unit cost ^ 2 if t < 3 else 10%").term({"unit cost": 3.0, "t": 1.0}))
    18.0
    """
    if len(text) > LONGEST_FORMULA:
        raise CellError(f"a formula can have at most {LONGEST_FORMULA:,} characters.")
    if text.count("(") != text.count(")"):
        raise CellError(f"the brackets in {quote(text)} do not match. {QUOTE_HINT}")
    if re.search("min|max", text, re.IGNORECASE) and (grouped := _GROUPED.search(text)):
        raise CellError(
            f"{quote(grouped[0])} could be one number or two. Take out the comma, or put a space "
            "after it."
        )
    source, leaves = _with_placeholders(text.translate(_TYPOGRAPHY).strip().removeprefix("="))
    try:
        tree = ast.parse(source, mode="eval").body
        return Formula(text, _term(tree, leaves, {each.name: each for each in tables}, 0))
    except (SyntaxError, RecursionError, MemoryError):
        raise CellError(
            f"expected a number, found {quote(text)}, which is not a formula either."
        ) from None


def in_a_formula(name: str) -> str:
    """Return a name as a formula must spell it."""
    return name if re.fullmatch(rf"{_WORD}[^\W\d]\w*(\[\w+\])?", name) else f"`{name}`"


class Token(NamedTuple):
    """A ``text``, ``name``, ``number`` or ``sign``, and where it stands."""

    kind: str
    word: str
    start: int
    end: int


def tokens_of(text: str) -> list[Token]:
    """Return the tokens of what may be a formula. Whatever fits none is passed over."""
    return [
        Token(kind, match[kind], *match.span(kind))
        for match in _TOKEN.finditer(text[: LONGEST_FORMULA + 1])
        if (kind := match.lastgroup)
    ]


def with_names_changed(text: str, change: Callable[[str], str | None]) -> str:
    """Return the text with each name that ``change`` gives some text for replaced by that."""
    names = [token for token in tokens_of(text) if token.kind == "name"]
    changed = {token: change(token.word.replace("`", "")) for token in names}
    return with_tokens_replaced(text, {t: new for t, new in changed.items() if new is not None})


def with_tokens_replaced(text: str, words: Mapping[Token, str]) -> str:
    for token in sorted(words, key=lambda each: -each.start):
        text = text[: token.start] + words[token] + text[token.end :]
    return text


def _with_placeholders(text: str) -> tuple[str, dict[str, Term]]:
    """Python's parser sees only operators and placeholders, so names can be in any script."""
    words = list[str]()
    leaves = dict[str, Term]()
    place = 0
    while place < len(text):
        if (match := _TOKEN.match(text, place)) is None:
            raise CellError(
                f"expected a number, found {quote(text)}. Write it like 0.25, 1/4 or 25%. A "
                f"formula cannot have {quote(text[place:].lstrip()[0])} there."
            )
        kind = str(match.lastgroup)
        place = match.end()
        word = match[kind]
        after_operand = bool(words) and words[-1][0] in "_)]"
        if kind == "sign" and (word != "if" or after_operand):
            words.append(_SPELLINGS.get(word, word))
            continue
        words.append(f"_{len(leaves)}")
        if kind == "number":
            leaves[words[-1]] = Term("number", (read_number(word),))
        elif kind == "text":
            leaves[words[-1]] = Term("text", (word[1:-1],))
        else:
            leaves[words[-1]] = Term("name", (word.replace("`", ""),))
    return " ".join(words), leaves


def _term(
    part: ast.expr, leaves: Mapping[str, Term], tables: Mapping[str, LookUp], depth: int
) -> Term:
    if depth > DEEPEST_FORMULA:
        raise CellError(f"a formula can be at most {DEEPEST_FORMULA} steps deep. Name its parts.")

    def inner(each: ast.expr, steps: int = 1) -> Term:
        return _term(each, leaves, tables, depth + steps)

    match part:
        case ast.Name(id=leaf):
            return leaves[leaf]
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return Term("not", (inner(operand),))
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            factor = Term("number", (-1.0 if isinstance(sign, ast.USub) else 1.0,))
            return Term("*", (factor, inner(operand)))
        case ast.BinOp(op=operator) if type(operator) in _OPERATORS:
            return Term(_OPERATORS[type(operator)], (inner(part.left), inner(part.right)))
        case ast.BoolOp(op=joint, values=values):
            return _joined(_OPERATORS[type(joint)], [inner(each) for each in values])
        case ast.IfExp():
            return Term("if", (inner(part.test), inner(part.body), inner(part.orelse)))
        case ast.Compare(left=first, ops=signs, comparators=others):
            pairs = zip([first, *others], signs, others, strict=False)
            return _joined("and", [_comparison(inner(a), sign, b, inner) for a, sign, b in pairs])
        case ast.Call(func=ast.Name(id=leaf), args=arguments, keywords=[]):
            return _call(leaves[leaf], tuple(map(inner, arguments)), tables)
    raise SyntaxError


def _joined(kind: str, terms: list[Term]) -> Term:
    if len(terms) == 1:
        return terms[0]
    middle = len(terms) // 2
    return Term(kind, (_joined(kind, terms[:middle]), _joined(kind, terms[middle:])))


def _comparison(
    left: Term, sign: ast.cmpop, right: ast.expr, inner: Callable[[ast.expr], Term]
) -> Term:
    if type(sign) in _OPERATORS:
        return Term(_OPERATORS[type(sign)], (left, inner(right)))
    listed = [right]
    if isinstance(sign, ast.In | ast.NotIn):
        # The left side is repeated for each entry, so it must be short.
        if left.arguments:
            raise CellError("only a name can stand before 'in'.")
        listed = getattr(right, "elts", None) or listed
    same = _joined("or", [Term("==", (left, inner(each))) for each in listed])
    return same if isinstance(sign, ast.Eq | ast.In) else Term("not", (same,))


def _call(function: Term, arguments: tuple[Term, ...], tables: Mapping[str, LookUp]) -> Term:
    if function.kind != "name":
        raise CellError("write * to multiply by something in brackets.")
    if table := tables.get(function.parts[0]):
        if len(arguments) != len(table.by):
            raise CellError(f"write {table.name}({', '.join(table.by)}), with each of its keys.")
        return Term(CALL, (Term("function", (table,)), *arguments))
    name = function.parts[0].lower()
    if name == TIME_IN:
        if [each.kind for each in arguments] != ["name"]:
            raise CellError(f"{TIME_IN} takes one parent, as in {TIME_IN}(health@-1).")
        return Term("name", (counter_name(arguments[0].parts[0]),))
    if name in _CURVES:
        return _from_a_hazard(name, arguments)
    if name == "rate_to_prob" and len(arguments) == 2:
        return Term(name, (Term("*", arguments),))
    if name == "prob_to_rate" and len(arguments) == 2:
        return Term("/", (Term(name, arguments[:1]), arguments[1]))
    if name in ("count", "sum", "any", "all"):
        raise CellError(
            f"{name} goes over the nodes of a group, in a node's 'formula' or in a condition."
        )
    if name not in FUNCTIONS:
        hint = suggestion(name, [*tables, *FUNCTIONS, *_CURVES, TIME_IN])
        raise CellError(
            f"there is no function {quote(name)}. {hint} To multiply, write *. A distribution "
            "needs a parameter or a node of its own."
        )
    wanted = FUNCTIONS[name][1]
    if len(arguments) != wanted if wanted else len(arguments) < 2:
        raise CellError(f"{name} takes {wanted or '2 or more'}, not {len(arguments)} arguments.")
    return Term(name, arguments)


def _from_a_hazard(name: str, arguments: tuple[Term, ...]) -> Term:
    """Return a survival curve or a cycle's probability, in terms of the cumulative hazard."""
    family, times = _CURVES[name]
    needed = (*times, *CUMULATIVE_HAZARDS[family][1])
    if len(arguments) - len(needed) not in (0, 1):
        raise CellError(f"write {name}({', '.join(needed)}), with any hazard ratio last.")
    own = arguments[len(times) : len(needed)]
    hazards = [Term(f"{family}_cumhaz", (time, *own)) for time in arguments[: len(times)]]
    hazard = hazards[0] if len(times) == 1 else Term("-", (hazards[1], hazards[0]))
    for ratio in arguments[len(needed) :]:
        hazard = Term("*", (hazard, ratio))
    if len(times) == 2:
        return Term("rate_to_prob", (hazard,))
    return Term("exp", (Term("*", (Term("number", (-1.0,)), hazard)),))


def read_constant(written: Any, known: Callable[[str], float] | None = None) -> float:
    """Return a number, or a formula such as ``log(0.5)``.

    ``known`` gives the value of any name in it.
    """
    try:
        return read_number(written)
    except CellError:
        if not may_be_formula(written) or ((term := parse(written).term).names and not known):
            raise
    return read_number(as_numbers(term({name: known(name) for name in term.names if known})))
