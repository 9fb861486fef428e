"""Writes a table of a Word file, a slide or a web page as text that keeps its columns."""

import re
from collections.abc import Sequence
from itertools import groupby, zip_longest

from ...state.errors import InputError

MOST_COLUMNS = 1000
MOST_CELLS = 2_000_000
# A longer cell does not widen its column.
_WIDEST = 40

_RULE = re.compile(r"^\| .* \|$", re.MULTILINE)


def table_text(rows: Sequence[Sequence[str]]) -> str:
    """One line for each row, with `|` between its cells.

    Letters and web pages also use tables for layout. So a table of one column, and a row that
    holds another table, are written cell after cell.
    """
    rows = [[cell.strip() for cell in row] for row in rows]
    blocks = list[str]()
    for is_layout, group in groupby(filter(any, rows), lambda row: any(map(_RULE.search, row))):
        own = list(group)
        require_few_cells(len(own) * max(map(len, own)))
        columns = [column for column in zip_longest(*own, fillvalue="") if any(column)]
        if is_layout or len(columns) == 1:
            blocks += [cell for row in own for cell in row if cell]
        else:
            lines = zip(*map(_padded, columns), strict=True)
            blocks += [f"| {' | '.join(cells)} |" for cells in lines]
    return "\n".join(blocks)


def span_of(given: str | None) -> int:
    """How many columns or rows a cell covers, from its attribute."""
    digits = (given or "").strip()[:9]
    return max(1, min(int(digits), MOST_COLUMNS)) if digits.isdecimal() else 1


def require_few_cells(count: int) -> None:
    if count > MOST_CELLS:
        raise InputError(f"it has a table of over {MOST_CELLS:,} cells; split it")


def tidy(text: str) -> str:
    """Drop the spaces at the ends of lines, and all but one of several blank lines."""
    lines = "\n".join(line.rstrip() for line in text.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", lines).strip("\n")


def _padded(column: Sequence[str]) -> list[str]:
    # Numbers on two lines of a cell must not read as one number.
    cells = [" ".join(re.sub(r"(?<=\d) ?\n\s*(?=\d)", "; ", cell).split()) for cell in column]
    cells = [cell.replace("|", "\\|") for cell in cells]
    width = min(_WIDEST, max(map(len, cells)))
    return [cell.ljust(width) for cell in cells]
