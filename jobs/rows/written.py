"""A row as the user wrote it, which is what models see, and how code reads it differently."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ...files.cells import readings, value_of
from ...state import values
from ...state.sheet import Layout

# A text that code reads differently is described above this length, so as not to show it twice.
_REPEATED = 60
_ORDERS = {
    "dmy": "Dates under {!r} have the day first.",
    "mdy": "Dates under {!r} have the month first.",
    "decimal_point": "Numbers under {!r} have a decimal point.",
    "decimal_comma": "Numbers under {!r} have a decimal comma.",
}


class Cell(NamedTuple):
    written: Any  # its text, or its value if that is spelt in just the same way
    value: Any  # what code reads
    form: str


def cell_of(stored: str, text: str, form: str) -> Cell:
    """`text` is what the user sees of the `stored` cell."""
    value = value_of(stored, form)
    spelling = "" if value is None else None if isinstance(value, str) else literal(value)
    if form == "json" or spelling == text:
        return Cell(value, value, form)
    return Cell(text.replace("\r\n", "\n").replace("\r", "\n"), value, form)


def literal(value: Any) -> str:
    return values.show(value, 10 * values.MAX_CHARACTERS)


def row_literal(cells: Mapping[str, Cell]) -> str:
    return literal({name: cell.written for name, cell in cells.items()})


def in_code(cells: Mapping[str, Cell], doubts: Mapping[str, str]) -> dict[str, str]:
    """For each cell that code does not read as it is shown, words that follow `row[name]`."""
    found = {}
    for name, (written, value, _) in cells.items():
        if name in doubts:
            found[name] = "cannot be read, so write out what you need of it"
        elif value != written:
            is_long = isinstance(value, str) and len(value) > _REPEATED
            found[name] = (
                "has only plain spaces, and none at its ends" if is_long else f"is {literal(value)}"
            )
    return found


def conventions(cells: Mapping[str, Cell]) -> list[str]:
    """How the file means those cells that could be read in two ways, such as 03/04/2024."""
    return [
        _ORDERS[form].format(name)
        for name, (written, value, form) in cells.items()
        if form in _ORDERS and isinstance(written, str)
        if (ways := readings(written.strip())).get(form) == value and len({*ways.values()}) > 1
    ]


def headings(layout: Layout, names: list[str]) -> list[str]:
    """Those that say more than their names in code, as "Power (mW)" does."""
    pairs = zip(layout["names"], map(str.strip, layout["headings"]), strict=True)
    return [
        f"{name!r} is {heading!r}"
        for name, heading in pairs
        if name in names and heading and heading.replace(" ", "_") not in (name, name.capitalize())
    ]
