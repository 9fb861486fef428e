"""A job's rows with what was decided for each, as records and as CSV."""

import csv
import io
import os
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any, get_args

from ..files.formulas import guarded
from ..state import values
from ..state.sheet import StoredRows
from ..state.tally import lead
from .assurance import Assurance, assured
from .journal import Journal
from .labels import Labels
from .records import StepRecord


def decided(journal: Journal, head: str | None, *, labelled: bool = True) -> Iterator[StepRecord]:
    """The steps in order: with what the user's labels change, or as the models gave them."""
    labels = Labels.load(journal) if labelled else Labels()
    for segment in journal.forwards(head):
        for index, row in enumerate(segment["rows"], segment["first"]):
            yield labels.applied(index, StepRecord.from_row(row))


def checked_rows(journal: Journal, head: str | None) -> Iterator[dict[str, Any]]:
    """Every row in order, those that are still to be done included."""
    sheet = StoredRows(journal)
    layout = sheet.contents["layout"]
    levels = _levels(journal, head)
    for index, record in zip(
        range(sheet.contents["count"]), chain(decided(journal, head), repeat(None)), strict=False
    ):
        level = next(levels, None)
        done = record is not None and record.problem is None
        # Where a label or a precedent answered, the votes may have been for something else.
        votes = record.votes if record and record.rung not in ("user", "precedent") else {}
        yield {
            "row": index + 1,
            "input": dict(zip(layout["names"], input_cells(sheet, index), strict=True)),
            "outputs": values.load(record.outputs) if record and record.outputs else {},
            "assurance": level if done else "flagged" if record else "pending",
            "margin": _margin(record) if record and votes else None,
            "votes": votes,
            "problem": record.problem if record else None,
            "decided_by": record.rung if record and done else None,
        }


def _levels(journal: Journal, head: str | None) -> Iterator[Assurance | None]:
    """They are worked out from the last row back, and held as one byte each."""
    names = (None, *get_args(Assurance))
    found = bytes(names.index(level) for _, _, level in assured(journal, head))
    return (names[number] for number in reversed(found))


def input_cells(sheet: StoredRows, index: int) -> list[str]:
    cells = sheet.cells(index)
    if sheet.contents["layout"]["forms"][:1] == ["json"]:
        return [_cell(values.from_json(cell or "null")) for cell in cells]
    return cells


def _margin(record: StepRecord) -> int:
    return lead(record.votes.values()) if record.problem else record.margin


def csv_records(journal: Journal, head: str | None) -> Iterator[str]:
    """The input's cells untouched, and then ours, of which none can become a formula."""
    contents = StoredRows(journal).contents
    layout, outputs = contents["layout"], contents["outputs"]
    verdicts = ["assurance", "margin", "votes", *["problem"] * contents["flags"], "decided_by"]
    headings = list(layout["headings"])
    for name in (*outputs, *verdicts):
        taken = {heading.strip().lower() for heading in headings}
        headings.append(next(n for k in range(99) if (n := "new_" * k + name).lower() not in taken))
    yield _record(headings)
    for row in checked_rows(journal, head):
        counts = row["votes"].values()
        won = max(counts, default=0) + min(0, row["margin"] or 0)
        row["votes"] = f"{won} of {sum(counts)}" if counts else None
        ours = [*map(row["outputs"].get, outputs), *(row[name] for name in verdicts)]
        safe = [guarded(_cell(v)) if isinstance(v, str | list) else _cell(v) for v in ours]
        yield _record([*row["input"].values(), *safe])


def save_csv(journal: Journal, head: str | None, path: str) -> None:
    """With a byte order mark, without which Excel does not take the file for UTF-8."""
    with open(f"{path}.part", "w", encoding="utf-8-sig", newline="") as file:
        file.writelines(f"{record}\r\n" for record in csv_records(journal, head))
    os.replace(f"{path}.part", path)


def _cell(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else values.to_json(value)


def _record(cells: list[str]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().removesuffix("\r\n")
