"""A job's result: its rows with their outputs, as a CSV or xlsx file, as records or as a frame.

The *checked* rows have the input's columns, the outputs, and columns that say what a row rests on.
"""

import csv
import io
import os
from collections.abc import Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import Any, get_args

from ...engine.runtime.working_state import WorkingState
from ...files.cells import NUMBER_FORMS, as_date, number_format, outgrows_number, typed_value
from ...files.export import (
    LONG_TAB,
    Formatted,
    guarded,
    is_xlsx,
    replacing,
    require_room,
    write_workbook,
)
from ...files.overwriting import EXPORT, beside, why_not, writing
from ...files.records import is_frame
from ...state import values
from ...state.errors import InputError
from ...state.tally import lead
from ...storage.assurance import Assurance, assured
from ...storage.journal import Journal
from ...storage.labels import Labels
from ...storage.records import StepRecord
from .table.stored_rows import StoredRows, layouts_of

# The colours of rows in a workbook.
FLAGGED, DOUBTFUL, PENDING = "#F8CBAD", "#FFF2CC", "#E7E6E6"


def decided(journal: Journal, head: str | None, *, labelled: bool = True) -> Iterator[StepRecord]:
    """The steps in order: with what the user's labels change, or as the models gave them."""
    labels = Labels.load(journal) if labelled else Labels()
    for segment in journal.forwards(head):
        for index, row in enumerate(segment["rows"], segment["first"]):
            yield labels.applied(index, StepRecord.from_row(row))


def problems(working: WorkingState) -> dict[int, str]:
    """The problem of each row that is flagged, by its index."""
    records = enumerate(decided(working.run.journal, working.flush()))
    return {index: record.problem for index, record in records if record.problem}


def checked_rows(journal: Journal, head: str | None) -> Iterator[dict[str, Any]]:
    """Every row in order, those that are still to be done included."""
    stored = StoredRows(journal)
    layout = stored.contents["layout"]
    levels = _levels(journal, head)
    for index, record in zip(
        range(stored.contents["count"]), chain(decided(journal, head), repeat(None)), strict=False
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
            "input": dict(zip(layout["names"], input_cells(stored, index), strict=True)),
            "outputs": values.load(record.outputs) if record and record.outputs else {},
            "assurance": level if done else "flagged" if record and record.problem else "pending",
            "margin": _margin(record) if record and votes else None,
            "votes": votes,
            "problem": record.problem if record else None,
            "decided_by": record.credited_to if record and done else None,
        }


def _levels(journal: Journal, head: str | None) -> Iterator[Assurance | None]:
    """Each row's assurance. It is worked out from the last row back, and held as one byte."""
    names = (None, *get_args(Assurance))
    found = bytes(names.index(level) for _, _, level in assured(journal, head))
    return (names[number] for number in reversed(found))


def input_cells(stored: StoredRows, index: int) -> list[str]:
    pairs = zip(stored.cells(index), stored.contents["layout"]["forms"], strict=True)
    return [cell_of(values.from_json(c or "null")) if form == "json" else c for c, form in pairs]


def _margin(record: StepRecord) -> int:
    return lead(record.votes.values()) if record.problem else record.margin


