"""The user's checks on a text: Python expressions that read `text`, or functions of it."""

import ast
import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from ...sandbox import inspection, python
from ...state import values
from ...state.errors import Illegal, InputError

Check = str | Callable[[str], bool]
_SAMPLE = "One line, with 2 parts.\nAnother line.\n\nA last line."
_ON_ANY_TEXT = (AttributeError, TypeError, re.error)
_FORM = "Write a Python comparison on `text`, such as len(text.split()) <= 100"


class TextChecks:
    """The checks that a whole text must pass. Raises `InputError` for one that cannot be used."""

    def __init__(self, checks: Sequence[Check] = ()) -> None:
        self.named = {_named(check): check for check in checks}
        for check in self.named.values():
            try:
                if isinstance(check, str):
                    parsed(check)
            except Illegal as error:
                raise InputError(f"The check `{check}` cannot be used: {error}.") from None

    def faults(self, text: str, before: str | None = None) -> list[str]:
        """What is wrong with a text, apart from the checks that the text `before` failed too."""
        checks = self.named.items()
        return [
            fault
            for name, check in checks
            if (before is None or not _fault(check, before))
            for fault in faults_by(check, text, name)
        ]


def faults_by(check: Check, text: str, name: str = "") -> list[str]:
    """What one check finds wrong with a text: one sentence, or none."""
    return [f"the check `{name or check}` {why}"] if (why := _fault(check, text)) else []


def parsed(text: str) -> str:
    """Try a check on a sample, so that no call is paid for one that could never pass."""
    try:
        python.check_syntax(check := text.strip(), "eval")
    except python.CodeError as error:
        raise Illegal(f"{error}. {_FORM}") from None
    if "text" not in inspection.reads(f"({check}\n)"):
        raise Illegal(f"it does not read `text`. {_FORM}")
    try:
        kind = _value(f"type({check}\n).__name__", _SAMPLE)
    except python.CodeError as error:
        # A search that finds nothing in the sample may well find something in a draft.
        is_lasting = isinstance(error.raised, _ON_ANY_TEXT) and "NoneType" not in str(error.raised)
        if isinstance(error, python.UnknownName) or is_lasting:
            raise Illegal(f"{error}. {_FORM}") from None
        return check
    if kind not in ("bool", "NoneType", "Match", "re.Match"):
        raise Illegal(f"it gives neither True nor False. {_FORM}")
    return check


def _value(expression: str, text: str) -> object:
    return python.execute(f"import re\nfound = ({expression}\n)", {"text": text})["found"]


def _measured(check: str, text: str) -> str:
    """The sides of each comparison that fails, which tell a writer how far off it is."""
    body = inspection.tree(f"({check}\n)").body[0].value  # pyright: ignore[reportAttributeAccessIssue]
    found: list[str] = []
    for part in body.values if isinstance(body, ast.BoolOp) else [body]:
        with suppress(python.CodeError):
            if isinstance(part, ast.Compare) and not _value(f"bool({ast.unparse(part)})", text):
                for side in map(ast.unparse, (part.left, *part.comparators)):
                    if side != "text" and "text" in inspection.reads(side):
                        found.append(f"{side} is {values.show(_value(side, text), 80)}")
    return "; ".join(found)


def _fault(check: Check, text: str) -> str | None:
    if not isinstance(check, str):
        return None if check(text) else "does not hold"
    try:
        if _value(f"bool({check}\n)", text):
            return None
    except python.CodeError as error:
        return f"cannot be evaluated ({error})"
    measured = _measured(check, text)
    return f"does not hold ({measured})" if measured else "does not hold"


def _named(check: Check) -> str:
    """A function is named by its docstring, since that is all that a writer is told of it."""
    if isinstance(check, str):
        return check.strip()
    if not (callable(check) and check.__doc__):
        raise InputError(
            "A check is an expression, or a function whose docstring says what it wants."
        )
    return " ".join(check.__doc__.split())
