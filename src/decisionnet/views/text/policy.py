"""Solutions, policies and evaluations in the terminal."""

from __future__ import annotations

from functools import partial
from typing import Any

from decisionnet.budget import if_quick, while_time_allows
from decisionnet.model.attitude import describe_attitude
from decisionnet.model.belief_policy import BeliefPolicy
from decisionnet.model.branch import Branch
from decisionnet.model.compile.offers import Offer
from decisionnet.model.conditions import MISSING
from decisionnet.model.controller import Controller, Step
from decisionnet.model.given import Findings
from decisionnet.model.intervals import joined_intervals
from decisionnet.model.network import Network
from decisionnet.model.numeric import index_in
from decisionnet.model.policy import Policy
from decisionnet.model.rule import Rule, with_quick_figures
from decisionnet.model.staged.clock import AVERAGE
from decisionnet.model.staged.timing import ONCE
from decisionnet.model.summary import runs_in_words
from decisionnet.model.words import (
    all_called,
    best_total_name,
    calendar_of,
    called,
    is_on_offer,
    total_name,
    total_noun,
)
from decisionnet.phrases import (
    about,
    counted,
    digits_known,
    evenly,
    in_unit,
    interval_ends,
    names,
    number,
    optimum_between,
    percent,
    quantity,
    rounded,
)
from decisionnet.questions.evaluation import Evaluation
from decisionnet.questions.results import Solution
from decisionnet.views.page import (
    amount,
    footnote,
    heading,
    not_shown,
    on_the_command_line,
    say,
    show_stop,
    table,
)
from decisionnet.views.text.parts import show_habits
from decisionnet.views.text.rules import rule_title, show_rule
from decisionnet.views.text.stages import show_clock, show_course, show_totals

_MOST_DECISIONS = 20
_MOST_ROWS = 24
_MOST_STEPS = 12
_MOST_LEAVES = 2000
_MOST_BRANCHES = 4
_LONGEST_INDEX = 30
_ORDINALS = ("first", "second", "third", "fourth")

BASE_CASE_NOTE = "This is the base case: the parameters' distributions are left out."
TEAM = (
    "The decisions act as a team: they share one aim, and each knows only what it is given, and "
    "not what the others saw."
)
_MOST_RUNS = 12


def show_title(net: Network, given: Findings | None = None, *, base_case: bool = False) -> None:
    if net.name:
        say(net.name, "bold")
    if given:
        shown = [f"{called(net, name)} = {finding_in_words(each)}" for name, each in given.items()]
        say(f"Given: {names(shown)}")
    if net.attitude:
        say(f"Attitude: {describe_attitude(net.attitude)}")
    if base_case and net.parameters.sources:
        say(BASE_CASE_NOTE)
    for note in net.not_applied(given or {}):
        say(f"Note: {note}")


def finding_in_words(finding: Any) -> str:
    if isinstance(finding, str):
        return finding
    weights = finding.values() if isinstance(finding, dict) else finding
    return f"likelihoods {', '.join(str(weight).strip() for weight in weights)}"


def estimated(answer: Any, unit: str | None) -> str:
    """Return a value that is sampled or on a grid, with no more digits than are known."""
    error = answer.standard_error or (answer.upper - answer.lower) / 4
    digits = digits_known(answer.value, error)
    return quantity(rounded(answer.value, digits), unit, digits)


def how_close(answer: Any, what: str) -> str:
    """Return the sentences that say how sure such a value is."""
    lower, upper = interval_ends(answer.lower, answer.value, answer.upper)
    where = (
        f"is {lower} to the digits shown" if lower == upper else f"lies between {lower} and {upper}"
    )
    how = "On a grid." if answer.standard_error is None else "Sampled."
    if answer.standard_error:
        how = f"Sampled, with a standard error of {number(answer.standard_error, 2)}."
    return f"{how} With {answer.confidence:.0%} confidence {what} {where}."


def show_team(net: Network) -> None:
    """Say that decisions forget, which changes how their rules are to be read."""
    if net.recall == "as-drawn" and len(net.decisions) > 1:
        say(TEAM, "dim")


