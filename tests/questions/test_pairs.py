"""Every combination of the features, against enumeration of a twin that is written out by hand."""

import itertools
import math
import re
from dataclasses import replace

import numpy as np
import pytest

import decisionnet as dn

from judge import Judge
from support import close, opening

FEATURES = ("stages", "forgetting", "findings", "risk", "forbidden", "parameters", "minimising")
TOLERANCE = 9


def stage(features, now, before, wear):
    """One stage's nodes. `now` and `before` end the names of this stage and of the last."""
    sign, first = -1 if "minimising" in features else 1, [0.55, 0.45]
    table = [[[wear, "rest"], [0.9, 0.1]], [[0.15, 0.85], [0.7, 0.3]]]
    state = dn.Chance(f"state{now}", ["good", "bad"], table=first)
    if before:
        state = replace(
            state,
            given=[f"state{before}", f"act{before}"],
            table=table,
            first=None if now else first,
        )
    return [
        state,
        dn.Chance(f"sign{now}", ["quiet", "loud"], [f"state{now}"], [[0.7, 0.3], [0.25, 0.75]]),
        dn.Decision(
            f"act{now}",
            ["run", "mend"],
            [f"sign{now}"],
            {"mend": {f"sign{now}": "quiet"}} if "forbidden" in features else None,
        ),
        dn.Value(
            f"gain{now}",
            [f"state{now}", f"act{now}", "site"],
            sign * np.array([[[10, 14], [3, 4]], [[-6, -11], [1, -1]]]),
        ),
    ]


def models(features):
    """The model as a user would write it, its plain twin, and the findings."""
    settings = {
        "recall": "as-drawn" if "forgetting" in features else "perfect",
        "goal": "minimize" if "minimising" in features else "maximize",
    }
    site = dn.Chance("site", ["near", "far"], table=[0.6, 0.4])

    def written_out(wear):
        return [site, *stage(features, "@0", None, wear), *stage(features, "@1", "@0", wear)]

    twin, wear = (
        dn.Network(written_out(0.6), **settings),
        "2 * p" if "parameters" in features else 0.6,
    )
    settings["parameters"] = {"p": "uniform(0.2, 0.4)"} if "parameters" in features else None
    settings["risk_tolerance"] = TOLERANCE if "risk" in features else None
    net = dn.Network(written_out(wear), **settings)
    if "stages" in features:
        net = dn.Network(
            [replace(site, at="start"), *stage(features, "", "@-1", wear)], stages=2, **settings
        )
    return net, twin, {"site": "far"} if "findings" in features else {}


def optimum(features, twin, given):
    judge = Judge(twin, given)
    if "risk" not in features:
        return judge.optimum()
    judge.utility = -judge.sign * np.exp(-judge.sign * judge.utility / TOLERANCE)
    return -judge.sign * TOLERANCE * math.log(abs(judge.optimum()))


def worth(features, twin, given, told):
    informed = twin.replace(
        *[replace(twin[d], given=[*twin[d].given, node]) for d, node in told.items()]
    )
    return twin.sign * (optimum(features, informed, given) - optimum(features, twin, given))


@pytest.mark.parametrize("count", range(len(FEATURES) + 1))
def test_solving_and_information_under_every_combination(count):
    for features in itertools.combinations(FEATURES, count):
        net, twin, given = models(features)
        best = dn.solve(net, given=given)
        expected = optimum(features, twin, given)
        assert (best.exact, best.value, dn.evaluate(net, best.policy)) == (
            True,
            close(expected),
            close(expected),
        ), features
        for node, decision in (("state@0", "act@0"), ("state@1", "act@1"), ("state@0", "act@1")):
            found = dn.voi(net, node, decision, given=given)
            assert found.value == close(worth(features, twin, given, {decision: node})), features
            assert dn.voi_table(net, decision, given=given)[node].value == close(found.value)
        if "stages" in features:
            expected = worth(features, twin, given, {"act@0": "state@0", "act@1": "state@1"})
            assert dn.voi(net, "state", given=given).value == close(expected), features
        if "parameters" in features:
            assert dn.sweep(net, {"p": (0.3, 0.4)}, points=2, given=given).values[0] == close(
                best.value
            )


@pytest.mark.filterwarnings("ignore:The report leaves out the uncertainty, since psa is for")
@pytest.mark.parametrize("features", list(itertools.combinations(FEATURES, 2)), ids="+".join)
def test_the_report_under_every_pair(features, monkeypatch):
    monkeypatch.setattr("decisionnet.views.report.sections._figure", lambda *_, **__: "")
    net, twin, given = models(features)
    said = opening(dn.report(net, given=given, draws=50))
    told = {"act@0": "state@0"} | ({"act@1": "state@1"} if "stages" in features else {})
    assert f" is {optimum(features, twin, given):.6g}." in said
    price = float(re.search(r"Pay at most (\S+) ", said)[1])
    assert price == pytest.approx(worth(features, twin, given, told), rel=5e-4)


@pytest.mark.parametrize(
    "ask",
    [
        lambda net: dn.psa(net),
        lambda net: dn.max_voi(net, "site"),
        lambda net: dn.condense(net),
        lambda net: dn.ladder(net),
        lambda net: dn.cost_effectiveness(net),
        lambda net: dn.solve(net, method="belief-search"),
        lambda net: net.replace(stages="infinite", discount=0.9),
        lambda net: net.replace(duration={"table": 2}),
    ],
)
def test_what_does_not_combine_with_an_attitude_to_risk_says_so(ask):
    with pytest.raises(dn.ModelError, match="risk"):
        ask(models(["stages", "risk", "parameters"])[0])


@pytest.mark.parametrize(
    "ask",
    [
        lambda net: dn.what_to_buy(net, {"site": 1}),
        lambda net: dn.derivatives(net),
    ],
)
def test_what_does_not_combine_with_a_utility_curve_says_so(ask):
    with pytest.raises(dn.ModelError, match="'utility'"):
        ask(models(["stages"])[0].replace(utility="log(total + 50)"))
