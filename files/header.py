"""Finds a table's header among the first lines of a file."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import pairwise

from .first_line import heads_values, is_data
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


def header_place(head: list[Line], told: int | None, is_named: Callable[[str], bool]) -> int:
    """The first line that is as wide as the table. Narrower ones above it are titles.

    `is_named` tells whether the job speaks of a column.
    """
    places = [place for place, (_, cells) in enumerate(head) if extent(cells)]
    if told is not None:
        if (place := next((p for p in places if head[p][0] == told), None)) is None:
            raise LineError(told, "header_row names a line that holds nothing")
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
    """A last column that is mostly blank leaves the header wider, and a note may be wider too."""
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
    """A line with a gap under it is a title, or else the heading of a column that begins late."""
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
    """Neither the line above nor one further down may be as likely."""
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
    """A narrow line may be the header, with blank headings, and the wide one a row of words."""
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
    """A heading that was used before gets a number after it."""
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
