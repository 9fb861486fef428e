"""Reads a workbook's cells as text, keeping the type that each cell had."""

import datetime
import re
import zipfile
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from functools import cache
from itertools import zip_longest
from typing import Any

from ..state.errors import InputError
from ..state.text import suggestion
from .appearance import Appearance, appearances, summing_lines
from .lines import Grid, Line, kind_of, typed
from .number_formats import clock, complete, formatted
from .source import TableSource
from .textfile import opened

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_UNPACKED = 1 << 30
MOST_CELLS = 20_000_000
# The most lines of a sheet of one column that is taken for a "Read me".
NOTES = 20

# How a compound file and a ZIP archive begin.
_COMPOUND, _ZIP = b"\xd0\xcf\x11\xe0", b"PK\x03\x04"
_MERGED = "Each merged cell's value stands for all of its cells"
_READ_ME = re.compile(r"read.?me|notes|info|about|instructions|cover|legend|help|hinweise", re.I)
# A postcode, or a number in groups such as 012-34-5678. Code gets it as it is shown.
_CODE = re.compile(r"0\d[\d ]*|\(?\d[\d ()]*(?:-\d+)+")
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")


def is_workbook(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


def is_text_named_xls(path: str) -> bool:
    """Whether an .xls file is no workbook. Banks name text so, to have Excel open it."""
    if not path.lower().endswith(".xls"):
        return False
    with opened(path) as file:
        return file.read(4) not in (_COMPOUND, _ZIP)


def workbook_grid(source: TableSource) -> Grid:
    with _reading(source.file):
        sheet, skipped = _sheet(source)
    notes = [f"The sheet {name} holds no table, and is not read" for name in skipped]

    @cache
    def sums() -> set[int]:
        with _reading(source.file):
            return summing_lines(source.file, sheet.name)

    lines = _lines(source.file, sheet, notes)
    return Grid(lines, is_workbook=True, points=True, notes=notes, is_sum=lambda n: n in sums())


@contextmanager
def _reading(path: str) -> Generator[None]:
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # a panic in the reader is no Exception
        raise InputError(
            f"{path}: the workbook cannot be read ({str(error)[:200]}); save it as .xlsx or CSV, "
            "with no password"
        ) from None


def _sheet(source: TableSource) -> tuple[Any, list[str]]:
    """The sheet to read, and the names of those that were skipped as a few lines of notes."""
    from python_calamine import SheetVisibleEnum, load_workbook

    with opened(source.file) as file:
        if source.file.lower().endswith(".xls") and file.read(4) == _ZIP:
            raise InputError(f"{source.file}: this is a newer kind of workbook; rename it to .xlsx")
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as packed:
                if sum(part.file_size for part in packed.infolist()) > MAX_UNPACKED:
                    raise InputError(
                        f"{source.file}: the workbook unpacks to over {MAX_UNPACKED >> 20:,} MB; "
                        "split it"
                    )
    with load_workbook(source.file) as book:
        if source.sheet is not None and source.sheet not in book.sheet_names:
            hint = suggestion(source.sheet, book.sheet_names, "sheets")
            raise InputError(f"{source.file}: there is no sheet {source.sheet!r}. {hint}")
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        names = visible if source.sheet is None else [source.sheet]
        sheets = [sheet for name in names if (sheet := book.get_sheet_by_name(name)).height]
        small = (sheet.name for sheet in sheets if sheet.width == 1 and sheet.height <= NOTES)
        skipped = [name for name in small if _READ_ME.fullmatch(name.strip())]
        skipped = skipped if len(skipped) == len(sheets) - 1 else []
        if len(sheets := [sheet for sheet in sheets if sheet.name not in skipped]) > 1:
            raise InputError(
                f"{source.file}: the sheets {', '.join(s.name for s in sheets)} all hold data; "
                f"choose one with the setting sheet, as {{file: …, sheet: {sheets[0].name}}}"
            )
        sheet = sheets[0] if sheets else book.get_sheet_by_name([*names, *book.sheet_names][0])
    if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > MOST_CELLS:
        raise InputError(
            f"{source.file}: the sheet spans over {MOST_CELLS:,} cells; split it, or delete what "
            "lies far outside the table"
        )
    return sheet, skipped


def _lines(path: str, sheet: Any, notes: list[str]) -> Iterator[Line]:
    if not sheet.height:
        return
    margin, merges, copies = [""] * sheet.start[1], defaultdict(list), defaultdict(dict)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        merges[top].append((left, bottom, right))
    with _reading(path), closing(appearances(path, sheet.name, sheet.end[0] + 1, notes)) as seen:
        for index, (row, own) in enumerate(zip_longest(sheet.iter_rows(), seen)):
            found, own, merged = [*margin, *(row or ())], own or {}, copies.pop(index, {})
            found += [""] * (max([sheet.end[1], *own, *merged]) + 1 - len(found))
            cells = [
                merged.get(place) or _seen(value, own.get(place))
                for place, value in enumerate(found)
            ]
            spans = ((n, cell.span) for n, cell in own.items() if cell.span != (1, 1))
            spanned = [(n, index + rows - 1, n + columns - 1) for n, (rows, columns) in spans]
            for left, bottom, right in merges.pop(index, spanned):
                notes += [_MERGED] * (_MERGED not in notes)
                bottom, right = min(bottom, sheet.end[0]), min(right, sheet.end[1])
                if left <= right and cells[left]:
                    copy = typed(cells[left], kind_of(cells[left]), is_copy=True)
                    copy.shown = getattr(cells[left], "shown", None)
                    cells[left + 1 : right + 1] = [copy] * (right - left)
                    for below in range(index + 1, bottom + 1):
                        copies[below] |= dict.fromkeys(range(left, right + 1), copy)
            yield index + 1, cells[len(margin) :]


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value.replace("\r\n", "\n")
    if isinstance(value, bool):
        return typed(str(value).upper(), "b")
    if isinstance(value, int | float):
        # A spreadsheet shows 15 digits.
        is_whole = abs(value) < 2**53 and value == int(value)
        return typed(str(int(value)) if is_whole else f"{Decimal(f'{value:.15g}'):f}", "n")
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    if isinstance(value, datetime.timedelta):
        return clock(value)
    return typed(str(value), "d")


def _seen(value: Any, appearance: Appearance | None) -> str:
    """A cell for code to parse, which also carries the text that the user sees."""
    if appearance is None:
        return _cell(value)
    if appearance.error:
        return appearance.error
    if appearance.is_uncomputed or appearance.digits:
        return typed(appearance.digits or "", "f" if appearance.is_uncomputed else "n")
    if isinstance(value, str) and (parts := _DURATION.fullmatch(appearance.duration or "")):
        days, hours, minutes, seconds = (float(part or 0) for part in parts.groups()[1:])
        span = datetime.timedelta(days, seconds, minutes=minutes, hours=hours)
        value = -span if parts[1] else span
    if isinstance(value, str | bool):
        return _cell(value if value != "" else appearance.text or "")
    if appearance.text in ("TRUE", "FALSE"):
        return _cell(appearance.text == "TRUE")
    cell = _cell(value)
    text = formatted(value, appearance.format) if appearance.format else appearance.text
    if text is None or (text := text.strip()) == cell:
        return cell
    if cell.isdigit() and _CODE.fullmatch(text):
        return text
    return typed(cell, kind_of(cell), shown=complete(text, value, cell))
