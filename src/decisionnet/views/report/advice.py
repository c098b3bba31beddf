"""The opening's sentences on what to do, and on what the next best would lose."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from decisionnet.model.belief_policy import BeliefPolicy
from decisionnet.model.compile.offers import Offer
from decisionnet.model.conditions import MISSING, in_words
from decisionnet.model.controller import Controller, comes_round
from decisionnet.model.network import Network
from decisionnet.model.policy import decision_of
from decisionnet.model.staged.timing import ONCE
from decisionnet.model.summary import (
    NEVER_ARISES,
    choices_in_words,
    runs_in_words,
    situations_in_words,
)
from decisionnet.model.words import all_called, calendar_of, called, is_on_offer
from decisionnet.phrases import counted, number, quantity
from decisionnet.questions.report.contents import NEXT_BEST, ReportContents
from decisionnet.questions.report.next_best import Gap, NextBest
from decisionnet.views.markup import Paragraph, Stressed

_MOST_RULES = 5
_MOST_CASES = 3
_MOST_TURNS = 500
_MOST_LINKS = 50_000


def decision_called(net: Network, name: str) -> str:
    is_repeated = net.stages and "@" not in name and name in net and net[name].at not in ONCE
    return f"{called(net, name)} {calendar_of(net).every}" if is_repeated else called(net, name)


def sum_of(net: Network, value: float, digits: int = 6) -> Stressed:
    return Stressed(quantity(value, net.unit, digits), style="sum")


def what_to_do(contents: ReportContents) -> Iterator[Paragraph]:
    net = contents.net
    policy = contents.best.policy
    if isinstance(policy, BeliefPolicy):
        yield [
            "Each choice goes by what is believed about each part, given all that has been seen. "
            "What that comes to is shown below."
        ]
    elif isinstance(policy, Controller):
        yield from _plan(net, policy) if net.has_fixed_order else _first_moves(net, policy)
    else:
        yield from _rules(contents)


def _rules(contents: ReportContents) -> Iterator[Paragraph]:
    net = contents.net
    settled = set(net.decisions).difference(contents.open)
    runs, more = runs_in_words(contents.best.policy, net, _MOST_RULES, settled)
    if not runs:
        yield ["There is no decision left to take."]
    for key, words in runs:
        title = decision_called(net, key)
        if words == NEVER_ARISES:
            yield [f"The decision on {title} does not arise."]
        else:
            yield _choose(net, title, words, decision_of(net, key).only_if)
    if more:
        yield [f"The policy has {counted(more, 'more rule')}: see below."]


def _choose(net: Network, title: str, words: str, only_if: Any) -> Paragraph:
    if only_if:
        condition = in_words(only_if, lambda name: called(net, name))
        return [f"If {condition}, then for {title} choose ", Stressed(words), "."]
    return [f"For {title}, choose ", Stressed(words), "."]


def _before_any_fork(policy: Controller) -> tuple[list[int], bool]:
    """Return the steps that are taken whatever is seen, and whether there are others."""
    path = [0]
    while len(following := set(policy.steps[path[-1]].then.values())) == 1:
        if (step := following.pop()) in path:
            break
        path.append(step)
    return path[1:], bool(policy.steps[path[-1]].then)


def _rules_in_time(
    net: Network, policy: Controller
) -> tuple[dict[tuple[str, str], list[int]], bool]:
    """Return the stages of each decision and rule that goes by the latest news alone.

    With them comes whether they are the whole plan.
    """
    rules: dict[tuple[str, str], list[int]] = {}
    is_whole = True
    reached = frozenset([0])
    met: set[frozenset[int]] = set()
    stage = 0
    followed = 0
    while reached not in met and len(met) < _MOST_TURNS and followed < _MOST_LINKS:
        met.add(reached)
        steps = [policy.steps[each] for each in sorted(reached)]
        links = [link for step in steps for link in step.then.items()]
        followed += len(links)
        if not links:
            return rules, is_whole
        decision = str(policy.steps[links[0][1]].decision)
        stage += comes_round(net, steps[0].decision, decision)
        reached = frozenset(following for _, following in links)
        choices = {seen: str(policy.steps[following].option) for seen, following in links}
        made = {seen: option for seen, option in choices.items() if option != MISSING}
        if any(choices[seen] != policy.steps[following].option for seen, following in links):
            is_whole = False
        elif made and is_on_offer(net, f"{decision}@{stage}"):
            words = choices_in_words(net, steps[0].sees, made)
            rules.setdefault((decision, words), []).append(stage)
    return rules, False


def _plan(net: Network, policy: Controller) -> Iterator[Paragraph]:
    rules, is_whole = _rules_in_time(net, policy)
    for (decision, words), stages in list(rules.items())[:_MOST_RULES]:
        title = called(net, decision)
        if net.stages and net[decision].at not in ONCE:
            title += f" in {calendar_of(net).listed(stages)}"
        yield _choose(net, title, words, net[decision].only_if)
    if not is_whole or len(rules) > _MOST_RULES:
        which = "other choices" if rules else "choices"
        yield [f"For the {which}, which can turn on all that has been seen, follow the plan below."]


def _first_moves(net: Network, policy: Controller) -> Iterator[Paragraph]:
    """Yield the moves up to the first fork, in a model whose order is free."""
    start = policy.steps[0]
    certain, goes_on = _before_any_fork(policy)
    if start.sees:
        yield ["First look at ", Stressed(all_called(net, start.sees)), "."]
    elif not certain:
        yield ["There is no decision left to take."]
    steps = [policy.steps[each] for each in certain if policy.steps[each].option != MISSING]
    for place, step in enumerate(steps[:_MOST_RULES]):
        node = net[str(step.decision)]
        is_first = not place and not start.sees
        if isinstance(node, Offer):
            yield [
                "The first test is " if is_first else "The next test is ",
                Stressed(node.title_or_label),
                f", to find out {called(net, node.reveals)}.",
            ]
            continue
        opening = "First, for" if is_first else "Then, for"
        if is_first and net.tests:
            opening = "No test is worth its cost now. For"
        yield [f"{opening} {called(net, node.name)}, choose ", Stressed(str(step.option)), "."]
    if goes_on or steps[_MOST_RULES:]:
        yield ["Each later choice depends on all that has been seen, so follow the plan below."]


def next_best(contents: ReportContents) -> Paragraph:
    """Return what the next best option loses, with the situation in which that holds."""
    net = contents.net
    found: NextBest | None = contents.results.get(NEXT_BEST)
    if found is None or not found.gaps:
        return []
    gaps = found.gaps
    title = decision_called(net, found.decision)
    caveat = " That is if the other rules stay as they are." if found.others_fixed else ""
    if found.is_everywhere and len({(gap.rival, number(gap.amount, 4)) for gap in gaps}) == 1:
        rival = Stressed(gaps[0].rival, "em")
        loss = _loss(net, gaps[:1])
        return [f" For {title}, the next best is ", rival, ", which", *loss, f".{caveat}"]
    if len(gaps) > _MOST_CASES:
        where = "depending on what is seen" if found.is_everywhere else "where there is a choice"
        return [f" For {title}, the next best option", *_loss(net, gaps), f", {where}.{caveat}"]
    words: Paragraph = []
    for gap in gaps:
        nodes, states = zip(*gap.seen, strict=True)
        words += ["; if " if words else f" For {title}: if "]
        words += [f"{situations_in_words(net, nodes, [states])}, ", Stressed(gap.rival, "em")]
        words += _loss(net, [gap])
    return [*words, f".{caveat}"]


def _loss(net: Network, gaps: list[Gap]) -> Paragraph:
    about = "" if all(gap.exact for gap in gaps) else "about "
    if max(gaps).amount <= 0:
        return [f" is {about}as good"]
    least, most = (sum_of(net, max(gap.amount, 0), 4) for gap in (min(gaps), max(gaps)))
    amount: Paragraph = [most] if least == most else [least, " to ", most]
    if net.goal == "minimize":
        return [f" costs {about}", *amount, " more"]
    return [f" is worse by {about}", *amount]
