"""Using a staged policy for real, one observation at a time."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from decisionnet.errors import Fault, ModelError, listing, quote, suggestion
from decisionnet.limits import Budget
from decisionnet.model.controller import Controller, as_policy
from decisionnet.model.network import Network, require_network
from decisionnet.model.policy import Policy
from decisionnet.model.staged.findings import read_staged_findings
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.solvers.belief.segments import Cutter, Space
from decisionnet.solvers.belief.steps import next_step
from decisionnet.tensor import Array


class Episode:
    """One history of a staged model: tell it what is seen, and it gives each choice in turn.

    Attributes
    ----------
    decision, stage
        What is to be chosen next, and when. The decision is None once there is no more to choose.
    history
        All that has been seen and chosen, under names like ``"heard@2"``.

    Examples
    --------
    >>> import decisionnet as dn
    >>> net = dn.load("example:tiger")
    >>> episode = dn.Episode(net, dn.solve(net).policy)
    >>> episode.choose(), episode.choose({"heard": "left"})
    ('listen', 'listen')
    >>> round(episode.belief["tiger"]["left"], 6)
    0.85
    """

    decision: str | None
    stage: int

    def __init__(
        self, net: Network, policy: Policy | Mapping[str, Any], *, max_memory: float | None = None
    ) -> None:
        require_network(net)
        if not isinstance(net, StagedNetwork):
            raise ModelError("the model has no stages. Use policy[decision].choose(observed).")
        net.require_tables()
        self._net, self._policy = net, as_policy(policy, net)
        findings = read_staged_findings(net, self._policy.given)
        self._cutter = Cutter(net, findings, Budget(max_memory))
        self._segments, self._step = iter(self._cutter), 0
        self.history = {name: found for name, found in findings.items() if isinstance(found, str)}
        self._belief: tuple[Space, Array] | None = None
        self._advance(np.ones(1), 0)

    def _advance(self, belief: Array, option: int) -> None:
        began, segment = next(self._segments)
        self._segment, self.stage = segment, began + segment.later
        self.decision = segment.after.decision if segment.after else None
        state, taken = np.divmod(segment.source, segment.allowed.shape[1])
        self._weights = belief[state] * segment.chance * (taken == option)

    @property
    def sees(self) -> tuple[str, ...]:
        """The nodes that the next decision newly sees."""
        return self._segment.sees

    @property
    def belief(self) -> dict[str, dict[str, float]]:
        """The hidden nodes' probabilities as the last choice was made, given the history."""
        if self._belief is None:
            raise ModelError("there is no belief before the first choice. Call choose first.")
        space, chances = self._belief
        margins = self._cutter.margins(space, chances)
        return {
            name: dict(zip(self._net[name].states, margins[name].tolist(), strict=True))
            for name, known in zip(space.nodes, space.known, strict=True)
            if not known and name in self._net
        }

    def choose(self, observed: Mapping[str, Any] | None = None) -> str:
        """The next decision's option. A node in ``sees`` can be left out if it is certain."""
        segment = self._segment
        if segment.after is None:
            raise ModelError("the last decision has been taken.")
        signal = self._signal(dict(observed or {}))
        decision, options = segment.after.decision, self._net[segment.after.decision].options
        seen = zip(self.sees, self._cutter.signal_names(segment)[signal], strict=True)
        history = self.history | {
            self._net.copy_name(name, self.stage): state for name, state in seen
        }
        name = self._net.copy_name(decision, self.stage)
        if isinstance(self._policy, Controller):
            self._step = next_step(self._policy.steps, self._step, self._cutter, segment, signal)
            choice = self._policy.steps[self._step].option or ""
        else:
            rule = self._policy[name]
            choice = rule.choose(
                history | {n: history[self._net.copy_name(n, self.stage)] for n in rule.given}
            )
        size = int(np.prod(self._cutter.shape(segment.after)))
        belief = np.bincount(segment.target, self._weights * (segment.signal == signal), size)
        self._belief = segment.after, belief / belief.sum()
        self.history = history | {name: choice}
        self._advance(self._belief[1], options.index(choice))
        return choice

    def _signal(self, observed: dict[str, Any]) -> int:
        segment = self._segment
        possible = np.bincount(segment.signal, self._weights, len(segment.signals)) > 0
        for name, state in observed.items():
            if name not in self.sees:
                fix = f"It sees {listing(self.sees)}." if self.sees else "It sees nothing new."
                raise ModelError(
                    Fault(f"{quote(self.decision)} does not newly see this. {fix}", name)
                )
            if (state := str(state)) not in (states := self._net[name].states):
                raise ModelError(
                    Fault(f"it has no state {quote(state)}. {suggestion(state, states)}", name)
                )
            possible &= segment.signals[:, self.sees.index(name)] == states.index(state)
        if not possible.any():
            raise ModelError(
                f"by the model, this cannot be seen after the history so far: {observed}."
            )
        if possible.sum() > 1:
            raise ModelError(
                f"say what was seen of {listing([n for n in self.sees if n not in observed])}."
            )
        return int(possible.argmax())
