"""Rules that workers write as a Python function, with the prompts that ask for one."""

import re
import sys
import textwrap
from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage

from ...sandbox import python
from ...sandbox.branches import TAKEN, traced
from ...state import values
from ...state.errors import Illegal, RedFlag
from ...state.prompts import Speaker
from ...state.rules import Rule
from ...state.text import storable
from ..roles.prompts import TEXT, array, opening, prompt, record
from ..runtime.run import Run
from ..runtime.working_state import WorkingState
from .subject import Answer, Decided, Drafts, Instance, Subject

SHOWN_CASES = 6
MOST_CONDITIONS = 3

_CODE = record("function", code=TEXT)
_CONDITIONS = record("suspects", conditions=array(TEXT, MOST_CONDITIONS))

_WRITE = (
    "Write a Python function that makes this decision for every input, by the rules that are "
    "given. The examples show only its form. Return None for an input that it cannot decide, "
    "such as one with a text whose meaning matters. "
    "If the decision takes judgement or knowledge, and not calculation, give empty code."
)
_WRITE_EXAMPLE = (
    "Task: Give the fee: 2 for each kilo, and 5 more abroad.\n"
    "decide({'kilos': 3, 'abroad': False}) == {'fee': 6}\nWrite def decide(row).",
    {
        "code": "def decide(row):\n    extra = 5 if row['abroad'] else 0\n"
        "    return {'fee': 2 * row['kilos'] + extra}"
    },
)
_ATTACK = opening(
    "A function is to make this decision for every input. Find inputs on which it may be wrong. "
    "Give each kind as a Python condition on the function's arguments, such as "
    "row['kilos'] == 0. Give none if the function is right.",
    (),
)

_TRIED = """    try:
        if ({}):
            met_.append({})
    except Exception:
        pass
"""
_FENCE = re.compile(r"^\s*```\w*\n|\n?```\s*$")


class Function(Subject):
    """A subject whose rule is a function `decide`, which advocates attack with conditions."""

    needs = 2 * SHOWN_CASES
    arguments: Sequence[str]

    def __init__(self, run: Run) -> None:
        self.run = run

    @abstractmethod
    def task(self, working: WorkingState) -> str:
        """What the writers are told of the decision."""

    @abstractmethod
    def inputs(self, instance: Instance, code: str) -> dict[str, Any]:
        """The arguments, and whatever else the code may look up."""

    @abstractmethod
    def result(self, instance: Instance, action: str) -> Any:
        """What the function returns for an action."""

    @abstractmethod
    def action(self, result: Any) -> str | None:
        """The action for what the function returned, or None if that is no action."""

    def decision(self, working: WorkingState, rule: Rule) -> str:
        """The id under which the replies are kept."""
        return f"{working.memory['epoch']} {working.step} rule {rule['number']} {rule['writes']}"

    def write(self, working: WorkingState, rule: Rule, cases: Sequence[Decided]) -> Drafts:
        """Ask the workers for code. They see the first cases, which refuted any earlier rule."""
        last = f"Write def decide({', '.join(self.arguments)})."
        examples = [_WRITE_EXAMPLE] if self.run.profile("worker").needs_examples else []
        fixed, task = opening(_WRITE, examples), self.task(working)
        messages = prompt(fixed, task, *self._shown(cases, task), last)
        agents = self.run.settings.workers
        replies = self._ask(working, rule, "worker", agents, messages, _CODE)
        codes = Counter(filter(None, (_function(reply.get("code")) for reply in replies)))
        return Drafts([code for code, _ in codes.most_common()], shown=SHOWN_CASES)

    def attack(self, working: WorkingState, rule: Rule, cases: Sequence[Decided]) -> list[str]:
        task, code, agents = self.task(working), rule["code"], self.run.settings.advocates
        messages = prompt(_ATTACK, task, *self._shown(cases[:2], task, code), code)
        replies = self._ask(working, rule, "advocate", agents, messages, _CONDITIONS)
        lists = (found for reply in replies if isinstance(found := reply.get("conditions"), list))
        offered = (_condition(text) for found in lists for text in found[:MOST_CONDITIONS])
        return list(dict.fromkeys(filter(None, offered)))

    def apply(self, rule: Rule, code: str, instance: Instance) -> Answer:
        kinds = rule["kinds"]
        suspects = [s for s in rule["suspects"] if s not in kinds] if code == rule["code"] else []
        try:
            call = f"[{TAKEN}.clear(), decide({', '.join(self.arguments)}), {TAKEN}]"
            _, result, taken = python.evaluate_resident(
                traced(code)[0], call, self.inputs(instance, code)
            )
            action = self.action(result)
        except (python.CodeError, Illegal, RedFlag):
            return Answer()
        met = self._met(suspects, instance) if suspects else []
        return Answer(action, [*(f"branch {n}" for n in taken), *met])

    def _met(self, conditions: Sequence[str], instance: Instance) -> list[str]:
        """The advocates' conditions that an input meets. One that raises is not met."""
        body = "".join(_TRIED.format(text, place) for place, text in enumerate(conditions))
        code = f"def doubts_():\n    met_ = []\n{body}    return met_"
        try:
            met: list[int] = python.evaluate_resident(
                code, "doubts_()", self.inputs(instance, code)
            )
        except python.CodeError:
            return []
        return [conditions[place] for place in met]

    def _shown(self, cases: Sequence[Decided], *beside: str) -> list[str]:
        """The example lines for a prompt. After the first, those that do not fit are left out."""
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
        agents: int,
        messages: Sequence[BaseMessage],
        schema: Mapping[str, Any],
    ) -> list[dict[str, Any]]:
        sampler, name = self.run.sampler, self.decision(working, rule)
        calls = [
            partial(sampler.ask, name, f"{role} {s}", role, messages, schema, s, None, "rule")
            for s in range(agents)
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
