"""Finds the table in a file as people save it, and reads it once, row by row."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..state import values
from ..state.errors import InputError
from ..state.sheet import Layout
from ..state.text import suggestion
from .cells import readings
from .grid import SET_HEADER, Line, grid_lines, is_workbook
from .source import TableSource, column_name
from .survey import Survey, settle
from .textfile import LineError, opened, text_lines

MOST_COLUMNS = 1000
LONGEST_ROW = 100_000
# The header is looked for among this many lines.
HEAD = 200
_PREAMBLE = 8

_TOTALS = re.compile(r"(?:grand |sub)?(?:totals?|sum|summe|gesamt)\b\W*(?:\d.*)?", re.IGNORECASE)


class Table:
    """`layout` is whole once `rows` has been read to its end."""

    def __init__(self, source: TableSource | Iterable[Mapping[str, Any]]) -> None:
        self._source = source
        self.layout = Layout(headings=[], names=[], forms=[], notes=[], file=None, digest=None)

    def rows(self) -> Iterator[list[str]]:
        """Each row's cells as they were written. Raises InputError."""
        source, count = self._source, 0
        where = source.file if isinstance(source, TableSource) else "The rows"
        try:
            for line, cells in self._read():
                if sum(map(len, cells)) > LONGEST_ROW:
                    raise LineError(line, f"the row has over {LONGEST_ROW:,} characters; split it")
                count += 1
                yield cells
        except LineError as error:
            raise InputError(f"{where}:{error.line}: {error}") from None
        if not count:
            raise InputError(f"{where}: there are no rows; it needs a header and a row below it")

    def _read(self) -> Iterator[Line]:
        source = self._source
        if not isinstance(source, TableSource):
            return self._records(enumerate(source, 1))
        self.layout["file"], self.layout["digest"] = source.file, digest_of(source.file)
        suffix = Path(source.file).suffix.lower()
        if suffix in (".jsonl", ".ndjson"):
            return self._records(_json_lines(source))
        if not is_workbook(source.file) and suffix not in (".csv", ".tsv", ".tab", ".txt"):
            raise InputError(f"{source.file}: save the rows as .csv, .tsv, .jsonl or .xlsx")
        lines, points = grid_lines(source)
        return self._grid(lines, source, points=points)

    def _records(self, records: Iterable[tuple[int, Any]]) -> Iterator[Line]:
        names, headings = self.layout["names"], self.layout["headings"]
        for line, record in records:
            if not isinstance(record, Mapping):
                raise LineError(line, 'a row must be a record, such as {"amount": 12}')
            named = {column_name(str(key)): (str(key), value) for key, value in record.items()}
            if len(named) < len(record):
                raise LineError(line, "two keys differ only in case or spaces; rename one")
            headings += [key for name, (key, _) in named.items() if name not in names]
            names += [name for name in named if name not in names]
            _limit_columns(line, names)
            try:
                cells = {name: values.normalise(value) for name, (_, value) in named.items()}
            except ValueError as error:
                raise LineError(line, str(error)) from None
            yield line, [values.to_json(cells[name]) if name in cells else "" for name in names]
        self.layout["forms"] = ["json"] * len(names)

    def _grid(self, lines: Iterator[Line], source: TableSource, *, points: bool) -> Iterator[Line]:
        head = list(islice(lines, HEAD + (source.header_row or 0)))
        if not any(_extent(cells) for _, cells in head):
            return
        place = _header_place(head, source.header_row)
        at, header = head[place]
        name = os.path.basename(source.file)
        if not source.header_row and any(_extent(cells) for _, cells in head[:place]):
            self.layout["notes"].append(f"The header of {name} is line {at}, under a title")
        width = max(_extent(header), *(min(len(header), _extent(c)) for _, c in head[place:]))
        headings = self.layout["headings"] = header[:width]
        names = self.layout["names"] = _names(at, headings)
        if unknown := source.columns.keys() - set(names):
            hint = suggestion(wrong := unknown.pop(), names, "columns")
            raise LineError(at, f"the setting columns names {wrong}, which is not here. {hint}")

        surveys = [Survey(name) for name in names]
        body = (line for line in chain(head[place + 1 :], lines) if _extent(line[1]))
        for (line, cells), is_last in _with_last(line for line in body if line[1] != header):
            if is_last and is_totals(cells, width):
                if any(map(Survey.adds_up_to, surveys, cells)):
                    self.layout["notes"].append(f"Line {line} of {name} holds totals, not a row")
                    break
                doubt = "is a row: it looks like totals, but no column adds up to it"
                self.layout["notes"].append(f"Line {line} of {name} {doubt}")
            if _extent(cells) > width or (len(cells) == 1 and width > 2 and "xls" not in name[-4:]):
                raise LineError(
                    line,
                    f"this line has {_extent(cells)} cells, and the header on line {at} has {width}"
                    f"; remove it, quote text that holds the delimiter, or {SET_HEADER}",
                )
            cells = (cells + [""] * width)[:width]
            for survey, cell in zip(surveys, cells, strict=True):
                survey.add(line, cell)
            yield line, cells
        self.layout["forms"] = settle(surveys, source.columns, points=points)