def cell_of(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else values.to_json(value)


class CheckedFile:
    """The checked rows of a run up to `head`. The first `inputs` columns are the file's own."""

    def __init__(self, journal: Journal, head: str | None) -> None:
        self._journal, self._head, self._stored = journal, head, StoredRows(journal)
        contents = self._stored.contents
        has_problems = contents["flags"] or any(own.problem for own in decided(journal, head))
        self._verdicts = ["assurance", "margin", "votes", *["problem"] * has_problems]
        self._verdicts.append("decided_by")
        self.inputs = len(headings := list(contents["layout"]["headings"]))
        for name in (*contents["outputs"], *self._verdicts):
            taken = {heading.strip().lower() for heading in headings}
            names = ("new_" * count + name for count in range(len(taken) + 1))
            headings.append(next(free for free in names if free.lower() not in taken))
        self.headings, self._held = headings, list[list[Any]]()

    def csv_lines(self) -> Iterator[str]:
        """The input's cells untouched, and then ours, of which none can become a formula."""
        yield _line(self.headings)
        for row in checked_rows(self._journal, self._head):
            ours = ((cell_of(v), isinstance(v, str | list | dict)) for v in self._ours(row))
            safe = [guarded(text) if is_text else text for text, is_text in ours]
            yield _line([*row["input"].values(), *safe])

    def rows(self) -> Iterator[list[Any]]:
        """The cells of each row, with numbers, dates and booleans as such."""
        return iter(self._held) if self._held else (cells for cells, _ in self._typed())

    def held(self) -> "CheckedFile":
        """Read all the rows now, so that they outlast the journal."""
        self._held = list(self.rows())
        return self

    def records(self) -> list[dict[str, Any]]:
        keys = self._keys()
        return [dict(zip(keys, row, strict=True)) for row in self.rows()]

    def frame(self, given: Any) -> Any:
        """A frame. If the rows were `given` as one, it keeps its types, and gains columns."""
        keys, rows = self._keys(), list(self.rows())
        columns = {key: [row[place] for row in rows] for place, key in enumerate(keys)}
        added = {key: columns[key] for key in keys[self.inputs :]}
        if is_frame(given) and type(given).__module__.startswith("polars"):
            import polars

            new = (polars.Series(name, cells, strict=False) for name, cells in added.items())
            return given.lazy().head(len(rows)).collect().with_columns(new)
        try:
            import pandas
        except ImportError:
            raise InputError("A frame needs pandas. Install it, or ask for records().") from None
        if not is_frame(given):
            return pandas.DataFrame(columns)
        own = given.head(len(rows))
        return pandas.concat([own, pandas.DataFrame(added, index=own.index)], axis=1)

    def _keys(self) -> list[str]:
        """A heading that is blank, or was used before, gets its column's number."""
        pairs = enumerate(self.headings)
        return [
            text
            if text and text not in self.headings[:place]
            else f"{text or 'column'}_{place + 1}"
            for place, text in pairs
        ]

    def save(self, given: str) -> list[str]:
        """Write the file, or one beside it if it may not be replaced. Returns any notices."""
        path, notices = given, []
        if (fault := why_not(given, EXPORT)) and os.path.isfile(given):
            inputs = [own["file"] for own in layouts_of(self._stored.contents) if own["file"]]
            names = beside(Path(given), "new")
            path = next(n for n in names if not (os.path.lexists(n) and why_not(n, EXPORT, inputs)))
            notices = [f"{given} is kept, since {fault}. The checked rows are in {path}."]
        with writing(path, "The checked rows", EXPORT) as notes:
            notes += self.write(os.path.realpath(path), is_xlsx(path))
        return [*notices, *notes]

    def write(self, path: str, as_xlsx: bool) -> list[str]:
        """Replaces whatever is there. Returns any warning."""
        if not as_xlsx:
            # Without a byte order mark, Excel does not take the file for UTF-8.
            with replacing(path, "x", encoding="utf-8-sig", newline="") as file:
                file.writelines(f"{line}\r\n" for line in self.csv_lines())
            return []
        require_room(".xlsx", self._stored.contents["count"])
        cut = write_workbook(path, self.headings, self._typed(formatted=True))
        notes = (
            f"Texts that are too long for a cell ({cut:,}) stand in parts on the sheet "
            f"'{LONG_TAB}'. CSV has each in one cell."
        )
        return [notes] * (cut > 0)

    def _ours(self, row: dict[str, Any]) -> list[Any]:
        counts = row["votes"].values()
        won = max(counts, default=0) + min(0, row["margin"] or 0)
        notes = {**row, "votes": f"{won} of {sum(counts)}" if counts else None}
        outputs = map(row["outputs"].get, self._stored.contents["outputs"])
        return [*outputs, *(notes[name] for name in self._verdicts)]

    def _forms(self) -> list[str]:
        """A column of a text file is text throughout if any of its cells must be."""
        contents = self._stored.contents
        forms = list(contents["layout"]["forms"])
        places = {place for place, form in enumerate(forms) if form in NUMBER_FORMS}
        for index in range(contents["count"] if places else 0):
            cells = self._stored.cells(index)
            places -= {place for place in places if outgrows_number(cells[place])}
        return ["text" if f in NUMBER_FORMS and n not in places else f for n, f in enumerate(forms)]

    def _typed(self, *, formatted: bool = False) -> Iterator[tuple[list[Any], str | None]]:
        stored, contents = self._stored, self._stored.contents
        layout = contents["layout"]
        names = [*layout["names"], *contents["outputs"]]
        dates = [
            n for n, name in enumerate(names) if n < self.inputs and name in layout.get("dates", ())
        ]
        dates += [self.inputs + contents["outputs"].index(n) for n in contents.get("dates", ())]
        forms = layout["forms"] if layout.get("typed") else self._forms()
        numbers = [n for n, form in enumerate(forms) if form in NUMBER_FORMS]
        for index, row in enumerate(checked_rows(self._journal, self._head)):
            kinds = stored.kinds(index) or [None] * self.inputs
            written = stored.cells(index)
            cells = [*map(typed_value, written, forms, kinds), *self._ours(row)]
            for place in dates:
                cells[place] = as_date(cells[place])
            cells = values.plain(cells)
            for place in numbers if formatted and not layout.get("typed") else ():
                cells[place] = Formatted(cells[place], number_format(written[place], forms[place]))
            yield cells, _colour(row)


def _colour(row: dict[str, Any]) -> str | None:
    is_divided = len(row["votes"]) > 1 and row["assurance"] != "verified"
    colours = {"flagged": FLAGGED, "pending": PENDING, "unchecked": DOUBTFUL}
    return colours.get(row["assurance"]) or (DOUBTFUL if is_divided else None)


def _line(cells: list[str]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().removesuffix("\r\n")
