"""OpenMarkov's scales, sums, products and discounts.

The values for the ``om-`` samples are OpenMarkov's own. The rest follow from its rule that each
leaf utility is scaled and discounted by its own criterion.
"""

import pytest

import decisionnet as dn
from benchmarks.families import CORPUS

from support import SAMPLES, close


@pytest.mark.parametrize(
    ("name", "value"),
    [("sum-over-two-criteria", 59_000), ("product-with-scale", 600), ("weekly-discount", 189.2038)],
)
def test_the_total_is_openmarkovs(name, value, tmp_path):
    dn.save(dn.load(SAMPLES / f"om-{name}.pgmx"), tmp_path / "own.yaml")
    for path in (SAMPLES / f"om-{name}.pgmx", tmp_path / "own.yaml"):
        best = dn.solve(dn.load(path))
        assert (best.policy["D"].choose({}), best.value) == ("yes", close(value, 5e-5))


def test_cost_effectiveness_has_scales_of_its_own():
    net = dn.load(SAMPLES / "om-ce-scales.pgmx")
    assert dn.cost_effectiveness(net).frontier[-1].icer == close(1000)
    assert dn.solve(net).value == close(2500 * 24 - 1000)


def test_a_file_that_would_add_cost_to_effect_has_no_total():
    net = dn.load(SAMPLES / "om-ce-unit-weights.pgmx")
    with pytest.raises(dn.ModelError, match="willingness to pay"):
        dn.solve(net)
    assert [
        (s.name, s.cost, s.effect, s.status) for s in dn.cost_effectiveness(net).strategies
    ] == [
        ("no", 0, 2, "efficient"),
        ("yes", 1000, 1, "dominated"),
    ]


def diagram(folder, criteria, utilities, *, slices=None, cycle="YEAR"):
    """Load a file with a decision D of two options, and these utilities.

    A criterion is its role, its scale in the total, its scale for cost-effectiveness and its yearly
    rate. A utility is its criterion, and its two amounts or else an operation and its operands.
    """
    when = "" if slices is None else ' timeSlice="0"'
    variables = potentials = ""
    for name, (criterion, first, second) in utilities.items():
        named = f'<Criterion name="{criterion}"/>' if criterion else ""
        variables += f'<Variable name="{name}"{when} role="utility">{named}</Variable>'
        if first in ("Sum", "Product"):
            parents = "".join(f'<Variable name="{each}"{when}/>' for each in second)
            kind, values = first, ""
        else:
            parents = '<Variable name="D"/>'
            kind, values = "Table", f"<Values>{first} {second}</Values>"
        potentials += f"""<Potential type="{kind}"><UtilityVariable name="{name}"{when}/>
            <Variables>{parents}</Variables>{values}</Potential>"""

    def each(element, place, key="Value", more=""):
        return "".join(
            f'<{element} Criterion="{name}" {key}="{entry[place]}"{more}/>'
            for name, entry in criteria.items()
            if entry[place] is not None
        )

    listed = "".join(f'<Criterion name="{name}"/>' for name in criteria)
    rates = each("DiscountRate", 3, "value", ' unit="YEAR"')
    (folder / "m.pgmx").write_text(f"""<ProbModelXML formatVersion="0.2.0"><ProbNet type="MID">
        <DecisionCriteria>{listed}</DecisionCriteria><TimeUnit unit="{cycle}" Value="1"/>
        <Variables><Variable name="D" role="decision">
        <States><State name="no"/><State name="yes"/></States></Variable>{variables}</Variables>
        <Potentials>{potentials}</Potentials></ProbNet><InferenceOptions><MulticriteriaOptions>
        <Unicriterion><Scales>{each("Scale", 1)}</Scales></Unicriterion>
        <CostEffectiveness><Scales>{each("Scale", 2)}</Scales>
        <CE_Criteria>{each("CE_Criterion", 0)}</CE_Criteria></CostEffectiveness>
        </MulticriteriaOptions><TemporalOptions><Slices>{slices}</Slices>
        <DiscountRates>{rates}</DiscountRates></TemporalOptions>
        </InferenceOptions></ProbModelXML>""")
    return dn.load(folder / "m.pgmx")


def figures(net):
    strategies = dn.cost_effectiveness(net).strategies
    return {strategy.name: [strategy.cost, strategy.effect] for strategy in strategies}


