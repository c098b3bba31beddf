"""The commands. Results go to standard output, and everything else to standard error.

Exit status: 0 answered, 2 bad input, 3 a limit left no answer.
"""

from __future__ import annotations

import io
import os
import sys
import threading
import warnings
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import decisionnet as dn
from decisionnet.analysis.ladder import RUNGS
from decisionnet.cli import options as opt
from decisionnet.cli import voi
from decisionnet.cli.as_json import print_json
from decisionnet.cli.progress import bounds_bar
from decisionnet.cli.show_hidden import show_inspections, show_ladder
from decisionnet.cli.show_policy import show_evaluation, show_solution, show_title
from decisionnet.cli.show_stages import show_simulation
from decisionnet.cli.show_structure import show_analysis
from decisionnet.cli.terminal import counted, plain, say, table
from decisionnet.formats.files import holds_policy, placed_in_policy, resolve, write_atomically
from decisionnet.limits import Budget
from decisionnet.model.findings import conditioned, read_findings
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.solvers.belief.solving import DEFAULT_GAP
from decisionnet.solvers.front import METHODS

_MOST_FAULTS = 50
_PolicyFile = Annotated[
    Path | None,
    Argument(metavar="[POLICY]", help="A saved or hand-written policy. Default: the best."),
]

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  decisionnet {line}" for line in lines)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"decisionnet {dn.__version__}")
        raise typer.Exit


@app.callback(epilog=_examples("solve example:oil", "voi example:oil", "examples oil"))
def _top(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """What to do under uncertainty, and what is worth finding out first."""


@app.command(
    epilog=_examples(
        "solve example:oil",
        "solve example:oil --given test=yes --given result=closed",
        "solve example:oil --save-policy best.yaml",
    )
)
def solve(
    model: opt.Model,
    given: opt.Given = None,
    recall: opt.Recall = None,
    order: opt.Order = None,
    stages: opt.Stages = None,
    save_policy: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Write the policy as YAML or JSON, or as a .csv or .xlsx table."
        ),
    ] = None,
    stage: Annotated[
        int | None, Option(metavar="K", help="Show this stage's rules, with their figures.")
    ] = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help=f"{', '.join(METHODS)}. Default: what suits.")
    ] = None,
    gap: Annotated[
        float,
        Option(metavar="SHARE", help="With a hidden state, stop when the bounds are this close."),
    ] = DEFAULT_GAP,
    time_limit: opt.TimeLimit = None,
    max_memory: opt.MaxMemory = None,
    everything: opt.Everything = False,
    as_json: opt.Json = False,
) -> None:
    """Find the best policy and its value."""
    net = opt.open_model(model, recall, order, stages)
    occupied = save_policy and save_policy.is_file() and save_policy.stat().st_size
    if save_policy and occupied and not holds_policy(save_policy):
        raise dn.ModelError(f"{save_policy} holds something other than a policy. Use another name.")
    with bounds_bar(time_limit) as progress:
        best = dn.solve(
            net,
            given=opt.read_given(net, given),
            time_limit=time_limit,
            max_memory=opt.read_size(max_memory),
            method=method,
            gap=gap,
            progress=progress,
        )
    shown = best if stage is None else replace(best, policy=_one_stage(net, best.policy, stage))
    # Each is done even if the other fails, as printing does when its reader stops early.
    try:
        if save_policy:
            dn.save(best.policy, save_policy)
    finally:
        print_json(shown, everything) if as_json else show_solution(net, shown, everything)


def _one_stage(net: dn.Network, policy: dn.Policy, stage: int) -> dn.Policy:
    if not isinstance(net, StagedNetwork) or stage < 0:
        raise dn.ModelError("--stage picks a stage, counted from 0, in a model with stages.")
    names = [f"{name}@{stage}" for name in net.decisions if name not in net.template.once]
    return dn.Policy({name: policy[name] for name in names if net.stage_of(name) is not None})


app.command(epilog=_examples(*voi.EXAMPLES))(voi.voi)


