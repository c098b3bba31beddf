"""``next`` and its dialogue, ``voi --about`` and ``draw --tree``, as a user types them."""

import json
import subprocess
import sys

import pytest

from support import close, command


def dialogue(*answers, model="example:pump"):
    done = subprocess.run(
        [sys.executable, "-m", "decisionnet", "next", model, "--ask"],
        input="".join(f"{answer}\n" for answer in answers),
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    starts = ("Next:", "Stop testing", "That was not taken")
    return [line for line in (done.stdout + done.stderr).splitlines() if line.startswith(starts)]


def test_next_as_json():
    step = json.loads(command("next", "example:pump", "--json").stdout)
    assert (step["choice"], step["values"]["megger"]) == ("listen", close(190.604905))


def test_an_answer_can_be_taken_back():
    first, after_yes, again, after_no = dialogue("yes", "back", "No ")
    assert first == again
    assert first.startswith("Next: listen")
    assert after_yes.startswith("Next: try the relay")
    assert after_no == "Stop testing. Choose fix: fuse."


def test_a_wrong_answer_is_asked_again_and_a_test_can_be_skipped():
    said = dialogue("loud", "back", "skip", "quit")
    assert sum(line.startswith("That was not taken") for line in said) == 2
    assert any(line.startswith("Next: try the relay") for line in said)
    assert "Stop testing. Choose fix: fuse." in said


def test_a_price_offers_a_test_in_any_model():
    arguments = ["next", "example:oil", "--cost", "oil=30", "--json"]
    step = json.loads(command(*arguments).stdout)
    assert (step["choice"], step["value"]) == ("oil", close(0.3 * 50 + 0.2 * 200 - 30))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["next", "example:pump", "--cost", "hum"], "NODE=PRICE"),
        (["next", "example:pump", "--cost", "fix=1"], "chance node"),
        (["next", "example:pump", "--ask", "--json"], "--json"),
        (["next", "example:toymaker"], "no stages"),
        (["voi", "example:pump", "--about", "fix"], "chance node"),
    ],
)
def test_what_cannot_be_asked(arguments, message):
    done = command(*arguments)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_a_test_that_comes_too_early_is_named_with_its_line(tmp_path):
    command("examples", "oil", cwd=tmp_path)
    model = tmp_path / "oil.yaml"
    lines = [
        *model.read_text().splitlines(),
        "tests:",
        "  peek: {reveals: result, cost: 1, before: test}",
    ]
    model.write_text("\n".join(lines))
    assert f"oil.yaml:{len(lines)}: " in command("solve", "oil.yaml", cwd=tmp_path).stderr


def test_a_tree_and_a_policy_of_steps_are_drawn(tmp_path):
    for flag, word in [("--tree", "megger"), ("--policy", "try the relay")]:
        done = command("draw", "example:pump", flag, "-o", tmp_path / "picture.svg")
        assert done.returncode == 0, done.stderr
        assert word in (tmp_path / "picture.svg").read_text(encoding="utf-8")


def test_a_bayesian_network_is_diagnosed_as_it_is(tmp_path):
    (tmp_path / "flu.yaml").write_text(
        "chance:\n"
        "  flu: {states: [no, yes], table: [0.6, 0.4]}\n"
        "  fever: {states: [no, yes], given: [flu], table: [[0.9, 0.1], [0.2, 0.8]]}\n"
        "  cough: {states: [no, yes], given: [flu], table: [[0.5, 0.5], [0.4, 0.6]]}\n"
    )
    prices = ["--cost", "else=2", "--cost", "cough=3"]
    step = json.loads(
        command("next", tmp_path / "flu.yaml", "--about", "flu", *prices, "--json").stdout
    )
    assert step["values"] == close({"stop": 60, "fever": 54 + 32 - 2, "cough": 54 + 32 - 5})


def test_the_steps_around_a_random_rule_are_printed(tmp_path):
    (tmp_path / "toss.yaml").write_text("policy: {fix: {fuse: 0.5, relay: 0.5}}")
    done = command("evaluate", "example:pump", tmp_path / "toss.yaml")
    assert (done.returncode, "225" in done.stdout) == (0, True), done.stderr
