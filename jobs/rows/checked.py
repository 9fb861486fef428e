"""A job's result: its rows with their outputs, as a file, as records or as a frame.

The *checked* rows have the input's columns, the outputs, and columns that say what a row rests on.
"""

import csv
import io
import os
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, NamedTuple, get_args

from ...engine.runtime.working_state import WorkingState
from ...files.cells import NUMBER_FORMS, as_date, number_format, outgrows_number, typed_value
from ...files.export import (
    LONG_TAB,
    Formatted,
    SheetRow,
    format_of,
    replacing,
    require_room,
    write_workbook,
)
from ...files.overwriting import EXPORT, beside, why_not, writing
from ...files.records import is_frame
from ...files.table import paths_of
from ...files.typed_export import json_array, json_of, write_parquet
from ...state import values
from ...state.errors import InputError
from ...state.tally import lead
from ...storage.assurance import Assurance, assured, doubted, doubts_of
from ...storage.journal import Journal
from ...storage.labels import Labels
from ...storage.records import StepRecord
from .checked_cells import (
    cell_of,
    csv_cell,
    csv_dialect,
    output_colour,
    row_colour,
    set_cell,
    source_cell,
)
from .output_details import RowAssurance, output_details, votes_of
from .table.stored_rows import StoredRows, layouts_of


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
    contents, labels = stored.contents, Labels.load(journal)
    levels, doubts = _levels(journal, head), cache(lambda: doubts_of(journal, head))
    for index, record in zip(
        range(contents["count"]), chain(decided(journal, head), repeat(None)), strict=False
    ):
        if record and record.details and index in doubts():
            record = doubted(record, doubts()[index])
        assurance, votes = _assurance(record, next(levels, None)), votes_of(record)
        is_done = assurance not in ("flagged", "pending")
        labelled = labels.given.get(index, ())
        yield {
            "row": stored.number(index),
            "input": dict(
                zip(contents["layout"]["names"], input_cells(stored, index), strict=True)
            ),
            "outputs": values.load(record.outputs) if record and record.outputs else {},
            "assurance": assurance,
            "margin": _margin(record) if record and votes else None,
            "votes": votes,
            "problem": record.problem if record else None,
            "decided_by": record.credited_to if record and is_done else None,
            "confidence": record.confidence if record and assurance != "verified" else None,
            "details": output_details(contents["outputs"], record, assurance, labelled),
        }


def _assurance(record: StepRecord | None, level: Assurance | None) -> RowAssurance:
    if record and record.problem:
        return "flagged"
    return level if record and level and not record.awaits else "pending"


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


class ResultColumns(NamedTuple):
    """The names of some columns of the records and the frame."""

    inputs: list[str]
    outputs: dict[str, str]  # by output
    decided_by: str


