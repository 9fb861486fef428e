"""Runs checks that may call tools: the user's checks, and a policy's `require` and `ensure`.

A check may run any number of times, so it may call only tools that read.
"""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ...engine.loop.environment import CheckResult
from ...sandbox import python
from ...state import values
from ...state.errors import Illegal
from ...state.text import digest
from .toolbox.call import BoundCall, CallError, CallFailed, clipped
from .toolbox.results import is_hollow, reports_failure
from .toolbox.toolbox import Toolbox, echoes

# A passing error of a check's own tool must not set off a repair.
TRIES = 3


@dataclass(frozen=True)
class Inspection(CheckResult):
    """What came of a check, with what the tools that it called returned."""

    seen: tuple[str, ...] = ()

    @property
    def gist(self) -> list[str]:
        """The last few results, short enough for a checkpoint or a message."""
        return [clipped(line) for line in self.seen[-3:]]

    @property
    def explanation(self) -> str:
        return "; ".join([self.problem or "", *self.seen])


@dataclass(frozen=True)
class ResultDoubt:
    """What is wrong with a result. Unless the doubt is `firm`, the result may yet be right."""

    why: str
    firm: bool
    about: str  # the same whenever a tool gives this result
    is_unevaluated: bool = False  # the policy's `ensure` could not be evaluated on the result


@dataclass(frozen=True)
class Checker:
    """Evaluates checks against the world. `scope` gives the variables that an expression reads."""

    box: Toolbox
    stop: threading.Event
    scope: Callable[[str], Mapping[str, Any]] = lambda _: {}

    def inspect(self, check: str, more: Mapping[str, Any] | None = None) -> Inspection:
        seen: list[str] = []

        def look(name: str, positional: list[Any], named: dict[str, Any]) -> Any:
            call = self.box.call(name, positional, named)
            if call.effect != "read":
                raise Illegal(f"{name} changes things, so no check may call it")
            if why := self.unmet(call, may_call=False):
                raise Illegal(why)
            try:
                result = self._read(call)
            except CallError as error:
                seen.append(f"{call.shown} failed: {error}")
                raise Illegal(f"{name} failed") from None
            seen.append(f"{call.shown} -> {values.show(result, values.WHOLE)}")
            return result

        scope = {**self.scope(check), **(more or {})}
        try:
            holds = python.holds(check, scope, (self.box.called_in(check), look))
            problem, fault = None if holds else "does not hold", None
        except (python.CodeError, Illegal) as error:
            problem, fault = f"cannot be evaluated ({error})", str(error)
            if isinstance(error, python.UnknownName):
                seen.clear()  # the world is not at fault, so no call can put it right
        return Inspection(problem, fault, tuple(dict.fromkeys(seen)))

    def admit(self, call: BoundCall) -> str | None:
        """Why a call may not be made now. Raises `PauseRun` if its server cannot be reached."""
        self.box.tools[call.tool].connect()
        return self.unmet(call)

    def unmet(self, call: BoundCall, *, may_call: bool = True) -> str | None:
        """Why `require` forbids a call. Without `may_call`, one that calls tools is skipped."""
        tool = self.box.tools[call.tool]
        require = tool.policy.require
        if not require or (not may_call and self.box.called_in(require)):
            return None
        found = self.inspect(require, tool.with_defaults(call.arguments))
        why = f"{call.tool} requires `{require}`, which {found.explanation}"
        return why if found.problem else None

    def doubt(self, call: BoundCall, result: Any) -> ResultDoubt | None:
        """What is wrong with a result: by the tool's `ensure`, or else by how it looks."""
        tool = self.box.tools[call.tool]

        def returned(then: str, *, firm: bool, is_unevaluated: bool = False) -> ResultDoubt:
            shown = values.show(result, values.WHOLE)
            about = digest(f"{call.tool} {shown}")
            return ResultDoubt(f"it returned {shown}, {then}", firm, about, is_unevaluated)

        if ensure := tool.policy.ensure:
            found = self.inspect(ensure, {**tool.with_defaults(call.arguments), "result": result})
            why = f"and `{ensure}` {found.explanation}"
            return (
                returned(why, firm=True, is_unevaluated=bool(found.fault))
                if found.problem
                else None
            )
        is_refusal = call.effect != "read" and reports_failure(result) and not echoes(call, result)
        if tool.policy.strict and is_refusal:
            return returned("which reads as a failure", firm=True)
        says_nothing = call.effect != "read" and result in (None, "")
        if tool.policy.strict and is_hollow(result) and not says_nothing:
            return returned("which is empty or holds only defaults", firm=False)
        return None

    def shows_effect(self, call: BoundCall) -> bool:
        """Whether an `ensure` that looks at the world finds the effect of a call that failed."""
        tool = self.box.tools[call.tool]
        ensure = tool.policy.ensure
        if call.repeatable or not ensure or not self.box.called_in(ensure):
            return False
        given = {**tool.with_defaults(call.arguments), "result": None}
        return self.inspect(ensure, given).problem is None

    def _read(self, call: BoundCall) -> Any:
        for _ in range(TRIES - 1):
            with suppress(CallFailed):
                return self.box.make(call, "", self.stop)
        return self.box.make(call, "", self.stop)