def digest_of(path: str) -> str:
    with opened(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _json_lines(source: TableSource) -> Iterator[tuple[int, Any]]:
    for line, text in enumerate(text_lines(source.file, source.encoding), 1):
        try:
            if text.strip():
                yield line, values.from_json(text)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise LineError(line, f"broken JSON ({cause}); write one record a line") from None


def _extent(cells: list[str]) -> int:
    """The cells up to the last that holds anything."""
    return next((len(cells) - n for n, cell in enumerate(reversed(cells)) if cell.strip()), 0)


def _is_data(cell: str) -> bool:
    """A year may head a column, and no other number or date does."""
    return bool(readings(cell.strip())) and not re.fullmatch(r"\s*(19|20)\d\d\s*", cell)


def _header_place(head: list[Line], told: int | None) -> int:
    """The first line that is as wide as the table. Narrower ones above it are titles."""
    filled = [place for place, (_, cells) in enumerate(head) if _extent(cells)]
    if told is not None:
        if (place := next((p for p in filled if head[p][0] == told), None)) is None:
            raise LineError(told, "header_row names a line that holds nothing")
        return place
    widths = Counter(extent for _, cells in head if (extent := _extent(cells)) > 1)
    width = max(widths, key=lambda extent: (widths[extent], extent), default=1)

    def is_header(place: int) -> bool:
        cells = head[place][1]
        named = sum(bool(cell.strip()) for cell in cells)
        stands_alone = width == 1 and place + 1 not in filled and place + 3 < len(head)
        return _extent(cells) >= width and 2 * named >= width + (width > 2) and not stands_alone

    place = next(filter(is_header, filled), filled[0])
    line, header = head[place]
    above = head[place - 1][1] if place else []
    names = [cell for cell in above if cell.strip() and not _is_data(cell)]
    if len(names) == _extent(above) and len(names) > max(1, width / 2):
        what = f"this line has {len(names)} cells, and those below it {width}"
        raise LineError(head[place - 1][0], f"{what}; name every column, or {SET_HEADER}")
    if data := next(filter(_is_data, header), None):
        what = f"{values.show(data, 40)} looks like data, where the header should be"
        raise LineError(line, f"{what}; add a line of column names, or {SET_HEADER}")
    for later in range(place + 2, min(place + _PREAMBLE, len(head) - 1)):
        cells, below = head[later][1], head[later + 1][1]
        is_apart = later - 1 not in filled and cells != header
        is_worded = _extent(cells) >= width and all(c.strip() for c in cells[:width])
        if is_apart and is_worded and not any(map(_is_data, cells)) and any(map(_is_data, below)):
            raise LineError(line, f"this or line {head[later][0]} may be the header; {SET_HEADER}")
    return place


def _names(line: int, headings: list[str]) -> list[str]:
    _limit_columns(line, headings)
    names = [column_name(text) or f"column_{n}" for n, text in enumerate(headings, 1)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise LineError(line, f"two columns are called {name}; rename one")
    return names


def _limit_columns(line: int, names: list[str]) -> None:
    if len(names) > MOST_COLUMNS:
        raise LineError(line, f"there are over {MOST_COLUMNS:,} columns; remove some")


def _with_last(lines: Iterator[Line]) -> Iterator[tuple[Line, bool]]:
    held = next(lines, None)
    while held is not None:
        following = next(lines, None)
        yield held, following is None
        held = following


def is_totals(cells: list[str], width: int) -> bool:
    label, *rest = [cell.strip() for cell in cells if cell.strip()]
    return width > 1 and bool(_TOTALS.fullmatch(label)) and all(map(readings, rest))
