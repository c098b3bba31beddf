"""A staged model's stages written out, with its parameters still in the tables."""

from __future__ import annotations

from dataclasses import replace

from decisionnet.errors import ModelError, listing
from decisionnet.model.network import Network
from decisionnet.model.nodes import tables_of
from decisionnet.model.parameters.computed import formulas_of
from decisionnet.model.parameters.scenarios import settings_that_use, unrolled_tables
from decisionnet.model.parameters.symbolic import IN_NUMBERS, as_cells, with_formulas_kept
from decisionnet.model.staged.network import StagedNetwork

_DISCOUNTS = ("discount", "discount_rate", "duration", "stages", "stage_length")


def with_parameters_kept(net: StagedNetwork, plain: Network, stages: int | None) -> Network:
    """Return ``plain``, which is the model written out at its base values, with formulas."""
    parameters = net.parameters
    multiplied_in = {n for n in parameters if set(settings_that_use(net, [n])) & set(_DISCOUNTS)}
    in_tables = {
        n for node in net for t in tables_of(node) if (f := formulas_of(t)) for n in f.names
    }
    if lost := [n for n in sorted(multiplied_in) if parameters[n].uncertain or n in in_tables]:
        raise ModelError(
            f"the discounts are multiplied in, so they cannot keep {listing(lost)}. {IN_NUMBERS}"
        )
    dropped = multiplied_in | {name for name, each in parameters.items() if each.value is None}
    kept = {
        name: entry
        for name, entry in parameters.written.items()
        if dropped.isdisjoint(parameters.behind([name]))
    }

    tables = unrolled_tables(net, stages, with_formulas_kept)
    nodes = [
        replace(plain[name], table=as_cells(table))
        for name, table in tables.items()
        if table.dtype == object
    ]
    settings = net.settings
    criteria = {
        name: {key: entry[key] for key in ("weight", "role") if key in entry}
        for name, entry in settings["criteria"].items()
    }
    return plain.replace(
        *nodes,
        parameters=kept,
        tables=net.tables,
        criteria=criteria,
        correlations=net.correlations,
        risk_tolerance=settings["risk_tolerance"],
    )
