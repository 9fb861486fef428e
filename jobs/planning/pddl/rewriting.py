"""Valid PDDL that unified-planning refuses, put in a form that it reads. No line moves."""

import re
from collections.abc import Iterator, Sequence

# Ends the name of a predicate or a function that an object shares.
MARK = "--not-the-object"

_HEAD = re.compile(r"\(\s*([^\s()]+)")
_BY_COST = re.compile(r"\(\s*:metric\s+minimize[\s(]+total-cost[\s)]+")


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
