"""A job's rows with what was decided for each."""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any, get_args

from ...state import values
from ...state.sheet import StoredRows
from ...state.tally import lead
from ...storage.assurance import Assurance, assured
from ...storage.journal import Journal
from ...storage.labels import Labels
from ...storage.records import StepRecord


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
        done = record is not None and record.problem is None and not record.awaits
        # Where a label or a precedent answered, the votes may have been for something else.
        votes = (
            record.votes
            if record and not record.awaits and record.credited_to not in ("user", "precedent")
            else {}
        )
        yield {
            "row": index + 1,
            "input": dict(zip(layout["names"], input_cells(sheet, index), strict=True)),
            "outputs": values.load(record.outputs) if record and record.outputs else {},
            "assurance": level if done else "flagged" if record and record.problem else "pending",
            "margin": _margin(record) if record and votes else None,
            "votes": votes,
            "problem": record.problem if record else None,
            "decided_by": record.credited_to if record and done else None,
        }


def _levels(journal: Journal, head: str | None) -> Iterator[Assurance | None]:
    """They are worked out from the last row back, and held as one byte each."""
    names = (None, *get_args(Assurance))
    found = bytes(names.index(level) for _, _, level in assured(journal, head))
    return (names[number] for number in reversed(found))


def input_cells(sheet: StoredRows, index: int) -> list[str]:
    pairs = zip(sheet.cells(index), sheet.contents["layout"]["forms"], strict=True)
    return [cell_of(values.from_json(c or "null")) if form == "json" else c for c, form in pairs]


def _margin(record: StepRecord) -> int:
    return lead(record.votes.values()) if record.problem else record.margin


def cell_of(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else values.to_json(value)