@app.command(epilog=_examples("evaluate example:oil mine.yaml", "evaluate example:machine"))
def evaluate(
    model: opt.Model,
    policy: _PolicyFile = None,
    given: opt.Given = None,
    recall: opt.Recall = None,
    order: opt.Order = None,
    stages: opt.Stages = None,
    max_memory: opt.MaxMemory = None,
    everything: opt.Everything = False,
    as_json: opt.Json = False,
) -> None:
    """Work out what any policy earns, and where."""
    net = opt.open_model(model, recall, order, stages)
    findings, memory = opt.read_given(net, given) if given else None, opt.read_size(max_memory)
    rules = _policy_or_best(net, policy, findings, memory)
    # Faults in the findings come first, so that the rest can be blamed on the policy's file.
    if not net.stages:
        conditioned(net, read_findings(net, findings), Budget(memory))
    with placed_in_policy(policy) if policy else nullcontext():
        result = dn.evaluate(net, rules, given=findings, max_memory=memory)
    if as_json:
        keys = ("value", "recall", "given", "shares", "totals", "probabilities", "policy")
        print_json({key: getattr(result, key) for key in keys}, everything)
    else:
        show_evaluation(net, result, everything)


def _policy_or_best(
    net: dn.Network, path: Path | None, given: Any, memory: float | None
) -> dn.Policy:
    return (
        dn.load_policy(path, net) if path else dn.solve(net, given=given, max_memory=memory).policy
    )


@app.command(
    epilog=_examples("simulate example:oil --show 3", "simulate example:toymaker --seed 7")
)
def simulate(
    model: opt.Model,
    policy: _PolicyFile = None,
    runs: Annotated[int, Option(metavar="N", help="How many histories.")] = 1000,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same runs.")] = 0,
    show: Annotated[int, Option(metavar="N", help="How many of them to print.")] = 1,
    until: Annotated[
        int | None, Option(metavar="N", help="Stop after N stages. Needed if there is no end.")
    ] = None,
    given: opt.Given = None,
    recall: opt.Recall = None,
    order: opt.Order = None,
    stages: opt.Stages = None,
    max_memory: opt.MaxMemory = None,
    as_json: opt.Json = False,
) -> None:
    """Draw histories at random under a policy."""
    net = opt.open_model(model, recall, order, stages)
    if net.stages == "infinite" and until is None:
        raise dn.ModelError("the model has no end, so say when to stop with --until.")
    findings, memory = opt.read_given(net, given) if given else None, opt.read_size(max_memory)
    rules = _policy_or_best(net, policy, findings, memory)
    result = dn.simulate(
        net, rules, runs, seed=seed, stages=until, given=findings, max_memory=memory
    )
    if as_json:
        print_json(result)
    else:
        show_title(net, findings)
        show_simulation(net, result, show)


@app.command(epilog=_examples("ladder example:tiger", "ladder example:bridge --inspections"))
def ladder(
    model: opt.Model,
    method: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"Repeat for several. Default: {', '.join(RUNGS)}."),
    ] = None,
    inspections: Annotated[
        bool, Option("--inspections", help="Instead, bound what one look is worth at each stage.")
    ] = False,
    recall: opt.Recall = None,
    order: opt.Order = None,
    stages: opt.Stages = None,
    time_limit: opt.TimeLimit = None,
    max_memory: opt.MaxMemory = None,
    as_json: opt.Json = False,
) -> None:
    """Bound a model with a hidden state by simpler ones that see less, or more."""
    net, memory = opt.open_model(model, recall, order, stages), opt.read_size(max_memory)
    if inspections and method:
        raise dn.ModelError("--inspections takes no --method.")
    if inspections:
        bounds = dn.inspection_bounds(net, time_limit=time_limit, max_memory=memory)
        return print_json(bounds) if as_json else show_inspections(net, bounds)
    rungs = dn.ladder(net, method or RUNGS, time_limit=time_limit, max_memory=memory)
    return print_json(rungs) if as_json else show_ladder(net, rungs)


