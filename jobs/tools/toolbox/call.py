"""A call of a tool with its arguments worked out, and the ways in which a call can fail."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ....sandbox import inspection, python
from ....state import values
from ....state.context_window import without_middle
from ....state.errors import Illegal, TachavaError

EffectKind = Literal["read", "idempotent", "reversible", "irreversible"]
_CONSEQUENCES = {
    "read": "which only reads",
    "idempotent": "which changes things and is safe to repeat",
    "reversible": "which changes things and can be undone",
    "irreversible": "which cannot be undone",
}
# The characters of an error that a checkpoint or a message for people keeps.
LONGEST_MESSAGE = 500


def clipped(text: str) -> str:
    """A message on one line, with its middle left out if it is long. The history has it whole."""
    if len(text) > LONGEST_MESSAGE + 100:
        text = without_middle(text, LONGEST_MESSAGE)
    return " ".join(text.split())


def written(tool: str, arguments: Mapping[str, Any], limit: int = values.WHOLE) -> str:
    """A call as Python, with each argument cut at `limit` characters."""
    pairs = (f"{name}={values.show(value, limit)}" for name, value in arguments.items())
    return f"{tool}({', '.join(pairs)})"


def literal_calls(action: str) -> list[tuple[str, list[Any], dict[str, Any]]]:
    """Each call's name, and its positional and named arguments, which must be literals."""
    calls = []
    try:
        for line in inspection.tree(action).body:
            match line:
                case ast.Expr(ast.Call(ast.Name(name), positional, keywords)):
                    named = {k.arg or "": ast.literal_eval(k.value) for k in keywords}
                    given = [ast.literal_eval(argument) for argument in positional]
                    calls.append((name, values.normalise(given), values.normalise(named)))
                case _:
                    raise ValueError("it is not a call")
    except (python.CodeError, ValueError, TypeError) as error:
        raise Illegal(f"write a call with plain values, as tool(a=1) ({error})") from None
    return calls


class CallError(TachavaError):
    """A call gave no usable result."""

    #: Whether the tool raised nothing, and only returned something that reads as an error.
    was_returned = False


class CallFailed(CallError):
    """A call came back with an error."""


class CallRefused(CallFailed):
    """A call is known to have done nothing: its tool says so, or never began."""


class UnknownOutcome(CallError):
    """There is no telling whether a call took effect."""


class AmbiguousError(UnknownOutcome):
    """A call that must not be made twice reported an error, which may have followed its effect."""


class ResultTooLarge(UnknownOutcome):
    """A call returned more than can be kept. Another try would return as much."""


@dataclass(frozen=True)
class BoundCall:
    """A call whose arguments have been evaluated, and checked against the tool's schema."""

    tool: str
    arguments: dict[str, Any]
    shown: str  # as Python, for people
    stamp: str  # the same for equal calls, however they were written
    effect: EffectKind
    repeatable: bool  # making it twice does no more than making it once
    undoable: bool
    approve: bool

    @property
    def is_once_only(self) -> bool:
        """Whether a second call would do harm that nothing can take back."""
        return self.effect == "irreversible" and not self.repeatable

    def prediction(self, shown: str | None = None) -> str:
        return f"the call {shown or self.shown}, {_CONSEQUENCES[self.effect]}"
