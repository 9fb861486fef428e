"""Reads a table row by row, from a file, a folder of documents, a frame or a list of records."""

import datetime
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from typing import Any, NotRequired

from typing_extensions import TypedDict

from ..state.errors import InputError
from ..state.text import suggestion
from .body import Body
from .delimited import delimited_grid
from .documents import DocumentText, documents, names_documents
from .header import header_place, limit_columns, names_of, require_header
from .lines import Grid, Line, extent
from .records import frame_records, is_frame, json_lines, parquet_records, stored_cell
from .source import TableSource
from .survey import Survey, settle
from .textfile import SET_ENCODING, LineError, digest_of, encoding_notes, encoding_of
from .workbook import is_workbook, workbook_grid

# The header is looked for among this many lines.
HEAD = 200
MOST_NOTES = 40

# A file or a folder, a frame, or a list of records.
Records = TableSource | Any


class Layout(TypedDict):
    """A table's columns, and how they were read."""

    headings: list[str]  # as they were written
    names: list[str]  # as code uses them
    forms: list[str]
    notes: list[str]  # what was taken for granted in reading the file
    file: str | None
    digest: str | None
    doubts: NotRequired[dict[str, str]]  # by column: why it stays text, and no code may read it
    typed: NotRequired[bool]  # each cell's own type is kept
    dates: NotRequired[list[str]]  # the columns of records that held dates


@dataclass(frozen=True)
class Needs:
    """Which columns a job mentions and uses."""

    is_named: Callable[[str], bool] = lambda _: False
    only: Collection[str] | None = None  # it uses no others


def grid_of(source: TableSource) -> Grid:
    return workbook_grid(source) if is_workbook(source.file) else delimited_grid(source)


