"""`wait_until`: polls tools that only read, with no model call."""

import ast
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...sandbox import python
from ...state.errors import Cancelled, Illegal, InputError
from .acting import Failed, Inspection
from .checks import explained
from .forms import Form
from .toolbox.toolbox import Toolbox

SECONDS = 600
FIRST_POLL, LONGEST_POLL = 0.1, 10.0


@dataclass(frozen=True)
class Wait:
    condition: str
    seconds: float

    def sit_out(self, inspect: Callable[[str], Inspection], stop: threading.Event) -> None:
        """Raises `Failed` at the timeout, or at once if the condition gets to no tool."""
        began, pause = time.monotonic(), FIRST_POLL
        while (found := inspect(self.condition)).problem:
            waited = time.monotonic() - began
            if not found.seen or waited >= self.seconds:
                raise Failed(f"after {waited:.0f} s, `{self.condition}` {explained(found)}")
            if stop.wait(min(pause, self.seconds - waited)):
                raise Cancelled
            pause = min(LONGEST_POLL, pause * 1.5)


def wait_in(form: Form, box: Toolbox, evaluate: Callable[[str], Any]) -> Wait:
    """The condition may also be written as text, or as a lambda. Raises `Illegal`."""
    assert form.call is not None
    named = {keyword.arg: keyword.value for keyword in form.call.keywords}
    given = dict(zip(("condition", "timeout"), form.call.args, strict=False)) | named
    if form.then or "condition" not in given or given.keys() - {"condition", "timeout"}:
        raise Illegal("write wait_until(CONDITION) or wait_until(CONDITION, timeout=SECONDS)")
    try:
        match given["condition"]:
            case ast.Constant(str(text)):
                condition = ast.unparse(python.check_syntax(text, "eval"))
            case ast.Lambda(body=node) | node:
                condition = ast.unparse(node)
        box.require_reads(condition, "the condition")
    except (python.CodeError, InputError) as error:
        raise Illegal(str(error)) from None
    if not box.called_in(condition):
        raise Illegal("the condition calls no tool, so waiting cannot change it")
    seconds = evaluate(ast.unparse(given["timeout"])) if "timeout" in given else SECONDS
    if isinstance(seconds, str | list | dict | None) or not 0 < seconds <= 10**7:
        raise Illegal("the timeout must be a number of seconds above 0")
    return Wait(condition, float(seconds))
