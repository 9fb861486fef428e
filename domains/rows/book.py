"""The rows of one run: what code sees of them, and what finishes one."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

from ...files.cells import DATE_FORMS, NUMBER_FORMS, value_of
from ...files.source import TableSource, column_name
from ...files.table import LONGEST_ROW, Table, digest_of
from ...sandbox import inspection
from ...state import values
from ...state.errors import Illegal, InputError
from ...state.sheet import Contents, Layout, StoredRows, padded
from ...state.text import suggestion
from ..base import RowReply
from .columns import visible
from .outputs import Output

Records = TableSource | Iterable[Mapping[str, Any]]
RowBelief = dict[str, Any]  # a belief: `variables`, `at` and `out`

_COLUMN = re.compile(r"""(\brow(?:\[|\.get\()\s*)(['"])([^'"\\\n]*)\2""")
_KINDS = {**dict.fromkeys(NUMBER_FORMS, "number"), **dict.fromkeys(DATE_FORMS, "date")}


def respelt(code: str) -> str:
    """`row["Unit Price"]` finds the column, however its heading was written."""
    return _COLUMN.sub(lambda m: f"{m[1]}{m[2]}{column_name(m[3])}{m[2]}", code)


@dataclass
class RowSet:
    rows: Records
    data: Mapping[str, Records]
    wanted: list[Output]
    start: dict[str, Any]
    checks: list[str]
    independent: bool
    flags: bool
    save_as: str | None
    limit: int | None
    label_columns: Mapping[str, str] = field(default_factory=dict)  # by output
    use: list[str] | None = None
    has_tools: bool = False
    stride: int = 1  # a pilot takes every so many rows
    sheet: StoredRows = field(init=False)

    def open(self, sheet: StoredRows) -> None:
        self.sheet = sheet
        self.table = lru_cache(maxsize=None)(self._table)
        self.row = lru_cache(maxsize=1024)(partial(self._row, use=self.use))

    def take_in(self) -> Contents:
        table, total = Table(self.rows), 0

        def taken() -> Iterator[list[str]]:
            """All of the file is read even under a limit, so that a trial reads it the same way."""
            nonlocal total
            for total, cells in enumerate(table.rows(), 1):
                place, skipped = divmod(total - 1, self.stride)
                if not skipped and (self.limit is None or place < self.limit):
                    yield cells

        count = self.sheet.store_rows(taken())
        names = table.layout["names"]
        visible(names, self.label_columns, self.use)
        for column in (match[3] for check in self.checks for match in _COLUMN.finditer(check)):
            if column in self.label_columns.values():
                raise InputError(f"A check reads row[{column!r}], and labels may steer no answer.")
            if column not in names:
                hint = suggestion(column, names, "columns")
                raise InputError(f"A check reads row[{column!r}], which is no column. {hint}")
        if self.label_columns and any(source == self.rows for source in self.data.values()):
            raise InputError("The rows hold labels, so code may not look them up under data too.")
        contents = Contents(
            layout=table.layout,
            count=count,
            total=total,
            outputs=[output.name for output in self.wanted],
            flags=self.flags,
            tables={name: self._take_table(name) for name in self.data},
        )
        self.sheet.store_contents(contents)
        return contents

    def _take_table(self, name: str) -> Layout:
        table, rows, items = Table(self.data[name]), [], 0
        for cells in table.rows():
            rows.append(cells)
            if (items := items + 2 * len(cells) + 1) > values.MAX_ITEMS * 0.9:
                raise InputError(f"The table {name} is too large for code to read. Use a tool.")
        self.sheet.store_table(name, rows)
        return table.layout

    def changes(self) -> list[str]:
        contents, found = self.sheet.contents, []
        for layout in (contents["layout"], *contents["tables"].values()):
            if (file := layout["file"]) and (
                not os.path.isfile(file) or digest_of(file) != layout["digest"]
            ):
                found.append(
                    f"{file} has changed or gone since the run began. The run goes on with the "
                    "rows as they were then; start a new run to use the file as it is now."
                )
        return found

    def instructions(self) -> str:
        lines = [output.instruction for output in self.wanted]
        for name, layout in self.sheet.contents["tables"].items():
            kinds = (_KINDS.get(form, "" if form == "json" else form) for form in layout["forms"])
            columns = (f"{n!r} {k}".strip() for n, k in zip(layout["names"], kinds, strict=True))
            lines.append(f"{name} is a list of records to look up, with {', '.join(columns)}.")
        return "\n".join(lines)

    def terms(self) -> str:
        tables = self.sheet.contents["tables"]
        found = hashlib.blake2b(ascii(self.checks).encode(), digest_size=16)
        for name, layout in tables.items():
            found.update(ascii([name, layout["forms"], *self.sheet.table(name)]).encode())
        return found.hexdigest()

    def text(self, index: int) -> str:
        return f"row = {self.shown(index, 8 * LONGEST_ROW)}"

    def all_texts(self) -> Iterator[str]:
        """Of every row of the file, whatever the limit."""
        layout = self.sheet.contents["layout"]
        for cells in Table(self.rows).rows():
            row = self._visible(padded(cells, layout), self.use)
            yield f"row = {values.show(row, 8 * LONGEST_ROW)}"

    def shown(self, index: int, limit: int) -> str:
        row = self.row(index)
        if len(text := values.show(row, 8 * LONGEST_ROW)) <= limit:
            return text
        return (
            "{"
            + ", ".join(f"{n!r}: {values.show(v, limit // len(row))}" for n, v in row.items())
            + "}"
        )

    def words(self, index: int) -> str:
        cells = (v if isinstance(v, str) else values.to_json(v) for v in self.row(index).values())
        return "\n".join(" ".join(cell.casefold().split()) for cell in cells)

    @property
    def count(self) -> int:
        return self.sheet.contents["count"]

    @property
    def has_labels(self) -> bool:
        return bool(self.label_columns)

    @property
    def choices(self) -> dict[str, list[tuple[Any, str]]]:
        listed = {output.name: output.listed for output in self.wanted}
        return listed if all(listed.values()) else {}

    @property
    def reply(self) -> RowReply | None:
        """None where each row needs the state that the one before it left."""
        if self.start and not self.independent:
            return None
        schemas = {output.name: output.schema for output in self.wanted}
        needs_code = self.start or self.data or None in schemas.values()
        return RowReply(None if needs_code else schemas)

    @property
    def stands_alone(self) -> bool:
        return not (self.start or self.has_tools)

    def labels(self) -> Iterator[tuple[int, dict[str, Any]]]:
        layout = self.sheet.contents["layout"]
        places = {name: layout["names"].index(c) for name, c in self.label_columns.items()}
        for index in range(self.count if places else 0):
            cells, own = self.sheet.cells(index), {}
            for output in (output for output in self.wanted if output.name in places):
                cell, form = cells[places[output.name]], layout["forms"][places[output.name]]
                try:
                    own |= output.labelled(cell, form)
                except Illegal as error:
                    where = f"{layout['file'] or 'The rows'}: row {index * self.stride + 1}"
                    raise InputError(
                        f"{where}: in its label, {error}. Mend it, or leave it blank."
                    ) from None
            if own:
                yield index, own

    def scope(self, index: int, code: str, *, is_check: bool = False) -> dict[str, Any]:
        """The row and the tables, as far as the code reads them. A check sees beyond `use`."""
        names = inspection.reads(code)
        scope = {name: self.table(name) for name in self.data.keys() & names}
        has_row = "row" in names and 0 <= index < self.count
        if not has_row:
            return scope
        return {
            **scope,
            "row": self._row(index, None) if is_check and self.use else self.row(index),
        }

    def finished(self, index: int, variables: Mapping[str, Any]) -> RowBelief:
        """The belief after a row. Whatever else its code set is dropped. Raises `Illegal`."""
        if unset := [output.name for output in self.wanted if output.name not in variables]:
            raise Illegal(f"it does not set {' or '.join(unset)}")
        if lost := self.start.keys() - variables.keys():
            raise Illegal(f"it deletes {lost.pop()}")
        return {
            "variables": {name: variables[name] for name in self.start},
            "at": index + 1,
            "out": {output.name: output.checked(variables[output.name]) for output in self.wanted},
        }

    def key(self, page: RowBelief) -> str:
        voted = [page["variables"], *(o.part(page["out"][o.name]).key for o in self.wanted)]
        return hashlib.blake2b(values.canonical(voted).encode(), digest_size=12).hexdigest()

    def index(self, belief: RowBelief) -> int:
        return belief["at"]

    def turned_to(self, belief: RowBelief, index: int) -> RowBelief:
        return {"variables": belief.get("opening", belief["variables"]), "at": index, "out": {}}

    def outputs(self, belief: RowBelief) -> str:
        return values.dump(belief["out"])

    def _row(self, index: int, use: list[str] | None) -> dict[str, Any]:
        return self._visible(self.sheet.cells(index), use)

    def _visible(self, cells: list[str], use: list[str] | None) -> dict[str, Any]:
        row = _record(cells, self.sheet.contents["layout"])
        if use or self.label_columns:
            return {name: row[name] for name in visible([*row], self.label_columns, use)}
        return row

    def _table(self, name: str) -> list[dict[str, Any]]:
        layout = self.sheet.contents["tables"][name]
        return [_record(cells, layout) for cells in self.sheet.table(name)]


def _record(cells: list[str], layout: Layout) -> dict[str, Any]:
    columns = zip(layout["names"], cells, layout["forms"], strict=True)
    return {name: value_of(cell, form) for name, cell, form in columns}
