"""Turns the placed text of a page into lines, in the order in which a person reads them.

Text keeps its place across the page, so that a value stays beside its label and under its column's
heading. Only columns of prose are read one after the other.
"""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

from ...state.text import words_in

# The width in characters to which a wider page is squeezed.
_WIDEST = 250
_MOST_GUTTERS = 6


class Run(NamedTuple):
    """Words on one line, with no wide gap between them. `y` is the baseline, and grows upwards."""

    text: str
    left: float
    right: float
    y: float
    size: float
    order: int = 0  # of drawing


Line = list[Run]


def laid_out(runs: Sequence[Run]) -> str:
    return "\n\n".join(map(_aligned, _blocks(_lines(runs)))) if runs else ""


def _lines(runs: Sequence[Run]) -> list[Line]:
    lines = list[Line]()
    for run in sorted(runs, key=lambda own: -own.y):
        first = lines[-1][0] if lines else None
        if first and first.y - run.y < 0.5 * min(first.size, run.size):
            lines[-1].append(run)
        else:
            lines.append([run])
    return [sorted(line, key=lambda own: own.left) for line in lines]


def _blocks(lines: list[Line], depth: int = 0) -> Iterator[list[Line]]:
    """The parts of a page in reading order: what is above columns, each column, and so on."""
    for gutter in _gutters(lines) if depth < _MOST_GUTTERS else ():
        for start, end in _stretches(lines, gutter):
            runs = [run for line in lines[start:end] for run in line]
            left = _lines([run for run in runs if run.left < gutter])
            right = _lines([run for run in runs if run.left >= gutter])
            if _are_columns(left, right):
                for part in filter(None, (lines[:start], left, right, lines[end:])):
                    yield from _blocks(part, depth + 1)
                return
    yield lines


def _gutters(lines: list[Line]) -> list[float]:
    """Places just left of where several lines of words begin, from left to right."""
    margin = min(line[0].left for line in lines)
    starts = Counter(
        round(run.left / 2) * 2
        for line in lines
        for run in line
        if run.left > margin + 6 * run.size and words_in(run.text) >= 3
    )
    return sorted(x - 3.0 for x, count in starts.most_common(_MOST_GUTTERS) if count >= 2)


def _stretches(lines: list[Line], gutter: float) -> Iterator[tuple[int, int]]:
    """The ranges of lines in which no text crosses the gutter, and no table either."""
    tabular = [False, *(_is_table_row(line, gutter) for line in lines), False]

    def is_open(index: int) -> bool:
        if tabular[index + 1] and (tabular[index] or tabular[index + 2]):
            return False
        return not any(run.left < gutter < run.right for run in lines[index])

    for is_stretch, group in groupby(range(len(lines)), is_open):
        if is_stretch:
            indexes = list(group)
            start, end = indexes[0], indexes[-1] + 1
            yield start, start + _beside(lines[start:end], gutter)


def _beside(lines: list[Line], gutter: float) -> int:
    """How many lines come before a paragraph that is below the right side and drawn after it."""
    right = [(n, run.order) for n, line in enumerate(lines) for run in line if run.left >= gutter]
    drawn = max((order for _, order in right), default=0)
    below = range(right[-1][0] + 1, len(lines)) if right else ()
    after = (n for n in below if _is_apart(lines[n - 1], lines[n]) and lines[n][0].order > drawn)
    return next(after, len(lines))


def _is_apart(above: Line, line: Line) -> bool:
    return above[0].y - line[0].y > 1.9 * max(above[0].size, line[0].size)


def _is_table_row(line: Line, gutter: float) -> bool:
    """Whether the line is drawn straight across the gutter, and is not prose on both sides."""
    left = [run for run in line if run.left < gutter]
    right = line[len(left) :]
    is_across = bool(left and right) and right[0].order == left[-1].order + 1
    return is_across and not (_is_prose(left) and _is_prose(right))


def _is_prose(line: Line) -> bool:
    """Whether each cell of the line has several words. Justified text has wide spaces."""
    cells = [line[0].text]
    for before, run in pairwise(line):
        if run.left - before.right < 2 * run.size:
            cells[-1] += f" {run.text}"
        else:
            cells.append(run.text)
    return all(
        words_in(cell) >= 3 and 2 * sum(map(str.isalpha, cell)) > len(cell) for cell in cells
    )


def _are_columns(left: list[Line], right: list[Line]) -> bool:
    """Whether two sides are columns of prose, and not the labels and values of a table."""
    sides, fewest = (left, right), min(len(left), len(right))
    if fewest < 2 or any(2 * sum(map(_is_prose, side)) <= len(side) for side in sides):
        return False
    if 2 * sum(line[-1].text.endswith(":") for line in left) >= len(left):
        return False
    drawn = sorted((run.order, side is right) for side in sides for line in side for run in line)
    returns = sum(before[1] and not after[1] for before, after in pairwise(drawn))
    runs_on = all(map(_runs_on, sides))
    if returns <= len(left) // 8 + (fewest > 4):  # one column is drawn after the other
        return runs_on or (fewest >= 3 and all(map(_is_full, sides)))
    # A table whose cells have several lines is drawn cell by cell, and not line by line.
    return runs_on and fewest >= 3 and returns >= 0.7 * (fewest - 1)


def _runs_on(lines: list[Line]) -> bool:
    """Whether sentences continue from line to line."""
    starts = [line[0].text[0] for line in lines[1:]]
    return 3 * sum(start.isalpha() and not start.isupper() for start in starts) >= len(starts)


def _is_full(lines: list[Line]) -> bool:
    """Whether most lines are long, and about as wide as their column."""
    widths = sorted(line[-1].right - line[0].left for line in lines)
    words = median(sum(words_in(run.text) for run in line) for line in lines)
    return words >= 4 and median(widths) >= 0.75 * widths[len(widths) * 9 // 10]


def _aligned(lines: list[Line]) -> str:
    columns = _columns([run for line in lines for run in line])
    texts = list[str]()
    for above, line in zip([None, *lines], lines, strict=False):
        if above and _is_apart(above, line):
            texts.append("")
        parts, length = list[str](), 0
        for run in line:
            parts.append(" " * max(columns[run.left] - length, bool(parts)) + run.text)
            length += len(parts[-1])
        texts.append("".join(parts))
    return "\n".join(texts)


def _columns(runs: list[Run]) -> dict[float, int]:
    """The column of text for each place at which a run begins.

    Narrow letters take more room as text than on the page. All that lies to the right of such a
    run moves along, on every line, so that a long cell pushes no value under another heading.
    """
    margin, edge = min(run.left for run in runs), max(run.right for run in runs)
    unit = median((run.right - run.left) / len(run.text) for run in runs)
    unit = max(unit, (edge - margin) / _WIDEST, 0.1)
    columns, ends, shift = dict[float, int](), list[tuple[float, int]](), 0
    for run in sorted(runs, key=lambda own: own.left):
        place = round((run.left - margin) / unit)
        while ends and ends[0][0] <= run.left:
            shift = max(shift, min(heapq.heappop(ends)[1] + 2 - place, 2 * _WIDEST))
        column = columns.setdefault(run.left, place + shift)
        heapq.heappush(ends, (run.right, column + len(run.text)))
    return columns
