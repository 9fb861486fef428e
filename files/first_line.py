"""Tells a header from a first row, by comparing each of its cells with the column below it."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from ..state.values import show
from .cells import DATE_FORMS, readings
from .lines import SET_HEADER, Line, filled, is_filled, is_value
from .source import column_name
from .textfile import LineError

_NO_HEADER = "add a line of column names, or say that there is none with the setting header_row: 0"
_YEAR = re.compile(r"\s*(19|20)\d\d\s*")
# These end a longer heading too, as in "Customer feedback".
_FIELDS = (
    "name|text|id|code|title|note|comment|message|description|subject|label|category|status|date"
    "|type|number|reason|feedback|review|response|answer|question|summary|detail|remark|body"
    "|content|address|e-?mail|url|phone|timestamp|sentence|prompt|input|output|query|source"
)
# These head a column alone, but "Great product" is a review.
_THINGS = (
    "item|product|customer|company|city|country|region|state|team|user|author|ticket|task|issue"
    "|account|department|employee|vendor|supplier|store|firm|client"
)
_LABEL = re.compile(
    rf"(?:(?:\w+ ){{0,2}}(?:{_FIELDS})|{_THINGS})s?(?: \d+| ?\(.*\))?:?"
    rf"|(?:{_FIELDS})s? (?:of|for) .*|\w+_\w+",
    re.IGNORECASE,
)
_STATEMENT = re.compile(
    r"\b(?:I|(?i:my|me|it|was|were|is|are|has|have|had|not|never))\b|n['\u2019]t\b|\w{3}[.!。]$"
)
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|me)\b")
_ASKS = re.compile(
    r"[?\uff1f]|:$|^Q\d|^(?:\d+[.)] )?(?:please )?(?:what|how|why|which|tell us|describe|explain"
    r"|specify|share|rate|any(?:thing)? (?:other|else|further|additional))\b",
    re.IGNORECASE,
)
_YOU = re.compile(r"\byour?\b", re.IGNORECASE)


class Column(NamedTuple):
    top: str
    below: list[str]  # the cells that hold anything


def require_header(header: Line, body: list[list[str]], is_named: Callable[[str], bool]) -> bool:
    """Raises `LineError` if the line looks like a row. Returns whether anything marks it out.

    `is_named` tells whether the job speaks of a column.
    """
    line, cells = header
    rows = [row for row in body if filled(row) != filled(cells) or len(filled(cells)) == 1]
    columns = [
        Column(top.strip(), filled([row[place] for row in rows if place < len(row)]))
        for place, top in enumerate(cells)
        if is_filled(top)
    ]
    is_labelled = any(_is_label(column) for column in columns)
    if any(heads_values(top, below[:20]) for top, below in columns):
        return True
    if _are_periods(columns, is_labelled=is_labelled):
        return True
    suspects = _values_on_top(columns)
    is_marked = is_labelled or any(map(_is_question, columns))
    if not is_marked:
        named = [column for column in columns if is_named(column_name(column.top))]
        suspects += [own.top for own in columns if own.top in own.below]
        suspects += [own.top for own in columns if own not in named and _is_sentence(own)]
        is_marked = bool(named) or any(map(_stands_out, columns))
    if not is_marked:
        suspects += [own.top for own in columns if _is_phrase(own)]
    if suspects:
        what = f"{show(suspects[0], 40)} looks like data, so the header seems to be missing"
        raise LineError(line, f"{what}; {_NO_HEADER}, or {SET_HEADER}")
    return is_marked


def heads_values(top: str, below: list[str]) -> bool:
    """Whether a word stands above numbers or dates."""
    is_word = bool(re.search(r"[^\W\d]{2}|^[^\W\d#]$", top)) and not is_value(top)
    return (
        is_word and top.lower() not in ("n/a", "na", "null") and all(map(is_value, below or [""]))
    )


def is_data(cell: str) -> bool:
    """Whether it is a number or a date, other than a year."""
    return is_value(cell) and not _YEAR.fullmatch(cell)


def _are_periods(columns: list[Column], *, is_labelled: bool) -> bool:
    """Whether dates, years or numbered months head columns that hold something else."""
    valued = [column for column in columns if is_value(column.top)]
    if not valued or not all(below for _, below in valued[:1]):
        return False
    if all(_is_date(top) for top, _ in valued):
        cells = [cell for _, below in valued for cell in below]
        is_other = is_labelled or len(valued) > 1 or all(map(is_value, cells))
        return is_other and not any(map(_is_date, cells))
    if not all(top.isdecimal() for top, _ in valued):
        return False
    steps = {int(b.top) - int(a.top) for a, b in pairwise(valued)}
    if not all(_YEAR.fullmatch(top) for top, _ in valued):
        return is_labelled and len(valued) > 2 and steps == {1}
    # An amount such as 2000 looks like a year, so years must form a series.
    is_series = steps in ({1}, {-1}) or (len(valued) > 2 and len(steps) == 1 and steps != {0})
    holds_years = all(_YEAR.fullmatch(cell) for _, below in valued for cell in below)
    return (is_labelled or is_series) and not holds_years


def _is_date(cell: str) -> bool:
    return any(form in readings(cell) for form in DATE_FORMS)


def _values_on_top(columns: list[Column]) -> list[str]:
    """Numbers, dates, addresses and codes."""
    alike = [top for top, below in columns if {*map(_shape, below[:20])} == {_shape(top)}]
    is_all_alike = len(alike) == len(columns) > 1
    return [
        *(top for top, _ in columns if is_value(top)),
        *(top for top in alike if re.search(r"\w@\w|://", top)),
        *(top for top in alike if is_all_alike and re.search(r"\d\d|\W\d", top)),
        *(top for top in alike if len(columns) == 1 and re.search(r"\d\d", top)),
    ]


def _shape(cell: str) -> str:
    if re.fullmatch(r"\S+@\S+|\w+://\S+", cell):
        return "address"
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+(?: [^\W\d]+)*", "a", cell))


def _is_label(column: Column) -> bool:
    """Whether it reads like a column's name, and the cells below it do not."""
    top, below = column
    is_worded = _LABEL.fullmatch(top) and not _STATEMENT.search(top)
    return bool(is_worded) and top not in below and not _mostly(_LABEL.fullmatch, below)


