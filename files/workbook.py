"""The cells of a workbook, as text that remembers its type."""

import datetime
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from decimal import Decimal
from itertools import chain, repeat
from typing import Any

from ..state.errors import InputError
from ..state.text import suggestion
from .lines import Grid, Line, kind_of, typed
from .source import TableSource
from .textfile import opened

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_UNPACKED = 1 << 30
MOST_CELLS = 20_000_000
# The most lines of a sheet of one column that is taken for a "Read me".
NOTES = 20


def is_workbook(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


def workbook_grid(source: TableSource) -> Grid:
    with _reading(source.file):
        sheet, passed = _sheet(source)
    notes = [f"The sheet {name} holds no table, and is not read" for name in passed]
    if sheet.merged_cell_ranges:
        notes.append("Each merged cell's value stands for all of its cells")
    return Grid(_lines(source.file, sheet), is_workbook=True, points=True, notes=notes)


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
    """With the names of the sheets beside it that hold only a few lines of notes."""
    from python_calamine import SheetVisibleEnum, load_workbook

    with opened(source.file) as file:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as packed:
                if sum(part.file_size for part in packed.infolist()) > MAX_UNPACKED:
                    size = f"{MAX_UNPACKED >> 20:,} MB"
                    raise InputError(
                        f"{source.file}: the workbook unpacks to over {size}; split it"
                    )
    with load_workbook(source.file) as book:
        if source.sheet is not None and source.sheet not in book.sheet_names:
            hint = suggestion(source.sheet, book.sheet_names, "sheets")
            raise InputError(f"{source.file}: there is no sheet {source.sheet!r}. {hint}")
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        names = visible if source.sheet is None else [source.sheet]
        sheets = [sheet for name in names if (sheet := book.get_sheet_by_name(name)).height]
        passed = [sheet.name for sheet in sheets if sheet.width == 1 and sheet.height <= NOTES]
        passed = passed if len(passed) == len(sheets) - 1 else []
        if len(sheets := [sheet for sheet in sheets if sheet.name not in passed]) > 1:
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
    return sheet, passed


def _lines(path: str, sheet: Any) -> Iterator[Line]:
    if not sheet.height:
        return
    margin, merges, copies = [""] * sheet.start[1], defaultdict(list), defaultdict(dict)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        merges[top].append((left, min(bottom, sheet.end[0]), min(right, sheet.end[1])))
    with _reading(path), closing(_shown(path, sheet.name)) as shown:
        rows = zip(sheet.iter_rows(), chain(shown, repeat({})), strict=False)
        for index, (row, extras) in enumerate(rows):
            cells = [*margin, *map(_cell, row)]
            for place, cell in (copies.pop(index, {}) | extras).items():
                cells += [""] * (place + 1 - len(cells))
                cells[place] = cell
            for left, bottom, right in merges.pop(index, ()):
                if left <= right and cells[left]:
                    copy = typed(cells[left], kind_of(cells[left]), is_copy=True)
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
    return typed(str(value), "d")


def _shown(path: str, name: str) -> Generator[dict[int, str]]:
    """For each row of an xlsx sheet, the cells that show other than their value.

    They are errors, codes such as 007, whole numbers too long for a float, and formulas that were
    never worked out. The values stand without them if openpyxl cannot follow the file.
    """
    if not path.lower().endswith((".xlsx", ".xlsm")):
        return
    written = _rows(path, name, data_only=False)  # opened only if a cell has no value
    with suppress(Exception), closing(written), closing(_rows(path, name, data_only=True)) as rows:
        for line, cells in rows:
            extras, blank = dict[int, str](), []
            for place, cell in enumerate(cells):
                if cell.data_type == "e":
                    extras[place] = str(cell.value)
                elif type(cell.value) is int and re.fullmatch("0{2,}", cell.number_format or ""):
                    extras[place] = str(cell.value).zfill(len(cell.number_format))
                elif type(cell.value) is int and abs(cell.value) >= 2**53:
                    extras[place] = typed(str(cell.value), "n")
                elif cell.value is None and cell.data_type == "n" and hasattr(cell, "row"):
                    blank.append(place)
            own: Any = next(row for number, row in written if number == line) if blank else ()
            yield extras | {place: typed("", "f") for place in blank if own[place].data_type == "f"}


def _rows(path: str, name: str, *, data_only: bool) -> Generator[tuple[int, Any]]:
    from openpyxl import load_workbook

    warnings.filterwarnings("ignore", module="openpyxl")
    with closing(load_workbook(path, read_only=True, data_only=data_only)) as book:
        sheet: Any = book[name]
        sheet.reset_dimensions()  # some programs state them wrongly
        yield from enumerate(sheet.iter_rows(), 1)
