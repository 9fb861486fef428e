"""Limits what workers may do to test files in the one step in which they write tests."""

import ast
import re

from ...state.errors import Illegal

_TOKEN = re.compile(r"\w+|\S")
# Lists are rewrapped as they grow, which moves these.
_LAYOUT = set(",()\\")


def require_sound(path: str, before: str | None, after: str, task: str) -> None:
    """Raise `Illegal` unless the file only gains text, or has a word of the task for another.

    That allows new tests, and the rename or the new value that the task asks for.
    """
    if path.endswith(".py"):
        try:
            ast.parse(after.removeprefix("\ufeff"))
        except (SyntaxError, ValueError, RecursionError) as error:
            raise Illegal(f"{path} would not parse: {error}") from None
    named = {*re.findall(r"\w+", task)}

    def tokens(text: str) -> list[str]:
        return ["" if own in named else own for own in _TOKEN.findall(text) if own not in _LAYOUT]

    remaining = iter(tokens(after))
    for line in (before or "").split("\n"):
        if not all(token in remaining for token in tokens(line)):
            raise Illegal(
                f"{path} would lose or change `{line.strip()[:100]}`; keep the tests that are "
                "there in their order, and change only names and values that the task gives"
            )
