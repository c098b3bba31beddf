"""Hidden state: published values, controllers as files, and Cassandra's format."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import decisionnet as dn
from benchmarks.families import CORPUS, pomdp_references

from support import SAMPLES, close, command

TIGER = dn.load("example:tiger")
TIGER_VALUE = 19.3713684
"""Of the known best policy: listen until one side is two ahead."""
REFERENCES = pomdp_references()
SMALL = (SAMPLES / "repair.pomdp").read_text()


def finite_rows():
    for row in REFERENCES:
        marks = []
        if (row["file"], row["horizon"]) == ("aloha.10.pomdp", "6"):
            reason = "rescaling its rows to sum to 1 moves this value by 1.5e-4"
            marks = [pytest.mark.xfail(reason=reason, strict=True)]
        if row["horizon"] != "inf":
            yield pytest.param(row, id=f"{row['file']}-{row['horizon']}", marks=marks)


@pytest.mark.slow
@pytest.mark.corpus
@pytest.mark.parametrize("row", [*finite_rows()])
def test_finite_reference_values(row):
    best = dn.solve(dn.load(CORPUS / "pomdp" / row["file"], stages=row["horizon"]), time_limit=120)
    assert (best.lower, best.upper) == close((float(row["lower"]),) * 2, 1e-4)


@pytest.mark.slow
@pytest.mark.corpus
@pytest.mark.parametrize(
    "row", [r for r in REFERENCES if r["horizon"] == "inf"], ids=lambda r: r["file"]
)
def test_endless_bounds_overlap_the_reference(row):
    best = dn.solve(dn.load(CORPUS / "pomdp" / row["file"]), time_limit=0.7)
    assert best.lower <= float(row["upper"]) + 1e-6
    assert best.upper >= float(row["lower"]) - 1e-6


def test_tiger_and_its_ladder():
    best = dn.solve(TIGER, gap=1e-7)
    assert (best.lower, best.upper) == close((TIGER_VALUE,) * 2, 1e-5)
    rungs = dn.ladder(TIGER, ["no-observations", "fast-informed", "qmdp", "fully-observed"])
    # Listen for ever; listen and open in turn; listen once; always open the right door.
    expected = [-1 / 0.05, (-1 + 0.95 * 10) / (1 - 0.95**2), -1 + 0.95 * 200, 10 / 0.05]
    assert [rung.value for rung in rungs] == close(expected, 1e-6)
    assert [rung.bound for rung in rungs] == ["lower", "upper", "upper", "upper"]
    sensor = dn.voi(TIGER, "tiger")
    assert sensor.lower - 1e-6 <= 200 - TIGER_VALUE <= sensor.upper + 1e-6


def test_the_bound_on_one_look_is_the_worst_regret():
    # With one stage, knowing earns 10, and at even odds the best is to listen for -1.
    assert dn.inspection_bounds(TIGER.replace(stages=1)) == close({"action@0": 11}, 1e-4)


@pytest.mark.slow
def test_pig_breeding_over_a_hundred_stages():
    pig = dn.load("example:pig", recall="perfect")
    best = dn.solve(pig.replace(stages=100))
    forgetful = dn.solve(pig.replace(stages=100, recall="as-drawn"))
    assert best.exact
    assert forgetful.value < best.value < 656.576346
    runs = dn.simulate(pig.replace(stages=100), best.policy, 3000)
    assert abs(runs.mean - best.value) < 4 * runs.standard_error
    for method in ("reachable-beliefs", "incremental-pruning"):
        assert dn.solve(pig.replace(stages=10), method=method).value == close(656.576346, 1e-5)


def test_ctrl_c_keeps_true_bounds():
    calls = []

    def interrupt(lower, upper):
        calls.append((lower, upper))
        if len(calls) == 3:
            raise KeyboardInterrupt

    best = dn.solve(TIGER, gap=0, progress=interrupt)
    assert (len(calls), best.exact) == (3, False)
    assert best.lower - 1e-6 <= TIGER_VALUE <= best.upper


@pytest.mark.parametrize("suffix", [".yaml", ".json"])
def test_a_controller_comes_back_whole(tmp_path, suffix):
    net = dn.load("example:bridge")
    best = dn.solve(net, given={"survey@0": "poor", "work@0": "none"})
    dn.save(best.policy, path := tmp_path / f"policy{suffix}")
    loaded = dn.load_policy(path)
    assert (loaded.steps, loaded.given) == (best.policy.steps, best.policy.given)
    assert dn.evaluate(net, loaded) == close(best.value)
    with pytest.raises(dn.ModelError, match="fewer stages"):
        dn.evaluate(net.replace(stages=20), loaded)


BY_HAND = """policy: controller
steps:
  start: {then: listen}
  listen: {decision: action, choose: listen, sees: [heard], then: {left: go right, right: go left}}
  go left: {decision: action, choose: open left, then: listen}
  go right: {decision: action, choose: open right, then: listen}
