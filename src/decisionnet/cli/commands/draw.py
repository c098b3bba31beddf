"""``decisionnet draw``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.as_json import print_json
from decisionnet.cli.progress import showing_progress
from decisionnet.cli.saving import check_output, report_written, told, unused_default
from decisionnet.questions.decision_tree import MOST_ENDS
from decisionnet.views.pictures.graphs import MOST_NODES
from decisionnet.views.status_line import make_way

EXAMPLES = (
    "draw example:oil -o oil.svg",
    "draw example:oil-and-gas --removable --tails -o structure.png",
    "draw example:oil --policy -o policy.svg",
    "draw example:oil --tree -o tree.svg",
    "draw example:pig --format mermaid",
)
_MOST_ENDS_OF_ALL = 400


@click.command(epilog=opt.examples_epilog(*EXAMPLES))
@opt.model
@click.option(
    "--out",
    "-o",
    "--plot",
    type=opt.PATH,
    metavar="FILE",
    help="Ends with .svg, .png, .dot or .mmd. Default: NAME.svg.",
)
@click.option("--format", "form", metavar="dot|mermaid", help="Print it as text instead.")
@click.option("--removable", is_flag=True, help="Mark the arcs that cannot matter.")
@click.option("--tails", is_flag=True, help="Mark each decision's tail.")
@click.option(
    "--tail",
    multiple=True,
    callback=opt.listed,
    metavar="DECISION",
    help="Only this one's. Repeatable.",
)
@click.option("--policy", is_flag=True, help="Draw the best policy, as a tree.")
@click.option("--tree", is_flag=True, help="Draw the whole decision tree, rolled back.")
@opt.given
@click.option("--all", "everything", is_flag=True, help="Every node, or much more of a tree.")
@opt.as_json
@opt.overrides
@showing_progress()
def draw(
    model: opt.Model,
    *,
    out: Path | None,
    form: str | None,
    removable: bool,
    tails: bool,
    tail: list[str] | None,
    policy: bool,
    tree: bool,
    given: list[str] | None,
    everything: bool,
    as_json: bool,
) -> None:
    """Draw the network, its best policy, or its decision tree.

    \b
    Arguments:
      MODEL     A model file, or example:NAME.
    """
    if form not in (None, "dot", "mermaid") or (form and out):
        raise dn.ModelError("--format is dot or mermaid, and prints in place of -o.")
    if policy and (removable or tails or tail or everything):
        raise dn.ModelError("--policy does not go with the options for drawing the network.")
    if tree and (removable or tails or tail or policy):
        raise dn.ModelError("--tree does not go with --policy, or the options for the network.")
    if given and not (policy or tree):
        raise dn.ModelError("--given goes with --policy or --tree.")
    net = model.open(need_tables=policy or tree)
    findings = opt.read_given(net, given)
    if not form:
        default = f"{model.stem}{'-policy' if policy else '-tree' if tree else ''}.svg"
        out = out or unused_default(Path(default), naming="with -o")
        check_output(out, net)
    as_text = out is None or out.suffix.lower() not in (".svg", ".png")
    options: Any = {
        "removable": removable,
        "tails": tail or tails,
        "most": None if everything or as_text else MOST_NODES,
    }
    if tree:
        most = _MOST_ENDS_OF_ALL if everything else MOST_ENDS
        picture = dn.decision_tree(net, given=findings, most=most).draw()
    elif policy:
        picture = dn.solve(net, given=findings).draw()
    else:
        picture = net.draw(**options)
    if form and as_json:
        print_json({form: getattr(picture, form)()})
    elif form:
        text = getattr(picture, form)()
        make_way()
        print(text, end="")
    elif out:
        report_written(out, as_json, *told(picture.save, out))
