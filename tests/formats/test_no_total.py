"""A model with a cost and an effect has no total until it is given a willingness to pay."""

import json

import pytest

import decisionnet as dn

from support import close, command

MODEL = """criteria:
  drugs: {role: cost}
  care: {role: cost}
  health: {role: effect}
parameters:
  price: {value: 100, distribution: "uniform(50, 150)"}
chance:
  ill: {states: [no, yes], table: [0.75, 0.25]}
  sign: {states: [no, yes], given: [ill], table: [[1, 0], [0, 1]]}
decisions:
  treat: {options: [no, yes]}
values:
  pills: {given: [treat], table: [0, price], criterion: drugs}
  stay: {given: [treat, ill], table: [[0, 200], [0, 40]], criterion: care}
  QALY: {given: [treat, ill], table: [[1, 0.2], [1, 0.6]], criterion: health}
"""
# Treating costs 110 against 50, and gives 0.9 against 0.8.
ICER = 600
HIDDEN = MODEL.replace(
    "table: [0.75, 0.25]",
    "given: [ill@-1], first: [0.75, 0.25], table: [[0.75, 0.25], [0.75, 0.25]]",
).replace("options: [no, yes]", "options: [no, yes], given: [sign@-1]")
# Each with what its stages multiply a single stage's figures by.
KINDS = {
    "plain": (MODEL, 1),
    "staged": (f"stages: 2\ndiscount: 0.5\n{MODEL}", 1.5),
    "endless": (f"stages: infinite\ndiscount: 0.5\n{MODEL}", 2),
    "hidden": (f"stages: 40\ndiscount: 0.5\nrecall: perfect\n{HIDDEN}", 2),
}
POLICY = {"treat": "no"}
QUESTIONS = {
    "solve": dn.solve,
    "limits": lambda net: dn.solve(net, worst_share=0.2),
    "beliefs": lambda net: dn.solve(net, method="belief-search"),
    "unrolled": lambda net: dn.solve(net.unroll(2)),
    "pruned": lambda net: dn.solve(dn.prune(net.unroll(2))),
    "evaluate": lambda net: dn.evaluate(net, POLICY),
    "simulate": lambda net: dn.simulate(net, POLICY, 10, stages=net.stages and 2),
    "risk_profile": lambda net: dn.risk_profile(net, POLICY),
    "voi": lambda net: dn.voi(net, "ill"),
    "voi_table": dn.voi_table,
    "voi_timing": dn.voi_timing,
    "voi_curve": lambda net: dn.voi_curve(net, "ill"),
    "max_voi": lambda net: dn.max_voi(net, "ill"),
    "what_to_buy": lambda net: dn.what_to_buy(net, {"ill": 1}),
    "value_of_control": lambda net: dn.value_of_control(net, "ill"),
    "sensitivity": dn.sensitivity,
    "derivatives": dn.derivatives,
    "psa": dn.psa,
    "ladder": dn.ladder,
    "inspection_bounds": dn.inspection_bounds,
    "condense": dn.condense,
    "report": dn.report,
}


def load(folder, text=MODEL):
    (folder / "m.yaml").write_text(text)
    return dn.load(folder / "m.yaml")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("question", QUESTIONS)
def test_no_question_about_the_total_is_answered(tmp_path, question, kind):
    net = load(tmp_path, KINDS[kind][0])
    with pytest.raises(dn.ModelError) as refusal:
        QUESTIONS[question](net)
    if "--wtp" not in str(refusal.value):
        # Then the question does not suit this kind of model, whatever its weights.
        with pytest.raises(dn.ModelError) as other:
            QUESTIONS[question](net.with_willingness_to_pay(1000))
        assert str(other.value) == str(refusal.value)


@pytest.mark.parametrize("suffix", [".yaml", ".json"])
@pytest.mark.parametrize("kind", KINDS)
def test_saved_and_loaded_it_is_compared_and_priced(tmp_path, kind, suffix):
    text, stages = KINDS[kind]
    dn.save(load(tmp_path, text), tmp_path / f"saved{suffix}")
    net = dn.load(tmp_path / f"saved{suffix}")
    assert not net.has_total
    assert dn.analyze(net).soluble is not None
    table = dn.cost_effectiveness(net)
    assert (table.cost, table.willingness_to_pay) == ("drugs + care", None)
    assert table.frontier[0].cost == close(50 * stages, 1e-4)
    assert table.frontier[-1].effect == close(0.9 * stages, 1e-6)
    for price, best in [(ICER - 100, 500 * 0.8 - 50), (ICER + 400, 1000 * 0.9 - 110)]:
        assert dn.solve(net.with_willingness_to_pay(price)).value == close(best * stages, 1e-3)


def test_a_price_replaces_the_weights_of_any_model_with_a_cost_and_an_effect(tmp_path):
    assert dn.solve(
        load(tmp_path, f"goal: minimize\n{MODEL}").with_willingness_to_pay(1000)
    ).value == close(110 - 900)
    # The costs and life years of the textbook's single therapy.
    priced = dn.load("example:hiv").with_willingness_to_pay(5000)
    assert dn.solve(priced, base_case=True).value == close(5000 * 7.9912066 - 44663.454, 0.01)


def test_the_commands_ask_for_a_price_and_take_it(tmp_path):
    load(tmp_path)

    def run(line):
        return command(*line.split(), cwd=tmp_path)

    for line in ("solve m.yaml", "psa m.yaml", "convert m.yaml m.xdsl"):
        refused = run(line)
        assert refused.returncode == 2
        assert "--wtp" in refused.stderr
    for line in ("check m.yaml", "draw m.yaml --format dot", "convert m.yaml m.json", "cea m.json"):
        assert run(line).returncode == 0
    assert json.loads(run("solve m.json --wtp 1000 --json").stdout)["value"] == close(790)
    # At the ICER, knowing the price is worth the mean of max(100 - price, 0).
    evpi = json.loads(run(f"psa m.yaml --wtp {ICER} --json").stdout)["evpi"]
    assert evpi["value"] == close(12.5, 4 * evpi["standard_error"])
    assert run("psa m.yaml --wtp 1,2").returncode == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("role: effect", "role: benefit", ":4: .*its role is 'cost' or 'effect'"),
        ("role: effect", "weight: 5", "another the role 'effect'"),
    ],
)
def test_faults_in_the_roles(tmp_path, old, new, message):
    with pytest.raises(dn.ModelError, match=message):
        load(tmp_path, MODEL.replace(old, new))


@pytest.mark.parametrize("price", [-1, "30,000", None])
def test_a_price_that_is_no_amount(tmp_path, price):
    with pytest.raises(dn.ModelError, match="the willingness to pay"):
        load(tmp_path).with_willingness_to_pay(price)
