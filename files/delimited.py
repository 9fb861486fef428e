"""Reads a CSV file line by line, after finding its delimiter."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import dropwhile, islice
from typing import Any

from ..state.errors import InputError
from .lines import SET_HEADER, Grid, Line, is_value
from .source import TableSource
from .textfile import MAX_LINE, SET_ENCODING, LineError, encoding_notes, encoding_of, text_lines

DELIMITERS = ",;\t|"
SAMPLED_LINES = 500
# Separates nothing, for a file of one column whose text may hold commas.
_NO_DELIMITER = "\x1f"
_MARKUP = re.compile(r"\s*(?:<[!?a-z]|MIME-Version:)", re.IGNORECASE)

csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))

Rows = list[list[str]]


def delimited_grid(source: TableSource) -> Grid:
    encoding = source.encoding or encoding_of(source.file, advice=SET_ENCODING)
    first = (source.header_row or 1) - 1
    sample = list(islice(text_lines(source.file, encoding), first, first + SAMPLED_LINES))
    if source.file.lower().endswith(".xls") and _MARKUP.match("".join(sample[:20])):
        raise InputError(
            f"{source.file}: despite its name, this is a web page (HTML or XML) and no workbook; "
            "open it in a spreadsheet program, and save it as .xlsx or CSV"
        )
    delimiter = source.delimiter or _delimiter(sample, is_headed=bool(source.header_row))
    lines = _lines(text_lines(source.file, encoding), delimiter, _is_spaced(sample, delimiter))
    notes = encoding_notes(source.file, encoding)
    found = None if delimiter == _NO_DELIMITER else delimiter
    return Grid(
        lines, is_workbook=False, points=delimiter not in ";\t", notes=notes, delimiter=found
    )


def _delimiter(sample: list[str], *, is_headed: bool) -> str:
    """Find the delimiter that cuts most lines into equally many cells."""
    if sample and (declared := _declared(sample[0])):
        return declared
    cuts = {delimiter: _cut(sample, delimiter) for delimiter in DELIMITERS}
    best = max(DELIMITERS, key=lambda delimiter: _rank(cuts[delimiter]))
    rows = cuts[best]
    if rows and len(rows[0]) > 1:
        return best
    # The first line is a title, or else it heads one column with the delimiter in its text.
    table = list(dropwhile(lambda row: len(row) == 1, rows))
    if is_headed or len(table) < 2:
        return _NO_DELIMITER
    share, width = _evenness(table)
    even = [row for row in table if len(row) == width]
    last = max(place for place, row in enumerate(table) if len(row) == width)
    inner, titles = table[: last + 1], len(rows) - len(table)
    is_prose = len(even) < 0.8 * len(inner) and all(cell[:1] == " " for cell in even[0][1:])
    if len(even) > 1 and share >= 0.5 and _has_values(even) and not is_prose:
        return best
    fitting = sum(1 < len(row) <= width for row in inner)
    if len(even) < 2 or fitting < max(0.8 * len(inner), titles, len(table) - len(inner) + 1):
        return _NO_DELIMITER
    if not all(cell[:1] == " " and not is_value(cell) for row in even for cell in row[1:]):
        return best
    if len(even) < 0.7 * len(rows):
        return _NO_DELIMITER
    raise LineError(1, f"this may be a title or the only column's name; {SET_HEADER}")


def _has_values(rows: Rows) -> bool:
    """Whether any column has words on top, and numbers or dates below them."""
    return any(
        not is_value(top) and sum(map(is_value, below)) >= max(0.7 * len(below), 1)
        for top, *below in zip(*rows, strict=True)
    )


def _cut(lines: list[str], delimiter: str) -> Rows:
    try:
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=_is_spaced(lines, delimiter))
        return [row for row in rows if "".join(row).strip()]
    except csv.Error:
        return []


def _rank(rows: Rows) -> tuple[float, bool, int]:
    """Rank a delimiter's rows by evenness, and then by whether the first line is as wide."""
    share, width = _evenness(rows)
    return share, bool(rows) and len(rows[0]) == width, width


def _evenness(rows: Rows) -> tuple[float, int]:
    """The share of rows that have the commonest width above 1, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    first = len(rows[0]) if rows else 0
    width = max(widths, key=lambda width: (widths[width], width == first, width), default=0)
    return widths[width] / max(1, len(rows)), width


def _is_spaced(sample: list[str], delimiter: str) -> bool:
    """Whether a quoted cell may follow a space."""
    mark = re.escape(delimiter)
    quoted = re.compile(rf'{mark} +"')
    is_usual = bool(sample) and delimiter in sample[0] and not re.search(rf"{mark}\S", sample[0])
    if not (any(map(quoted.search, sample)) or (is_usual and len(sample) == SAMPLED_LINES)):
        return False
    try:
        list(_reader(sample, delimiter, is_spaced=True))
    except csv.Error as error:
        return "end of data" in str(error)  # the sample ends inside a cell
    return True


def _reader(text: Iterable[str], delimiter: str, *, is_spaced: bool) -> Any:
    """A strict CSV reader. With `is_spaced`, spaces may stand on either side of a quoted cell."""
    mark = re.escape(delimiter)
    after = re.compile(rf'(?<=[^"{mark} ]") +(?={mark}|[\r\n]|$)')
    lines = (after.sub("", line) for line in text) if is_spaced else text
    return csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=is_spaced)


def _declared(line: str) -> str | None:
    """The delimiter that a first line such as `sep=;` names."""
    match = re.fullmatch(r'"?sep=([^"\r\n])"?\s*', line)
    return match and match[1]


def _lines(text: Iterable[str], delimiter: str, is_spaced: bool) -> Iterator[Line]:
    reader, line = _reader(text, delimiter, is_spaced=is_spaced and delimiter != " "), 1
    try:
        for cells in reader:
            if line > 1 or not _declared(delimiter.join(cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise LineError(
            line, f'a cell is broken ({error}); close its quotes, and write a " inside it as ""'
        ) from None