def show_solution(net: Network, best: Solution, everything: bool = False) -> None:
    show_title(net, best.given, base_case=best.base_case)
    if best.limits:
        say(f"Among the policies under which {' and '.join(best.limits)}")
    label = best_total_name(net).capitalize()
    if best.confidence < 1:
        label += " found" if best._is_rough or isinstance(best.policy, BeliefPolicy) else ""
        say(f"{label}: {estimated(best, net.unit)}", "answer")
        sure = how_close(best, "the optimum")
    else:
        say(f"{label}{'' if best.exact else ' found'}: {amount(best.value, net.unit)}", "answer")
        sure = "Exact."
        if not best.exact:
            sure = f"Not proven best: the {optimum_between(best.lower, best.upper, 6)}."
    footnote(sure, method=best.method, recall=best.recall)
    show_team(net)
    show_stop(best.stopped_because)
    if best.sampled_value is not None:
        earns = about(best.sampled_value, best.standard_error or 0)
        say(f"That value is guaranteed. The policy's own could only be sampled: {earns}.", "dim")
    if best.limits:
        say("An option that shows a better total than the one chosen would break that.", "dim")
    show_clock(net)
    if net.criteria and (totals := if_quick(lambda: best.totals, patient=True)):
        show_totals(net, totals, is_sampled=best.confidence < 1)
    show_policy(net, best.policy, everything, taken=best.given)