def _is_question(column: Column) -> bool:
    """Whether it is a survey's question above its answers, and not a customer's own."""
    top, below = column
    if not _ASKS.search(top) or _FIRST_PERSON.search(top) or _mostly(_ASKS.search, below):
        return False
    return bool(_YOU.search(top)) or not any(map(_ASKS.search, below))


def _is_sentence(column: Column) -> bool:
    is_worded = _STATEMENT.search(column.top) or _ASKS.search(column.top)
    return bool(is_worded) and _is_phrase(column)


def _is_phrase(column: Column) -> bool:
    """Whether it has several words, above free text. Answers on a scale are no free text."""
    top, below = column
    is_scale = len(below) >= 2 * len(set(below))
    if _words(top) < 2 or is_scale:
        return False
    return _mostly(lambda cell: _words(cell) > 1, below)


def _stands_out(column: Column) -> bool:
    """Whether it differs from every cell below it, in its length or in its case."""
    top, below = column
    if len(below) < 2:
        return False
    is_short = _words(top) == 1 and all(_words(cell) > 2 for cell in below)
    is_lower = top.islower() and all(cell[0].isupper() for cell in below)
    is_upper = top.isupper() and not any(cell.isupper() for cell in below)
    return is_short or is_lower or is_upper


def _words(cell: str) -> int:
    """Chinese, Japanese and Thai have no spaces, so four characters count as a word."""
    return max(len(cell.split()), len(re.findall("[\u0e00-\u0e7f\u3040-\u9fff]", cell)) // 4)


def _mostly(holds: Callable[[str], object], cells: list[str]) -> bool:
    return bool(cells) and 2 * sum(bool(holds(cell)) for cell in cells) >= len(cells)
