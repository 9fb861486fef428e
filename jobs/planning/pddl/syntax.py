"""Prepares the text of a PDDL file for unified-planning.

It finds the faults that the library passes over or reports without a cause, and rewrites the valid
forms that the library refuses. No line moves, so that errors keep their line numbers.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ....files.textfile import LineError

DEEPEST = 50

# The library drops the surplus parts of these, which a forgotten `and` leaves.
_PARTS = {
    **dict.fromkeys(("not", ":goal"), 1),
    **dict.fromkeys(("when", "forall", "exists", "imply", "=", "<", ">", "<=", ">="), 2),
    **dict.fromkeys(("increase", "decrease", "assign"), 2),
}
# Ends the name of a predicate or a function that an object shares.
MARK = "--not-the-object"

_HEAD = re.compile(r"\(\s*([^\s()]+)")
_BY_COST = re.compile(r"\(\s*:metric\s+minimize[\s(]+total-cost[\s)]+")


@dataclass
class _Bracket:
    start: int
    head: str | None = None
    parts: int = -1


def line_at(text: str, place: int) -> int:
    return text.count("\n", 0, place) + 1


def require_well_formed(text: str) -> None:
    """Raise `LineError` for a stray character or bracket, or a form with surplus parts."""
    if odd := re.search(r"[^\x00-\x7f]", text):
        name = unicodedata.name(odd[0], f"U+{ord(odd[0]):04X}")
        raise LineError(line_at(text, odd.start()), f"PDDL cannot hold {odd[0]!r} ({name})")
    opened: list[_Bracket] = []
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
            opened.append(_Bracket(token.start()))
        if len(opened) > DEEPEST:
            raise LineError(
                line_at(text, token.start()), f"brackets are nested over {DEEPEST} deep"
            )
    if opened:
        raise LineError(line_at(text, opened[-1].start), "a ( is never closed, here or later")


def _require_parts(text: str, form: _Bracket) -> None:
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


def without_metric(problem: str) -> str:
    """Only a plan's total cost is kept, since validators refuse an action whose cost is unknown."""
    for head, section in _sections(problem):
        if head == ":metric":
            kept = "(:metric minimize (total-cost))" if _BY_COST.fullmatch(section) else ""
            problem = problem.replace(section, kept + "\n" * section.count("\n"))
    return problem


def with_names_apart(texts: Sequence[str]) -> list[str]:
    """The library takes an object for the predicate of its name, so the predicate is marked."""
    objects, fluents = set[str](), set[str]()
    for head, section in (found for text in texts for found in _sections(text)):
        if head in (":objects", ":constants"):
            objects.update(re.sub(r"\s-\s*[\w-]+|[()]", " ", section).split())
        elif head in (":predicates", ":functions"):
            fluents.update(_HEAD.findall(section, 1))

    def marked(text: str) -> str:
        for _, section in _sections(text):
            inside = _HEAD.sub(lambda m: m[0] + MARK * (m[1] in shared), section[1:])
            text = text.replace(section, f"({inside}")
        return text

    shared = objects & fluents
    return [marked(text) if shared else text for text in texts]


def unmarked(text: str) -> str:
    return text.replace(MARK, "")


def _sections(text: str) -> Iterator[tuple[str, str]]:
    """The first word and the text of each form that stands directly in `define`."""
    depth = start = 0
    for bracket in re.finditer(r"[()]", text):
        depth += 1 if bracket[0] == "(" else -1
        if (bracket[0], depth) == ("(", 2):
            start = bracket.start()
        elif (bracket[0], depth) == (")", 1) and (head := _HEAD.match(text, start)):
            yield head[1], text[start : bracket.end()]
