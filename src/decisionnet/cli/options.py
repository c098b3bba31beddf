"""The arguments that several commands take, and how their text is read."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from decisionnet.cli.signatures import Argument, Option
from decisionnet.errors import ModelError, quote
from decisionnet.formats.files import load_policy, load_with
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.solvers.front import best_policy

PolicyFile = Annotated[
    Path | None,
    Argument(metavar="[POLICY]", help="A saved or hand-written policy. Default: the best."),
]
Seed = Annotated[int, Option(metavar="N", least=0, help="The same seed gives the same numbers.")]
Workers = Annotated[int | None, Option(metavar="N", least=1, help="Processes on this machine.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Of a Dask cluster to run on.")]
Save = Annotated[
    Path | None, Option(metavar="FILE", help="Write the figures to a .csv or .xlsx file.")
]
Force = Annotated[bool, Option("--force", help="Replace a file that is already there.")]
LongLists = Annotated[bool, Option("--all", help="Do not cut long lists short.")]
CostName = Annotated[str | None, Option(metavar="CRITERION", help="If the weights do not tell.")]
Given = Annotated[
    list[str] | None,
    Option(
        metavar="NODE=STATE",
        help="A finding or a decision already taken. NODE=0.8,0.2 gives likelihoods. Repeatable.",
    ),
]
TimeLimit = Annotated[
    float | None, Option(metavar="SECONDS", help="A search then stops, with bounds. Default: 60.")
]
MaxMemory = Annotated[
    str | None, Option(metavar="SIZE", help="Such as 500MB or 2GB. Default: half the machine's.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Everything = Annotated[
    bool, Option("--all", help="Show every row, those that cannot occur included.")
]

_SIZE = re.compile(r"(\d+\.?\d*(?:e\d+)?)\s*(?:([kmgt])(i?))?b?", re.IGNORECASE)


class Model(NamedTuple):
    """The model that a command names, and the options that override its file."""

    path: Annotated[str, Argument(metavar="MODEL", help="A model file, or example:NAME.")]
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A parameter's new value. Repeatable."),
    ] = None
    recall: Annotated[
        str | None,
        Option(metavar="perfect|as-drawn", help="What decisions remember. Overrides the file."),
    ] = None
    order: Annotated[
        list[str] | None,
        Option(metavar="DECISION", help="Repeat it, earliest first, where the arcs give no order."),
    ] = None
    stages: Annotated[
        str | None, Option(metavar="N|infinite", help="The number of stages. Overrides the file.")
    ] = None
    risk_tolerance: Annotated[
        str | None, Option(metavar="AMOUNT|neutral", help="Exponential utility of the total.")
    ] = None
    utility: Annotated[
        str | None, Option(metavar="FORMULA", help="Any utility, such as 'sqrt(total + 100)'.")
    ] = None
    wtp: Annotated[
        str | None,
        Option(
            metavar="AMOUNT",
            help="Willingness to pay for a unit of effect. In psa, A,B,... for the curves.",
        ),
    ] = None

    @property
    def stem(self) -> str:
        """The name from which the default names of its pages and pictures are made."""
        return Path(self.path.removeprefix("example:")).stem

    def open(self, need_tables: bool = True) -> Network:
        stated = {"recall": self.recall, "order": self.order or None, "stages": self.stages}
        overrides: dict[str, Any] = {key: each for key, each in stated.items() if each is not None}
        if (self.risk_tolerance, self.utility) != (None, None):
            overrides |= {"risk_tolerance": self.risk_tolerance, "utility": self.utility}
        changes = dict(split_pair(text, "--set", "NAME=VALUE") for text in self.changes or ())
        if len(changes) < len(self.changes or ()):
            raise ModelError("--set gives a parameter two values.")
        net = load_with(self.path, overrides, changes, need_tables)
        return net if self.wtp is None else net.with_willingness_to_pay(self.wtp)


def policy_or_best(
    net: Network, path: Path | None, given: Any, seconds: float | None, memory: float | None
) -> Policy:
    return load_policy(path, net) if path else best_policy(net, given, seconds, memory)


def split_pair(text: str, option: str, form: str) -> tuple[str, str]:
    name, sign, rest = text.partition("=")
    if not sign:
        raise ModelError(f"{option} takes {form}, not {quote(text)}.")
    return name.strip(), rest.strip()


def read_size(text: str | None) -> float | None:
    if text is None:
        return None
    if (match := _SIZE.fullmatch(text.strip())) is None:
        raise ModelError(f"--max-memory takes a size such as 500MB or 2GB, not {quote(text)}.")
    count, prefix, binary = match.groups()
    power = " kmgt".index((prefix or " ").lower())
    return float(count) * float(1024 if binary else 1000) ** power


def split_setting(net: Network, text: str, option: str, form: str) -> tuple[str, str]:
    """Split NODE=REST at the equals sign that ends a node's name, since names may hold one."""
    splits = [(text[:at].strip(), text[at + 1 :]) for at, char in enumerate(text) if char == "="]
    if not splits:
        raise ModelError(f"{option} takes {form}, not {quote(text)}.")
    name, rest = next((split for split in splits if split[0] in net), splits[0])
    net[name]
    return name, rest.strip()


def read_given(net: Network, texts: list[str] | None) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for text in texts or ():
        if text == "stored":
            if not net.stored_findings:
                raise ModelError(
                    "--given stored applies the findings saved in the file, and it has none."
                )
            given = {**net.stored_findings, **given}
            continue
        name, state = split_setting(net, text, "--given", "NODE=STATE")
        is_state = state in getattr(net[name], "states", ()) or "," not in state
        finding = state if is_state else state.strip("[]()").split(",")
        if given.setdefault(name, finding) != finding:
            raise ModelError(f"--given says two different things about {quote(name)}.")
    return given
