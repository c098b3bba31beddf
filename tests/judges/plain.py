"""Judges of `solve` on plain networks, with every method forced in turn."""

from collections import Counter
from contextlib import suppress
from unittest import mock

import decisionnet as dn
from judges.awkward import as_if_large, chain_of_agents, made_awkward
from judges.rational import PROVEN, Rational, check_answer

from generators import random_findings, random_network
from judge import Judge


def judge_answers(reference, optimum, answers):
    """Hold each answer to its claims, and count those that are exact and those that are not."""
    tally = Counter(models=1)
    for answer in answers:
        joint = reference.follow(answer.policy)
        check_answer(
            answer,
            sign=reference.plain.sign,
            optimum=optimum,
            earned=reference.earns(joint),
            at_stake=reference.at_stake(joint),
            in_all=reference.in_all(joint),
            floor_only=answer.method == "limited-memory",
        )
        tally["exact" if answer.exact else "bounded"] += 1
    return tally


def soluble_networks(seed):
    """Perfect recall and independent agents, by each exact method that applies."""
    recall = "perfect" if seed % 2 else "as-drawn"
    plain = random_network(seed, recall, chance=(1, 4), decisions=(1, 2), values=(1, 3))
    net, constants = made_awkward(plain, seed)
    given = random_findings(net, seed) if seed % 3 == 0 else None
    reference = Rational(net, given, constants=constants)
    optimum = reference.optimum(most_policies=300)
    if optimum is None:
        return Counter()
    answers = [dn.solve(net, given=given)]
    for method in ("condensation", "enumeration"):
        with suppress(dn.DecisionNetError):
            answers.append(dn.solve(net, given=given, method=method, max_memory=2e6))
    assert answers[0].exact
    return judge_answers(reference, optimum, answers)


def small_memory(seed):
    """Slices, and then bounds from tables that are far too small."""
    plain = random_network(
        seed, "perfect", chance=(6, 8), decisions=(1, 2), values=(2, 4), density=0.7
    )
    net, constants = made_awkward(plain, seed)
    if Judge(net).count_policies() > 30:
        return Counter()
    reference = Rational(net, constants=constants)
    needed = dn.analyze(net).memory
    answers = []
    for share in (0.7, 0.4):
        with suppress(dn.LimitError):
            answers.append(dn.solve(net, max_memory=share * needed, method="stepwise"))
    with (
        mock.patch("decisionnet.solvers.planner.plan_stepwise", side_effect=dn.LimitError),
        mock.patch("decisionnet.solvers.planner.Planner._room_to_condense", return_value=False),
        mock.patch("decisionnet.solvers.bounded.search.table_sizes", return_value=[1, 6, 40]),
    ):
        answers += [dn.solve(net, time_limit=seconds) for seconds in (0, 5)]
    assert answers[-1].method == "limited-memory"
    return judge_answers(reference, reference.optimum(), answers)


def shown_ties(seed):
    """Whatever is shown as tied with the choice in a rule of one row must be as good as it."""
    plain = random_network(seed, "as-drawn", chance=(1, 3), decisions=(1, 1), values=(1, 3))
    net, constants = made_awkward(plain, seed)
    reference = Rational(net, constants=constants)
    policy = dn.solve(net).policy
    (decision,) = net.decisions
    if policy[decision].given:
        return Counter()
    (row,) = policy[decision].rows()
    joint = reference.follow(policy)
    for option in row.values:
        other = reference.follow(dn.Policy({decision: option}, net))
        lost = reference.earns(joint) - reference.earns(other)
        if option in row.ties:
            assert lost <= PROVEN * max(reference.at_stake(joint), reference.at_stake(other))
        elif option != row.choice:
            assert lost != 0, "an exact tie is not shown"
    return Counter(models=1, exact=1)


def coupled_networks(seed):
    """Decisions that depend on each other, by default and by the integer program."""
    for attempt in range(100):
        plain = random_network(
            [seed, attempt], "as-drawn", chance=(2, 4), decisions=(2, 3), values=(1, 3), density=0.5
        )
        if not dn.analyze(plain).soluble:
            break
    net, constants = made_awkward(plain, seed)
    given = random_findings(net, seed) if seed % 4 == 0 else None
    reference = Rational(net, given, constants=constants)
    optimum = reference.optimum(most_policies=600)
    if optimum is None:
        return Counter()
    answers = [
        dn.solve(net, given=given),
        dn.solve(net, given=given, method="integer-program", time_limit=0),
    ]
    with as_if_large():
        answers.append(dn.solve(net, given=given, method="integer-program"))
    assert answers[0].exact
    return judge_answers(reference, optimum, answers)


def chains_of_agents(seed):
    """Three or four agents with three options each, by default and by the integer program."""
    agents = 4 if seed % 10 == 0 else 3
    net, constants = made_awkward(chain_of_agents(seed, agents), seed)
    reference = Rational(net, constants=constants)
    optimum = reference.optimum(most_policies=27**3)
    answers = [dn.solve(net)]
    if seed % 4 == 1:
        with as_if_large():
            answers.append(dn.solve(net, method="integer-program"))
    assert answers[0].exact
    return judge_answers(reference, optimum, answers)
