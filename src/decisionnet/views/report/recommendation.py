"""The report's opening, in plain sentences."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from decisionnet.errors import ModelError
from decisionnet.model.controller import Controller
from decisionnet.model.network import Network
from decisionnet.model.rule import Rule
from decisionnet.model.staged.checks import ONCE
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.summary import runs_in_words
from decisionnet.phrases import counted, names, number, percent
from decisionnet.solvers.front import solve
from decisionnet.views.markup import escaped, tag
from decisionnet.views.report.dossier import Dossier
from decisionnet.views.report.walk import open_rules
from decisionnet.views.text.policy import rule_title, total_name

INFORMATION, UNCERTAINTY, RISK, SENSITIVITY = "information", "uncertainty", "risk", "sensitivity"
_MOST_RULES = 5
_MOST_RIVALS = 6


def recommendation(dossier: Dossier) -> str:
    compared = dossier.attempt("next best", lambda: _against_the_next_best(dossier))
    worth = " ".join(filter(None, [_worth(dossier), compared]))
    parts = (*_what_to_do(dossier), worth, *_what_to_find_out(dossier), *_cautions(dossier))
    return "\n".join(f"<p>{each}</p>" for each in parts)


def _called(net: Network, name: str) -> str:
    return escaped(name.replace("@", " in stage ") if net.stages else name)


def _sum(net: Network, value: float, digits: int = 6) -> str:
    return tag("strong", f"{number(value, digits)} {net.unit or ''}".strip(), "sum")


def _what_to_do(dossier: Dossier) -> Iterator[str]:
    net, policy = dossier.net, dossier.best.policy
    if isinstance(policy, Controller):
        first = [policy.steps[step] for step in policy.steps[0].then.values()]
        if len({step.option for step in first}) == 1:
            yield f"For {escaped(first[0].decision)}, start with {tag('strong', first[0].option)}."
        yield (
            "Each choice after the start depends on all that has been seen, so follow the plan "
            "below."
        )
        return
    runs, more = runs_in_words(policy, _MOST_RULES)
    if not runs:
        yield "There is no decision left to take."
        return
    for key, words in runs:
        yield f"For {escaped(rule_title(net, key))}, choose {tag('strong', words)}."
    if more:
        yield f"The policy has {counted(more, 'more rule')}: see below."


def _worth(dossier: Dossier) -> str:
    net, best = dossier.net, dossier.best
    sentence = f"The {total_name(net)} is {_sum(net, best.value)}."
    if best.exact:
        return sentence
    return (
        f"{sentence} This is not proven best, but no policy can do better by more than "
        f"{_sum(net, best.upper - best.lower, 3)}."
    )


class _Gap(NamedTuple):
    """How much worse the next best option is, in one situation."""

    amount: float
    rival: str
    exact: bool = True


def _against_the_next_best(dossier: Dossier) -> str:
    net, policy, caveat = dossier.net, dossier.best.policy, ""
    if isinstance(policy, Controller):
        if policy.given or not isinstance(net, StagedNetwork):
            return ""
        decision, gaps = _at_the_first_step(dossier, net, policy)
    elif not (rules := [rule for rule in open_rules(net, policy)[0] if len(rule.options) > 1]):
        return ""
    else:
        node, forgets = net[rules[0].decision], net.recall == "as-drawn" and len(rules) > 1
        decision = node.name if node.at in ONCE else rules[0].decision
        if forgets and not rules[0].given:
            gaps = _by_solving_again(dossier, decision, rules[0].choose(), {}, 1)
        else:
            gaps, caveat = (
                _in_each_row(net, rules[0]),
                ", if the other rules stay as they are" * forgets,
            )
    if not gaps:
        return ""
    low, high, title = min(gaps), max(gaps), escaped(rule_title(net, decision))
    about = "" if all(gap.exact for gap in gaps) else "about "
    subject = f"For {title}, the next best is {tag('em', low.rival)}, which"
    if high.amount <= 0:
        return f"{subject} is {about}as good."
    if (low.rival, number(low.amount, 4)) == (high.rival, number(high.amount, 4)):
        return f"{subject} is worse by {about}{_sum(net, low.amount, 4)}{caveat}."
    span = f"{about}{_sum(net, max(low.amount, 0), 4)} to {_sum(net, high.amount, 4)}"
    return (
        f"For {title}, the next best option is worse by {span}, depending on what is seen{caveat}."
    )


def _in_each_row(net: Network, rule: Rule) -> list[_Gap]:
    gaps = []
    for row in (row for row in rule.rows(most=10_000) if row.probability):
        values = {
            option: value for option, value in (row.values or {}).items() if value is not None
        }
        if (own := values.pop(row.choice or "", None)) is not None and values:
            rival = max(values, key=lambda option: net.sign * values[option])
            gaps.append(_Gap(0.0 if rival in row.ties else net.sign * (own - values[rival]), rival))
    return gaps


def _at_the_first_step(
    dossier: Dossier, net: StagedNetwork, policy: Controller
) -> tuple[str, list[_Gap]]:
    start, decision, gaps = policy.steps[0], "", list[_Gap]()
    for seen, step in start.then.items() if len(start.then) <= _MOST_RIVALS else ():
        story = {
            net.copy_name(name, 0): state for name, state in zip(start.sees, seen, strict=True)
        }
        decision, option = (
            net.copy_name(str(policy.steps[step].decision), 0),
            str(policy.steps[step].option),
        )
        gaps += _by_solving_again(dossier, decision, option, story, len(start.then))
    return decision, gaps


def _by_solving_again(
    dossier: Dossier, decision: str, chosen: str, story: dict[str, str], stories: int
) -> list[_Gap]:
    net, options, found = dossier.net, dossier.net[decision].options, {}
    for option in options if len(options) <= _MOST_RIVALS else ():
        seconds, given = (
            dossier.limits["time_limit"] / len(options) / stories,
            dossier.best.given | story,
        )
        # An option that is forbidden here is no rival.
        with suppress(ModelError):
            found[option] = solve(
                net, given=given | {decision: option}, time_limit=seconds, max_memory=dossier.memory
            )
    if (own := found.pop(chosen, None)) is None:
        return []
    exact = all(each.exact for each in (own, *found.values()))
    return sorted(
        _Gap(net.sign * (own.value - each.value), option, exact) for option, each in found.items()
    )[:1]


def _what_to_find_out(dossier: Dossier) -> Iterator[str]:
    net = dossier.net
    if table := dossier.results.get(INFORMATION):
        top = next(iter(table.values()))
        when = _called(net, names(table.before)) + " at every stage" * (top.lag is not None)
        what = f"<strong>{_called(net, top.of[0])}</strong>"
        if top.lower > 0 and number(top.lower, 4) == number(top.upper, 4):
            yield (
                f"Before deciding {when}, the best thing to find out is "
                f"{what}{' under each option' * bool(top.dependence)}. Pay at most "
                f"{_sum(net, top.value, 4)} to know it for certain."
            )
        elif top.lower > 0:
            yield (
                f"Before deciding {when}, it is worth finding out {what}. Knowing it for certain "
                f"is worth at least {_sum(net, top.lower, 4)}, and never pay more than "
                f"{_sum(net, top.upper, 4)}."
            )
        elif most := max(entry.upper for entry in table.values()):
            yield (
                f"Nothing was shown to be worth finding out before deciding {when}. Never pay more "
                f"than {_sum(net, most, 4)} for any one thing."
            )
        else:
            yield f"No single uncertain event is worth paying to know before deciding {when}."
    elif INFORMATION in dossier.left_out:
        yield "What to find out first could not be worked out: see below."
    if (result := dossier.results.get(UNCERTAINTY)) and result.evpi.value:
        name, top = next(iter(result.evppi.items()))
        most = (
            f"Of the uncertain inputs, research on {tag('strong', name)} is worth the most: about "
            f"{_sum(net, top.value, 3)} at most. " * bool(top.value)
        )
        yield f"{most}Knowing all the inputs is worth about {_sum(net, result.evpi.value, 3)}."


def _cautions(dossier: Dossier) -> Iterator[str]:
    net, results = dossier.net, dossier.results
    if (result := results.get(UNCERTAINTY)) and result.differs_from_base:
        yield (
            "That advice is for the inputs' base values. Over their whole uncertainty, the best "
            f"policy is {tag('strong', result.strategy)}."
        )
    if (
        (profile := results.get(RISK))
        and net.sign > 0 < profile.mean
        and not net.criteria
        and (chance := profile.loss_chance())
    ):
        yield (
            "The chance of ending with a loss is "
            f"{'' if profile.exact else 'about '}{percent(chance)}."
        )
    if tornado := results.get(SENSITIVITY):
        turning = [name for name, sweep in tornado.items() if sweep.switches]
        if turning:
            yield f"The advice changes within the range of {escaped(names(turning, 4))}."
        elif all(
            s.exact and s.points[0] <= (s.base or 0) <= s.points[-1] for s in tornado.values()
        ):
            yield "The advice holds over the whole range of each input, taken one at a time."