class CheckedFile:
    """The checked rows of a run up to `head`. The first `inputs` columns are the file's own."""

    def __init__(self, journal: Journal, head: str | None) -> None:
        self._journal, self._head, self._stored = journal, head, StoredRows(journal)
        contents = self._stored.contents
        has_problems = contents["flags"] or any(own.problem for own in decided(journal, head))
        self._verdicts = ["assurance", "margin", "votes", *["problem"] * has_problems]
        self._verdicts += ["decided_by", "confidence", *["row"] * bool(contents.get("numbers"))]
        self.inputs = len(headings := list(contents["layout"]["headings"]))
        outputs, self._traced = contents["outputs"], contents.get("from_text", [])
        self._sets = contents.get("sets", [])
        sources = [f"{name}_source" for name in self._traced]
        # Sources are named last, so that none takes the name of an output.
        named = _free_names([*outputs, *self._verdicts, *sources], headings)
        of_outputs, of_verdicts = (
            [*islice(named, len(outputs))],
            [*islice(named, len(self._verdicts))],
        )
        of_sources, self._places = dict(zip(self._traced, named, strict=True)), dict[str, int]()
        for name, heading in zip(outputs, of_outputs, strict=True):
            self._places[name] = len(headings)
            headings += [heading, of_sources[name]] if name in of_sources else [heading]
        headings += of_verdicts
        self._decider = headings.index(of_verdicts[self._verdicts.index("decided_by")])
        self.headings, self._held = headings, list[list[Any]]()

    def lines(self, format: str) -> Iterator[str]:
        """The lines of the file in a format that is text: csv, tsv, json or jsonl."""
        if format in ("csv", "tsv"):
            return self.csv_lines(format)
        return json_array(self._records()) if format == "json" else map(json_of, self._records())

    def csv_lines(self, format: str = "csv") -> Iterator[str]:
        """A table's own cells are untouched. Ours and a document's can become no formula."""
        delimiter, mark = csv_dialect(self._stored.contents["layout"], format)
        yield _line(self.headings, delimiter)
        for index, row in enumerate(checked_rows(self._journal, self._head)):
            cells = self._ours(index, row, for_person=True)
            ours = (csv_cell(cell, delimiter, mark) for cell in cells)
            given = row["input"].values()
            if self._stored.contents.get("documents"):
                given = (csv_cell(cell, delimiter, mark) for cell in given)
            yield _line([*given, *ours], delimiter)

    def rows(self) -> Iterator[list[Any]]:
        """The cells of each row, with numbers, dates and booleans as such."""
        return iter(self._held) if self._held else (cells for cells, _ in self._typed())

    def held(self) -> "CheckedFile":
        """Read all the rows now, so that they outlast the journal."""
        self._held = list(self.rows())
        return self

    def records(self) -> list[dict[str, Any]]:
        return list(self._records())

    def _records(self) -> Iterator[dict[str, Any]]:
        keys = self._keys()
        return (dict(zip(keys, row, strict=True)) for row in self.rows())

    def _columns(self) -> dict[str, list[Any]]:
        rows = list(self.rows())
        return {key: [row[place] for row in rows] for place, key in enumerate(self._keys())}

    def frame(self, given: Any) -> Any:
        """A frame. If the rows were `given` as one, it keeps its types, and gains columns."""
        keys, columns = self._keys(), self._columns()
        added, count = {key: columns[key] for key in keys[self.inputs :]}, len(columns[keys[-1]])
        if is_frame(given) and type(given).__module__.startswith("polars"):
            import polars

            new = (polars.Series(name, cells, strict=False) for name, cells in added.items())
            return given.lazy().head(count).collect().with_columns(new)
        try:
            import pandas
        except ImportError:
            raise InputError("A frame needs pandas. Install it, or ask for records().") from None
        if not is_frame(given):
            return pandas.DataFrame(columns)
        own = given.head(count)
        return pandas.concat([own, pandas.DataFrame(added, index=own.index)], axis=1)

    def columns(self) -> ResultColumns:
        keys = self._keys()
        outputs = {name: keys[place] for name, place in self._places.items()}
        return ResultColumns(keys[: self.inputs], outputs, keys[self._decider])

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
            inputs = paths_of(layouts_of(self._stored.contents))
            names = beside(Path(given), "new")
            path = next(n for n in names if not (os.path.lexists(n) and why_not(n, EXPORT, inputs)))
            notices = [f"{given} is kept, since {fault}. The checked rows are in {path}."]
        with writing(path, "The checked rows", EXPORT) as notes:
            notes += self.write(os.path.realpath(path), format_of(path) or "csv")
        return [*notices, *notes]

    def write(self, path: str, format: str) -> list[str]:
        """Write the file in one of `FORMATS`, over whatever is there. Returns any warnings."""
        if format == "xlsx":
            return self._write_workbook(path)
        if format == "parquet":
            return self._write_parquet(path)
        # Without a byte order mark, Excel does not take the file for UTF-8.
        encoding, end = ("utf-8-sig", "\r\n") if format in ("csv", "tsv") else ("utf-8", "\n")
        with replacing(path, "x", encoding=encoding, newline="") as file:
            file.writelines(line + end for line in self.lines(format))
        return []

    def _write_parquet(self, path: str) -> list[str]:
        layout = self._stored.contents["layout"]
        pairs = zip(self._keys(), layout["names"], strict=False)
        floats = [key for key, name in pairs if name in layout.get("floats", ())]
        floats.append(self._keys()[-1])  # the confidence
        return [
            f"The column {name} is written as text, since no type of Parquet holds all its cells."
            for name in write_parquet(path, self._columns(), floats)
        ]

    def _write_workbook(self, path: str) -> list[str]:
        require_room(".xlsx", self._stored.contents["count"])
        cut = write_workbook(path, self.headings, self._coloured())
        notes = (
            f"Texts that are too long for a cell ({cut:,}) stand in parts on the sheet "
            f"'{LONG_TAB}'. CSV has each in one cell."
        )
        return [notes] * (cut > 0)

    def _ours(self, index: int, row: dict[str, Any], *, for_person: bool) -> list[Any]:
        """The cells that follow the input's. A person gets a set as text, a program as a list."""
        cells, texts = [], self._texts(index) if self._traced else {}
        for name in self._places:
            value = row["outputs"].get(name)
            cells.append(set_cell(value) if for_person and name in self._sets else value)
            if name in self._traced:
                cells.append(source_cell(row["details"][name], texts))
        counts = row["votes"].values()
        won = max(counts, default=0) + min(0, row["margin"] or 0)
        notes = {**row, "votes": f"{won} of {sum(counts)}" if counts else None}
        return [*cells, *(notes[name] for name in self._verdicts)]

    def _texts(self, index: int) -> dict[str, str]:
        names = self._stored.contents["layout"]["names"]
        return dict(zip(names, self._stored.shown(index), strict=True))

    def _coloured(self) -> Iterator[SheetRow]:
        for cells, row in self._typed(formatted=True):
            colour = row_colour(row)
            own = {place: output_colour(row["details"][n]) for n, place in self._places.items()}
            yield SheetRow(cells, colour, own if colour else {})

    def _forms(self) -> list[str]:
        """A column of a text file is text throughout if any of its cells must be."""
        contents = self._stored.contents
        forms = list(contents["layout"]["forms"])
        places = {place for place, form in enumerate(forms) if form in NUMBER_FORMS}
        for index in range(contents["count"] if places else 0):
            cells = self._stored.cells(index)
            places -= {place for place in places if outgrows_number(cells[place])}
        return ["text" if f in NUMBER_FORMS and n not in places else f for n, f in enumerate(forms)]

    def _typed(self, *, formatted: bool = False) -> Iterator[tuple[list[Any], dict[str, Any]]]:
        """Each row's typed cells, and the row as `checked_rows` gives it."""
        stored, contents = self._stored, self._stored.contents
        layout = contents["layout"]
        dates = [n for n, name in enumerate(layout["names"]) if name in layout.get("dates", ())]
        dates += [self._places[name] for name in contents.get("dates", ())]
        forms = layout["forms"] if layout.get("typed") else self._forms()
        numbers = [n for n, form in enumerate(forms) if form in NUMBER_FORMS]
        for index, row in enumerate(checked_rows(self._journal, self._head)):
            kinds = stored.kinds(index) or [None] * self.inputs
            written = stored.cells(index)
            cells = [
                *map(typed_value, written, forms, kinds),
                *self._ours(index, row, for_person=formatted),
            ]
            for place in dates:
                cells[place] = as_date(cells[place])
            cells = values.plain(cells)
            for place in numbers if formatted and not layout.get("typed") else ():
                cells[place] = Formatted(cells[place], number_format(written[place], forms[place]))
            yield cells, row


def _free_names(wanted: list[str], headings: list[str]) -> Iterator[str]:
    """Yield each name, with `new_` before it where a heading or an earlier name has it."""
    taken = {heading.strip().lower() for heading in headings}
    for name in wanted:
        while name.lower() in taken:
            name = f"new_{name}"
        taken.add(name.lower())
        yield name


def _line(cells: list[str], delimiter: str) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerow(cells)
    return text.getvalue().removesuffix("\r\n")
