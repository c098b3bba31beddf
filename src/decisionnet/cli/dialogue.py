"""The dialogue of ``next --ask``: one question at a time, any of which can be taken back."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from decisionnet.cli.options import read_given
from decisionnet.errors import ModelError, quote, suggestion
from decisionnet.model.cells import loosely, may_be_formula
from decisionnet.model.compile.offers import STOP
from decisionnet.model.conditions import MISSING
from decisionnet.phrases import names, plain
from decisionnet.questions.next.result import NextStep
from decisionnet.views.page import say
from decisionnet.views.text.next_step import advice, best_option, show_next_step

_BACK = ("back", "undo")
_QUIT = ("quit", STOP)
_HELP = (
    "Type the result, or NODE=STATE for any other finding. 'back' takes an answer back, 'skip' "
    "passes over a test, and 'quit' ends."
)


class _Turn(NamedTuple):
    findings: dict[str, Any]
    step: NextStep


class _Question(NamedTuple):
    """A node to be given its state, with the test that this takes."""

    node: str
    test: dict[str, str]


class Dialogue:
    """``advise`` gives the next step for any findings."""

    def __init__(
        self,
        advise: Callable[[dict[str, Any]], NextStep],
        findings: dict[str, Any],
        first: NextStep,
        *,
        everything: bool,
    ) -> None:
        self._advise = advise
        self._net = first.network
        self._everything = everything
        self._turns = [_Turn(findings, first)]

    def hold(self) -> None:
        say(_HELP, "dim")
        shown = None
        while True:
            turn = self._turns[-1]
            if turn is not shown:
                say()
                show_next_step(turn.step, everything=self._everything)
                shown = turn
            question = self._question(turn.step)
            answer = self._read(question)
            if answer is None or (not answer and question is None):
                return
            try:
                if not self._take(answer, question):
                    return
            except ModelError as error:
                say(f"That was not taken: {error}", "warning")

    def _question(self, step: NextStep) -> _Question | None:
        """Return what to ask, or None if the advice is final."""
        net = self._net
        if step.look_at:
            return _Question(step.look_at[0], {})
        if step.choice != STOP:
            test = net.tests[step.choice].name if step.choice in net.tests else step.choice
            return _Question(step.reveals[step.choice], {test: best_option(step, step.choice)})
        tests = net.test_decisions
        settled = {*step.given, *step.on_stopping, *tests, *step.reveals}
        is_final = settled.issuperset(net.decisions) or not step.on_stopping
        return None if is_final else _Question(next(iter(step.on_stopping)), {})

    def _read(self, question: _Question | None) -> str | None:
        """Return the user's next line, or None at the end of the input."""
        prompt = "Press Enter to finish, or type 'back'."
        if question:
            node = self._net[question.node]
            verb = "What was chosen for" if node.name in self._net.decisions else "What is"
            prompt = f"{verb} {node.title or node.name}? ({names(self._states(question))})"
        say()
        print(plain(prompt), end=" ", flush=True)
        line = sys.stdin.readline()
        if not sys.stdin.isatty() or not line:
            print(plain(line.strip()))
        return line.strip() if line else None

    def _states(self, question: _Question) -> Sequence[str]:
        node = self._net[question.node]
        return node.states[:-1] if node.states[-1] == MISSING and question.test else node.states  # type: ignore[no-any-return]

    def _take(self, answer: str, question: _Question | None) -> bool:
        """Act on an answer, and return whether to go on. A state wins over a command's word."""
        states = self._states(question) if question else ()
        matches = [state for state in states if state == answer]
        matches = matches or [state for state in states if loosely(state) == loosely(answer)]
        word = answer.lower()
        if question and question.node in self._net.numeric and not may_be_formula(answer):
            matches = [answer]
        if question and len(matches) == 1:
            self._add(question.test | {question.node: matches[0]})
        elif word in _BACK:
            if len(self._turns) == 1:
                raise ModelError("there is no answer to take back.")
            self._turns.pop()
        elif word in _QUIT:
            self._show_stopping()
            return False
        elif word == "skip" and question and question.test:
            free = self._net.skeleton.free
            assert free is not None
            [test] = question.test
            self._add({test: self._net[test].options[free.idle[self._net.numbers[test]]]})
        elif "=" in answer:
            self._add(read_given(self._net, [answer]))
        else:
            hint = suggestion(answer, states) if states else _HELP
            raise ModelError(f"{quote(answer)} is not one of the answers. {hint}")
        return True

    def _add(self, more: dict[str, Any]) -> None:
        findings = self._turns[-1].findings | more
        self._turns.append(_Turn(findings, self._advise(findings)))

    def _show_stopping(self) -> None:
        step = self._turns[-1].step
        if STOP in step.values:
            say(advice(step, stopping=True), "answer")
