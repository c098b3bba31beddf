"""Other tools' expressions, and the files of their dialects. Values are worked out by hand."""

import math
import random
from contextlib import suppress
from itertools import permutations, product
from statistics import NormalDist

import numpy as np
import pytest

import decisionnet as dn
from benchmarks.families import CORPUS, manifest
from decisionnet.formats.expressions import Translator, read_expression
from decisionnet.model.parameters.formula import parse

from support import SAMPLES, close

DIALECTS = SAMPLES / "dialects"
VALUES = {
    "om-probtable.pgmx": 2,
    "om-v1.pgmx": 2,
    "om-slice-in-name.pgmx": 4.973704,
    "om-transition-half.pgmx": 4.973704,
    "om-starts-at-slice-1.pgmx": 9.947408,
    "om-transition-end.pgmx": 5.471074,
    "om-hourly-discount.pgmx": 9.999674,
    "om-utility-without-potential.pgmx": 0,
    "genie-maux-product.xdsl": 7.875,
    "genie-unordered-decisions.xdsl": 7.25,
    "hugin-class-wrapper.net": 4.5,
    "hugin-counts-not-normalised.net": 4.5,
    "hugin-expression.net": 4.5,
    "hugin-expression-stale-table.net": 4.5,
    "hugin-no-data.net": 5,
    "netica-blank-statetitles.dne": 4.5,
    "netica-no-table.dne": 5,
    "netica-index-in-probs.dne": 10,
    "netica-utility-equation.dne": 6,
    "netica-equation-stale-table.dne": 6,
    "cassandra-spaced-sign.pomdp": -2,
}


def changed(folder, name, *replacements, **options):
    text = (DIALECTS / name).read_text()
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    (folder / name).write_text(text)
    return dn.load(folder / name, **options)


@pytest.mark.parametrize("name", VALUES)
def test_each_dialect_has_its_value_and_keeps_it_as_yaml(name, tmp_path):
    dn.save(dn.load(DIALECTS / name), tmp_path / "own.yaml")
    for path in (DIALECTS / name, tmp_path / "own.yaml"):
        assert dn.solve(dn.load(path)).value == close(VALUES[name], 1e-6)


def test_states_in_bif(tmp_path):
    assert dn.load(DIALECTS / "bif-comment-after-word.bif")["A"].states == ("yes", "no")
    child = "variable b { type discrete [2] {x y}; } probability (b | risk) "
    child += "{ (high) 1, 0; (very low) 0.25, 0.75; }\nprobability ( risk )"
    net = changed(tmp_path, "bif-spaces.bif", "probability ( risk )", child)
    assert (net["risk"].states, net["b"].states) == (("very low", "high"), ("x", "y"))
    assert net["b"].table.tolist() == [[0.25, 0.75], [1, 0]]


@pytest.mark.parametrize("name", ["hugin-no-data.net", "netica-no-table.dne"])
def test_a_node_that_is_taken_as_uniform_is_named(name):
    assert any("'W', which is taken as uniform" in note for note in dn.load(DIALECTS / name).notes)


# From the loosest to the tightest, as in C. A power binds tighter than a sign.
OPERATORS = [
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"==": lambda a, b: a == b, "!=": lambda a, b: a != b},
    {"<": lambda a, b: a < b, ">=": lambda a, b: a >= b},
    {"+": lambda a, b: a + b, "-": lambda a, b: a - b},
    {"*": lambda a, b: a * b},
]


def random_expression(rng, depth):
    """Return a text with no needless brackets, its value, and how tightly it binds."""

    def part(least):
        text, value, binding = random_expression(rng, depth - 1)
        return (text if binding >= least else f"({text})"), value

    choice = rng.randrange(11) if depth else 11
    if choice < 6:
        sign, operation = rng.choice([*OPERATORS[choice].items()])
        (left, a), (right, b) = part(choice), part(choice + 1)
        return f"{left} {sign} {right}", operation(a, b), choice
    if choice == 6:
        text, value = part(6)
        return rng.choice([(f"-{text}", -value, 6), (f"!{text}", not value, 6)])
    if choice == 7:
        text, value = part(8)
        return f"{text} ^ 2", value**2, 7
    if choice == 8:
        (test, holds), (then, a), (otherwise, b) = part(0), part(-1), part(-1)
        return f"{test} ? {then} : {otherwise}", a if holds else b, -1
    if choice == 9:
        text, value = part(5)
        return rng.choice([(f"{text} % 3", value % 3, 5), (f"{text} / 4", value / 4, 5)])
    number = rng.randrange(4)
    return str(number), number, 8


