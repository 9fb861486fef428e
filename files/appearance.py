"""Reads what a workbook holds beside its cells' values: errors, number formats and formulas.

Calamine reads the values of every kind of workbook, and gives none of this, nor the merged cells of
an .ods file.
"""

import io
import re
import warnings
import zipfile
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice, repeat
from typing import Any
from xml.etree.ElementTree import Element

_OFFICE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "table", "text")
)
_ERROR = re.compile(r"#[A-Z][A-Z/0_]*[!?]|#N/A|Err:\d+")
_SUM = re.compile(r"\bSUBTOTAL\(|\bSUM\(\[?\.?\$?([A-Z]+)\$?\d+:\.?\$?\1\$?(\d+)\]?\)", re.I)
_MOST_LINES, _MOST_PLACES, _MOST_SPACES = 1 << 20, 1 << 14, 1000


@dataclass(frozen=True, slots=True)
class Appearance:
    error: str | None = None  # such as #DIV/0!
    format: str | None = None  # such as 0.0%
    text: str | None = None  # as it was shown when the file was saved
    digits: str | None = None  # of a whole number that is too long for a float
    duration: str | None = None  # in ISO 8601
    is_uncomputed: bool = False  # a formula that was never worked out
    span: tuple[int, int] = (1, 1)  # the rows and columns that a merged cell covers


Row = dict[int, Appearance]  # by column, from 0


def appearances(path: str, sheet: str, height: int, notes: list[str]) -> Generator[Row]:
    """Yield the appearance of each row. `height` rows have values, and later ones may have errors.

    If the file cannot be followed, this ends early and says so in `notes`. The values still stand.
    """
    suffix = path.lower().rpartition(".")[2]
    try:
        if suffix in ("xlsx", "xlsm"):
            yield from _xlsx(path, sheet, height)
        elif suffix == "xls":
            yield from _xls(path, sheet)
        elif suffix == "ods":
            yield from _ods(path, sheet)
        else:
            raise NotImplementedError(f".{suffix} gives only values")
    except Exception as error:
        notes.append(
            f"The workbook's formats and errors cannot be read ({str(error)[:100]}), so its cells "
            "are plain values, and an error is blank"
        )


def summing_lines(path: str, sheet: str) -> set[int]:
    """The lines whose formula adds up a column above them. For an .xls file, there are none."""
    if path.lower().endswith(".ods"):
        formulas = (
            (line, cell.get(f"{_TABLE}formula", ""))
            for line, _, cells in _ods_rows(path, sheet)
            for _, cell in cells
        )
    elif path.lower().endswith((".xlsx", ".xlsm")):
        rows = _xlsx_rows(path, sheet, data_only=False)
        formulas = ((n, str(c.value)) for n, row in rows for c in row if c.data_type == "f")
    else:
        return set()
    sums = ((line, _SUM.search(formula)) for line, formula in formulas)
    return {line for line, found in sums if found and int(found[2] or 0) < line}


def _xlsx(path: str, name: str, height: int) -> Iterator[Row]:
    written = _xlsx_rows(path, name, data_only=False)  # opened only if a cell has no value
    with closing(written), closing(_xlsx_rows(path, name, data_only=True)) as rows:
        for line, cells in islice(rows, height):
            found, blank = Row(), []
            for place, cell in enumerate(cells):
                if cell.data_type == "e":
                    found[place] = Appearance(error=str(cell.value))
                elif type(cell.value) is int and abs(cell.value) >= 2**53:
                    found[place] = Appearance(digits=str(cell.value))
                elif cell.value is None:
                    blank += [place] * (cell.data_type == "n" and hasattr(cell, "row"))
                elif cell.data_type in "nd" and cell.number_format != "General":
                    found[place] = Appearance(format=cell.number_format)
            own: Any = next(row for number, row in written if number == line) if blank else ()
            uncomputed = (place for place in blank if own[place].data_type == "f")
            yield found | dict.fromkeys(uncomputed, Appearance(is_uncomputed=True))


