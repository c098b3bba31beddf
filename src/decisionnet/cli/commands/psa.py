"""``decisionnet psa``."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import decisionnet as dn
from decisionnet.budget import in_background
from decisionnet.cli import options as opt
from decisionnet.cli.as_json import print_json
from decisionnet.cli.progress import count_bar
from decisionnet.cli.saving import Outputs
from decisionnet.cli.workers import shared_out
from decisionnet.errors import quote
from decisionnet.formats.files import names_a_sheet, sheet_file
from decisionnet.model.pricing import has_a_pair
from decisionnet.views.text.policy import show_title
from decisionnet.views.text.uncertainty import show_uncertainty

EXAMPLES = (
    "psa example:two-unknowns --draws 100000 --seed 1",
    "psa example:two-unknowns --study benefit=10,100 --sd benefit=1",
    "psa example:hiv --group 'care A,care B,care C' --population 5000 --years 10",
    "psa example:chemotherapy --trial p1,p2=50,100,300 --of p2",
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
    "--trial",
    multiple=True,
    callback=opt.listed,
    metavar="A,B=N,N,...",
    help="The same with an arm for each parameter, and the sizes of an arm. Repeatable.",
)
@click.option("--setup-cost", metavar="AMOUNT", help="Of each study, for its net gain.")
@click.option("--cost-per-participant", metavar="AMOUNT", help="Likewise.")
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
@opt.by
@click.option("--costs", metavar="A,B,...", help="In a file of draws, each strategy's column.")
@click.option("--effects", metavar="A,B,...", help="Likewise, in the same order.")
@opt.cost_name
@opt.effect_name
@opt.given
@opt.time_limit
@opt.max_memory
@opt.workers
@opt.scheduler
@opt.save
@click.option("--save-draws", type=opt.PATH, metavar="FILE", help="Write every draw there too.")
@opt.picture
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
    trial: list[str] | None,
    setup_cost: str | None,
    cost_per_participant: str | None,
    sd: list[str] | None,
    population: float | None,
    years: int,
    population_discount: str,
    by: str | None,
    costs: str | None,
    effects: str | None,
    cost: str | None,
    effect: str | None,
    given: list[str] | None,
    time_limit: float | None,
    max_memory: str | None,
    workers: int | None,
    scheduler: str | None,
    save: Path | None,
    save_draws: Path | None,
    pictures: Sequence[str],
    everything: bool,
    as_json: bool,
) -> None:
    """Draw the uncertain parameters, and find what research on them is worth.

    \b
    Arguments:
      MODEL     A model file, example:NAME, or a spreadsheet of draws made elsewhere.

    \b
    Pictures: bars (EVPPI), studies, gain, acceptability, loss, evpi, plane.
    """
    prices = None if model.wtp is None else _listed(model.wtp, "--wtp")
    studies = _studies(study or [], trial or [], sd or [], (setup_cost, cost_per_participant))
    asked: dict[str, Any] = {
        "seed": seed,
        "of": of,
        "groups": [opt.split_list(each) for each in group or ()],
        "studies": studies,
        "population": population,
        "years": years,
        "population_discount": population_discount,
        "willingness_to_pay": prices,
        "time_limit": time_limit,
    }
    is_of_draws = names_a_sheet(model.path)
    for_a_model = [
        draws,
        by,
        cost,
        effect,
        given,
        workers,
        scheduler,
        *model._replace(wtp=None)[1:],
    ]
    if is_of_draws and (not costs or not effects or any(for_a_model)):
        raise dn.ModelError(
            "a file of draws needs --costs and --effects, and takes no option about a model."
        )
    if not is_of_draws and (costs or effects):
        raise dn.ModelError("--costs and --effects name the columns of a file of draws.")

    with opt.deadline(time_limit):
        net = None if is_of_draws else model._replace(wtp=None).open()
        outputs = Outputs(net.files if net else [sheet_file(model.path)], dn.Uncertainty, save)
        outputs.table(save_draws, "--save-draws")
        has_curves = bool(net is None or cost or effect or prices or has_a_pair(net))
        outputs.pictures(pictures, lacking=_lacking(studies, has_curves=has_curves))
        if net is None:
            result = _of_a_file(model.path, str(costs), str(effects), asked)
        else:
            with (
                shared_out(workers, scheduler, time_limit=time_limit),
                count_bar() as progress,
            ):
                result = dn.psa(
                    net,
                    draws,
                    by=by,
                    cost=cost,
                    effect=effect,
                    given=opt.read_given(net, given),
                    max_memory=opt.read_size(max_memory),
                    progress=progress,
                    **asked,
                )
        if save_draws:
            dn.save(result.columns, save_draws)
        outputs.write(result)
        if as_json:
            return print_json(result)
        if net:
            show_title(net, result.given)
        return show_uncertainty(net, result, everything)


def _of_a_file(path: str, costs: str, effects: str, asked: dict[str, Any]) -> dn.Uncertainty:
    cost_columns = opt.split_list(costs)
    effect_columns = opt.split_list(effects)
    draws = in_background(dn.load_draws, path, *cost_columns, *effect_columns)
    return dn.psa_of_draws(draws, cost_columns, effect_columns, **asked)


def _lacking(studies: list[dn.Study], *, has_curves: bool) -> dict[str, str]:
    """Return what each picture that cannot be drawn would need."""
    lacking: dict[str, str] = {}
    if not has_curves:
        kinds = ("acceptability", "loss", "evpi", "plane")
        lacking |= dict.fromkeys(kinds, "a model with a cost and an effect")
    if not studies:
        lacking["studies"] = "--study or --trial"
    if all((each.setup_cost, each.cost_per_participant) == (None, None) for each in studies):
        lacking["gain"] = "a study with --setup-cost or --cost-per-participant"
    return lacking


def _listed(text: str, option: str) -> list[str]:
    if re.search(r"\d,0\d\d", text):
        raise dn.ModelError(
            f"{option}: a comma separates entries, so leave out thousands separators."
        )
    return text.split(",")


def _studies(
    studies: list[str], trials: list[str], sds: list[str], costs: tuple[Any, Any]
) -> list[dn.Study]:
    spreads: Any = dict(opt.split_pair(text, "--sd", "NAME=SD") for text in sds)
    asked = [("--study", "NAME", text) for text in studies]
    asked += [("--trial", "A,B", text) for text in trials]
    found = []
    for option, form, text in asked:
        named, sign, sizes = text.rpartition("=")
        if not sign:
            raise dn.ModelError(f"{option} takes {form}=N,N,..., not {quote(text)}.")
        arms = opt.split_list(named) if option == "--trial" else [named.strip()]
        counts: Any = [
            int(n) if n.strip().isdecimal() and len(n) < 19 else n for n in _listed(sizes, option)
        ]
        found.append(dn.Study(arms, counts, {a: spreads[a] for a in arms if a in spreads}, *costs))
    if spreads.keys() - {arm for each in found for arm in each.of}:
        raise dn.ModelError("--sd goes with a --study or --trial of the same parameter.")
    if not found and costs != (None, None):
        raise dn.ModelError("--setup-cost and --cost-per-participant go with --study or --trial.")
    return found