def test_operators_bind_as_in_c():
    for seed in range(1500):
        text, value, _ = random_expression(random.Random(seed), 4)
        formula = Translator().formula(read_expression(text))
        assert float(parse(formula).term({})) == close(float(value)), (text, formula)


def test_hugins_expressions():
    net = dn.load(DIALECTS / "expressions.net", recall="perfect")
    assert net["season"].table.tolist() == [0.75, 0.25]
    assert net["machines"].table.tolist() == [0.2, 0.8]
    faults = [[[0.9, 0.1, 0], [0.5, 0.5, 0]], [[0.81, 0.18, 0.01], [0.25, 0.5, 0.25]]]
    assert np.allclose(net["faults"].table, faults)
    below_zero = NormalDist(10, 5).cdf(0)
    assert np.allclose(net["load"].table, [[0, 0.5, 0.5], [below_zero, 0.5 - below_zero, 0.5]])
    assert np.allclose(net["alarm"].table[..., 0], [[1, 0.9], [0.2, 0.18], [0.2, 0.18]])
    assert net["profit"].table.tolist() == [[0, -10, -40], [-3, -4, -5]]


def test_a_parents_interval_is_averaged_over(tmp_path):
    net = changed(
        tmp_path,
        "expressions.net",
        *("-inf 0 10 inf", "-100 0 10 100"),
        *("profit | crew faults", "profit | crew load"),
        *("-10 * faults ^ 2, -3 - faults", "load, load > 2"),
        recall="perfect",
    )
    assert np.allclose(net["profit"].table, [[-50, 5, 55], [0, 0.8, 1]])
    assert any("'profit' is averaged over 25 points" in note for note in net.notes)


@pytest.mark.parametrize("test", ["X > 1", "X >= 1"])
def test_an_endless_interval_lies_beyond_its_end(tmp_path, test):
    (tmp_path / "m.dne").write_text(f"""bnet m {{
        node X {{ levels = (0, 1, INFINITY); equation = "p (X |) = ExponentialDist (X, 2)"; }};
        node U {{ kind = UTILITY; parents = (X); equation = "U (X) = {test} ? 100 : 0"; }}; }};""")
    assert dn.solve(dn.load(tmp_path / "m.dne")).value == close(100 * math.exp(-2))


def test_neticas_equations():
    net = dn.load(DIALECTS / "equations.dne")
    assert np.allclose(net["frost"].table, [0.2, 0.8])
    assert np.allclose(net["crop"].table, [[0.8, 0.2], [0, 1]])
    assert net["grade"].table[..., 1].tolist() == [[0, 0], [0, 1], [0, 1]]
    assert dn.solve(net).value == close(0.2 * (0.8 * 5 + 0.2 * 15 - 3) + 0.8 * (15 * 4 - 6))


def test_netica_uses_a_current_table_whatever_its_equation(tmp_path):
    name = "netica-equation-stale-table.dne"
    net = changed(tmp_path, name, "? 6 :", "? gammaln (6) :", "EqnDirty = TRUE;", "")
    assert dn.solve(net).value == 1


