"""The types that table readers share: a cell, a numbered line of cells, and a grid of lines."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from .cells import readings

SET_HEADER = "give the header's line with the setting header_row, as {file: …, header_row: 1}"
_NAMED_LINES = 12

Line = tuple[int, list[str]]
# A number, a date or a time, a boolean, text, or a formula that was never worked out.
Kind = Literal["n", "d", "b", "t", "f"]


class Shown(str):
    """A cell that the user sees as other text than code parses, as 12% for 0.12."""

    shown: str | None = None

    @staticmethod
    def of(cell: str, shown: str) -> "Shown":
        found = Shown(cell)
        found.shown = shown
        return found


class Typed(Shown):
    """A workbook's cell, with the type that it had there."""

    kind: Kind = "t"
    is_copy = False  # it is merged into the cell that holds the text


def typed(text: str, kind: Kind, *, is_copy: bool = False, shown: str | None = None) -> Typed:
    cell = Typed(text)
    cell.kind, cell.is_copy, cell.shown = kind, is_copy, shown
    return cell


def kind_of(cell: str) -> Kind:
    return cell.kind if isinstance(cell, Typed) else "t"


@dataclass
class Grid:
    lines: Iterator[Line]
    is_workbook: bool
    points: bool  # the file's kind implies that 1.234 has a decimal point
    notes: list[str] = field(default_factory=list)  # whole once the lines have been read
    is_sum: Callable[[int], bool] = lambda _: False  # whether a line has a formula for a total
    delimiter: str | None = None  # of a text file with several columns


def is_filled(cell: str) -> bool:
    if isinstance(cell, Typed):
        return not cell.is_copy
    return bool(cell) and not cell.isspace()


def filled(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells if is_filled(cell)]


def extent(cells: list[str]) -> int:
    """The number of cells up to the last that holds anything."""
    return next((len(cells) - n for n, cell in enumerate(reversed(cells)) if is_filled(cell)), 0)


def spelt_lines(lines: list[int]) -> str:
    more = f" and {len(lines) - _NAMED_LINES:,} more" * (len(lines) > _NAMED_LINES)
    return f"Line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:_NAMED_LINES]))}{more}"


def is_value(cell: str) -> bool:
    """Whether the cell is a number, a date or a boolean."""
    return bool(readings(cell.strip()))
