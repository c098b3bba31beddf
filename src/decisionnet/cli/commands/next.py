"""``decisionnet next``."""

from __future__ import annotations

from functools import partial

import click

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.as_json import print_json
from decisionnet.cli.dialogue import Dialogue
from decisionnet.questions.next.question import THE_REST, with_a_diagnosis, with_tests_of
from decisionnet.views.text.next_step import show_next_step

EXAMPLES = (
    "next example:pump",
    "next example:pump --given hum=yes",
    "next example:umbrella --cost weather=10 --given forecast=cloudy",
)


@click.command("next", epilog=opt.examples_epilog(*EXAMPLES))
@opt.model
@opt.given
@click.option(
    "--cost",
    multiple=True,
    callback=opt.listed,
    metavar="NODE=PRICE",
    help="Offer a test of this node, or with else=PRICE of all the others. Repeatable.",
)
@click.option(
    "--about", metavar="NODE", help="With no decision: earn 100 by naming this node's state."
)
@click.option("--ask", is_flag=True, help="Ask for each result in turn, until it is time to stop.")
@opt.base_case
@opt.time_limit
@opt.max_memory
@opt.long_lists
@opt.as_json
@opt.overrides
def next(
    model: opt.Model,
    *,
    given: list[str] | None,
    cost: list[str] | None,
    about: str | None,
    ask: bool,
    base_case: bool,
    time_limit: float | None,
    max_memory: str | None,
    everything: bool,
    as_json: bool,
) -> None:
    """Say which test to do next, or to stop and what to do then.

    \b
    Arguments:
      MODEL     A model file, or example:NAME.
    """
    if ask and as_json:
        raise dn.ModelError("--ask holds a dialogue, and does not go with --json.")
    with opt.deadline(time_limit):
        net = with_a_diagnosis(model.open(), about)
        findings = opt.read_given(net, given)
        prices = opt.read_prices(net, cost, also=[THE_REST]) if cost else None
        net = with_tests_of(net, prices, findings)
        memory = opt.read_size(max_memory)
        advise = partial(
            dn.next_step, net, time_limit=time_limit, max_memory=memory, base_case=base_case
        )
        step = advise(findings)
        if as_json:
            print_json(step, everything=everything)
        elif not ask:
            show_next_step(step, everything=everything)
    if ask:
        # Each answer is a question of its own, with its own time limit.
        Dialogue(advise, findings, step, everything=everything).hold()