def test_sums_and_products_over_time(tmp_path):
    criteria = {"money": ("Cost", -2, 3, 0.25), "life": ("Effectiveness", 50, 0.5, 0.1)}
    utilities = {
        "drug": (None, 1, 7),
        "quality": ("life", 0.5, 0.9),
        "time": ("life", 2, 3),
        "QALY": ("life", "Product", ["quality", "time"]),
        "all": ("money", "Sum", ["drug", "QALY"]),
    }
    net = diagram(tmp_path, criteria, utilities, slices=4)
    cost = sum(7 / 1.25**t for t in range(1, 5))
    effect = sum((0.9 / 1.1**t) * (3 / 1.1**t) for t in range(1, 5))
    assert dn.solve(net).value == close(-2 * cost + 50 * 50 * effect)
    assert figures(net)["yes"] == close([3 * cost, 0.5 * 0.5 * effect])
    assert dn.solve(net.with_willingness_to_pay(900)).value == close(900 * effect / 4 - 3 * cost)


def test_a_product_of_a_sum_over_two_criteria(tmp_path):
    criteria = {"cost": ("Cost", -1, 1, 0), "effect": ("Effectiveness", 10, 1, 0)}
    utilities = {
        "bill": ("cost", 1, 4),
        "health": ("effect", 2, 3),
        "net": ("cost", "Sum", ["bill", "health"]),
        "share": ("effect", 0.5, 0.5),
        "all": ("effect", "Product", ["net", "share"]),
    }
    assert dn.solve(diagram(tmp_path, criteria, utilities)).value == close((30 - 4) * 5)


def test_criteria_with_one_role_add_up_and_a_scale_of_zero_leaves_one_out(tmp_path):
    criteria = {
        "drug cost": ("Cost", 1, 1, 0),
        "lost work": ("Cost", 1, 2, 0.25),
        "gain": ("Effectiveness", 1, 1, 0),
        "years": ("Effectiveness", 1, 0, 0),
    }
    utilities = {name.upper(): (name, 1, 10**place) for place, name in enumerate(criteria)}
    net = diagram(tmp_path, criteria, utilities, slices=1)
    assert figures(net)["yes"] == close([1 + 2 * 10 / 1.25, 100])
    assert dn.solve(net.with_willingness_to_pay(3)).value == close(300 - 17)


@pytest.mark.parametrize("roles", [(None, None), ("Cost", "Cost")])
def test_roles_that_were_never_set_come_from_the_names(tmp_path, roles):
    criteria = {"Coste": (roles[0], None, None, 0), "Efectividad": (roles[1], None, None, 0)}
    net = diagram(tmp_path, criteria, {"C": ("Coste", 0, 8), "E": ("Efectividad", 1, 3)})
    assert not net.has_total
    assert dn.cost_effectiveness(net).frontier[-1].icer == close(4)


def test_costs_written_as_negative_amounts_are_added(tmp_path):
    criteria = {"cost": ("Cost", 1, 1, 0), "effect": ("Effectiveness", 10, 1, 0)}
    net = diagram(tmp_path, criteria, {"C": ("cost", 0, -8), "E": ("effect", 1, 3)})
    assert dn.solve(net).value == close(30 - 8)


@pytest.mark.parametrize(("cycle", "in_a_year"), [("MONTH", 12), ("DAY", 365), ("HOUR", 8760)])
def test_the_length_of_a_year(tmp_path, cycle, in_a_year):
    net = diagram(tmp_path, {"x": (None, 1, 1, 0.5)}, {"U": ("x", 0, 1)}, slices=9, cycle=cycle)
    assert dn.solve(net).value == close(sum(1.5 ** (-t / in_a_year) for t in range(1, 10)))


@pytest.mark.corpus
@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("pgmx/mid_chancellor.pgmx", [44663.45356, 7.99121, 50599.84338, 8.93739]),
        ("openmarkov/MID-dmhee-4.7.pgmx", [63745.21263, 7.991206646, 72557.44778, 8.934775205]),
    ],
)
def test_real_cost_effectiveness_files(name, published):
    net = dn.load(CORPUS / name)
    assert not net.has_total
    found = [figure for pair in figures(net).values() for figure in pair]
    assert found == pytest.approx(published, rel=1e-6)
