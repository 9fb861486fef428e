"""Recurring decisions that workers write as a Python function: a policy, or a row's outputs."""

import re
import sys
import textwrap
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from ...sandbox import python, resident
from ...sandbox.branches import TAKEN, traced
from ...state import values
from ...state.errors import Illegal, RedFlag
from ...state.prompts import Speaker
from ...state.rules import Rule
from ...state.text import storable
from ..roles.prompts import prompt
from ..runtime.run import Run
from ..runtime.working_state import WorkingState
from . import prompts
from .subject import Answer, Decided, Drafts, Instance, is_allowed

SHOWN_CASES = 6
# Jobs with fewer decisions to come are not worth a function's trial.
LEAST_STEPS = 2048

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
    def task(self, working: WorkingState) -> str: ...

    @abstractmethod
    def inputs(self, instance: Instance, code: str) -> dict[str, Any]:
        """The arguments, and whatever else the code may look up."""

    @abstractmethod
    def result(self, instance: Instance, action: str) -> Any:
        """What the function returns for an action."""

    @abstractmethod
    def action(self, result: Any) -> str | None: ...

    def decision(self, working: WorkingState, rule: Rule) -> str:
        """The id under which the replies are kept."""
        return f"{working.memory['epoch']} {working.step} rule {rule['number']} {rule['writes']}"

    def write(self, working: WorkingState, rule: Rule, cases: Sequence[Decided]) -> Drafts:
        """A case that an earlier rule got wrong comes first, so it is among those shown."""
        last = f"Write def decide({', '.join(self.arguments)})."
        fixed, task = prompts.for_function(self.run.profile("worker")), self.task(working)
        messages = prompt(fixed, task, *self._shown(cases, task), last)
        seats = self.run.settings.workers
        replies = self._ask(working, rule, "worker", seats, messages, prompts.CODE)
        codes = Counter(filter(None, (_function(reply.get("code")) for reply in replies)))
        return Drafts([code for code, _ in codes.most_common()], shown=SHOWN_CASES)

    def attack(self, working: WorkingState, rule: Rule, cases: Sequence[Decided]) -> list[str]:
        task, code, seats = self.task(working), rule["code"], self.run.settings.advocates
        messages = prompt(prompts.ATTACK, task, *self._shown(cases[:2], task, code), code)
        replies = self._ask(working, rule, "advocate", seats, messages, prompts.CONDITIONS)
        lists = (found for reply in replies if isinstance(found := reply.get("conditions"), list))
        offered = (_condition(text) for found in lists for text in found[: prompts.MOST_CONDITIONS])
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

    def _shown(self, cases: Sequence[Decided], *beside: str) -> list[str]:
        """They show only the form, so those after the first are left out once they do not fit."""
        window, lines = self.run.window, list[str]()
        for instance, action in cases[:SHOWN_CASES]:
            given = self.inputs(instance, " ".join(f"{name};" for name in self.arguments))
            shown = ", ".join(values.show(given[name], sys.maxsize) for name in self.arguments)
            line = f"decide({shown}) == {values.show(self.result(instance, action), sys.maxsize)}"
            if lines and not window.fits(line, *lines, *beside):
                break
            lines.append(window.fit(line, "an example for a rule", *beside))
        return lines

    def _ask(
        self,
        working: WorkingState,
        rule: Rule,
        role: Speaker,
        seats: int,
        messages: Any,
        schema: Any,
    ) -> list[dict[str, Any]]:
        sampler, name = self.run.sampler, self.decision(working, rule)
        calls = [
            partial(sampler.ask, name, f"{role} {s}", role, messages, schema, s, None, "rule")
            for s in range(seats)
        ]
        return [reply.data or {} for reply in sampler.gateway.gather(calls)]


def _function(code: Any) -> str | None:
    if not isinstance(code, str) or "def decide(" not in code:
        return None
    return textwrap.dedent(_FENCE.sub("", storable(code))).strip()


def _condition(text: Any) -> str | None:
    if not isinstance(text, str) or "\n" in text or "#" in text:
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
    classes = ()

    def classes_in(self, case: Decided) -> Sequence[str]:
        return ()

    def may_answer(self, working: WorkingState) -> bool:
        checks = (goal["check"] or "" for goal in (working.goals[0], working.goals[-1]))
        is_pinned = all("*" in self.run.domain.pins(check) for check in checks)
        return is_allowed(self.run.settings, is_checked=is_pinned)

    def detail(self, working: WorkingState, step: int) -> str:
        return working.goals[-1]["check"] or ""

    def name(self, detail: str) -> str:
        return "the next action"

    def recurs(self, working: WorkingState, name: str) -> bool:
        return working.goals[0]["end"] - working.step >= LEAST_STEPS

    def task(self, working: WorkingState) -> str:
        lines = [self.run.domain.rules, working.task_line, *working.memory["facts"]]
        return "\n".join([*filter(None, lines), "The decision is the next action to any goal."])

    def inputs(self, instance: Instance, code: str) -> dict[str, Any]:
        state = values.normalise(self.run.domain.result(instance.belief))
        return {"state": state, "goal": instance.detail}

    def result(self, instance: Instance, action: str) -> str:
        return action

    def action(self, result: Any) -> str | None:
        return self.run.domain.parse(result) if isinstance(result, str) else None

    def unconfirmed(self, working: WorkingState) -> int:
        return working.goals[-1]["start"]["step"]
