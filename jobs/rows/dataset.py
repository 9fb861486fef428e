"""The rows of one run: what code sees of them, and what finishes one."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

from ...files.cells import DATE_FORMS, NUMBER_FORMS, value_of
from ...files.table import Table
from ...files.textfile import digest_of
from ...sandbox import inspection
from ...state import values
from ...state.errors import Illegal, InputError, MissingFact
from ...state.sheet import Contents, Layout, StoredRows, layouts_of, padded, shown_cells
from . import intake, written
from .columns import visible
from .job import RowJob
from .lookups import Lookup, narrowed
from .shapes import require_valid
from .tabular import CheckedTable

RowBelief = dict[str, Any]  # a belief: `variables`, `at` and `out`

_KINDS = {**dict.fromkeys(NUMBER_FORMS, "number"), **dict.fromkeys(DATE_FORMS, "date")}
ROW_PREFIX = "row = "
# The latest runs, whose checked rows a caller can ask for.
KEPT_RUNS = 8


@dataclass(eq=False)
class RowSet(RowJob):
    results: dict[str, CheckedTable] = field(default_factory=dict)  # by run

    def open(self, sheet: StoredRows) -> None:
        self.sheet = sheet
        self._lookup = lru_cache(maxsize=None)(self._table)
        self.row = lru_cache(maxsize=1024)(partial(self._row, use=self.use))
        self._cells = lru_cache(maxsize=1024)(
            lambda index: self._written(sheet.cells(index), sheet.shown(index))
        )
        self.literal = lru_cache(maxsize=1024)(lambda i: written.row_literal(self._cells(i)))

    @property
    def reply(self) -> Any:
        from .prompts import RowFormat

        return RowFormat(self) if self.is_independent else None

    def take_in(self, task: str) -> Contents:
        tables = {name: intake.take_table(self, name) for name in self.data}
        return intake.take_in(self, task, intake.table_of(self, task), tables)

    def keep(self, run_id: str, checked: CheckedTable) -> None:
        self.results.pop(run_id, None)
        self.results[run_id] = checked
        for old in list(self.results)[:-KEPT_RUNS]:
            self.results.pop(old, None)

    def problem(self, index: int) -> str | None:
        return self.sheet.contents.get("unread", {}).get(str(index))

    def number(self, index: int) -> int:
        numbers = self.sheet.contents.get("numbers")
        return numbers[index] if numbers else index + 1

    @property
    def doubts(self) -> list[str]:
        layouts = layouts_of(self.sheet.contents)
        return [why for layout in layouts for why in layout.get("doubts", {}).values()]

    def require_settled(self, code: str) -> None:
        """Raises `MissingFact` if the code reads a column that can be read in two ways."""
        contents = self.sheet.contents
        if why := intake.doubt_of(code, contents["layout"], contents["tables"]):
            raise MissingFact(why)

    def changes(self) -> list[str]:
        found = []
        for layout in layouts_of(self.sheet.contents):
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

    def headings(self) -> str:
        contents = self.sheet.contents
        layout, lines = contents["layout"], []
        if own := written.headings(layout, visible(layout["names"], self.label_columns, self.use)):
            lines.append(f"The headings as written: {', '.join(own)}.")
        for name, table in contents["tables"].items():
            if own := written.headings(table, table["names"]):
                lines.append(f"The headings of {name} as written: {', '.join(own)}.")
        return "\n".join(lines)

    def text(self, index: int) -> str:
        return ROW_PREFIX + self.literal(index)

    def in_code(self, index: int) -> dict[str, str]:
        return written.in_code(self._cells(index), self.sheet.contents["layout"].get("doubts", {}))

    def conventions(self, index: int) -> list[str]:
        return written.conventions(self._cells(index))

    def identity(self, index: int) -> str:
        return self.text(index) + _reading(self._cells(index))

    def all_texts(self) -> Iterator[str]:
        """The `identity` of every row of the file, whatever the limit."""
        layout = self.sheet.contents["layout"]
        for cells in Table(self.rows).rows():
            own = self._written(padded(cells, layout), shown_cells(cells, layout))
            yield _text(own) + _reading(own)

    def words(self, index: int) -> str:
        cells = (cell.written for cell in self._cells(index).values())
        texts = (cell if isinstance(cell, str) else values.to_json(cell) for cell in cells)
        return "\n".join(" ".join(text.casefold().split()) for text in texts)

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
    def listed(self) -> dict[str, list[Any]]:
        return {o.name: [value for value, _ in o.listed] for o in self.wanted if o.listed}

    @property
    def writes_text(self) -> bool:
        return any(output.kind in ("str", "list", "record") for output in self.wanted)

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

    def scope(
        self,
        index: int,
        code: str,
        *,
        is_check: bool = False,
        variables: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """The row and the tables, as far as the code reads them. A check sees beyond `use`."""
        names, scope = inspection.reads(code), {}
        if "row" in names and 0 <= index < self.count:
            scope["row"] = self._row(index, None) if is_check and self.use else self.row(index)
        tables = {name: self._lookup(name) for name in self.data.keys() & names}
        return scope | narrowed(code, tables, {**(variables or {}), **scope}) if tables else scope

    def finished(self, index: int, variables: Mapping[str, Any]) -> RowBelief:
        """The belief after a row. Whatever else its code set is dropped. Raises `Illegal`."""
        if unset := [output.name for output in self.wanted if output.name not in variables]:
            raise Illegal(f"it does not set {' or '.join(unset)}")
        if lost := self.start.keys() - variables.keys():
            raise Illegal(f"it deletes {lost.pop()}")
        out = {output.name: output.checked(variables[output.name]) for output in self.wanted}
        if self.model:
            require_valid(self.model, out)
        state = {name: variables[name] for name in self.start}
        return {"variables": state, "at": index + 1, "out": out}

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
        return self._visible(record_of(self.sheet.cells(index), self.sheet.contents["layout"]), use)

    def _written(self, cells: list[str], texts: list[str]) -> dict[str, written.Cell]:
        layout = self.sheet.contents["layout"]
        found = map(written.cell_of, cells, texts, layout["forms"])
        return self._visible(dict(zip(layout["names"], found, strict=True)), self.use)

    def _visible(self, row: dict[str, Any], use: list[str] | None) -> dict[str, Any]:
        if use or self.label_columns:
            return {name: row[name] for name in visible([*row], self.label_columns, use)}
        return row

    def _table(self, name: str) -> Lookup:
        layout = self.sheet.contents["tables"][name]
        return Lookup([record_of(cells, layout) for cells in self.sheet.table(name)])


def _text(cells: Mapping[str, written.Cell]) -> str:
    return ROW_PREFIX + written.row_literal(cells)


def _reading(cells: Mapping[str, written.Cell]) -> str:
    read = written.in_code(cells, {})
    return f"\n{read}" if read else ""


def record_of(cells: list[str], layout: Layout) -> dict[str, Any]:
    columns = zip(layout["names"], cells, layout["forms"], strict=True)
    return {name: value_of(cell, form) for name, cell, form in columns}
