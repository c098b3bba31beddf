"""Which criteria are the cost and the effect, and the willingness to pay that links them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from decisionnet.errors import ModelError, listing, quote, suggestion
from decisionnet.model.cells import CellError, read_number
from decisionnet.model.criteria import COST, EFFECT, Criteria
from decisionnet.model.parameters.collection import Values
from decisionnet.model.parameters.settings import setting_value

if TYPE_CHECKING:
    from decisionnet.model.network import Network


class Pair(NamedTuple):
    """The criteria that add up to the cost and to the effect.

    The signs make the cost what is spent, and the effect what is gained.
    """

    costs: tuple[str, ...]
    effects: tuple[str, ...]
    cost_sign: int = 1
    effect_sign: int = 1
    willingness_to_pay: float | None = None

    def cost_of(self, totals: Mapping[str, Any]) -> Any:
        """Return the cost, from each criterion's total as a number or an array."""
        return self.cost_sign * sum(totals[name] for name in self.costs) + 0.0

    def effect_of(self, totals: Mapping[str, Any]) -> Any:
        return self.effect_sign * sum(totals[name] for name in self.effects) + 0.0


def read_pair(net: Network, cost: str | None = None, effect: str | None = None) -> Pair:
    """Return the pair that is named here, or else the one that the roles or the weights show."""
    if len(net.criteria) < 2:
        raise ModelError(
            "cost-effectiveness needs two criteria. Give each value node a 'criterion', and write "
            "criteria: {cost: {weight: -1}, effect: {weight: 20000}}."
        )
    for name in (cost, effect):
        if name is not None and name not in net.criteria:
            hint = suggestion(str(name), list(net.criteria))
            raise ModelError(f"there is no criterion {quote(name)}. {hint}")
    gains = {name: net.sign * (entry["weight"] or 0) for name, entry in net.criteria.items()}

    others = [name for name in gains if name != effect]
    costs = (cost,) if cost else _with_role(net.criteria, others, COST)
    costs = costs or _first_single(
        others,
        [name for name in others if "cost" in name.casefold()],
        [name for name in others if gains[name] < 0],
    )
    others = [name for name in gains if name not in costs]
    effects = (effect,) if effect else _with_role(net.criteria, others, EFFECT)
    effects = effects or _first_single(others, [name for name in others if gains[name] > 0])
    if not costs or not effects or costs == effects:
        raise ModelError(
            f"say which of {listing(gains)} is the cost and which the effect: give each a 'role', "
            "or use --cost and --effect with cea and psa."
        )
    if not net.has_total:
        return Pair(costs, effects)

    per_cost = gains[costs[0]]
    per_effect = gains[effects[0]]
    tables = [t for name in net.values if net[name].criterion in costs for t in net[name].tables]
    # Costs that are added to the total are written as negative amounts, if they are costs at all.
    cost_sign = -1 if per_cost > 0 and all(table.max() <= 0 for table in tables) else 1
    if cost_sign * per_cost >= 0 or per_effect == 0:
        return Pair(costs, effects, cost_sign)
    effect_sign = -1 if per_effect < 0 else 1
    has_one_price = all(len({gains[name] for name in names}) == 1 for names in (costs, effects))
    price = abs(per_effect / per_cost) if has_one_price else None
    return Pair(costs, effects, cost_sign, effect_sign, price)


def has_a_pair(net: Network) -> bool:
    with suppress(ModelError):
        return read_pair(net).willingness_to_pay is not None
    return False


def _with_role(criteria: Criteria, names: Sequence[str], role: str) -> tuple[str, ...]:
    return tuple(name for name in names if criteria[name].get("role") == role)


def _first_single(*candidates: Sequence[str]) -> tuple[str, ...]:
    return next((tuple(names) for names in candidates if len(names) == 1), ())


def reweighted(net: Network, pair: Pair, *, per_cost: float, per_effect: float) -> Network:
    """Return the network that seeks the most of ``per_effect * effect - per_cost * cost``."""
    gains = dict.fromkeys(pair.costs, -per_cost * pair.cost_sign)
    gains |= dict.fromkeys(pair.effects, per_effect * pair.effect_sign)
    criteria = {
        name: {**entry, "weight": net.sign * gains.get(name, 0)}
        for name, entry in net.settings["criteria"].items()
    }
    return net.replace(criteria=criteria)


def with_a_total(net: Network, pair: Pair | None = None) -> Network:
    """Return the network, at some price if it has none. Costs and effects do not depend on it."""
    if net.has_total:
        return net
    return reweighted(net, pair or read_pair(net), per_cost=1.0, per_effect=1.0)


def price_under(net: Network, pair: Pair, changes: Values) -> Any:
    """Return the willingness to pay when some parameters change, which the weights may use."""

    def weight(name: str) -> Any:
        text = net.setting_formulas.get(("criteria", name, "weight"))
        stated = net.criteria[name]["weight"]
        return stated if text is None else setting_value(text, net.parameters, changes)

    return abs(weight(pair.effects[0]) / weight(pair.costs[0]))


def read_price(written: Any) -> float:
    try:
        price = read_number(written)
    except CellError as error:
        raise ModelError(f"the willingness to pay: {error}") from None
    if price < 0:
        raise ModelError(f"the willingness to pay must be 0 or more, not {price:g}.")
    return price
