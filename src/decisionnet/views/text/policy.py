"""Solutions, policies and evaluations in the terminal."""

from __future__ import annotations

from typing import Any

from decisionnet.budget import if_quick, while_time_allows
from decisionnet.model.attitude import describe_attitude
from decisionnet.model.controller import Controller, Step
from decisionnet.model.given import Findings
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.model.rule import Row, Rule, with_quick_figures
from decisionnet.model.staged.checks import ONCE
from decisionnet.phrases import (
    about,
    counted,
    digits_to_tell_apart,
    names,
    number,
    optimum_between,
    percent,
)
from decisionnet.questions.evaluation import Evaluation
from decisionnet.questions.results import Solution
from decisionnet.views.page import (
    amount,
    heading,
    not_shown,
    on_the_command_line,
    recall_note,
    say,
    show_stop,
    table,
)
from decisionnet.views.text.stages import show_clock, show_course, show_totals

_MOST_DECISIONS = 20
_MOST_ROWS = 24
_MOST_STEPS = 12
_MOST_BRANCHES = 4
_MOST_OPTION_COLUMNS = 5


def show_title(net: Network, given: Findings | None = None) -> None:
    if net.name:
        say(net.name, "bold")
    if given:
        shown = [f"{name} = {finding_in_words(each)}" for name, each in given.items()]
        say(f"Given: {names(shown)}")
    if net.attitude:
        say(f"Attitude: {describe_attitude(net.attitude)}")
    for note in net.not_applied(given or {}):
        say(f"Note: {note}")


def finding_in_words(finding: Any) -> str:
    if isinstance(finding, str):
        return finding
    weights = finding.values() if isinstance(finding, dict) else finding
    return f"likelihoods {', '.join(str(weight).strip() for weight in weights)}"


def total_name(net: Network) -> str:
    if net.attitude:
        return "certain equivalent"
    return "expected cost" if net.goal == "minimize" else "expected total"


def show_solution(net: Network, best: Solution, everything: bool = False) -> None:
    show_title(net, best.given)
    if best.limits:
        say(f"Among the policies under which {' and '.join(best.limits)}")
    label = f"{'Least' if net.goal == 'minimize' else 'Best'} {total_name(net)}"
    say(f"{label}{'' if best.exact else ' found'}: {amount(best.value, net.unit)}", "answer")
    sure = "Exact."
    if not best.exact:
        sure = f"Not proven best: the {optimum_between(best.lower, best.upper, 10)}."
    say(f"{sure} Method: {best.method}. {recall_note(best.recall)}", "dim")
    show_stop(best.stopped_because)
    if best.sampled_value is not None:
        earns = about(best.sampled_value, best.standard_error or 0)
        say(f"That value is guaranteed. The policy's own could only be sampled: {earns}.", "dim")
    if best.limits:
        say("An option that shows a better total than the one chosen would break that.", "dim")
    show_clock(net)
    if net.criteria and (totals := if_quick(lambda: best.totals, patient=True)):
        show_totals(net, totals)
    show_policy(net, best.policy, everything, taken=best.given)


def show_policy(
    net: Network, policy: Policy, everything: bool, taken: Findings, most_rows: int = _MOST_ROWS
) -> None:
    if isinstance(policy, Controller):
        if if_quick(lambda: policy.steps, patient=True):
            _show_steps(policy, everything)
        else:
            say("There was no time left to list the policy's steps.", "dim")
        return
    rules = [rule for name, rule in policy.items() if name not in taken]
    shown = with_quick_figures(rules if everything else rules[:_MOST_DECISIONS], patient=everything)
    printed = 0
    for rule in while_time_allows(shown):
        _show_rule(net, rule, everything, most_rows)
        printed += 1
    if net.stages and not all(rule.has_figures for rule in shown):
        say()
        say(
            on_the_command_line("--stage K shows one stage's rules with their values and chances."),
            "dim",
        )
    if printed < len(rules):
        say()
        not_shown(counted(len(rules) - printed, "more decision"))


def _show_steps(policy: Controller, everything: bool) -> None:
    def onward(step: Step) -> str:
        cases = [f"{', '.join(seen)}: {to}" if seen else str(to) for seen, to in step.then.items()]
        more = "; ..." if not everything and len(cases) > _MOST_BRANCHES else ""
        return "; ".join(cases[:_MOST_BRANCHES] if more else cases) + more

    steps = policy.steps[: None if everything else _MOST_STEPS + 1]
    heading(f"The policy, in {counted(len(policy.steps) - 1, 'step')}")
    rows = [
        [
            str(n or "start"),
            f"{step.decision}: {step.option}" if n else "",
            ", ".join(step.sees),
            onward(step),
        ]
        for n, step in enumerate(while_time_allows(steps))
    ]
    table(["step", "choose", "then see", "and go to step"], rows, right=[0], bold=[1])
    if more := len(policy.steps) - len(rows):
        not_shown(counted(more, "later step"))