"""


def test_a_controller_written_by_hand(tmp_path):
    (path := tmp_path / "policy.yaml").write_text(BY_HAND)
    expected = (-1 + 0.95 * (0.85 * 10 - 0.15 * 100)) / (1 - 0.95**2)
    assert dn.evaluate(TIGER, dn.load_policy(path)) == close(expected, 1e-8)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("right: go left", "right: go lft", r":4: .*not a step"),
        ("choose: open left", "chose: open left", r":5: .*Did you mean 'choose'"),
        ("choose: open left", "choose: run", "does not fit"),
        (", right: go left", "", "when heard = right"),
        ("[heard]", "[tiger]", "not newly seen"),
        ("  start:", "  begin:", "'start'"),
    ],
)
def test_faults_in_a_controller(tmp_path, old, new, message):
    (path := tmp_path / "policy.yaml").write_text(BY_HAND.replace(old, new))
    with pytest.raises(dn.ModelError, match=message):
        dn.evaluate(TIGER, dn.load_policy(path))


def test_an_episode_refuses_what_cannot_be_seen_and_goes_on():
    episode = dn.Episode(TIGER, dn.solve(TIGER).policy)
    episode.choose()
    for observed, message in [
        ({}, "say what was seen"),
        ({"heard": "nothing"}, "cannot be seen"),
        ({"heard": "lft"}, "Did you mean"),
        ({"tiger": "left"}, "does not newly see"),
    ]:
        with pytest.raises(dn.ModelError, match=message):
            episode.choose(observed)
    assert (episode.choose({"heard": "right"}), episode.stage) == ("listen", 2)
    assert episode.belief == {"tiger": close({"left": 0.15, "right": 0.85})}


def written(tmp_path, text, name="model.pomdp"):
    (tmp_path / name).write_text(text)
    return tmp_path / name


def test_costs_and_the_last_entry_winning(tmp_path):
    net = dn.load(written(tmp_path, SMALL))
    assert (net.goal, net.stages) == ("minimize", "infinite")
    # Stage 1 is broken with chance 0.1, and is fixed for 4 only if that beats 10 times the belief.
    assert dn.solve(net.replace(stages=2)).value == close(0.5 * 0.1 * 10)


@pytest.mark.parametrize("stages", [7, "infinite"])
def test_writing_and_reading_again(tmp_path, stages):
    for net in (TIGER.replace(stages=stages), dn.load(written(tmp_path, SMALL), stages=stages)):
        dn.save(net, tmp_path / "out.pomdp")
        again = dn.load(tmp_path / "out.pomdp")
        assert (again.stages, again.goal) == (stages, net.goal)
        assert dn.solve(again, gap=1e-8).value == close(dn.solve(net, gap=1e-8).value, 1e-6)
    with pytest.raises(dn.ModelError, match="Save the model as YAML"):
        dn.save(dn.load("example:oil"), tmp_path / "oil.pomdp")


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("0.9 0.1", "0.9 0.3", 8, "sums to 1.2"),
        ("0.9 0.1", "1.1 -0.1", 8, "negative"),
        ("O: * : broken", "O: * : brokn", 12, "Did you mean 'broken'"),
        ("R: fix", "Q: fix", 14, "T:, O: or R:"),
        ("* : * 4", "* : * four", 14, "four"),
        ("states: ok broken", "states: 999999999999", 3, "1 to 2,000,000"),
        ("states: ok broken", "states: 1500000", 3, "limit"),
    ],
)
def test_a_malformed_file_gets_its_line_and_cause(tmp_path, old, new, line, message):
    with pytest.raises(dn.ModelError, match=message) as caught:
        dn.load(written(tmp_path, SMALL.replace(old, new)))
    assert caught.value.faults[0].line == line


@pytest.mark.slow
def test_a_sparse_file_stays_sparse(tmp_path):
    count = 20_000
    moves = "".join(f"T: 1 : {state} : {(state + 1) % count} 1\n" for state in range(count))
    top = f"discount: 0.5\nvalues: reward\nstates: {count}\nactions: 2\nstart: 0\nT: 0 identity\n"
    path = written(tmp_path, f"{top}{moves}R: 0 : 2 : * 1\n", "ring.mdp")
    tracemalloc.start()
    value = dn.solve(dn.load(path)).value
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (value, peak < count**2 / 2) == (close(0.5**2 / 0.5), True)


def test_the_commands(tmp_path):
    policy = tmp_path / "doors.yaml"
    best = json.loads(command("solve", "example:tiger", "--save-policy", policy, "--json").stdout)
    assert best["policy"]["steps"]["1"]["choose"] == "listen"
    earned = json.loads(command("evaluate", "example:tiger", policy, "--json").stdout)
    assert best["lower"] - 1e-9 <= earned["value"] <= best["upper"]
    rungs = json.loads(command("ladder", "example:tiger", "--method", "qmdp", "--json").stdout)
    assert rungs == [
        {"method": "qmdp", "bound": "upper", "value": close(189, 1e-6), "most_lost": None}
    ]
    assert command("ladder", "example:oil").returncode == 2


def test_a_discount_of_zero_holds_for_any_number_of_stages(tmp_path):
    text = SMALL.replace("discount: 0.5", "discount: 0").replace("start: ok", "start: uniform")
    assert dn.solve(dn.load(written(tmp_path, text), stages=5)).value == close(4)


def test_a_huge_penalty_on_an_idle_option_changes_nothing():
    options = [*TIGER["action"].options, "never"]
    nodes = [dn.Decision("action", options, ["heard"])]
    for name in ("tiger", "heard", "reward"):
        extra = TIGER[name].table[:1] - 1e12 * (name == "reward")
        nodes.append(replace(TIGER[name], table=np.concatenate([TIGER[name].table, extra])))
    best = dn.solve(TIGER.replace(*nodes))
    assert (best.lower, best.upper) == close((TIGER_VALUE,) * 2, 0.02)


def test_the_bound_on_one_look_is_tight_with_no_end():
    # Knowing is worth 10 and a fresh start. Even odds are the worst belief, and are a fresh start.
    regret = 10 + 0.95 * TIGER_VALUE - TIGER_VALUE
    assert regret <= dn.inspection_bounds(TIGER)["action@0"] <= regret + 0.05


def test_findings_that_leave_out_the_certain_or_add_a_reading():
    after = dn.solve(TIGER, given={"action@0": "listen", "heard@1": "left"})
    # The two sides are alike, so the first sound changes nothing in the total.
    assert after.value == close(TIGER_VALUE, 0.02)
    bridge, reading = dn.load("example:bridge", stages=4), {"strain@0": "high"}
    best = dn.solve(bridge, given=reading, method="reachable-beliefs")
    assert best.value == close(dn.solve(bridge.unroll(), given=reading).value)


def test_a_controller_under_other_findings():
    bridge = dn.load("example:bridge", stages=4)
    policy, poor = dn.solve(bridge, method="reachable-beliefs").policy, {"survey@0": "poor"}
    assert dn.evaluate(bridge, policy, given=poor) == close(
        dn.solve(bridge.unroll(), given=poor).value
    )
    with pytest.raises(dn.ModelError, match="Solve again"):
        dn.evaluate(bridge, policy, given=poor | {"work@0": "rebuild"})


def test_what_is_already_seen_is_worth_exactly_nothing():
    result = dn.voi(TIGER, "heard", time_limit=0.2)
    assert (result.lower, result.upper, result.exact) == (0, 0, True)


@pytest.mark.corpus
def test_a_long_loop_with_a_slow_discount_is_closed():
    best = dn.solve(dn.load(CORPUS / "pomdp" / "heavenhell_1.pomdp"))
    assert (best.lower, best.upper) == close((13.8586, 13.8586), 0.015)
