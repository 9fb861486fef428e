"""Instructions in words, carried out as Python statements over named variables."""

import hashlib
import re
import textwrap
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from ...engine.deciders.cascade import NextStep
from ...engine.deciders.doubts import Doubt
from ...engine.domain.base import Domain, Example, Fields, SmallModelExample
from ...engine.domain.evaluator import Evaluator
from ...engine.loop.workflow import Workflow
from ...engine.runtime.run import Run
from ...sandbox import inspection, python, resident
from ...sandbox.losses import lost
from ...state import values
from ...state.context_window import CHARACTERS_PER_TOKEN, ContextWindow
from ...state.debate import Evaluation
from ...state.decision_input import DecisionInput
from ...state.errors import Illegal, InputError, MissingFact, RedFlag
from ..question.domain import Question
from . import numerals
from .misreading import omitted_number, work_on_zero
from .plans import BLANK_STATE, PlannedSteps, StepPlanEvaluator
from .triage import HANDED_OVER

Variables = dict[str, Any]

_SHOWN_VARIABLES = 60


class VariableFields(Fields):
    def names(self, belief: Any) -> frozenset[str]:
        return frozenset(belief)

    def reads(self, action: str) -> frozenset[str]:
        return inspection.reads(action)

    def loses(self, action: str) -> frozenset[str]:
        return lost(action)

    def is_free_text(self, before: Any, after: Any) -> bool:
        outcomes = [after.get(name) for name in self.changed(before, after)]
        return bool(outcomes) and all(map(_has_text, outcomes))

    def changed(self, before: Any, after: Any) -> frozenset[str]:
        return frozenset(
            name for name in {*before, *after} if before.get(name, ...) != after.get(name, ...)
        )

    def assumed(self, belief: Any, action: str, given: str) -> list[str]:
        known = numerals.given(re.sub(r"\\[nrt]", " ", given)) | {
            abs(Fraction(value)) for value in belief.values() if isinstance(value, int | Fraction)
        }
        return [
            f"{literal} in `{action}` was not given"
            for literal, number in inspection.literals(action).items()
            if number not in known
        ]


