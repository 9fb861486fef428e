"""Reads a table row by row, from a file, a folder of documents, a frame or a list of records."""

import datetime
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, dropwhile, islice
from typing import Any, NotRequired

from typing_extensions import TypedDict

from ..state.errors import InputError
from ..state.text import suggestion
from .body import Body
from .delimited import delimited_grid
from .documents import DocumentText, documents, names_documents
from .header import header_place, limit_columns, names_of, require_header
from .json_file import json_records
from .lines import Grid, Line, extent
from .parquet_folder import SUFFIXES as PARQUET_SUFFIXES
from .parquet_folder import folder_records, is_parquet_folder
from .records import frame_records, is_frame, json_lines, parquet_records, stored_cell
from .source import TableSource
from .survey import Survey, decimal_mark, settle
from .textfile import SET_ENCODING, LineError, digest_of, encoding_notes, encoding_of
from .workbook import is_text_named_xls, is_workbook, workbook_grid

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
    floats: NotRequired[list[str]]  # the columns that held numbers with decimals, even if .00
    folder: NotRequired[str]  # of Parquet files, in place of `file`
    delimiter: NotRequired[str | None]  # of a text file; None if it has one column
    decimal_mark: NotRequired[str]  # likewise


@dataclass(frozen=True)
class Needs:
    """Which columns a job mentions and uses."""

    is_named: Callable[[str], bool] = lambda _: False
    only: Collection[str] | None = None  # it uses no others


def grid_of(source: TableSource) -> Grid:
    is_text = not is_workbook(source.file) or is_text_named_xls(source.file)
    return delimited_grid(source) if is_text else workbook_grid(source)


def holds_documents(path: str) -> bool:
    """Whether each file that the path names is a row, as against the path naming one table."""
    return not is_parquet_folder(path) and names_documents(path)


def paths_of(layouts: Iterable[Layout]) -> list[str]:
    """The files and folders that these tables were read from."""
    return [path for own in layouts if (path := own["file"] or own.get("folder"))]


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
        if is_parquet_folder(source.file):
            self.layout["folder"] = source.file
            return self._numbered(folder_records(source.file, self.layout["notes"]))
        if names_documents(source.file):
            return self._documents(source)
        self.layout["file"], self.layout["digest"] = source.file, digest_of(source.file)
        suffix = os.path.splitext(source.file)[1].lower()
        if suffix in (".json", ".jsonl", ".ndjson"):
            encoding = source.encoding or encoding_of(source.file, advice=SET_ENCODING)
            self.layout["notes"] += encoding_notes(source.file, encoding)
            if suffix == ".json":
                return self._numbered(json_records(source, encoding, self.layout["notes"]))
            return self._records(json_lines(source.file, encoding))
        if suffix in PARQUET_SUFFIXES:
            return self._records(enumerate(parquet_records(source.file, self.layout["notes"]), 1))
        if not is_workbook(source.file) and suffix not in (".csv", ".tsv", ".tab", ".txt"):
            raise InputError(
                f"{source.file}: save the rows as .csv, .tsv, .json, .jsonl, .parquet, .xlsx, "
                ".xls or .ods"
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

    def _numbered(self, records: Iterable[Any]) -> Iterator[list[str]]:
        """Read records that have no lines of their own, so that a fault names the record."""
        try:
            yield from self._records(enumerate(records, 1))
        except LineError as error:
            raise InputError(f"{self._where}: record {error.line:,}: {error}") from None

    def _records(self, records: Iterable[tuple[int, Any]]) -> Iterator[list[str]]:
        names, headings = self.layout["names"], self.layout["headings"]
        keys, own, dates, floats = (), list[str](), set[str](), set[str]()
        for line, record in records:
            if not isinstance(record, Mapping):
                raise LineError(line, 'a row must be a record, such as {"amount": 12}')
            if keys != (keys := tuple(map(str, record))):
                own = names_of(line, keys)
                headings += [key for name, key in zip(own, keys, strict=True) if name not in names]
                names += [name for name in own if name not in names]
                limit_columns(line, len(names))
                self.layout["forms"] = ["json"] * len(names)
            try:
                cells = dict(zip(own, map(stored_cell, record.values()), strict=True))
            except (ValueError, RecursionError) as error:
                raise LineError(line, str(error)) from None
            for name, cell in zip(own, record.values(), strict=True):
                if isinstance(cell, datetime.date):
                    dates.add(name)
                elif isinstance(cell, float) or (isinstance(cell, Decimal) and "." in str(cell)):
                    floats.add(name)
            yield [cells.get(name, "") for name in names]
        self.layout["dates"], self.layout["floats"] = sorted(dates), sorted(floats)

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
        layout["floats"] = [survey.name for survey in surveys if survey.has_decimals]
        if not grid.is_workbook:
            layout["delimiter"] = grid.delimiter
            layout["decimal_mark"] = decimal_mark(surveys, settled.forms, grid.delimiter)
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
