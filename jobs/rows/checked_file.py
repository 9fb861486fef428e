"""The checked file: the input's columns, the outputs, and what each row rests on."""

import csv
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...files.cells import NUMBER_FORMS, as_date, number_format, outgrows_number, typed_value
from ...files.export import LONG_TAB, Formatted, is_xlsx, replacing, require_room, write_workbook
from ...files.formulas import guarded
from ...files.overwriting import EXPORT, beside, why_not, writing
from ...state import values
from ...state.sheet import StoredRows, layouts_of
from ...storage.journal import Journal
from .checked import cell_of, checked_rows, decided

FLAGGED, DOUBTFUL, PENDING = "#F8CBAD", "#FFF2CC", "#E7E6E6"


class CheckedFile:
    def __init__(self, journal: Journal, head: str | None) -> None:
        self._journal, self._head, self._sheet = journal, head, StoredRows(journal)
        contents = self._sheet.contents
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
        """With numbers, dates and booleans as such."""
        return iter(self._held) if self._held else (cells for cells, _ in self._typed())

    def held(self) -> "CheckedFile":
        """One whose rows no longer need the journal."""
        self._held = list(self.rows())
        return self

    def save(self, given: str) -> list[str]:
        """At a run's end, so a file that may not be replaced gets a neighbour. Returns notices."""
        path, notices = given, []
        if (fault := why_not(given, EXPORT)) and os.path.isfile(given):
            inputs = [own["file"] for own in layouts_of(self._sheet.contents) if own["file"]]
            names = beside(Path(given), "new")
            path = next(n for n in names if not (os.path.lexists(n) and why_not(n, EXPORT, inputs)))
            notices = [f"{given} is kept, since {fault}. The checked rows are in {path}."]
        with writing(path, "The checked rows", EXPORT) as told:
            told += self.write(os.path.realpath(path), is_xlsx(path))
        return [*notices, *told]

    def write(self, path: str, as_xlsx: bool) -> list[str]:
        """Replaces whatever is there. Returns any warning."""
        if not as_xlsx:
            # Without a byte order mark, Excel does not take the file for UTF-8.
            with replacing(path, "x", encoding="utf-8-sig", newline="") as file:
                file.writelines(f"{line}\r\n" for line in self.csv_lines())
            return []
        require_room(".xlsx", self._sheet.contents["count"])
        cut = write_workbook(path, self.headings, self._typed(formatted=True))
        told = (
            f"Texts that are too long for a cell ({cut:,}) stand in parts on the sheet "
            f"'{LONG_TAB}'. CSV has each in one cell."
        )
        return [told] * (cut > 0)

    def _ours(self, row: dict[str, Any]) -> list[Any]:
        counts = row["votes"].values()
        won = max(counts, default=0) + min(0, row["margin"] or 0)
        told = {**row, "votes": f"{won} of {sum(counts)}" if counts else None}
        outputs = map(row["outputs"].get, self._sheet.contents["outputs"])
        return [*outputs, *(told[name] for name in self._verdicts)]

    def _forms(self) -> list[str]:
        """A column of a text file is text throughout if any of its cells must be."""
        contents = self._sheet.contents
        forms = list(contents["layout"]["forms"])
        places = {place for place, form in enumerate(forms) if form in NUMBER_FORMS}
        for index in range(contents["count"] if places else 0):
            cells = self._sheet.cells(index)
            places -= {place for place in places if outgrows_number(cells[place])}
        return ["text" if f in NUMBER_FORMS and n not in places else f for n, f in enumerate(forms)]

    def _typed(self, *, formatted: bool = False) -> Iterator[tuple[list[Any], str | None]]:
        sheet, contents = self._sheet, self._sheet.contents
        layout = contents["layout"]
        names = [*layout["names"], *contents["outputs"]]
        dates = [
            n for n, name in enumerate(names) if n < self.inputs and name in layout.get("dates", ())
        ]
        dates += [self.inputs + contents["outputs"].index(n) for n in contents.get("dates", ())]
        forms = layout["forms"] if layout.get("typed") else self._forms()
        numbers = [n for n, form in enumerate(forms) if form in NUMBER_FORMS]
        for index, row in enumerate(checked_rows(self._journal, self._head)):
            kinds = sheet.kinds(index) or [None] * self.inputs
            written = sheet.cells(index)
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
