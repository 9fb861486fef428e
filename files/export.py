"""Names the formats in which rows are written, writes workbooks, and guards against formulas."""

import datetime
import math
import os
import re
import shutil
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from fractions import Fraction
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from ..state import values
from ..state.errors import InputError
from .records import require_parquet
from .workbook import is_workbook

FORMATS = ("csv", "tsv", "xlsx", "json", "jsonl", "parquet")
_ENDINGS = {f".{name}": name for name in FORMATS}
_ENDINGS |= {".tab": "tsv", ".ndjson": "jsonl", ".pq": "parquet", ".parq": "parquet"}

MOST_ROWS = 1_048_575
# Excel counts in UTF-16, where a character may take two places.
LONGEST_CELL = 32_000
LONG_TAB = "long cells"
# A column's width in characters, a row's height in lines, and a line's height in points.
WIDEST, TALLEST, _LINE_HEIGHT = 60, 4, 15

_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
    str: "@",
}

# A spreadsheet may run a cell that starts so. One that expects semicolons ignores our quotes, and
# starts a cell after each semicolon and line break.
_PLACES = (
    r"""\A{0}(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])"""
    r"""|(?<=[;\t\r\n]){0}(?=[ "]*(?:[=@]|[+-]\S))"""
)
_FORMULA, _GUARD = re.compile(_PLACES.format("")), re.compile(_PLACES.format("'"))
# Likewise, one that expects commas starts a cell after each, whatever the file's delimiter is.
_AFTER_COMMA = re.compile(r"""(?<=,)(?="*(?:[=@]|[+-]\S))""")


class Formatted(NamedTuple):
    """A number with its number format."""

    value: Any
    format: str | None


class SheetRow(NamedTuple):
    """A row of a workbook, with its colour, and by place those of the cells that stand out."""

    cells: Sequence[Any]
    colour: str | None = None
    highlights: Mapping[int, str | None] = {}


def is_xlsx(path: str) -> bool:
    """Whether the path ends in .xlsx. Raises InputError for any other kind of workbook."""
    if is_workbook(path) and not path.lower().endswith(".xlsx"):
        raise InputError(f"{path}: a workbook is written as .xlsx; end its name so")
    return is_workbook(path)


def format_of(path: str) -> str | None:
    """The format that a file's ending names. Raises InputError if that cannot be written here."""
    format = "xlsx" if is_xlsx(path) else _ENDINGS.get(os.path.splitext(path)[1].lower())
    if format == "parquet":
        require_parquet()
    return format


def require_room(path: str, rows: int) -> None:
    if format_of(path) == "xlsx" and rows > MOST_ROWS:
        raise InputError(f"A workbook holds {MOST_ROWS:,} rows, and these are {rows:,}. Use CSV.")


@contextmanager
def replacing(path: str | Path, mode: str, **options: Any) -> Generator[IO[Any]]:
    """Open a new file, which takes the place and permissions of `path` once it is whole."""
    part = Path(path).with_name(f".tachava-{os.urandom(6).hex()}.part")
    try:
        with part.open(mode, **options) as file:
            if os.path.exists(path):
                shutil.copymode(path, part)
            yield file
        os.replace(part, path)
    finally:
        with suppress(OSError):
            part.unlink()


@contextmanager
def new_workbook(path: str) -> Generator[Any]:
    from xlsxwriter import Workbook

    with replacing(path, "xb") as file:
        book = Workbook(file, {"constant_memory": True, "use_zip64": True})
        yield book
        book.close()


def write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):  # the library would take it for markup
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
    elif text:
        sheet.write_string(row, column, text, style)
    else:
        sheet.write_blank(row, column, None, style)