def test_genies_equations():
    def heavy(mean):
        return 1 - (NormalDist(mean, 3).cdf(5) + NormalDist(mean + 4, 3).cdf(5)) / 2

    right = sum(p * max(-10 * heavy(mean), -4) for p, mean in [(0.5, 0), (0.25, 2), (0.25, 6)])
    best = dn.solve(dn.load(DIALECTS / "equations.xdsl"))
    assert best.lower <= right <= best.upper
    assert best.value == close(right, 1e-2)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (
            "hugin-expression-stale-table.net",
            "Distribution",
            "Zeta",
            ":5: node 'W': .*'Zeta' cannot",
        ),
        ("hugin-counts-not-normalised.net", "data = (1", "dta = (1", "'W': it has no table"),
        ("hugin-no-data.net", "potential (W) { }", "", "'W': it has no table"),
        ("hugin-expression.net", "0.25, 0.75", "0, 0", "gives none of the node's states"),
        ("hugin-class-wrapper.net", "inputs = ()", "inputs = (W)", "takes 'W' from another"),
        ("expressions.net", '"large", -10', '"huge", -10', "no node has the state 'huge'"),
        ("netica-equation-stale-table.dne", "? 6", "? gammaln (6)", ":5: node 'U': .*'gammaln'"),
        (
            "netica-utility-equation.dne",
            "? 6",
            "? 6 / 0",
            "no usable number where W = dry, D = yes",
        ),
        ("equations.dne", "cold ?", "2 * cold ?", "whether 'cold' counts as 1 or as 0"),
        ("equations.xdsl", "Bernoulli", "Steps", ":4: node 'Load': .*'Steps' cannot be read"),
        ("equations.xdsl", '"gusty",2', '"windy",2', "'windy' is not a state of 'Wind'"),
        ("genie-maux-product.xdsl", "A*B", "Log10(A-3)*B", "node 'U'.*D=no.*no usable number"),
    ],
)
def test_what_cannot_be_used_is_refused_by_name(tmp_path, name, old, new, message):
    with pytest.raises(dn.ModelError, match=message):
        changed(tmp_path, name, old, new, recall="perfect")


@pytest.mark.parametrize(
    ("name", "old"),
    [
        ("genie-maux-product.xdsl", "A*B"),
        ("hugin-expression.net", "Distribution (0.25, 0.75)"),
        ("netica-utility-equation.dne", "(D == yes) ? 6 : 2"),
        ("equations.xdsl", "Bernoulli(0.5)"),
    ],
)
def test_an_expression_stays_data(tmp_path, name, old):
    marker = tmp_path / "written"
    for code in (f"open('{marker}', 'w')", f"__import__('os').mkdir('{marker}')", "(" * 5000 + "1"):
        with pytest.raises(dn.ModelError):
            changed(tmp_path, name, old, code)
    assert not marker.exists()


def test_a_maux_goes_by_the_expected_values_given_what_is_seen(tmp_path):
    report = """<cpt id="R"><state id="a"/><state id="b"/><parents>W</parents>
        <probabilities>0.9 0.1 0.2 0.8</probabilities></cpt><decision id="D"><parents>R</parents>"""
    outer = '<mau id="V"><parents>U B</parents><weights>2 1</weights></mau></nodes>'
    net = changed(
        tmp_path,
        "genie-maux-product.xdsl",
        *('<decision id="D">', report),
        *("A*B", "Sqrt(A)*B + 3*A - 1"),
        *("</nodes>", outer),
    )
    right = 0
    for dry, wet in [(0.25 * 0.9, 0.75 * 0.2), (0.25 * 0.1, 0.75 * 0.8)]:
        chance = dry + wet
        b = (dry + 2 * wet) / chance
        options = [10 * dry / chance, 6 * wet / chance]
        right += chance * max(2 * (math.sqrt(a) * b + 3 * a - 1) + b for a in options)
    best = dn.solve(net)
    assert best.value == close(right)
    assert "expected values" in best.notes[0]


@pytest.mark.parametrize(
    "question",
    [
        dn.voi_table,
        dn.risk_profile,
        dn.derivatives,
        lambda net: dn.voi(net, "W"),
        lambda net: dn.value_of_control(net, "W"),
        lambda net: dn.solve(net, given={"W": "wet"}),
    ],
)
def test_what_would_change_those_expected_values_is_refused(question):
    with pytest.raises(dn.ModelError, match="needs the outcomes of 'U'"):
        question(dn.load(DIALECTS / "genie-maux-product.xdsl"))


def test_an_equations_intervals_in_a_model_over_time(tmp_path):
    """The load is over 1 in three cases of four, and each of the two slices then pays 1."""
    (tmp_path / "m.xdsl").write_text(
        """<smile version="1.0" id="m"><nodes>
        <equation id="load"><definition>load=Uniform(0,4)</definition><discretization>
          <interval upperbound="1"/><interval upperbound="4"/></discretization></equation>
        <cpt id="size"><state id="small"/><state id="large"/><parents>load</parents>
          <probabilities>1 0 0 1</probabilities></cpt>
        <utility id="v" dynamic="plate"><parents>size</parents><utilities>0 1</utilities></utility>
        </nodes><dynamic numslices="2"/></smile>"""
    )
    assert dn.solve(dn.load(tmp_path / "m.xdsl")).value == close(1.5, 1e-3)


