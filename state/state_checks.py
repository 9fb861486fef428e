"""Lets a function stand wherever an invariant or a goal is an expression.

Checkpoints and messages hold text, so a function goes by a label such as `balanced(...)`. A label
parses as Python, and reads and pins no variable. The domain looks the function up by its label,
so a resumed run finds it again, and one whose function has gone cannot pass the check.
"""

import keyword
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .errors import Illegal
from .user_functions import FunctionCheck, Loop, name_of

#: A Python expression, or a function that takes the state.
StateCheck = str | Callable[..., Any]

_LABEL = re.compile(r"\w+\(\.\.\.\)")


def is_label(check: str) -> bool:
    return _LABEL.fullmatch(check) is not None


def listed(checks: Sequence[StateCheck] | StateCheck) -> list[StateCheck]:
    return [checks] if isinstance(checks, str) or callable(checks) else list(checks)


@dataclass(frozen=True)
class StateFunctions:
    """The functions among a domain's checks, by label."""

    checks: dict[str, FunctionCheck] = field(default_factory=dict)
    loop: Loop = None  # the caller's, if the call is asynchronous

    def __contains__(self, check: str) -> bool:
        return check in self.checks

    def add(self, check: StateCheck, role: str) -> str:
        """A check as text. A lambda is named after its `role`. Raises `InputError`."""
        if isinstance(check, str):
            return check
        name = name_of(check)
        name = name if name.isidentifier() and not keyword.iskeyword(name) else role
        label, number = f"{name}(...)", 1
        while label in self.checks:
            label = f"{name}_{(number := number + 1)}(...)"
        what = f"The {role}, if it is not an expression,"
        self.checks[label] = FunctionCheck.of(check, ["state"], what)
        return label

    def problem(self, label: str, state: Any) -> str | None:
        """How a function fails on a state, if it does. Raises `Illegal` if the function raises."""
        refusal = self.checks[label].refusal({"state": state}, self.loop)
        if refusal and refusal.raised:
            raise Illegal(refusal.reason)
        return refusal.problem if refusal else None
