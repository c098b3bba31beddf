"""Networks cannot be changed. Results can be pickled, and read from many threads at once."""

import copy
import pickle
import pickletools
from concurrent.futures import ThreadPoolExecutor

import pytest

import decisionnet as dn


def example(name):
    return dn.load(f"example:{name}")


def rows(policy):
    return [list(rule.rows()) for rule in policy.values()]


def information(entry):
    return (
        entry.value,
        entry.dependence_range,
        entry.chance_of_change,
        list(entry.reports),
        len(entry.policy),
    )


QUESTIONS = {
    "plain": (lambda: dn.solve(example("oil")), lambda r: (rows(r.policy), r.totals)),
    "staged": (
        lambda: dn.solve(example("follow-up")),
        lambda r: (r.totals, [list(r.policy[f"tests@{t}"].rows()) for t in (3, 0, 2)]),
    ),
    "beliefs": (
        lambda: dn.solve(example("tiger").replace(stages=6)),
        lambda r: (list(r.policy.steps), r.by_stage()["tiger"].tolist()),
    ),
    "curve": (lambda: dn.solve(example("party")), lambda r: rows(r.policy)),
    "evaluate": (
        lambda: dn.evaluate(example("oil"), {"test": "yes", "drill": "yes"}),
        lambda r: (float(r), r.shares, r.probabilities, rows(r.policy)),
    ),
    "voi": (lambda: dn.voi(example("space"), "mission"), information),
    "standing": (lambda: dn.voi(example("toymaker"), "market", lag=1), information),
    "table": (lambda: dn.voi_table(example("oil")), lambda r: [*map(information, r.values())]),
    "timing": (lambda: dn.voi_timing(example("oil")), lambda r: r.cost_of_delay("oil")),
    "voi_curve": (
        lambda: dn.voi_curve(example("toymaker"), "market", points=2),
        lambda r: (r.by, r[1].value),
    ),
    "order": (lambda: dn.voi_order(example("oil")), lambda r: r.pairs),
    "purchase": (
        lambda: dn.what_to_buy(example("oil"), {"oil": 1}),
        lambda r: information(r.information),
    ),
    "control": (lambda: dn.value_of_control(example("oil"), "oil"), lambda r: rows(r.policy)),
    "max_voi": (lambda: dn.max_voi(example("oil"), "oil"), lambda r: r.prior),
    "ladder": (lambda: dn.ladder(example("tiger"), "qmdp"), list),
    "risk": (lambda: dn.risk_profile(example("oil")), lambda r: r.worst_mean()),
    "simulate": (
        lambda: dn.simulate(example("oil"), {"test": "no", "drill": "no"}),
        lambda r: r.history(3),
    ),
    "tornado": (
        lambda: dn.sensitivity(example("two-unknowns")),
        lambda r: [s.switches for s in r.values()],
    ),
    "derivatives": (lambda: dn.derivatives(example("oil")), lambda r: r.largest()),
    "cea": (lambda: dn.cost_effectiveness(example("hiv")), lambda r: rows(r.best_at(9000).policy)),
    "psa": (lambda: dn.psa(example("hiv"), 100, of=[]), lambda r: (r.evpi, rows(r.policy))),
    "tests": (lambda: dn.solve(example("pump")), lambda r: (r.policy.steps, r.totals)),
    "next": (
        lambda: dn.next_step(example("pump")),
        lambda r: (r.values, r.policy_on_stopping.steps),
    ),
    "tree": (lambda: dn.decision_tree(example("pump")), lambda r: r.root),
    "open rules": (lambda: dn.evaluate(example("oil"), {"test": "no"}), lambda r: r.solved),
    "analyze": (lambda: dn.analyze(example("agents")), lambda r: r.coupled),
    "condense": (
        lambda: dn.condense(example("oil")),
        lambda r: r.evaluate({"test": "no", "drill": "no"}),
    ),
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_a_result_can_be_pickled_and_read_from_threads(name):
    ask, read = QUESTIONS[name]
    result = ask()
    unread = pickle.dumps(result)
    with ThreadPoolExecutor(4) as threads:
        readings = list(threads.map(read, [result] * 8))
    for pickled in (unread, pickle.dumps(result)):
        assert readings == [read(pickle.loads(pickled))] * 8
        assert "_resumed" not in {
            word for _, word, _ in pickletools.genops(pickled) if isinstance(word, str)
        }


def test_questions_can_be_asked_of_one_network_from_many_threads():
    net = example("hiv")
    with ThreadPoolExecutor(4) as threads:
        tables = list(threads.map(dn.cost_effectiveness, [net] * 8))
    assert {round(table.frontier[-1].icer, 4) for table in tables} == {6275.9556}


def changeable_parts(item, seen):
    """Every dict, list and array that can be reached from here and can be changed."""
    if id(item) in seen:
        return []
    seen.add(id(item))
    if hasattr(item, "flags"):
        return [item] if item.flags.writeable else []
    if type(item) in (dict, list, set):
        return [item]
    if isinstance(item, dict):
        parts = item.values()
    elif isinstance(item, dn.Chance | dn.Decision | dn.Value):
        parts = vars(item).values()
    else:
        parts = item if isinstance(item, tuple) else ()
    return [found for part in parts for found in changeable_parts(part, seen)]


@pytest.mark.parametrize("name", dn.examples())
def test_nothing_in_a_network_can_be_changed(name):
    net = example(name)
    for each in (net, net.unroll(2), pickle.loads(pickle.dumps(net)), copy.deepcopy(net)):
        parts = (each.nodes, each.criteria, each.order, each.duration, each.stored_findings)
        parts += (each.parameters.written, each.parameters.rows)
        assert changeable_parts(parts, set()) == []


def test_an_attempt_to_change_a_network_says_what_to_do():
    net = example("hiv")
    with pytest.raises(TypeError, match="replace"):
        net.criteria["cost"]["weight"] = 0
    with pytest.raises(AttributeError, match="replace"):
        del net.criteria
    assert (
        net.replace(criteria={**net.criteria, "cost": {"weight": -2}}).criteria["cost"]["weight"]
        == -2
    )
