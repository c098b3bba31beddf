"""``decisionnet psa``."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import click

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.as_json import print_json
from decisionnet.cli.progress import count_bar
from decisionnet.cli.saving import check_table_output
from decisionnet.cli.workers import executor_for
from decisionnet.views.text.economics import show_uncertainty
from decisionnet.views.text.policy import show_title

EXAMPLES = (
    "psa example:two-unknowns --draws 100000 --seed 1",
    "psa example:two-unknowns --study benefit=10,100 --sd benefit=1",
    "psa example:hiv --group 'care A,care B,care C' --population 5000 --years 10",
    "psa example:hip --workers 2",
)


@click.command(epilog=opt.examples_epilog(*EXAMPLES))
@opt.model
@click.option("--draws", type=int, metavar="N", help="Default: 10000.")
@opt.seed
@click.option(
    "--of",
    multiple=True,
    callback=opt.listed,
    metavar="NAME",
    help="Only this parameter's EVPPI. Repeatable.",
)
@click.option(
    "--group",
    multiple=True,
    callback=opt.listed,
    metavar="A,B,...",
    help="Parameters learnt together. Repeatable.",
)
@click.option(
    "--study",
    multiple=True,
    callback=opt.listed,
    metavar="NAME=N,N,...",
    help="A study's sizes, for EVSI. Repeatable.",
)
@click.option(
    "--sd",
    multiple=True,
    callback=opt.listed,
    metavar="NAME=SD",
    help="Of a reading. Without it, a study counts successes. Repeatable.",
)
@click.option("--population", type=float, metavar="N", help="Decisions each year.")
@click.option(
    "--years",
    type=int,
    default=1,
    show_default=True,
    metavar="N",
    help="For how long they are taken.",
)
@click.option(
    "--population-discount",
    default="0",
    show_default=True,
    metavar="RATE",
    help="Yearly, as in 3%.",
)
@opt.cost_name
@opt.effect_name
@opt.given
@opt.time_limit
@opt.max_memory
@opt.workers
@opt.scheduler
@opt.save
@opt.long_lists
@opt.as_json
@opt.overrides
def psa(
    model: opt.Model,
    *,
    draws: int | None,
    seed: int,
    of: list[str] | None,
    group: list[str] | None,
    study: list[str] | None,
    sd: list[str] | None,
    population: float | None,
    years: int,
    population_discount: str,
    cost: str | None,
    effect: str | None,
    given: list[str] | None,
    time_limit: float | None,
    max_memory: str | None,
    workers: int | None,
    scheduler: str | None,
    save: Path | None,
    everything: bool,
    as_json: bool,
) -> None:
    """Draw the uncertain parameters, and find what research on them is worth.

    \b
    Arguments:
      MODEL     A model file, or example:NAME.
    """
    with opt.deadline(time_limit):
        net = model._replace(wtp=None).open()
        prices = None if model.wtp is None else _listed(model.wtp, "--wtp")
        if prices and not net.has_total:
            if len(prices) > 1:
                raise dn.ModelError(
                    "the model has no total, so give --wtp one amount. The curves run to "
                    "twice that."
                )
            net = net.with_willingness_to_pay(prices[0])
            prices = None
        check_table_output(save, net)
        with (
            executor_for(workers, scheduler, time_limit=time_limit) as executor,
            count_bar() as progress,
        ):
            result = dn.psa(
                net,
                draws,
                seed=seed,
                of=of,
                groups=[[name.strip() for name in each.split(",")] for each in group or ()],
                studies=_studies(study or [], sd or []),
                population=population,
                years=years,
                population_discount=population_discount,
                cost=cost,
                effect=effect,
                willingness_to_pay=prices,
                given=opt.read_given(net, given),
                time_limit=time_limit,
                max_memory=opt.read_size(max_memory),
                executor=executor,
                progress=progress,
            )
        if save:
            dn.save(result, save)
        if as_json:
            return print_json(result)
        show_title(net, result.given)
        return show_uncertainty(net, result, everything or prices is not None)


def _listed(text: str, option: str) -> list[str]:
    if re.search(r"\d,0\d\d", text):
        raise dn.ModelError(
            f"{option}: a comma separates entries, so leave out thousands separators."
        )
    return text.split(",")


def _studies(studies: list[str], sds: list[str]) -> list[dn.Study]:
    spreads: Any = dict(opt.split_pair(text, "--sd", "NAME=SD") for text in sds)
    found = []
    for name, sizes in (opt.split_pair(text, "--study", "NAME=N,N,...") for text in studies):
        counts: Any = [
            int(n) if n.strip().isdecimal() and len(n) < 19 else n
            for n in _listed(sizes, "--study")
        ]
        found.append(dn.Study(name, counts, spreads.pop(name, None)))
    if spreads:
        raise dn.ModelError("--sd goes with a --study of the same parameter.")
    return found
