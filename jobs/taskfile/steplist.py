"""Finds the steps in a text that has one on each line, under whatever list markers."""

import re
from bisect import bisect
from collections.abc import Iterator
from typing import NamedTuple

_HEADING = re.compile(r"(#+)\s(?!of\b)(.*)")
_COMMENT = re.compile(rf"{_HEADING.pattern}|<!--.*-->")
_NOT_A_STEP = re.compile(rf"{_COMMENT.pattern}|#+|[-*_=\s]+|(?:```|~~~)\w*")
_MARKER = re.compile(
    r"""(?: [-*+\u2013\u2014] (?: \s+ | (?=[A-Z][a-z]) )
          | [\u2022\u2023\u2043\u00b7\u25aa\u25cb\u25cf\u25e6\uf0b7] \s*
          | (?: \d{1,7} (?:\.\)|[.)]) | \(\d{1,7}\) ) (?: \s+ | (?=[^\W\d]{2}) )
          | [a-z]\) \s+ )?
        (?: (?:\[[ xX]\]|[\u2610\u2611\u2612]) (?:\s+|$) )?
        (?: (?:\*\*)? (?i:step) \s* \#? \d{1,7} \s*
            (?: [:)] | \.(?!\d) | [-\u2013\u2014](?!\S) ) (?:\*\*)? \s* )?""",
    re.VERBOSE,
)
# These may be arithmetic ("10 - value"), so they count only if they number the whole list.
_DOUBTFUL_NUMBER = re.compile(r"(\d{1,7})(?:\s*[:\t]|\s+[-\u2013\u2014])\s+|(\d{1,7})\t")
_SIGN_BEFORE_NUMBER = re.compile(r"[-*+\u2013\u2014]\s+[$€£(]?[.,]?\d")
_BULLET_BEFORE_WORDS = re.compile(r"[-*+\u2013\u2014]\s+(?:\[|\*\*|[^\W\d])")


class ParsedList(NamedTuple):
    steps: list[tuple[int, str]]  # each with the number of its line
    title: str  # the headings that stand over every step
    skipped: list[tuple[int, str]]  # the lines with words that no model sees


def step_list(text: str, *, is_markdown: bool) -> ParsedList:
    """Find the steps of a list, its title, and the lines that no model will see.

    A `#` line is a heading in Markdown, and elsewhere a comment, such as a step left out.
    A heading over only some steps becomes a part of their text, so that no answer is reused for
    the same words under another heading.
    """
    steps = list(step_lines(text))
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    comments = {number: line for number, line in lines if _COMMENT.fullmatch(line)}
    outline = _outline(comments if is_markdown else {})
    starts = list(outline)
    if len(starts) == 1 or not steps:
        return ParsedList(steps, "", list(comments.items()))
    over = [outline[starts[bisect(starts, number) - 1]] for number, _ in steps]
    shared = {number: words for number, words in over[0].items() if number in over[-1]}
    for place, ((number, step), headings) in enumerate(zip(steps, over, strict=True)):
        if own := " > ".join(words for at, words in headings.items() if at not in shared):
            steps[place] = (number, f"{step} (under the heading: {own})")
    shown = {number for headings in over for number in headings}
    skipped = [(number, line) for number, line in comments.items() if number not in shown]
    return ParsedList(steps, "\n".join(shared.values()), skipped)


def _outline(comments: dict[int, str]) -> dict[int, dict[int, str]]:
    """For each heading's line, the headings that hold from there on, by their lines."""
    outline: dict[int, dict[int, str]] = {0: {}}
    stack: list[tuple[int, int, str]] = []
    for number, line in comments.items():
        if match := _HEADING.fullmatch(line):
            # Lines that follow each other directly are one heading.
            is_joined = number - 1 in outline
            level = len(match[1])
            stack = [own for own in stack if own[0] < level or (is_joined and own[0] == level)]
            stack.append((level, number, match[2].strip()))
            outline[number] = {at: words for _, at, words in stack}
    return outline


def step_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each step with the number of its line."""
    text = text.replace("\u00a0", " ").replace("\u200b", "")
    lines = _unwrapped(text)
    if len(lines) > 1 and all(_position(line) == i for i, (_, line) in enumerate(lines, 1)):
        yield from ((number, _without(_DOUBTFUL_NUMBER, line)) for number, line in lines)
        return
    # "- 5" subtracts, unless the same sign is a bullet before words elsewhere in the list.
    bullets = {line[0] for _, line in lines if _BULLET_BEFORE_WORDS.match(line)}
    for number, line in lines:
        if line[0] in bullets or not _SIGN_BEFORE_NUMBER.match(line):
            line = _without(_MARKER, line)
        if line:
            yield number, line


def _unwrapped(text: str) -> list[tuple[int, str]]:
    """The lines that matter. In a list with markers, an indented line continues its item."""
    lines: list[tuple[int, str]] = []
    last, last_indent = 0, 0
    for number, raw in enumerate(text.split("\n"), 1):
        if not (line := raw.strip()) or _NOT_A_STEP.fullmatch(line):
            continue
        indent = len(raw) - len(raw.lstrip())
        follows = bool(lines) and number == last + 1 and indent > last_indent
        if follows and _is_marked(lines[-1][1]) and not _is_marked(line):
            lines[-1] = (lines[-1][0], f"{lines[-1][1]} {line}")
        else:
            lines.append((number, line))
            last_indent = indent
        last = number
    return lines


def _is_marked(line: str) -> bool:
    return _without(_MARKER, line) != line


def _position(line: str) -> int | None:
    match = _DOUBTFUL_NUMBER.match(line)
    return int(match[1] or match[2]) if match else None


def _without(prefix: re.Pattern[str], line: str) -> str:
    match = prefix.match(line)
    return line[match.end() :] if match else line
