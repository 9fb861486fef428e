"""Finds a table's header among the first lines of a file.

`header_place` picks the line. `require_header` then checks that the line is not a first row, by
comparing each of its cells with the column below it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

from ..state.values import show
from .cells import DATE_FORMS, readings
from .lines import SET_HEADER, Line, extent, filled, is_filled, is_value
from .source import column_name
from .textfile import LineError

MOST_COLUMNS = 1000
_PREAMBLE = 8
_HEADING = re.compile(
    r"^(?:\w+[ _])?(?:name|text|id|code|title|note|comment|message|description|subject|label|item"
    r"|product|customer|company|city|country|address|e-?mail|question|category|status|date)s?$",
    re.IGNORECASE,
)
_TITLE = re.compile(r"[\d,:]|\b(?:report|export|list)\b|\S+ \S+ \S+", re.IGNORECASE)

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


def header_place(head: list[Line], header_row: int | None, is_named: Callable[[str], bool]) -> int:
    """The header's index in `head`: the first line that is as wide as the table.

    Narrower lines above it are titles. `header_row` is the user's setting, and `is_named` tells
    whether the job mentions a column.
    """
    places = [place for place, (_, cells) in enumerate(head) if extent(cells)]
    if header_row is not None:
        if (place := next((p for p in places if head[p][0] == header_row), None)) is None:
            raise LineError(header_row, "header_row names a line that holds nothing")
        return place
    width = _width([head[place][1] for place in places])
    if width == 1:
        place = _lone_heading(head, places, is_named)
    else:
        place = next((p for p in places if _spans(head[p][1], width)), places[0])
        _require_first(head, place, width)
        place += _is_grouping(*(cells for _, cells in head[place : place + 22]))
        _require_titles(head, place, is_named)
    return place


def _width(rows: list[list[str]]) -> int:
    """The table's width, which is the commonest among its lines of several cells."""
    extents = [found for cells in rows if (found := extent(cells)) > 1]
    counts = Counter(extents)
    return max(counts, key=lambda n: (counts[n], n in extents[:-1], n), default=1)


def _spans(cells: list[str], width: int) -> bool:
    named = sum(bool(cell.strip()) for cell in cells)
    is_merged = len(filled(cells)) == 1 < named
    return extent(cells) >= width and 2 * named >= width + (width > 2) and not is_merged


def _is_grouping(cells: list[str], *below: list[str]) -> bool:
    """Whether a line has merged cells over several headings, of which one heads values."""
    own, *body = below or [[]]
    pairs = list(zip(cells, own, strict=False))
    is_merged = any(top and not is_filled(top) and is_filled(name) for top, name in pairs)
    is_worded = all(name.strip() and not is_data(name) for top, name in pairs if top)
    columns = zip(own, *body, strict=False)
    return is_merged and is_worded and any(heads_values(n, filled(rest)) for n, *rest in columns)


def _lone_heading(head: list[Line], places: list[int], is_named: Callable[[str], bool]) -> int:
    """The header's index in a table of one column.

    A line with a gap under it is a title, or else the heading of a column that begins late.
    """
    for number, (place, following) in enumerate(pairwise(places[:-1])):
        own, below = head[place][1][0].strip(), head[following][1][0].strip()
        if following == place + 1 or is_named(column_name(own)) or is_value(below):
            return place
        rest = [head[later][1][0].strip() for later in places[number + 2 : number + 22]]
        is_title = _TITLE.search(own) or len(own.split()) > len(below.split())
        is_heading = is_named(column_name(below)) or _HEADING.search(below)
        if heads_values(below, rest) or (is_heading and is_title and not _HEADING.search(own)):
            continue
        if not is_heading and (not is_title or own[:1].islower() or _HEADING.search(own)):
            return place
        what = f"this or line {head[following][0]} may be the only column's name"
        raise LineError(head[place][0], f"{what}; {SET_HEADER}")
    return places[max(0, len(places) - 2)]


def _require_first(head: list[Line], place: int, width: int) -> None:
    """Raise `LineError` if the line above, or one further down, is as likely a header."""
    line, header = head[place]
    above = head[place - 1][1] if place else []
    names = [cell for cell in filled(above) if not is_data(cell)]
    if len(names) == extent(above) and len(names) > max(1, width / 2):
        what = f"this line has {len(names)} cells, and those below it {width}"
        raise LineError(head[place - 1][0], f"{what}; name every column, or {SET_HEADER}")
    for later in range(place + 2, min(place + _PREAMBLE, len(head) - 1)):
        cells, below = head[later][1], head[later + 1][1]
        is_apart = not extent(head[later - 1][1]) and cells != header
        is_worded = extent(cells) >= width and all(map(is_filled, cells[:width]))
        if is_apart and is_worded and not any(map(is_data, cells)) and any(map(is_data, below)):
            raise LineError(line, f"this or line {head[later][0]} may be the header; {SET_HEADER}")