@app.command(epilog=_examples("check example:oil", "check example:agents"))
def check(
    model: opt.Model,
    recall: opt.Recall = None,
    order: opt.Order = None,
    stages: opt.Stages = None,
    max_memory: opt.MaxMemory = None,
    everything: Annotated[bool, Option("--all", help="Do not cut long lists short.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Validate a model, and explain its structure and what solving it will cost."""
    net = opt.open_model(model, recall, order, stages, need_tables=False)
    analysis = dn.analyze(net, max_memory=opt.read_size(max_memory))
    return print_json(analysis) if as_json else show_analysis(net, analysis, everything)


@app.command(epilog=_examples("convert example:oil oil.json"))
def convert(
    model: opt.Model,
    out: Annotated[Path, Argument(metavar="OUT", help="Its ending picks the format.")],
    unroll: Annotated[bool, Option("--unroll", help="With every stage written out.")] = False,
    canonical: Annotated[
        bool, Option("--canonical", help="In canonical form: no decision influences a chance.")
    ] = False,
    recall: opt.Recall = None,
    order: opt.Order = None,
    stages: opt.Stages = None,
    as_json: opt.Json = False,
) -> None:
    """Write a model in another format."""
    net = opt.open_model(model, recall, order, stages, need_tables=False)
    if out.exists() and (out.samefile(resolve(model)) or holds_policy(out)):
        raise dn.ModelError(f"{out} holds the model itself or a policy. Use another name.")
    lost = _save(dn.canonical_form(net) if canonical else net.unroll() if unroll else net, out)
    left = [*net.notes, *["The file's findings are left out."] * bool(net.stored_findings)]
    _report_written(out, as_json, *left, *lost)


@app.command(epilog=_examples("examples", "examples oil", "examples oil mine.yaml"))
def examples(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="The one to copy out.")] = None,
    out: Annotated[Path | None, Argument(metavar="[OUT]", help="Default: NAME.yaml.")] = None,
    as_json: opt.Json = False,
) -> None:
    """List the bundled examples, or copy one out to edit."""
    if name is None:
        about = {
            each: path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
            for each, path in dn.examples().items()
        }
        return print_json(about) if as_json else table(["example", "about"], about.items())
    source = resolve(f"example:{name.removeprefix('example:')}")
    target = out / source.name if out and out.is_dir() else out or Path(source.name)
    if target.exists():
        raise dn.ModelError(f"{target} is already there. Give another name after the example's.")
    if target.suffix.lower() in (".yaml", ".yml"):
        write_atomically(target, source.read_bytes())
    else:
        return _report_written(target, as_json, *_save(dn.load(source), target))
    return _report_written(target, as_json)


def _save(net: dn.Network, path: Path) -> list[str]:
    """Returns what the format could not keep."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as told:
        dn.save(net, path)
    return [str(each.message) for each in told]


def _report_written(path: Path, as_json: bool, *notes: str) -> None:
    if as_json:
        print_json({"written": str(path)} | ({"notes": notes} if notes else {}))
        return
    say(f"Wrote {path}.")
    for note in notes:
        say(f"Note: {note}")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="decisionnet")
    except SystemExit as done:
        # A search that was cut short can still be running, and the answer need not wait for it.
        if threading.active_count() > 1 and not done.code:
            sys.stdout.flush()
            os._exit(0)
        raise
    except dn.ModelError as error:
        lines = [str(fault) for fault in error.faults[:_MOST_FAULTS]]
        if more := len(error.faults) - len(lines):
            lines.append(f"and {counted(more, 'more fault')}.")
        _fail(lines, 2)
    except dn.LimitError as error:
        _fail([str(error)], 3)
    except MemoryError:
        _fail(["the machine ran out of memory. Set a lower --max-memory."], 3)


def _fail(lines: list[str], status: int) -> None:
    for line in lines:
        print(f"error: {plain(line)}", file=sys.stderr)
    sys.exit(status)
