"""Recurring decisions that workers write as a Python function: a policy, or a row's outputs."""

import re
import textwrap
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from ...decide.prompts import TEXT, array, opening, prompt, record
from ...runtime.cursor import Cursor
from ...runtime.run import Run
from ...sandbox import inspection, python, resident
from ...sandbox.branches import TAKEN, traced
from ...state import values
from ...state.errors import Illegal, RedFlag
from ...state.prompts import Speaker
from ...state.rules import Rule
from ...state.text import storable
from .subject import Answer, Decided, Drafts, Instance

SHOWN_CASES = 6
LONGEST_INPUT = 600
LONGEST_CODE = 8000
CODE_TOKENS = 1500
# Jobs with fewer decisions to come are not worth a function's trial.
LEAST_STEPS, LEAST_ROWS = 2048, 1000

_WRITE = opening(
    "Write a Python function that makes this decision for every input, by the rules that are "
    "given. The examples show only its form. Return None for an input that it cannot decide. "
    "If the decision takes judgement or knowledge, and not calculation, give empty code.",
    [
        (
            "Task: Give the fee: 2 for each kilo, and 5 more abroad.\n"
            "decide({'kilos': 3, 'abroad': False}) == {'fee': 6}\nWrite def decide(row).",
            {
                "code": "def decide(row):\n    extra = 5 if row['abroad'] else 0\n"
                "    return {'fee': 2 * row['kilos'] + extra}"
            },
        )
    ],
)
_ATTACK = opening(
    "A function is to make this decision for every input. Find inputs on which it may be wrong. "
    "Give each kind as a Python condition on the function's arguments, such as "
    "row['kilos'] == 0. Give none if the function is right.",
    (),
)
_CODE = record("function", code=TEXT)
_CONDITIONS = record("suspects", conditions=array(TEXT, 3))
_TRIED = """    try:
        if ({}):
            met_.append({})
    except Exception:
        pass
"""
_FENCE = re.compile(r"^\s*```\w*\n|\n?```\s*$")


class Function(ABC):
    needs = 2 * SHOWN_CASES
    arguments: Sequence[str]

    def __init__(self, run: Run) -> None:
        self.run = run

    @abstractmethod
    def task(self, cursor: Cursor) -> str: ...

    @abstractmethod
    def inputs(self, instance: Instance, code: str) -> dict[str, Any]:
        """The arguments, and whatever else the code may look up."""

    @abstractmethod
    def result(self, instance: Instance, action: str) -> Any:
        """What the function returns for an action."""

    @abstractmethod
    def action(self, result: Any) -> str | None: ...

    def decision(self, cursor: Cursor, rule: Rule) -> str:
        """The id under which the replies are kept."""
        return f"{cursor.memory['epoch']} {cursor.step} rule {rule['number']} {rule['writes']}"

    def write(self, cursor: Cursor, rule: Rule, cases: Sequence[Decided]) -> Drafts:
        """A case that an earlier rule got wrong comes first, so it is among those shown."""
        last = f"Write def decide({', '.join(self.arguments)})."
        messages = prompt(_WRITE, self.task(cursor), *self._shown(cases), last)
        replies = self._ask(cursor, rule, "worker", self.run.settings.workers, messages, _CODE)
        codes = Counter(filter(None, (_function(reply.get("code")) for reply in replies)))
        return Drafts([code for code, _ in codes.most_common()], shown=SHOWN_CASES)

    def attack(self, cursor: Cursor, rule: Rule, cases: Sequence[Decided]) -> list[str]:
        messages = prompt(_ATTACK, self.task(cursor), *self._shown(cases[:2]), rule["code"])
        seats = self.run.settings.advocates
        replies = self._ask(cursor, rule, "advocate", seats, messages, _CONDITIONS)
        lists = (found for reply in replies if isinstance(found := reply.get("conditions"), list))
        offered = (_condition(text) for found in lists for text in found[:3])
        return list(dict.fromkeys(filter(None, offered)))

    def apply(self, rule: Rule, code: str, instance: Instance) -> Answer:
        kinds = rule["kinds"]
        suspects = [s for s in rule["suspects"] if s not in kinds] if code == rule["code"] else []
        try:
            call = f"[{TAKEN}.clear(), decide({', '.join(self.arguments)}), {TAKEN}]"
            _, result, taken = resident.evaluate(traced(code)[0], call, self.inputs(instance, code))
            action = self.action(result)
        except (python.CodeError, Illegal, RedFlag):
            return Answer()
        met = self._met(suspects, instance) if suspects else []
        return Answer(action, [*(f"branch {n}" for n in taken), *met])

    def _met(self, conditions: Sequence[str], instance: Instance) -> list[str]:
        """An advocate's condition that cannot be evaluated says nothing of this input."""
        body = "".join(_TRIED.format(text, place) for place, text in enumerate(conditions))
        code = f"def doubts_():\n    met_ = []\n{body}    return met_"
        try:
            met: list[int] = resident.evaluate(code, "doubts_()", self.inputs(instance, code))
        except python.CodeError:
            return []
        return [conditions[place] for place in met]

    def _shown(self, cases: Sequence[Decided]) -> list[str]:
        lines = []
        for instance, action in cases[:SHOWN_CASES]:
            given = self.inputs(instance, " ".join(f"{name};" for name in self.arguments))
            shown = ", ".join(values.show(given[name], LONGEST_INPUT) for name in self.arguments)
            lines.append(f"decide({shown}) == {values.show(self.result(instance, action))}")
        return lines

    def _ask(
        self, cursor: Cursor, rule: Rule, role: Speaker, seats: int, messages: Any, schema: Any
    ) -> list[dict[str, Any]]:
        sampler, name = self.run.sampler, self.decision(cursor, rule)
        limit = max(CODE_TOKENS, self.run.reply_tokens)
        calls = [
            partial(sampler.ask, name, f"{role} {s}", role, messages, schema, s, limit, "rule")
            for s in range(seats)
        ]
        return [reply.data or {} for reply in sampler.gateway.gather(calls)]


