"""Runs checks that may call tools: the user's checks, and a policy's `require` and `ensure`.

A check may run any number of times, so an expression may call only tools that read. What a
function does cannot be seen, so it is taken to read the world too.
"""

import logging
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage

from ...engine.loop.environment import CheckResult
from ...sandbox import python
from ...state import values
from ...state.errors import Illegal
from ...state.text import digest
from ...state.user_functions import FunctionCheck, Loop
from .toolbox.call import BoundCall, CallError, CallFailed, clipped
from .toolbox.policy import Check
from .toolbox.results import is_hollow, reports_failure
from .toolbox.toolbox import Toolbox, echoes

# A passing error of a check's own tool must not set off a repair.
TRIES = 3

_log = logging.getLogger(__name__)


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
    messages: Sequence[BaseMessage] = ()  # the chat so far, for a policy's functions
    loop: Loop = None  # where async functions run, if not on the loop of the tools

    def inspect(self, check: str, more: Mapping[str, Any] | None = None) -> Inspection:
        seen: list[str] = []

        def look(name: str, positional: list[Any], named: dict[str, Any]) -> Any:
            call = self.box.call(name, positional, named)
            if call.effect != "read":
                raise Illegal(f"{name} changes things, so no check may call it")
            # A `require` that calls tools is left out, since it could lead back to this call.
            if why := self._unmet(call, filter(self._calls_no_tool, self._require(call))):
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

    def run(self, check: FunctionCheck, given: Mapping[str, Any]) -> Inspection:
        if not (refusal := check.refusal(given, self.loop or self.box.loop)):
            return Inspection(None)
        return Inspection(refusal.problem, refusal.reason if refusal.raised else None)

    def admit(self, call: BoundCall) -> str | None:
        """Why a call may not be made now. Raises `PauseRun` if its server cannot be reached."""
        self.box.tools[call.tool].connect()
        return self.unmet(call)

    def watches_world(self, tool: str) -> bool:
        """Whether a tool's `require` may read something that another call could change."""
        return self.box.looks_at_world(*self.box.tools[tool].policy.require)

    def unmet(self, call: BoundCall, *, may_call: bool = True) -> str | None:
        """Why `require` forbids a call. Without `may_call`, no check may read the world."""
        checks = (c for c in self._require(call) if may_call or not self.box.looks_at_world(c))
        return self._unmet(call, checks)

    def _require(self, call: BoundCall) -> Sequence[Check]:
        return self.box.tools[call.tool].policy.require

    def _calls_no_tool(self, check: Check) -> bool:
        return not (isinstance(check, str) and self.box.called_in(check))

    def _unmet(self, call: BoundCall, checks: Iterable[Check]) -> str | None:
        failed = self._first_failure(checks, call)
        if failed and failed[1].fault:  # only the models would hear of what may be a bug
            _log.warning("The require of %s could not be evaluated: %s", call.tool, failed[1].fault)
        return failed and f"{call.tool} requires `{failed[0]}`, which {failed[1].explanation}"

    def _first_failure(
        self, checks: Iterable[Check], call: BoundCall, **more: Any
    ) -> tuple[str, Inspection] | None:
        """The first of a policy's checks that fails: its text or name, and what came of it."""
        tool = self.box.tools[call.tool]
        for check in checks:
            arguments = tool.with_defaults(call.arguments)
            if isinstance(check, str):
                name, found = check, self.inspect(check, {**arguments, **more})
            else:
                given = values.with_floats({"args": tool.as_declared(arguments), **more})
                given["messages"] = list(self.messages)
                name, found = check.name, self.run(check, given)
            if found.problem:
                return name, found
        return None

    def doubt(self, call: BoundCall, result: Any) -> ResultDoubt | None:
        """What is wrong with a result: by the tool's `ensure`, or else by how it looks."""
        tool = self.box.tools[call.tool]

        def returned(then: str, *, firm: bool, is_unevaluated: bool = False) -> ResultDoubt:
            shown = values.show(result, values.WHOLE)
            about = digest(f"{call.tool} {shown}")
            return ResultDoubt(f"it returned {shown}, {then}", firm, about, is_unevaluated)

        if tool.policy.ensure:
            if not (failed := self._first_failure(tool.policy.ensure, call, result=result)):
                return None
            name, found = failed
            why = f"and `{name}` {found.explanation}"
            return returned(why, firm=True, is_unevaluated=bool(found.fault))
        is_refusal = call.effect != "read" and reports_failure(result) and not echoes(call, result)
        if tool.policy.strict and is_refusal:
            return returned("which reads as a failure", firm=True)
        says_nothing = call.effect != "read" and result in (None, "")
        if tool.policy.strict and is_hollow(result) and not says_nothing:
            return returned("which is empty or holds only defaults", firm=False)
        return None

    def shows_effect(self, call: BoundCall) -> bool:
        """Whether an `ensure` that looks at the world finds the effect of a call that failed."""
        ensure = self.box.tools[call.tool].policy.ensure
        # A function may pass without a look at the world, so only an expression is evidence.
        looking = [check for check in ensure if not self._calls_no_tool(check)]
        if call.repeatable or not looking:
            return False
        return self._first_failure(looking, call, result=None) is None

    def _read(self, call: BoundCall) -> Any:
        for _ in range(TRIES - 1):
            with suppress(CallFailed):
                return self.box.make(call, "", self.stop)
        return self.box.make(call, "", self.stop)