def _require_titles(head: list[Line], place: int, is_named: Callable[[str], bool]) -> None:
    """Raise `LineError` unless the narrow lines above the header are clearly titles.

    Such a line may be the header, with blank headings, and the wide one a row of words.
    """
    above = [(line, cells) for line, cells in head[:place] if extent(cells)]
    line, header = head[place]
    body = [cells for _, cells in head[place + 1 : place + 21]]
    if not above or any(
        heads_values(top.strip(), filled([row[n] for row in body if n < len(row)]))
        or (is_filled(top) and (_HEADING.search(top.strip()) or is_named(column_name(top))))
        for n, top in enumerate(header)
    ):
        return
    first = filled(above[0][1])
    is_set_off = not extent(head[place - 1][1]) or len(above) == 1 == len(first)
    if not (is_set_off and _TITLE.search(" ".join(first))):
        raise LineError(above[0][0], f"this or line {line} may be the header; {SET_HEADER}")


def names_of(line: int, headings: Iterable[str]) -> list[str]:
    """The names that code uses for these headings. A repeated name gets a number."""
    plain = [column_name(text) or f"column_{n}" for n, text in enumerate(headings, 1)]
    limit_columns(line, len(plain))
    names: dict[str, None] = {}
    for name in plain:
        numbered = (f"{name}_{n}" for n in range(2, 3 * MOST_COLUMNS))
        is_free = name not in names
        names[
            name if is_free else next(n for n in numbered if n not in names and n not in plain)
        ] = None
    return list(names)


def limit_columns(line: int, count: int) -> None:
    if count > MOST_COLUMNS:
        raise LineError(line, f"there are over {MOST_COLUMNS:,} columns; remove some")


class Column(NamedTuple):
    top: str
    below: list[str]  # the cells that hold anything


def require_header(header: Line, body: list[list[str]], is_named: Callable[[str], bool]) -> bool:
    """Raise `LineError` if the header looks like a row. Return whether it clearly is not.

    `is_named` tells whether the job mentions a column.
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
    """Whether the cell is a number or a date, other than a year."""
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
    """The top cells that look like data: numbers, dates, addresses and codes."""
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
    """Whether the top cell reads like a column's name, and the cells below it do not."""
    top, below = column
    is_worded = _LABEL.fullmatch(top) and not _STATEMENT.search(top)
    return bool(is_worded) and top not in below and not _mostly(_LABEL.fullmatch, below)


def _is_question(column: Column) -> bool:
    """Whether the top cell is a survey's question above its answers, not a customer's."""
    top, below = column
    if not _ASKS.search(top) or _FIRST_PERSON.search(top) or _mostly(_ASKS.search, below):
        return False
    return bool(_YOU.search(top)) or not any(map(_ASKS.search, below))


def _is_sentence(column: Column) -> bool:
    is_worded = _STATEMENT.search(column.top) or _ASKS.search(column.top)
    return bool(is_worded) and _is_phrase(column)


def _is_phrase(column: Column) -> bool:
    """Whether the top cell has several words, above free text and not answers on a scale."""
    top, below = column
    is_scale = len(below) >= 2 * len(set(below))
    if _words(top) < 2 or is_scale:
        return False
    return _mostly(lambda cell: _words(cell) > 1, below)


def _stands_out(column: Column) -> bool:
    """Whether the top cell differs from every cell below it, in length or in case."""
    top, below = column
    if len(below) < 2:
        return False
    is_short = _words(top) == 1 and all(_words(cell) > 2 for cell in below)
    is_lower = top.islower() and all(cell[0].isupper() for cell in below)
    is_upper = top.isupper() and not any(cell.isupper() for cell in below)
    return is_short or is_lower or is_upper


def _words(cell: str) -> int:
    """Count a cell's words. In Chinese, Japanese and Thai, four characters count as one."""
    return max(len(cell.split()), len(re.findall("[\u0e00-\u0e7f\u3040-\u9fff]", cell)) // 4)


def _mostly(holds: Callable[[str], object], cells: list[str]) -> bool:
    return bool(cells) and 2 * sum(bool(holds(cell)) for cell in cells) >= len(cells)
