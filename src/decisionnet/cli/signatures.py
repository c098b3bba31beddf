"""A command is a function, and its annotated parameters are its arguments and options."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import click


class Option:
    """Without ``names``, the parameter's own is used. ``least`` bounds a whole number."""

    def __init__(
        self, *names: str, help: str, metavar: str | None = None, least: int | None = None
    ) -> None:
        self.names, self.help, self.metavar, self.least = names, help, metavar, least

    def declared(self, name: str, kind: Any, default: Any) -> click.Parameter:
        many, required = get_origin(kind) is list, default is inspect.Parameter.empty
        return click.Option(
            [*(self.names or [f"--{name.replace('_', '-')}"]), name],
            type=_typed(str if many else kind)
            if self.least is None
            else click.IntRange(self.least),
            multiple=many,
            is_flag=kind is bool,
            required=required,
            show_default=kind is not bool,
            metavar=self.metavar,
            help=self.help,
            **({} if required or many else {"default": default}),
        )


class Argument(Option):
    def declared(self, name: str, kind: Any, default: Any) -> click.Parameter:
        required = default is inspect.Parameter.empty
        return click.Argument([name], required, type=_typed(kind), metavar=self.metavar)


def _typed(kind: Any) -> Any:
    return click.Path(path_type=Path, readable=False) if kind is Path else kind


def as_command(work: Callable[..., None], group: Any, epilog: str) -> click.Command:
    """A first parameter of the named tuple ``group`` stands for all of its fields."""
    fields = _fields(work)
    shared = _fields(fields[0][1]) if fields[0][1] is group else []
    if shared:
        fields = [shared[0], *fields[1:], *shared[1:]]

    def run(**given: Any) -> None:
        given = {name: _listed(value) for name, value in given.items()}
        first = [group(*[given.pop(name) for name, *_ in shared])] if shared else []
        work(*first, **given)

    parameters, arguments = [], []
    for name, hint, default in fields:
        kind, described = get_args(hint)
        kind = get_args(kind)[0] if isinstance(kind, UnionType) else kind
        parameters.append(described.declared(name, kind, default))
        if isinstance(described, Argument):
            arguments.append(f"  {described.metavar:<8}  {described.help}")
    text = "\n".join([f"{inspect.getdoc(work)}\n\n\b\nArguments:", *arguments])
    return click.Command(
        work.__name__,
        callback=run,
        params=parameters,
        help=text,
        short_help=text.partition(".")[0] + ".",
        epilog=epilog,
    )


def _fields(work: Callable[..., Any]) -> Sequence[tuple[str, Any, Any]]:
    hints = get_type_hints(work, include_extras=True)
    return [(p.name, hints[p.name], p.default) for p in inspect.signature(work).parameters.values()]


def _listed(value: Any) -> Any:
    return (list(value) or None) if isinstance(value, tuple) else value
