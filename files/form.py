"""Writes a table for a person to fill in, as CSV or as a workbook."""

import csv
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from .formulas import guarded

SUFFIXES = (".csv", ".xlsx")
TAB = "review"
# Excel's limits are 32,767 characters in a cell, and 255 in a drop-down list.
LONGEST_CELL, LONGEST_LIST = 30_000, 255

_UNFIT = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_NEGATIVE = re.compile(r"-\d[\d.,]*")


def fitted(text: str) -> str:
    """As much of a text as a cell can hold."""
    return _UNFIT.sub(" ", text[:LONGEST_CELL]).strip()


def write_form(path: str, rows: Sequence[Sequence[str]], blanks: Mapping[int, list[str]]) -> None:
    """The first row is the header. `blanks` has the columns to fill in, with their choices."""
    safe, part = [[_safe(cell) for cell in row] for row in rows], f"{path}.part"
    try:
        if path.lower().endswith(".xlsx"):
            _write_workbook(part, safe, blanks)
        else:
            with open(part, "w", encoding="utf-8-sig", newline="") as file:
                csv.writer(file).writerows(safe)
        os.replace(part, path)
    finally:
        with suppress(OSError):
            os.unlink(part)


def _safe(text: str) -> str:
    return text if _NEGATIVE.fullmatch(text := fitted(text)) else guarded(text)


def _write_workbook(path: str, rows: list[list[str]], blanks: Mapping[int, list[str]]) -> None:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book, wrapped = Workbook(), Alignment(vertical="top", wrap_text=True)
    sheet = book.worksheets[0]
    sheet.title, sheet.freeze_panes = TAB, "B2"
    for place, column in enumerate(zip(*rows, strict=True)):
        letter = get_column_letter(place + 1)
        sheet.column_dimensions[letter].width = min(60, max(map(len, column)) + 4)
        for line, text in enumerate(column, 1):
            is_number = place == 0 and line > 1
            cell = sheet.cell(line, place + 1, int(text) if is_number else text or None)
            cell.alignment = wrapped
            if not is_number:
                # As text, so that neither #N/A nor a typed 007 is taken for anything else.
                cell.data_type, cell.number_format = "s" if text else "n", "@"
        sheet[f"{letter}1"].font = Font(bold=True)
        choices = [_safe(choice) for choice in blanks.get(place, ())]
        listed = ",".join(choices)
        if choices and len(listed) <= LONGEST_LIST and not re.search('[,"\n]', "".join(choices)):
            menu = DataValidation(type="list", formula1=f'"{listed}"', allow_blank=True)
            menu.add(f"{letter}2:{letter}{len(rows)}")
            sheet.add_data_validation(menu)
    sheet.auto_filter.ref = sheet.dimensions
    book.save(path)