def show_policy(
    net: Network, policy: Policy, everything: bool, taken: Findings, most_rows: int = _MOST_ROWS
) -> None:
    if isinstance(policy, BeliefPolicy):
        show_habits(net, policy, everything=everything)
        return
    if isinstance(policy, Controller):
        leaves = _MOST_LEAVES if everything else most_rows
        if tree := policy.tree and if_quick(partial(policy.tree, leaves), patient=everything):
            _show_tree(net, tree)
        elif if_quick(lambda: policy.steps, patient=True):
            _show_steps(net, policy, None if everything else max(_MOST_STEPS, most_rows // 2))
        else:
            say("There was no time left to list the policy's steps.", "dim")
        return
    if net.stages and net.numeric and not everything and len(policy) > len(net.decisions):
        _show_in_words(net, policy, max(_MOST_RUNS, most_rows // 2))
        return
    rules = [rule for name, rule in policy.items() if name not in taken]
    rules = [rule for rule in rules if everything or is_on_offer(net, rule.decision)]
    most = None if everything else _MOST_DECISIONS * max(most_rows // _MOST_ROWS, 1)
    shown = with_quick_figures(rules[:most], patient=everything)
    is_sampled = bool(net.numeric) or not policy.has_figures
    printed = 0
    for rule in while_time_allows(shown):
        labels = _labels_of_indices(net, rule)
        show_rule(net, rule.renamed(labels) if labels else rule, everything, most_rows)
        for index, label in labels.items():
            say(f"The {label[1:-1]} is {index[1:-1]}.")
        printed += 1
    has_totals = net.stages and not is_sampled and net.horizon != AVERAGE
    if has_totals and not all(rule.has_figures for rule in shown):
        say()
        say(
            on_the_command_line("--stage K shows one stage's rules with their values and chances."),
            "dim",
        )
    if printed < len(rules):
        say()
        not_shown(counted(len(rules) - printed, "more decision"))


def _labels_of_indices(net: Network, rule: Rule) -> dict[str, str]:
    """Return a label for each of the rule's formulas that is too long to head a column."""
    long = [
        name
        for name in rule.given
        if name not in net and index_in(name) and len(name) > _LONGEST_INDEX
    ]
    if len(long) == 1:
        return {long[0]: "(index)"}
    return {name: f"({ordinal} index)" for name, ordinal in zip(long, _ORDINALS, strict=False)}


def _show_in_words(net: Network, policy: Policy, most: int) -> None:
    """Show rules that change from stage to stage, each on one line."""
    runs, _ = runs_in_words(policy, net, len(policy))
    heading("The policy")
    rows = [(rule_title(net, key), words) for key, words in evenly(runs, most)]
    table(["when", "choose"], rows)
    if more := len(runs) - len(rows):
        not_shown(counted(more, "rule") + " in between")
    say(on_the_command_line("--stage K shows one stage's rules in full."), "dim")


def _show_tree(net: Network, root: Branch) -> None:
    """Show a policy of steps as an outline, in which each finding is under the step before it."""
    rows = []
    waiting = [(0, "at first", 1.0, root)]
    is_folded = False
    while waiting:
        depth, case, chance, branch = waiting.pop()
        moves = [move_in_words(net, *choice) for choice in branch.choices if choice[1] != MISSING]
        sees = called(net, branch.sees or "")
        moves += [f"see {sees}"] if branch.sees else ["and so on"] if branch.goes_on else []
        is_folded |= branch.goes_on
        words = ", ".join(moves) or "nothing more"
        rows.append(("| " * max(depth - 1, 0) + case, words, percent(chance), number(branch.total)))
        for each in reversed(branch.branches):
            case = f"if {sees} is {' or '.join(joined_intervals(each.states))}"
            waiting.append((depth + 1, case, chance * each.chance, each))
    heading("The policy")
    table(["when", "do", "chance", f"expected {total_noun(net)}"], rows, right=[2, 3], bold=[1])
    if is_folded:
        not_shown("the less likely branches in full")


def move_in_words(net: Network, decision: str, option: str) -> str:
    """Return a choice. A test is named alone, since only one that is done is ever a step."""
    if isinstance(test := net[decision], Offer):
        return test.title_or_label
    return f"{called(net, decision)}: {option}"


def times_of_steps(net: Network, policy: Controller) -> list[str]:
    """Return the earliest time at which each step is taken, in a model with stages."""
    times = [""] * len(policy.steps)
    for place, stage in policy.stages_of_steps(net).items():
        if net.stages and (decision := policy.steps[place].decision):
            at = net[decision].at
            times[place] = f"the {at}" if at in ONCE else calendar_of(net).at(stage)
    return times


def _show_steps(net: Network, policy: Controller, most: int | None) -> None:
    def onward(step: Step) -> str:
        cases = [f"{', '.join(seen)}: {to}" if seen else str(to) for seen, to in step.then.items()]
        more = "; ..." if most and len(cases) > max(_MOST_BRANCHES, most // 3) else ""
        return "; ".join(cases[:_MOST_BRANCHES] if more else cases) + more

    steps = policy.steps[: most and most + 1]
    times = times_of_steps(net, policy)
    heading(f"The policy, in {counted(len(policy.steps) - 1, 'step')}")
    rows = [
        [
            str(n or "start"),
            times[n],
            f"{called(net, str(step.decision))}: {step.option}" if n else "",
            all_called(net, step.sees),
            onward(step),
        ]
        for n, step in enumerate(while_time_allows(steps))
    ]
    columns = ["step", "first met in", "choose", "then see", "and go to step"]
    if net.stages:
        table(columns, rows, right=[0], bold=[2])
    else:
        table([columns[0], *columns[2:]], [[row[0], *row[2:]] for row in rows], right=[0], bold=[1])
    if more := len(policy.steps) - len(rows):
        not_shown(counted(more, "later step"))


def show_evaluation(net: Network, result: Evaluation, everything: bool = False) -> None:
    show_title(net, result.given, base_case=result.base_case)
    total = amount(result, net.unit) if result.exact else estimated(result, net.unit)
    say(f"This policy's {total_name(net)}: {total}", "answer")
    sure = "Exact." if result.exact else how_close(result, "it")
    footnote(sure, recall=result.recall)
    show_team(net)
    if result.solved:
        say(
            f"It leaves {all_called(net, result.solved)} open, so the best choices were found "
            "for those."
        )
    show_clock(net)
    if net.criteria:
        show_totals(net, result.totals, is_sampled=not result.exact)
    most = None if everything else 2 * _MOST_ROWS
    heading("Where it comes from")
    digits = 6 if result.exact else 4
    shares = [(called(net, name), number(share, digits)) for name, share in result.shares.items()]
    table(["value node", in_unit("expected", net.unit)], shares[:most], right=[1])
    if net.stages:
        show_course(net, result, everything)
        return
    heading("What happens")
    margins = [
        (called(net, name), ", ".join(f"{state} {percent(p)}" for state, p in margin.items() if p))
        for name, margin in result.probabilities.items()
    ]
    table(["node", "probabilities"], margins[:most])
    if most and (more := max(0, len(shares) - most) + max(0, len(margins) - most)):
        not_shown(counted(more, "more node"))
    followed = result.network if isinstance(result.policy, Controller) else net
    show_policy(followed, result.policy, everything, taken=result.given)
