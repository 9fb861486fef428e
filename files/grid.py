"""The cells of a CSV or xlsx file as text, line by line, without holding the file."""

import csv
import datetime
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from decimal import Decimal
from itertools import islice
from typing import Any

from ..state.errors import InputError
from ..state.text import suggestion
from .cells import readings
from .source import TableSource
from .textfile import LineError, text_lines

DELIMITERS = ",;\t|"
SAMPLED_LINES = 500
# Separates nothing, for a file of one column whose text may hold commas.
_NO_DELIMITER = "\x1f"

SET_HEADER = "give the header's line with the setting header_row, as {file: …, header_row: 1}"

Line = tuple[int, list[str]]


def is_workbook(path: str) -> bool:
    return path.lower().endswith((".xlsx", ".xlsm"))


def grid_lines(source: TableSource) -> tuple[Iterator[Line], bool]:
    """The lines, and whether the file's kind implies that 1.234 has a decimal point."""
    if is_workbook(source.file):
        return xlsx_lines(source), True
    delimiter = delimiter_of(source)
    return csv_lines(source, delimiter), delimiter not in ";\t"


def delimiter_of(source: TableSource) -> str:
    """The one that cuts most lines into equally many cells."""
    if source.delimiter:
        return source.delimiter
    first = (source.header_row or 1) - 1
    sample = list(islice(text_lines(source.file, source.encoding), first, first + SAMPLED_LINES))
    if sample and (declared := _declared(sample[0])):
        return declared
    cuts = {delimiter: _cut(sample, delimiter) for delimiter in DELIMITERS}
    best = max(DELIMITERS, key=lambda delimiter: _evenness(cuts[delimiter]))
    rows, (share, width) = cuts[best], _evenness(cuts[best])
    if rows and len(rows[0]) > 1:
        return best
    if source.header_row or share * len(rows) < 1.5:
        return _NO_DELIMITER
    # The first line is a title, or else it heads one column of prose, with commas in it.
    later = [cell for row in rows if len(row) == width for cell in row[1:]]
    if not all(cell[:1] == " " and not readings(cell.strip()) for cell in later):
        return best
    if share < 0.7:
        return _NO_DELIMITER
    raise LineError(1, f"this may be a title or the only column's name; {SET_HEADER}")


def _cut(lines: list[str], delimiter: str) -> list[list[str]]:
    try:
        return [row for row in csv.reader(lines, delimiter=delimiter) if "".join(row).strip()]
    except csv.Error:
        return []


def _evenness(rows: list[list[str]]) -> tuple[float, int]:
    """The share of rows that have the commonest width above 1, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, count = max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))
    return count / max(1, len(rows)), width


def _declared(line: str) -> str | None:
    match = re.fullmatch(r'"?sep=(.)"?\s*', line)
    return match and match[1]


def csv_lines(source: TableSource, delimiter: str) -> Iterator[Line]:
    reader = csv.reader(
        text_lines(source.file, source.encoding),
        delimiter=delimiter,
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            if line > 1 or not _declared(delimiter.join(cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise LineError(
            line, f'a cell is broken ({error}); close its quotes, and write a " inside it as ""'
        ) from None


def xlsx_lines(source: TableSource) -> Iterator[Line]:
    from openpyxl import load_workbook

    with ExitStack() as stack, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            # One view has the values that were last worked out, and the other tells the formulas.
            values, formulas = (
                stack.enter_context(closing(load_workbook(source.file, True, data_only=only)))
                for only in (True, False)
            )
            name = _sheet_name(values, source)
            for book in (values, formulas):
                book[name].reset_dimensions()  # some programs state them wrongly
            pairs = zip(values[name].iter_rows(), formulas[name].iter_rows(), strict=True)
            for line, (cells, written) in enumerate(pairs, 1):
                yield line, [_text(line, *pair) for pair in zip(cells, written, strict=True)]
        except (InputError, LineError):
            raise
        except Exception as error:
            raise InputError(
                f"{source.file}: the workbook cannot be read ({error}); save it as .xlsx or CSV"
            ) from None


def _sheet_name(book: Any, source: TableSource) -> str:
    if source.sheet is not None:
        if source.sheet not in book.sheetnames:
            hint = suggestion(source.sheet, book.sheetnames, "sheets")
            raise InputError(f"{source.file}: there is no sheet {source.sheet!r}. {hint}")
        return source.sheet
    filled = [
        sheet.title
        for sheet in book.worksheets
        if sheet.sheet_state == "visible"
        and any(cell is not None for row in islice(sheet.values, 100) for cell in row)
    ]
    if len(filled) > 1:
        raise InputError(
            f"{source.file}: the sheets {', '.join(filled)} all hold data; "
            f"choose one with the setting sheet, as {{file: …, sheet: {filled[0]}}}"
        )
    return (filled or book.sheetnames)[0]


def _text(line: int, cell: Any, written: Any) -> str:
    value = cell.value
    if value is None and written.data_type == "f" and cell.data_type != "str":
        raise LineError(
            line,
            f"the formula in {written.coordinate} was never worked out; open the workbook in a "
            "spreadsheet program and save it",
        )
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        # A spreadsheet shows 15 digits, and shows 007 by a format.
        text = str(value) if isinstance(value, int) else f"{Decimal(f'{value:.15g}'):f}"
        padded = re.fullmatch("0{2,}", cell.number_format or "") and text.isdigit()
        return text.zfill(len(cell.number_format)) if padded else text
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else str(value)
