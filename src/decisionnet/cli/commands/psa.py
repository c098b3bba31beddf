"""``decisionnet psa``."""

from __future__ import annotations

import re
from typing import Annotated, Any

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.as_json import print_json
from decisionnet.cli.progress import count_bar
from decisionnet.cli.saving import check_table_output
from decisionnet.cli.signatures import Option
from decisionnet.cli.workers import executor_for
from decisionnet.views.text.economics import show_uncertainty
from decisionnet.views.text.policy import show_title

EXAMPLES = (
    "psa example:two-unknowns --draws 100000 --seed 1",
    "psa example:two-unknowns --study benefit=10,100 --sd benefit=1",
    "psa example:hiv --group 'care A,care B,care C' --population 5000 --years 10",
    "psa example:hip --workers 2",
)


def _repeated(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=f"{text} Repeatable.")


def psa(
    model: opt.Model,
    draws: Annotated[int | None, Option(metavar="N", help="Default: 10000.")] = None,
    seed: opt.Seed = 0,
    of: Annotated[list[str] | None, _repeated("NAME", "Only this parameter's EVPPI.")] = None,
    group: Annotated[list[str] | None, _repeated("A,B,...", "Parameters learnt together.")] = None,
    study: Annotated[
        list[str] | None, _repeated("NAME=N,N,...", "A study's sizes, for EVSI.")
    ] = None,
    sd: Annotated[
        list[str] | None,
        _repeated("NAME=SD", "Of a reading. Without it, a study counts successes."),
    ] = None,
    population: Annotated[float | None, Option(metavar="N", help="Decisions each year.")] = None,
    years: Annotated[int, Option(metavar="N", help="For how long they are taken.")] = 1,
    population_discount: Annotated[str, Option(metavar="RATE", help="Yearly, as in 3%.")] = "0",
    cost: opt.CostName = None,
    effect: opt.CostName = None,
    given: opt.Given = None,
    time_limit: opt.TimeLimit = None,
    max_memory: opt.MaxMemory = None,
    workers: opt.Workers = None,
    scheduler: opt.Scheduler = None,
    save: opt.Save = None,
    everything: opt.LongLists = False,
    as_json: opt.Json = False,
) -> None:
    """Draw the uncertain parameters, and find what research on them is worth."""
    net = model._replace(wtp=None).open()
    prices = None if model.wtp is None else _listed(model.wtp, "--wtp")
    if prices and not net.has_total:
        if len(prices) > 1:
            raise dn.ModelError(
                "the model has no total, so give --wtp one amount. The curves run to twice that."
            )
        net = net.with_willingness_to_pay(prices[0])
        prices = None
    check_table_output(save, net)
    with (
        executor_for(workers, scheduler, time_limit=time_limit) as executor,
        count_bar("") as progress,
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
