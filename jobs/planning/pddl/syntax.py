"""Faults in PDDL's text that unified-planning passes over, or reports without a cause."""

import re
import unicodedata
from dataclasses import dataclass

from ....files.textfile import LineError

DEEPEST = 50

# The library drops the surplus parts of these, which a forgotten `and` leaves.
_PARTS = {
    **dict.fromkeys(("not", ":goal"), 1),
    **dict.fromkeys(("when", "forall", "exists", "imply", "=", "<", ">", "<=", ">="), 2),
    **dict.fromkeys(("increase", "decrease", "assign"), 2),
}


@dataclass
class _Open:
    start: int
    head: str | None = None
    parts: int = -1


def line_at(text: str, place: int) -> int:
    return text.count("\n", 0, place) + 1


def require_well_formed(text: str) -> None:
    """Raises LineError."""
    if odd := re.search(r"[^\x00-\x7f]", text):
        name = unicodedata.name(odd[0], f"U+{ord(odd[0]):04X}")
        raise LineError(line_at(text, odd.start()), f"PDDL cannot hold {odd[0]!r} ({name})")
    opened: list[_Open] = []
    for token in re.finditer(r"[()]|[^\s()]+", text):
        if token[0] == ")":
            if not opened:
                raise LineError(line_at(text, token.start()), "this ) closes nothing")
            _require_parts(text, opened.pop())
            continue
        if opened:
            opened[-1].head = opened[-1].head or token[0]
            opened[-1].parts += 1
        if token[0] == "(":
            opened.append(_Open(token.start()))
        if len(opened) > DEEPEST:
            raise LineError(
                line_at(text, token.start()), f"brackets are nested over {DEEPEST} deep"
            )
    if opened:
        raise LineError(line_at(text, opened[-1].start), "a ( is never closed, here or later")


def _require_parts(text: str, form: _Open) -> None:
    wanted = _PARTS.get(form.head or "", form.parts)
    # A domain may have a predicate of this name.
    is_name = form.head == "assign" and not re.match(
        r"\(\s*assign\s*\(", text[form.start : form.start + 99]
    )
    if form.parts != wanted and not is_name:
        advice = "; join several with (and …)" if form.parts > wanted else ""
        raise LineError(
            line_at(text, form.start),
            f"({form.head} …) has {form.parts} parts, not {wanted}{advice}",
        )
