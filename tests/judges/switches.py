"""Judges of switch points and of the efficient frontier, against straight lines that cross."""

import itertools
from collections import Counter
from fractions import Fraction

import numpy as np

import decisionnet as dn
from judges.awkward import huge


def switch_points(seed):
    """Options whose totals are straight lines in a parameter, and take over at awkward points."""
    rng = np.random.default_rng([seed, 6])
    count = int(rng.integers(1, 4))
    tiny = 10.0 ** -rng.uniform(1, 15, count)
    points = np.sort(np.where(rng.random(count) < 0.5, tiny, rng.uniform(0.2, 0.9, count)))
    if (points[1:] < 1.01 * points[:-1]).any():
        return Counter()
    # Each option gains on the one before by about 10 when the parameter doubles from their switch.
    slopes = np.cumsum([0, *(rng.uniform(5, 15, count) / points)[::-1]])[::-1]
    levels = np.cumsum([0, *(np.diff(slopes) * points)])
    cells = [
        f"{level!r} - {slope!r} * p"
        for level, slope in zip(levels.tolist(), slopes.tolist(), strict=True)
    ]
    options = [f"o{number}" for number in range(count + 1)]
    nodes = [
        dn.Decision("d", [*options, "ruin"]),
        dn.Value("v", ["d"], [*cells, -huge(rng) - 1e3]),
    ]
    if rng.random() < 0.5:
        nodes.append(dn.Value("constant", table=huge(rng)))
    if rng.random() < 0.3:
        nodes.append(dn.Value("rising", formula=f"{huge(rng)} * p"))
    settings = {"stages": "infinite", "discount": 0.5} if seed % 20 == 0 else {}
    net = dn.Network(nodes, parameters={"p": 0.5}, recall="perfect", **settings)
    found = dn.sweep(net, {"p": (0, 1)}, points=5)
    lines = [
        (Fraction(level), Fraction(slope)) for level, slope in zip(levels, slopes, strict=True)
    ]
    crossings = [(b[0] - a[0]) / (b[1] - a[1]) for a, b in itertools.pairwise(lines)]
    assert found.complete
    assert list(found.policies) == options
    np.testing.assert_allclose(
        [s.at for s in found.switches], np.array(crossings, float), rtol=1e-7
    )
    return Counter(models=1, exact=1)


def frontiers(seed):
    """The best strategy at any price, among few or many, beside a cost that all of them have."""
    rng = np.random.default_rng([seed, 11])
    count = 70 if seed % 50 == 0 else int(rng.integers(2, 7))
    effects = np.sort(rng.random(count))
    costs = np.round(1e6 * effects**2 + rng.normal(0, 1e5 / count**4, count))
    nodes = [
        dn.Decision("d", [f"o{number}" for number in range(count)]),
        dn.Value("bill", ["d"], costs + rng.choice([0, huge(rng)]), criterion="cost"),
        dn.Value("overheads", table=rng.choice([0, huge(rng)]), criterion="cost"),
        dn.Value("health", ["d"], effects, criterion="effect"),
    ]
    table = dn.cost_effectiveness(dn.Network(nodes, criteria={"cost": -1, "effect": 20000}))
    for price in rng.uniform(0, 2e6, 20):
        benefits = [
            Fraction(price) * Fraction(e) - int(c) for e, c in zip(effects, costs, strict=True)
        ]
        chosen = int(table.best_at(price).policy["d"].choose()[1:])
        assert benefits[chosen] == max(benefits), f"at {price} it is not the best"
    return Counter(models=1, exact=1)