def _xlsx_rows(path: str, name: str, *, data_only: bool) -> Generator[tuple[int, Any]]:
    from openpyxl import load_workbook

    warnings.filterwarnings("ignore", module="openpyxl")
    with closing(load_workbook(path, read_only=True, data_only=data_only)) as book:
        sheet: Any = book[name]
        sheet.reset_dimensions()  # some programs state them wrongly
        yield from enumerate(sheet.iter_rows(), 1)


def _xls(path: str, name: str) -> Iterator[Row]:
    import xlrd

    options: Any = {"formatting_info": True, "on_demand": True, "ragged_rows": True}
    with xlrd.open_workbook(path, logfile=io.StringIO(), **options) as book:
        blanks = 0
        for cells in book.sheet_by_name(name).get_rows():
            found = Row()
            for place, cell in enumerate(cells):
                if cell.ctype == xlrd.XL_CELL_ERROR:
                    found[place] = Appearance(error=xlrd.error_text_from_code[int(cell.value)])
                elif cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                    own = book.format_map.get(book.xf_list[cell.xf_index or 0].format_key)
                    found[place] = Appearance(format=own.format_str if own else None)
            if found:
                yield from (*repeat({}, blanks), found)
            blanks = 0 if found else blanks + 1


def _ods(path: str, name: str) -> Iterator[Row]:
    last = 0
    for line, count, cells in _ods_rows(path, name):
        if found := {place: own for place, cell in cells if (own := _ods_cell(cell))}:
            yield from repeat({}, line - 1 - last)
            yield from repeat(found, count)
            last = line + count - 1


def _ods_rows(path: str, name: str) -> Iterator[tuple[int, int, list[tuple[int, Element]]]]:
    """Yield each row's line, how often it repeats, and its filled cells by column."""
    from defusedxml.ElementTree import iterparse

    line, tables = 1, list[str | None]()
    with zipfile.ZipFile(path) as packed, packed.open("content.xml") as content:
        for event, element in iterparse(content, ("start", "end")):
            if element.tag == f"{_TABLE}table" and event == "start":
                tables.append(element.get(f"{_TABLE}name"))
            elif element.tag == f"{_TABLE}table" and [tables.pop(), *tables] == [name]:
                return
            elif element.tag == f"{_TABLE}table-row" and event == "end":
                if tables == [name] and line <= _MOST_LINES:
                    count = min(int(element.get(f"{_TABLE}number-rows-repeated", 1)), _MOST_LINES)
                    yield line, count, [*_ods_cells(element)]
                    line += count
                element.clear()


def _ods_cells(row: Element) -> Iterator[tuple[int, Element]]:
    place = 0
    for cell in row:
        end = min(place + int(cell.get(f"{_TABLE}number-columns-repeated", 1)), _MOST_PLACES)
        if len(cell):
            yield from zip(range(place, end), repeat(cell))
        place = end


def _ods_cell(cell: Element) -> Appearance | None:
    if not (paragraphs := cell.findall(f"{_TEXT}p")):
        return None
    text, kind = "\n".join(map(_ods_text, paragraphs)), cell.get(f"{_OFFICE}value-type")
    rows, columns = (int(cell.get(f"{_TABLE}number-{n}-spanned", 1)) for n in ("rows", "columns"))
    span = (rows, columns)
    if _ERROR.fullmatch(text):
        return Appearance(error=text, span=span)
    if kind == "string" and cell.get(f"{_OFFICE}string-value") != "":
        return None if span == (1, 1) else Appearance(span=span)
    return Appearance(text=text, duration=cell.get(f"{_OFFICE}time-value"), span=span)


def _ods_text(element: Element) -> str:
    if element.tag == f"{_TEXT}s":
        return " " * min(int(element.get(f"{_TEXT}c", 1)), _MOST_SPACES)
    own = {f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}.get(element.tag, element.text or "")
    return own + "".join(_ods_text(child) + (child.tail or "") for child in element)
