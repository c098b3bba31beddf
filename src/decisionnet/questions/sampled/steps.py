"""A policy of steps that look at numbers, as a policy of the discrete network, and back."""

from __future__ import annotations

import itertools
from functools import partial

import numpy as np

from decisionnet.budget import checked
from decisionnet.errors import Fault, ModelError
from decisionnet.model.conditions import MISSING
from decisionnet.model.continuous.discretise import Discretised
from decisionnet.model.controller import Controller, Step
from decisionnet.model.intervals import NOWHERE, cuts_of, interval_labels, intervals_of, place_in
from decisionnet.model.network import Network
from decisionnet.tensor import Array

_UNLISTED = -1


def _states_in(step: Step, place: int) -> list[str]:
    """Return the states that a step lists for one of the nodes that it sees, with n/a last."""
    listed = dict.fromkeys(row[place] for row in step.then)
    return sorted(listed, key=MISSING.__eq__)


def cuts_in(policy: Controller, net: Network) -> dict[str, Array]:
    """Return the thresholds that the steps use for each number."""
    cuts: dict[str, list[Array]] = {}
    for step in checked(policy.steps):
        for place, name in enumerate(step.sees):
            if name in net.numeric and step.then:
                if intervals_of(states := _states_in(step, place)) is None:
                    raise ModelError(
                        Fault("it is a number, so a step needs intervals of it.", name)
                    )
                cuts.setdefault(name, []).append(cuts_of(states))
    return {name: np.unique(np.concatenate(each)) for name, each in cuts.items()}


def steps_on_states(policy: Controller, discrete: Discretised) -> Controller:
    """Return the same steps over the intervals of the discrete network."""

    def within(step: Step, place: int) -> dict[str, list[str]]:
        """Return the network's states that each of the step's own stands for."""
        name = step.sees[place]
        own = _states_in(step, place)
        if name not in discrete.roles.nodes or name not in discrete.net or not own:
            return {state: [state] for state in own}
        found: dict[str, list[str]] = {state: [] for state in own}
        states = discrete.net[name].states
        for state, at in zip(states, place_in(own, discrete.standing_for(name)), strict=True):
            if at != NOWHERE:
                found[own[at]].append(state)
        return found

    steps = []
    for step in checked(policy.steps):
        parts = [within(step, place) for place in range(len(step.sees))]
        then = {
            finer: following
            for row, following in step.then.items()
            for finer in itertools.product(*[p[state] for p, state in zip(parts, row, strict=True)])
        }
        steps.append(step._replace(then=then))
    return Controller(partial(list, steps), discrete.findings)


def steps_over_numbers(policy: Controller, discrete: Discretised) -> Controller:
    """Return the steps with neighbouring intervals joined where the same step follows them."""
    steps = [
        _joined(step, discrete) if discrete.roles.nodes.keys() & set(step.sees) else step
        for step in checked(policy.steps)
    ]
    return Controller(partial(list, steps), discrete.stated)


def _joined(step: Step, discrete: Discretised) -> Step:
    states = [list(discrete.net[name].states) for name in step.sees]
    following = np.full([len(each) for each in states], _UNLISTED)
    for row, number in step.then.items():
        following[tuple(each.index(state) for each, state in zip(states, row, strict=True))] = (
            number
        )
    numeric = [axis for axis, name in enumerate(step.sees) if name in discrete.resolution.cuts]
    for axis in numeric:
        # An interval that no draw fell in goes with its neighbour.
        along = np.moveaxis(following, axis, 0)[
            : len(discrete.resolution.cuts[step.sees[axis]]) + 1
        ]
        for sweep in (along, along[::-1]):
            for at in range(1, len(sweep)):
                sweep[at] = np.where(sweep[at] == _UNLISTED, sweep[at - 1], sweep[at])
    for axis in numeric:
        cuts = discrete.resolution.cuts[step.sees[axis]]
        rows = np.moveaxis(following, axis, 0).reshape(len(states[axis]), -1)
        changes = np.flatnonzero((rows[1:] != rows[:-1]).any(axis=1)[: len(cuts)])
        missing = range(len(cuts) + 1, len(states[axis]))
        following = following.take([0, *changes + 1, *missing], axis)
        states[axis] = [*interval_labels(cuts[changes]), *[MISSING] * len(missing)]
    then = {
        tuple(each[at] for each, at in zip(states, row, strict=True)): int(following[tuple(row)])
        for row in np.argwhere(following != _UNLISTED).tolist()
    }
    return step._replace(then=then)
