"""Chooses the rows of a trial: some at random, those with a label, or both."""

import heapq
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ....files.table import Layout
from ....state.errors import Illegal
from ..outputs import Output

# A row's number in the file, and its cells.
NumberedRow = tuple[int, list[str]]


@dataclass(frozen=True)
class Sample:
    """Which of a file's rows a run does. With one seed, a larger sample holds each smaller one."""

    size: int | None = None  # all that qualify, if there is none
    seed: int | None = 0  # with none, it is the first rows
    labelled: bool = False  # only rows with a label qualify

    def drawn(self, rows: Iterable[NumberedRow]) -> Iterator[NumberedRow]:
        """The sample, in the file's order. It takes one pass, and holds only `size` rows."""
        if self.size is None:
            return iter(rows)
        if self.seed is None:
            return iter(heapq.nsmallest(self.size, rows))
        lots = random.Random(self.seed)
        return iter(sorted(heapq.nsmallest(self.size, rows, key=lambda _: lots.random())))


def has_label(
    cells: list[str], layout: Layout, outputs: Sequence[Output], columns: Mapping[str, str]
) -> bool:
    """Whether a row of a file that is still being read has a label in any of the `columns`."""
    named = dict(zip(layout["names"], cells, strict=False))
    forms = dict(zip(layout["names"], layout["forms"], strict=False))
    try:
        return any(
            output.labelled(named[column], forms.get(column, "text"))
            for output in outputs
            if (column := columns.get(output.name, "")) and column in named
        )
    except Illegal:
        return True  # it is refused once the row is stored, with the row's number