class Table:
    """One pass over a table. `layout` and `unread` are complete once `rows` is exhausted."""

    def __init__(self, source: Records, needs: Needs | None = None) -> None:
        self._source, self._needs = source, needs or Needs()
        self._where = source.file if isinstance(source, TableSource) else "The rows"
        self.layout = Layout(headings=[], names=[], forms=[], notes=[], file=None, digest=None)
        self.unread: dict[int, str] = {}  # by index, why a row cannot be given to a model

    def rows(self) -> Iterator[list[str]]:
        """Yield each row's cells as they were written. Raises InputError."""
        count = 0
        try:
            for count, cells in enumerate(self._read(), 1):  # noqa: B007
                yield cells
        except LineError as error:
            raise InputError(self._located(error)) from None
        if not count:
            raise InputError(
                f"{self._where}: there are no rows; it needs a header and a row below it"
            )
        if len(notes := self.layout["notes"]) > MOST_NOTES:
            notes[MOST_NOTES:] = [f"… and {len(notes) - MOST_NOTES:,} more of the kind"]

    def _located(self, error: LineError) -> str:
        return f"{self._where}:{error.line}: {error}"

    def _read(self) -> Iterator[list[str]]:
        source = self._source
        if not isinstance(source, TableSource):
            return self._records(
                enumerate(frame_records(source) if is_frame(source) else source, 1)
            )
        if names_documents(source.file):
            return self._documents(source)
        self.layout["file"], self.layout["digest"] = source.file, digest_of(source.file)
        suffix = os.path.splitext(source.file)[1].lower()
        if suffix in (".jsonl", ".ndjson"):
            encoding = source.encoding or encoding_of(source.file, advice=SET_ENCODING)
            self.layout["notes"] += encoding_notes(source.file, encoding)
            return self._records(json_lines(source.file, encoding))
        if suffix in (".parquet", ".pq"):
            return self._records(enumerate(parquet_records(source.file, self.layout["notes"]), 1))
        if not is_workbook(source.file) and suffix not in (".csv", ".tsv", ".tab", ".txt"):
            raise InputError(
                f"{source.file}: save the rows as .csv, .tsv, .jsonl, .parquet, .xlsx, .xls or .ods"
            )
        return self._grid(grid_of(source), source)

    def _documents(self, source: TableSource) -> Iterator[list[str]]:
        layout = self.layout
        layout["headings"], layout["names"] = ["file", "text"], ["file", "text"]
        layout["forms"] = ["text", "text"]
        for index, document in enumerate(documents(source, layout["notes"])):
            layout["notes"] += document.notes
            if document.problem:
                self.unread[index] = f"{document.name}: {document.problem}"
            yield [document.name, DocumentText.of(document.text, document.pages, document.media)]

    def _records(self, records: Iterable[tuple[int, Any]]) -> Iterator[list[str]]:
        names, headings = self.layout["names"], self.layout["headings"]
        keys, own, dates = (), list[str](), set[str]()
        for line, record in records:
            if not isinstance(record, Mapping):
                raise LineError(line, 'a row must be a record, such as {"amount": 12}')
            if keys != (keys := tuple(map(str, record))):
                own = names_of(line, keys)
                headings += [key for name, key in zip(own, keys, strict=True) if name not in names]
                names += [name for name in own if name not in names]
                limit_columns(line, len(names))
            try:
                cells = dict(zip(own, map(stored_cell, record.values()), strict=True))
            except (ValueError, RecursionError) as error:
                raise LineError(line, str(error)) from None
            pairs = zip(own, record.values(), strict=True)
            dates |= {name for name, cell in pairs if isinstance(cell, datetime.date)}
            yield [cells.get(name, "") for name in names]
        self.layout["dates"] = sorted(dates)
        self.layout["forms"] = ["json"] * len(names)

    def _grid(self, grid: Grid, source: TableSource) -> Iterator[list[str]]:
        lines = dropwhile(lambda line: not extent(line[1]), grid.lines)
        head = list(islice(lines, HEAD + (source.header_row or 0)))
        if not head:
            return
        layout, name = self.layout, os.path.basename(source.file)
        place, (at, headings) = self._header(head, source)
        if place > 0 and not source.header_row:
            layout["notes"].append(f"The header of {name} is line {at}, under a title")
        layout["headings"], names = [*map(str, headings)], names_of(at, headings)
        layout["names"], layout["typed"] = names, grid.is_workbook
        if unknown := source.columns.keys() - set(names):
            hint = suggestion(wrong := unknown.pop(), names, "columns")
            raise LineError(at, f"the setting columns names {wrong}, which is not here. {hint}")

        surveys = [Survey(name) for name in names]
        body = Body((at, headings), source, grid)
        for line, cells in body.rows(chain(head[place + 1 :], lines)):
            for survey, cell in zip(surveys, cells, strict=True):
                survey.add(line, cell)
            yield cells
        only = self._needs.only
        unused = [name for name in names if only is not None and name not in only]
        settled = settle(surveys, source.columns, points=grid.points, unused=unused)
        layout["forms"] = settled.forms
        layout["notes"][:0] = grid.notes
        layout["notes"] += [*body.skipped(name), *settled.notes]
        layout["doubts"] = {name: self._located(doubt) for name, doubt in settled.doubts.items()}

    def _header(self, head: list[Line], source: TableSource) -> tuple[int, Line]:
        if source.header_row == 0:
            width = max(extent(cells) for _, cells in head)
            return -1, (head[0][0], [f"column_{n + 1}" for n in range(width)])
        place = header_place(head, source.header_row, self._needs.is_named)
        at, header = head[place]
        body = [cells for _, cells in head[place + 1 :] if extent(cells)]
        if not (source.header_row or require_header(head[place], body, self._needs.is_named)):
            self.layout["notes"].append(
                f"Line {at} of {os.path.basename(source.file)} is taken for the header; "
                "if it is a row, give the setting header_row: 0"
            )
        width = max(min(len(header), extent(cells)) for _, cells in head[place:])
        return place, (at, header[:width])