def write_workbook(path: str, headings: Sequence[str], rows: Iterable[SheetRow]) -> int:
    """Write the rows, and return how many texts were too long for a cell.

    Such a text is written whole on a second sheet, in parts.
    """
    rest, cut, line = iter(rows), 0, 0
    first = list(islice(rest, 100))
    widths = [
        _width([heading, *(_formatted(row.cells[place]).value for row in first)])
        for place, heading in enumerate(headings)
    ]
    with new_workbook(path) as book:
        sheet, bold = book.add_worksheet("checked"), book.add_format({"bold": True})

        @cache
        def style(shape: str | None, colour: str | None, wraps: bool) -> Any:
            look = {"num_format": shape, "bg_color": colour, "text_wrap": wraps, "valign": "top"}
            return book.add_format({key: value for key, value in look.items() if value})

        for place, heading in enumerate(headings):
            sheet.set_column(place, place, widths[place])
            write_text(sheet, 0, place, heading[:LONGEST_CELL], bold)
        for line, row in enumerate(chain(first, rest), 1):
            cells = [*map(_formatted, row.cells)]
            heights = [
                _height(cell.value, width) for cell, width in zip(cells, widths, strict=True)
            ]
            if max(heights) > 1:
                # Left to itself, a spreadsheet makes the row as tall as its whole document.
                sheet.set_row(line, _LINE_HEIGHT * max(heights))
            for place, (value, shape) in enumerate(cells):
                own = style(shape, row.highlights.get(place) or row.colour, heights[place] > 1)
                if not isinstance(value, str):
                    sheet.write(line, place, value, own)
                    continue
                if len(value.encode("utf-16-le", "replace")) > 2 * LONGEST_CELL:
                    cut += 1
                    value = _continued(book, cut, f"Row {line + 1}, {headings[place]}", value)
                write_text(sheet, line, place, value, own)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, line, len(headings) - 1)
    return cut


def _width(column: Iterable[Any]) -> int:
    """The width that shows a column's longest line, with room for the filter's button."""
    lines = (line for cell in column for line in str(cell).split("\n", TALLEST)[:TALLEST])
    return min(WIDEST, max(map(len, lines)) + 5)


def _height(value: Any, width: int) -> int:
    """The lines that a cell takes when it is wrapped, up to the most that a row shows."""
    if not isinstance(value, str):
        return 1
    lines = value[: TALLEST * (width + 1)].split("\n")
    return min(TALLEST, sum(math.ceil(len(line) / width) or 1 for line in lines))


def _continued(book: Any, number: int, label: str, text: str) -> str:
    """Write a long text along a row of the second sheet, and return its shortened cell."""
    sheet = book.get_worksheet_by_name(LONG_TAB) or book.add_worksheet(LONG_TAB)
    size, style = LONGEST_CELL // 2, book.formats[0]
    parts = (text[start : start + size] for start in range(0, len(text), size))
    for place, part in enumerate([label[:size], *parts]):
        write_text(sheet, number - 1, place, part, style)
    return f"{text[: size - 100]}… (cut; row {number} of the sheet '{LONG_TAB}' has all of it)"


def _formatted(cell: Any) -> Formatted:
    value, shape = cell if isinstance(cell, Formatted) else (cell, None)
    value = _storable(value)
    return Formatted(value, _FORMATS.get(type(value), shape))


def _storable(value: Any) -> Any:
    """Turn into text what a cell cannot hold: a long id, a list, or a time with a zone."""
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, datetime.date | datetime.time):
        is_fit = getattr(value, "year", 1901) > 1900 and not getattr(value, "tzinfo", None)
        return value if is_fit else value.isoformat()
    if isinstance(value, int | float | Decimal | Fraction) and abs(value) < 10**15:
        return value if isinstance(value, int) else float(value)
    return values.to_json(value)


def guarded(text: str, delimiter: str = ",") -> str:
    """Put an apostrophe wherever a spreadsheet would start a formula."""
    return _FORMULA.sub("'", text if delimiter == "," else _AFTER_COMMA.sub("'", text))


def unguarded(text: str) -> str:
    """Remove the apostrophes that `guarded` adds."""
    return _GUARD.sub("", text)