def _function(code: Any) -> str | None:
    if not isinstance(code, str) or len(code) > LONGEST_CODE or "def decide(" not in code:
        return None
    return textwrap.dedent(_FENCE.sub("", storable(code))).strip()


def _condition(text: Any) -> str | None:
    if not isinstance(text, str) or len(text) > 300 or "\n" in text or "#" in text:
        return None
    try:
        python.check_syntax(text := storable(text).strip(), "eval")
    except python.CodeError:
        return None
    return text


class Policy(Function):
    """The next action towards a goal."""

    trial, tries = 30, 3
    is_chained, is_checked = True, True
    arguments = ("state", "goal")

    def detail(self, cursor: Cursor, step: int) -> str:
        return cursor.goals[-1]["check"] or ""

    def name(self, detail: str) -> str:
        return "the next action"

    def recurs(self, cursor: Cursor, name: str) -> bool:
        return cursor.goals[0]["end"] - cursor.step >= LEAST_STEPS

    def task(self, cursor: Cursor) -> str:
        lines = [self.run.domain.rules, cursor.task_line, *cursor.memory["facts"]]
        return "\n".join([*filter(None, lines), "The decision is the next action to any goal."])

    def inputs(self, instance: Instance, code: str) -> dict[str, Any]:
        state = values.normalise(self.run.domain.result(instance.belief))
        return {"state": state, "goal": instance.detail}

    def result(self, instance: Instance, action: str) -> str:
        return action

    def action(self, result: Any) -> str | None:
        return self.run.domain.parse(result) if isinstance(result, str) else None

    def unconfirmed(self, cursor: Cursor) -> int:
        return cursor.goals[-1]["start"]["step"]


class RowFunction(Function):
    """The outputs of a row that stands alone. No check lies ahead, so its trial is long."""

    trial, tries = 150, 1
    is_chained, is_checked = False, False
    arguments = ("row",)

    def detail(self, cursor: Cursor, step: int) -> str:
        return ""

    def name(self, detail: str) -> str:
        return "a row's outputs"

    def recurs(self, cursor: Cursor, name: str) -> bool:
        return cursor.goals[0]["end"] - cursor.step >= LEAST_ROWS

    def decision(self, cursor: Cursor, rule: Rule) -> str:
        return f"row {cursor.step} {super().decision(cursor, rule)}"

    def task(self, cursor: Cursor) -> str:
        lines = [cursor.task_line, self.run.book.instructions(), *cursor.memory["facts"]]
        return "\n".join(filter(None, lines))

    def inputs(self, instance: Instance, code: str) -> dict[str, Any]:
        return self.run.book.scope(instance.step, f"{code}\nrow")

    def result(self, instance: Instance, action: str) -> Any:
        return values.load(self.run.book.outputs(self.run.domain.predict(instance.belief, action)))

    def action(self, result: Any) -> str | None:
        is_record = isinstance(result, dict) and all(str(name).isidentifier() for name in result)
        return inspection.assignments(result) if is_record and result else None

    def unconfirmed(self, cursor: Cursor) -> int:
        return 0