def _show_rule(net: Network, rule: Rule, everything: bool, most_rows: int) -> None:
    if net.stages and not rule.has_figures and rule.choices.min() == rule.choices.max() >= 0:
        heading(f"{rule_title(net, rule.decision)}: choose {rule.choose()}")
        return
    rows = list(while_time_allows(rule.rows(everything, None if everything else most_rows)))
    if not rule.given:
        heading(f"{rule_title(net, rule.decision)}: choose {_choice(rows[0])}")
        if rows[0].values is not None:
            totals = [(option, _total(rows[0], option)) for option in rule.options]
            table(["option", total_name(net)], totals, right=[1])
        return

    heading(f"{rule_title(net, rule.decision)}: depends on {names(rule.given)}")
    columns = [*rule.given, "choose"]
    cells = [[*row.observed.values(), _choice(row)] for row in rows]
    if rows and rows[0].values is not None:
        kind = "worth" if net.attitude else total_name(net).split()[1]
        each_option = everything or len(rule.options) <= _MOST_OPTION_COLUMNS
        if each_option:
            columns += [f"{kind} if {option}" for option in rule.options]
        else:
            columns += [kind, "next best"]
        columns.append("chance")
        for row, line in zip(rows, cells, strict=True):
            if each_option:
                line += [_total(row, option) for option in rule.options]
            else:
                line += [_total(row, row.choice), _next_best(row, net.sign)]
            line.append(percent(row.probability) if row.possible else "cannot occur")
    chosen = len(rule.given)
    table(columns, cells, right=range(chosen + 1, len(columns)), bold=[chosen])
    hidden = []
    if more := rule.count_rows(everything) - len(rows):
        hidden.append(counted(more, "less likely row" if rows[0].values else "more row"))
    if impossible := rule.size - rule.count_rows(everything):
        hidden.append(f"{counted(impossible, 'row')} that cannot occur")
    if hidden:
        say(
            "Not shown: "
            f"{' and '.join(hidden)}{'' if everything else on_the_command_line(' (--all)')}.",
            "dim",
        )


def rule_title(net: Network, key: str) -> str:
    name, _, stages = key.partition("@")
    if not net.stages or (not stages and net[name].at in ONCE):
        return key
    if not stages or stages.endswith("-"):
        return f"{name}, from stage {stages[:-1]} on" if stages else f"{name}, at every stage"
    return f"{name}, stage{'' if stages.isdigit() else 's'} {stages.replace('-', ' to ')}"


def _choice(row: Row) -> str:
    tie = f" (ties with {names(row.ties, 3)})" if row.ties else ""
    return f"{row.choice or ''}{tie}" if row.possible else ""


def _total(row: Row, option: str | None) -> str:
    if not row.possible or row.values is None or option is None:
        return ""
    return number(row.values[option], _digits(row)) if option in row.values else "forbidden"


def _digits(row: Row) -> int:
    """Return enough digits to show that the choice differs from the options that it beats."""
    values = row.values or {}
    if (chosen := values.get(row.choice or "")) is None:
        return 6
    others = [v for o, v in values.items() if v is not None and o not in (row.choice, *row.ties)]
    nearest = min(others, key=lambda value: abs(value - chosen), default=chosen)
    return digits_to_tell_apart((chosen, nearest))


def _next_best(row: Row, sign: int) -> str:
    others = {o: v for o, v in (row.values or {}).items() if o != row.choice and v is not None}
    if not others:
        return ""
    option = max(others, key=lambda each: sign * others[each])
    return f"{option}: {number(others[option], _digits(row))}"


def show_evaluation(net: Network, result: Evaluation, everything: bool = False) -> None:
    show_title(net, result.given)
    say(f"This policy's {total_name(net)}: {amount(result, net.unit)}", "answer")
    say(f"Exact. {recall_note(result.recall)}", "dim")
    show_clock(net)
    if net.criteria:
        show_totals(net, result.totals)
    most = None if everything else 2 * _MOST_ROWS
    heading("Where it comes from")
    shares = [(name, number(share)) for name, share in result.shares.items()]
    table(["value node", "expected"], shares[:most], right=[1])
    if net.stages:
        show_course(net, result, everything)
        return
    heading("What happens")
    margins = [
        (name, ", ".join(f"{state} {percent(p)}" for state, p in margin.items() if p))
        for name, margin in result.probabilities.items()
    ]
    table(["node", "probabilities"], margins[:most])
    if most and (more := max(0, len(shares) - most) + max(0, len(margins) - most)):
        not_shown(counted(more, "more node"))
    show_policy(net, result.policy, everything, taken=result.given)
