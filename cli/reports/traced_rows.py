"""Picks the rows whose passages the report shows: those with a doubtful value first."""

import heapq
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ...state.values import to_json
from ...storage.assurance import Assurance
from ...storage.records import StepRecord
from .passages import doubts_about
from .stored import StoredRun

MOST_ROWS = 500
MOST_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class TracedRows:
    """The rows that fit on the page, each with its `step`, `row`, `title` and `traced` values."""

    rows: list[dict[str, Any]]

    def has(self, step: int) -> bool:
        return any(row["step"] == step for row in self.rows)


def traced_rows(run: StoredRun, listed: Collection[int]) -> TracedRows:
    """`listed` are the numbers of the least certain steps, which link to their passages."""
    if not run.traced_outputs:
        return TracedRows([])

    def rank(step: tuple[int, StepRecord, Assurance]) -> tuple[int, ...]:
        number, record, level = step
        doubts = doubts_about(
            run.traced_outputs, record, level, run.labels.given.get(number - 1, ())
        )
        return not record.problem, -len(doubts), number not in listed, number

    rows, room = [], MOST_CHARACTERS
    for number, record, level in heapq.nsmallest(MOST_ROWS, run.steps_backwards(), key=rank):
        if traced := run.traced(number, record, level):
            row, title = run.row_number(number), _title(run, number)
            rows.append({"step": number, "row": row, "title": title, "traced": traced})
            if (room := room - len(to_json(traced))) < 0:
                break
    return TracedRows(rows)


def _title(run: StoredRun, number: int) -> str:
    """The row's first cell, which for a document is its file's name."""
    return next(filter(None, run.cells(number)), "")