def test_a_long_weighted_sum(tmp_path):
    names = [f"u{number}" for number in range(400)]
    nodes = "".join(f'<utility id="{name}"><utilities>1</utilities></utility>' for name in names)
    expression = "+".join(f"{weight}*{name}" for weight, name in enumerate(names))
    nodes += (
        f'<maux id="U"><parents>{" ".join(names)}</parents><expression>{expression}</expression>'
    )
    (tmp_path / "m.xdsl").write_text(f"<smile><nodes>{nodes}</maux></nodes></smile>")
    assert dn.solve(dn.load(tmp_path / "m.xdsl")).value == sum(range(400))


@pytest.mark.corpus
def test_colorectal_screening_gets_genies_published_figures():
    net = dn.load(CORPUS / "xdsl/colorectal_screening.xdsl")
    source = manifest()["xdsl/colorectal_screening.xdsl"]["meu_source"]
    patient = dict(each.split("=") for each in source.replace(",", " ").split() if "=" in each)
    found = [
        dn.solve(net, given={**patient, "Screening": option}).value
        for option in net["Screening"].options
    ]
    # The manifest states the agreement as 2 in the sixth decimal, which is the last published.
    published = [float(each) for each in source.split()[-7:]]
    assert np.abs(np.round((np.array(found) - published) * 1e6)).max() <= 2


def random_genie_file(rng):
    """Return a diagram of three decisions with few arcs, so that they are often unordered."""
    names = ["d0", "d1", "d2", "c0", "c1", "c2"]
    rng.shuffle(names)
    nodes = ""
    for place, name in enumerate([*names, "u0", "u1", "u2"]):
        parents = [each for each in names[:place] if rng.random() < 0.27]
        rows = [rng.random() for _ in product(*[(0, 1) for _ in parents])]
        content = f"<parents>{' '.join(parents)}</parents>"
        states = '<state id="a"/><state id="b"/>'
        if name[0] == "d":
            nodes += f'<decision id="{name}">{states}{content}</decision>'
        elif name[0] == "c":
            cells = " ".join(f"{p} {1 - p}" for p in rows)
            nodes += (
                f'<cpt id="{name}">{states}{content}<probabilities>{cells}</probabilities></cpt>'
            )
        else:
            cells = " ".join(map(str, rows))
            nodes += f'<utility id="{name}">{content}<utilities>{cells}</utilities></utility>'
    return f"<smile><nodes>{nodes}</nodes></smile>"


def test_decisions_get_an_order_only_if_every_order_has_the_same_value(tmp_path):
    path = tmp_path / "m.xdsl"
    accepted = mattered = 0
    for seed in range(100):
        path.write_text(random_genie_file(random.Random(seed)))
        values = []
        for order in permutations(["d0", "d1", "d2"]):
            with suppress(dn.ModelError):
                values.append(dn.solve(dn.load(path, order=order)).value)
        try:
            value = dn.solve(dn.load(path)).value
        except dn.ModelError as error:
            assert "Give --order" in str(error)  # noqa: PT017
            mattered += max(values) - min(values) > 1e-9
            continue
        assert values == close([value] * len(values)), seed
        accepted += len(values) > 1
    assert accepted > 20
    assert mattered > 5


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("compose.yaml", "version: 3\nservices: {}", "not a decisionnet model.*'services'"),
        ("typo.yaml", "decisons: {d: {options: [a]}}", "Did you mean 'decisions'"),
        ("page.xdsl", "<!DOCTYPE html>\n<html><br></html>", "a web page, not a model"),
        ("big.pgmx", "version https://git-lfs.github.com/spec/v1", "Git LFS"),
        ("graph.net", "*Vertices 3", "not in the format that its ending names"),
        ("pom.xml", "<project/>", "no model that can be read"),
        ("m.trex", "<tree/>", "a TreeAge model"),
        ("m.neta", "\0\1", "Save it from Netica as .dne"),
        ("costs.xlsx", "\0\1", "a spreadsheet"),
        ("notes.pdf", "\0\1", "'.pdf' is not a format that can be read"),
    ],
)
def test_a_file_that_is_no_model_is_told_so(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(dn.ModelError, match=message):
        dn.load(tmp_path / name)