class Instructions(Domain[Variables]):
    """The default domain. A worker writes the formula, and the sandbox works out the result.

    `state` holds the variables at the start; without it there is one, `value`. `invariants` must
    hold after every step, and `goal` at the end.
    """

    rules = (
        "Write the step as Python that updates the variables. Give the formula, not its result. "
        "To go up or down by an amount is to add or subtract it. "
        'Estimate a missing public fact; for one that only the user knows, write ask("question").'
    )
    # A small model leans on the last examples, so the steps that it most often misreads go there.
    examples = (
        Example("value = 4\nStep: Add my age", 'ask("What is your age?")', "It is not given."),
        Example(
            "names = ['Al'], n = 6\nStep: Put Bo in names if n is over 5",
            "if n > 5: names.append('Bo')",
            "It depends on n.",
        ),
        Example(
            "n = 12\nStep: If n is over 10, halve it; if it is not, add 7",
            "n = n / 2 if n > 10 else n + 7",
            "There are two cases.",
        ),
        Example("value = 0\nStep: Turn 5 feet into inches", "value = 5 * 12", "A foot is 12."),
        SmallModelExample("value = 8\nStep: Begin at 40", "value = 40", "It is set."),
        Example(
            "x = 2, y = 5\nStep: Make y 3 less",
            "y = y - 3",
            "y falls by 3.",
            mistake="y = y / 3",
            flaw="It divides, where it should subtract.",
            quote="3 less",
            check="y == 5 - 3",
        ),
        SmallModelExample(
            "value = 5120\nStep: Raise the total by 764", "value = value + 764", "It grows."
        ),
        SmallModelExample(
            "value = 9036\nStep: Subtract 251 from it", "value = value - 251", "It falls."
        ),
        SmallModelExample(
            "value = 3150\nStep: Subtract it from 8264", "value = 8264 - value", "8264 falls."
        ),
    )
    _fields = VariableFields()
    planning = (
        "Split the task into its steps, in order, one operation each. Keep the task's own words "
        "and numbers. Add no step, and do not work anything out."
    )
    planning_examples = (
        Example(
            "Task: Begin with 8, triple it and take away 4",
            "Begin with 8\nTriple it\nTake away 4",
            "Three operations.",
            mistake="Begin with 8\nTake away 4\nTriple it",
            flaw="Tripling comes before taking away.",
            quote="triple it and take away 4",
        ),
        Example("Task: Turn 3 miles into km", "Turn 3 miles into km", "One operation."),
        Example(
            "Task: Take the word 'stop'. Reverse it, then put it in capitals.",
            "Set the value to the word 'stop'\nReverse it\nPut it in capitals",
            "Three operations.",
        ),
    )

    def __init__(
        self,
        state: Mapping[str, Any] | None = None,
        invariants: Sequence[str] = (),
        goal: str | None = None,
    ) -> None:
        if isinstance(invariants, str):
            invariants = [invariants]
        try:
            start: Any = values.normalise(BLANK_STATE if state is None else dict(state))
        except ValueError as error:
            raise InputError(f"The starting state cannot be used: {error}") from error
        self._start: Variables = start
        self._began_blank = state is None
        # With nothing but a task, the job may turn out to be a question or a text.
        self._is_open = state is None and not (invariants or goal) and type(self) is Instructions
        self.invariants = tuple(invariants)
        self.goal = goal
        for check in (*self.invariants, *([goal] if goal else ())):
            try:
                self.parse_check(check)
            except Illegal as error:
                raise InputError(f"The check `{check}` does not parse: {error}") from error

    def _workflow(self, run: Run, kind: str | None, has_steps: bool) -> Workflow | None:
        if workflow := HANDED_OVER.get(kind):
            return workflow(run)
        if not self.undoable:
            return None
        return PlannedSteps(run, began_blank=self._began_blank, is_open=self._is_open)

    def _evaluator(self, run: Run, case: DecisionInput) -> Evaluator | None:
        if case["purpose"] == "plan":
            return StepPlanEvaluator(self, case, run.header["task"])
        if case["purpose"] == "question":
            return Evaluator(question := Question(), case, question.start(), foresees=True)
        return None

    def _doubt(
        self, step: NextStep, action: str, evaluations: Mapping[str, Evaluation]
    ) -> Doubt | None:
        is_unset = self._began_blank and step.index == 0
        doubt = work_on_zero(step, action, evaluations[action], is_unset=is_unset)
        return doubt or omitted_number(step, action, evaluations)

    def start(self) -> Variables:
        return self._start

    def brief(self, belief: Variables) -> str:
        names = list(belief)
        shown = [f"{name} = {values.show(belief[name])}" for name in names[:_SHOWN_VARIABLES]]
        if len(names) > _SHOWN_VARIABLES:
            shown.append(f"and {len(names) - _SHOWN_VARIABLES} more variables")
        return ", ".join(shown) or "(no variables yet)"

    def _shown(self, belief: Variables, window: ContextWindow, *beside: str) -> str:
        if type(self).brief is not Instructions.brief or not belief:
            return super()._shown(belief, window, *beside)
        limit = window.profile.prompt_tokens * CHARACTERS_PER_TOKEN
        lines = [(f"{n} = {values.show(v, limit)}", f"the variable {n}") for n, v in belief.items()]
        return ", ".join(window.fit_all(lines, *beside))

    def parse(self, text: str) -> str:
        action = inspection.unfolded(super().parse(textwrap.dedent(text)))
        try:
            inspection.tree(action)
        except python.CodeError as error:
            raise RedFlag(f"the action is not Python: {error}") from error
        return action

    def predict(self, belief: Variables, action: str) -> Variables:
        if inspection.is_idle(action):
            raise Illegal("it stores nothing: assign the result to a variable")
        try:
            return resident.execute(action, belief)
        except python.Runaway as error:
            raise RedFlag(f"runaway code: {error}") from error
        except python.UnknownName as error:
            if question := inspection.question(action, error.name):
                raise MissingFact(question) from error
            raise Illegal(str(error)) from error
        except python.CodeError as error:
            raise Illegal(str(error)) from error

    def key(self, action: str, predicted: Variables) -> str:
        return hashlib.blake2b(values.canonical(predicted).encode(), digest_size=12).hexdigest()

    def verify(self, belief: Variables, action: str, predicted: Variables) -> list[str]:
        broken: list[str] = []
        for invariant in self.invariants:
            try:
                if not self.holds(invariant, predicted):
                    broken.append(f"the invariant `{invariant}` does not hold")
            except Illegal as error:
                broken.append(f"the invariant `{invariant}` cannot be evaluated ({error})")
        return broken

    def parse_check(self, text: str) -> str:
        try:
            python.check_syntax(text.strip(), "eval")
        except python.CodeError as error:
            raise Illegal(str(error)) from error
        return text.strip()

    def holds(self, check: str, belief: Variables) -> bool:
        try:
            return python.holds(check, belief)
        except python.CodeError as error:
            raise Illegal(str(error)) from error

    def pins(self, check: str) -> frozenset[str]:
        return inspection.pins(check)

    def dump(self, belief: Variables) -> str:
        return values.dump(belief)


def _has_text(value: Any) -> bool:
    if isinstance(value, list | dict):
        return any(map(_has_text, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str)
