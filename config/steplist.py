"""Finds the steps in a text that has one on each line, under whatever list markers."""

import re
from collections.abc import Iterator

_NOT_A_STEP = re.compile(r"#+(?:\s(?!of\b).*)?|[-*_=\s]+|(?:```|~~~)\w*|<!--.*-->")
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
