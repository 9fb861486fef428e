"""The user's checks, which may call tools that only read, and the policy's checks of a call."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ...sandbox import python
from ...state import values
from ...state.errors import Illegal
from .acting import Call, Doubt, Failed, Inspection, Unknown
from .results import is_hollow, reports_failure
from .toolbox.toolbox import Toolbox, echoes, with_defaults

# A passing error of a check's own tool must not set off a repair.
TRIES = 3


@dataclass(frozen=True)
class Checker:
    """`scope` gives the variables that an expression needs."""

    box: Toolbox
    stop: threading.Event
    scope: Callable[[str], Mapping[str, Any]] = lambda _: {}

    def inspect(self, check: str, more: Mapping[str, Any] | None = None) -> Inspection:
        seen: list[str] = []

        def look(name: str, positional: list[Any], named: dict[str, Any]) -> Any:
            call = self.box.call(name, positional, named)
            if call.effect != "read":
                raise Illegal(f"{name} changes things, so no check may call it")
            if why := self.unmet(call, looking=False):
                raise Illegal(why)
            try:
                result = self._read(call)
            except (Failed, Unknown) as error:
                seen.append(f"{call.shown} failed: {error}")
                raise Illegal(f"{name} failed") from None
            seen.append(f"{call.shown} -> {values.show(result, values.WHOLE)}")
            return result

        scope = {**self.scope(check), **(more or {})}
        try:
            holds = python.holds(check, scope, (self.box.called_in(check), look))
            problem = None if holds else "does not hold"
        except (python.CodeError, Illegal) as error:
            problem = f"cannot be evaluated ({error})"
            if isinstance(error, python.UnknownName):
                seen.clear()  # the world is not at fault, so no call can put it right
        return Inspection(problem, seen=tuple(dict.fromkeys(seen)))

    def unmet(self, call: Call, *, looking: bool = True) -> str | None:
        """Why the policy forbids a call. Without `looking`, a rule that calls tools is skipped."""
        tool = self.box.tools[call.tool]
        require = tool.policy.require
        if not require or (not looking and self.box.called_in(require)):
            return None
        found = self.inspect(require, with_defaults(tool, call.arguments))
        why = f"{call.tool} requires `{require}`, which {explained(found)}"
        return why if found.problem else None

    def doubt(self, call: Call, result: Any) -> Doubt | None:
        """An `ensure` says what a good result is, so it takes the place of any guess."""
        tool = self.box.tools[call.tool]

        def returned(then: str, *, firm: bool) -> Doubt:
            return Doubt(f"it returned {values.show(result, values.WHOLE)}, {then}", firm)

        if ensure := tool.policy.ensure:
            found = self.inspect(ensure, {**with_defaults(tool, call.arguments), "result": result})
            why = f"and `{ensure}` {explained(found)}"
            return returned(why, firm=True) if found.problem else None
        is_refusal = call.effect != "read" and reports_failure(result) and not echoes(call, result)
        if tool.policy.strict and is_refusal:
            return returned("which reads as a failure", firm=True)
        says_nothing = call.effect != "read" and result in (None, "")
        if tool.policy.strict and is_hollow(result) and not says_nothing:
            return returned("which is empty or holds only defaults", firm=False)
        return None

    def shows_effect(self, call: Call) -> bool:
        """Whether an `ensure` that looks at the world finds the effect of a call that failed."""
        tool = self.box.tools[call.tool]
        ensure = tool.policy.ensure
        if call.repeatable or not ensure or not self.box.called_in(ensure):
            return False
        given = {**with_defaults(tool, call.arguments), "result": None}
        return self.inspect(ensure, given).problem is None

    def _read(self, call: Call) -> Any:
        for _ in range(TRIES - 1):
            with suppress(Failed):
                return self.box.make(call, "", self.stop)
        return self.box.make(call, "", self.stop)


def explained(found: Inspection) -> str:
    return "; ".join([found.problem or "", *found.seen])
