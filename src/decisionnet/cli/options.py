"""The arguments that several commands take, and how their text is read."""

from __future__ import annotations

import re
from typing import Annotated, Any

from typer import Argument, Option

from decisionnet.errors import ModelError, quote
from decisionnet.formats.files import load_with
from decisionnet.model.network import Network

Model = Annotated[
    str,
    Argument(metavar="MODEL", help="A model file, or example:NAME.", show_default=False),
]
Recall = Annotated[
    str | None,
    Option(metavar="perfect|as-drawn", help="What decisions remember. Overrides the file."),
]
Order = Annotated[
    list[str] | None,
    Option(metavar="DECISION", help="Repeat it, earliest first, where the arcs give no order."),
]
Stages = Annotated[
    str | None, Option(metavar="N|infinite", help="The number of stages. Overrides the file.")
]
Given = Annotated[
    list[str] | None,
    Option(
        metavar="NODE=STATE",
        help="A finding or a decision already taken. NODE=0.8,0.2 gives likelihoods. Repeatable.",
    ),
]
TimeLimit = Annotated[
    float | None, Option(metavar="SECONDS", help="For methods that search. Default: 60.")
]
MaxMemory = Annotated[
    str | None, Option(metavar="SIZE", help="Such as 500MB or 2GB. Default: half the machine's.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Everything = Annotated[
    bool, Option("--all", help="Show every row, those that cannot occur included.")
]

_SIZE = re.compile(r"(\d+\.?\d*(?:e\d+)?)\s*(?:([kmgt])(i?))?b?", re.IGNORECASE)


def open_model(
    path: str,
    recall: str | None,
    order: list[str] | None,
    stages: str | None,
    need_tables: bool = True,
) -> Network:
    return load_with(
        path, {"recall": recall, "order": order or None, "stages": stages}, need_tables
    )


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
