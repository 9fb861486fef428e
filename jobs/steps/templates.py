"""Splits a step into its wording and its slots, and turns an action into templates.

A slot is a number or a quoted text. In a wording or a template, a numbered mark stands for it.
"""

import ast
import re
from collections.abc import Container, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import count, islice, product

from ...sandbox import branches, inspection

MOST_SLOTS = 8
MOST_TEMPLATES = 6

_NUMBERING = re.compile(r"\s*(?:step )?#?(\d{1,18})[:.)]\s", re.IGNORECASE)
_SLOT = re.compile(
    r"""(?<!\w)(?:"([^"]*)"|'([^']*)'|\u201c([^\u201d]*)\u201d)(?!\w)"""
    r"|(?<![\w.])(?<!\d,)([1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?|(?:0|[1-9]\d{0,30})(?:\.\d{1,30})?)"
    r"(?![.,]?\d)"
)
_MARK = re.compile(r"\u27e8(\d)\u27e9")
_PADDING = re.compile(r" +(?=\u27e8)")
# The ways in which code may write a number that the step gives as a percentage.
_SHARES = {
    "({} / 100)": lambda n: n / 100,
    "(1 + {} / 100)": lambda n: 1 + n / 100,
    "(1 - {} / 100)": lambda n: 1 - n / 100,
}


def mark(place: int) -> str:
    return f"\u27e8{place + 1}\u27e9"


def marks(template: str) -> set[str]:
    return {*_MARK.findall(template)}


@lru_cache(maxsize=4096)
def wording(step: str) -> tuple[str, tuple[str, ...]]:
    """The step with marks for its numbers and quoted texts, and those as Python literals."""
    slots: list[str] = []

    def taken_out(match: re.Match[str]) -> str:
        if len(slots) == MOST_SLOTS:
            return match[0]
        slots.append(match[4].replace(",", "") if match[4] else repr(match[0][1:-1]))
        return mark(len(slots) - 1) if match[4] else f'"{mark(len(slots) - 1)}"'

    if _MARK.search(text := step.strip()):
        return text, ()
    return _PADDING.sub(" ", _SLOT.sub(taken_out, text)), tuple(slots)


def is_numbered(step: str, index: int) -> bool:
    """Whether its first number is only its place in the list, as in "17." or "Step 17:"."""
    return bool((found := _NUMBERING.match(step)) and found[1] == str(index + 1))


def masked(step: str, names: Mapping[int, str]) -> str:
    """The step with a name in the place of some of its numbers, which are given by place."""
    places = count()

    def named(match: re.Match[str]) -> str:
        is_glued = match.string[match.end() :][:1].isalpha()
        return match[0] if (name := names.get(next(places))) is None else name + " " * is_glued

    return _SLOT.sub(named, step)


def templates(action: str, step: str, names: Mapping[int, str] | None = None) -> list[str]:
    """Each way to read the action's literals as the step's, the likeliest first.

    A literal that equals one of the step's may also be there by chance, like the 2 of `n % 2`.
    `names` are those under which the action's writer saw some of the numbers.
    """
    names = names or {}
    if _MARK.search(action) or (named := _named(action, names)) is None:
        return []
    nodes = (n for n in branches.placed(inspection.tree(action)) if isinstance(n, ast.Constant))
    options: list[list[branches.Edit | None]] = [[edit] for edit in named]
    for node in sorted(nodes, key=lambda n: (n.lineno, n.col_offset)):
        start, end = branches.span(action, node)
        if readings := _readings(node, action.encode()[start:end].decode(), step, names):
            options.append([*((start, end, reading) for reading in readings), None])
    ways = [[*filter(None, way)] for way in islice(product(*options), 1000)]
    ways.sort(key=lambda way: (-len({edit[2] for edit in way}), -len(way)))
    best = len({edit[2] for edit in ways[0]})
    whole = (way for way in ways if len({edit[2] for edit in way}) == best)
    return [branches.spliced(action, way) for way in islice(whole, MOST_TEMPLATES)]


def _named(action: str, names: Mapping[int, str]) -> list[branches.Edit] | None:
    """The edits that put marks for the names. None if a name stands where no number could."""
    places, module = {name: place for place, name in names.items()}, inspection.tree(action)
    uses = {node for node in ast.walk(module) if isinstance(node, ast.Name) and node.id in places}
    if uses - {*branches.placed(module)} or any(not isinstance(n.ctx, ast.Load) for n in uses):
        return None
    owners = {node.value for node in ast.walk(module) if isinstance(node, ast.Attribute)}
    return [
        (*branches.span(action, node), ("({})" if node in owners else "{}").format(mark(place)))
        for node in uses
        for place in [places[node.id]]
    ]


def _readings(node: ast.Constant, spelling: str, step: str, unseen: Container[int]) -> list[str]:
    slots = [(place, slot) for place, slot in enumerate(wording(step)[1]) if place not in unseen]
    if isinstance(node.value, str):
        return [mark(place) for place, slot in slots if slot == repr(node.value)]
    if not re.fullmatch(r"\d{0,40}\.?\d{1,40}", spelling):
        return []
    size, numbers = Fraction(spelling), [(p, Fraction(s)) for p, s in slots if s[0].isdigit()]
    shares = _SHARES.items() if re.search(r"%|per ?cent", step, re.IGNORECASE) else ()
    return [mark(place) for place, number in numbers if number == size] + [
        form.format(mark(place)) for form, of in shares for place, n in numbers if of(n) == size
    ]


def filled(template: str, slots: Sequence[str]) -> str:
    return _MARK.sub(lambda match: slots[int(match[1]) - 1], template)
