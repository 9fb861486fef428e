"""The rows of a job: what the user said of them, and each row as models and as code see it."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any

from pydantic import BaseModel

from ....engine.runtime.run import Run
from ....files.cells import DATE_FORMS, NUMBER_FORMS, value_of
from ....files.table import Layout, Records, Table
from ....files.textfile import digest_of
from ....sandbox import inspection
from ....state import values
from ....state.context_window import tokens_in
from ....state.errors import Illegal, InputError, MissingFact
from ....state.state_checks import is_label
from ..checked import CheckedFile
from ..outputs import Output
from ..shapes import require_valid
from . import columns
from .lookups import Lookup, narrowed
from .stored_rows import StoredRows, layouts_of, padded, shown_cells

# The running `variables`, the index `at` of the next row, and the outputs `out` of the last one.
RowBelief = dict[str, Any]

# What stands before a row in a prompt whose answer is code.
ROW_PREFIX = "row = "
# The latest runs, whose checked rows a caller can ask for.
KEPT_RUNS = 8

_KINDS = {**dict.fromkeys(NUMBER_FORMS, "number"), **dict.fromkeys(DATE_FORMS, "date")}


@dataclass(eq=False)
class RowSet:
    """A job's rows, with the arguments of `Rows`. Rows are known by their index, from 0.

    Each run works on a copy, whose `open` joins it to the rows in that run's journal.
    """

    source: Records
    data: Mapping[str, Records]  # the tables to look up
    outputs: list[Output]
    state: dict[str, Any]  # before the first row
    invariants: list[str]
    independent: bool
    sets_aside: bool  # an unresolved row is flagged, and the run goes on
    save_as: str | None
    limit: int | None
    label_columns: Mapping[str, str]  # by output
    use: list[str] | None
    model: type[BaseModel] | None  # that the outputs must make
    has_tools: bool
    has_stages: bool
    stride: int = 1  # a pilot takes every so many rows
    results: dict[str, CheckedFile] = field(default_factory=dict)  # by run; all copies share it

    def open(self, stored: StoredRows) -> None:
        self.stored = stored
        self._lookup = lru_cache(maxsize=None)(self._table)
        # All calls of a function share these, since a table is too large to copy for each.
        self._plain_table = lru_cache(maxsize=None)(
            lambda name: values.with_floats(self._lookup(name).records)
        )
        self._used_row = lru_cache(maxsize=1024)(partial(self._row, use=self.use))
        self._cells = lru_cache(maxsize=1024)(
            lambda index: self._written(stored.cells(index), stored.shown(index))
        )
        self._literal = lru_cache(maxsize=1024)(lambda i: columns.row_literal(self._cells(i)))

    def keep(self, run_id: str, checked: CheckedFile) -> None:
        """Hold a run's checked rows for the caller."""
        self.results.pop(run_id, None)
        self.results[run_id] = checked
        for old in list(self.results)[:-KEPT_RUNS]:
            self.results.pop(old, None)

    # The job as a whole.

    @property
    def count(self) -> int:
        return self.stored.contents["count"]

    @property
    def checks_any_column(self) -> bool:
        """Whether an invariant is a function, which may read columns that the job does not name."""
        return any(map(is_label, self.invariants))

    @property
    def stands_alone(self) -> bool:
        """Whether a row has no effect beyond its outputs."""
        return not (self.state or self.has_tools)

    @property
    def is_independent(self) -> bool:
        """Whether a row can be decided without the rows before it."""
        return not self.has_tools and (self.independent or not self.state)

    @cached_property
    def value_schemas(self) -> dict[str, Any] | None:
        """The schema of each output's value in a reply, or None if an answer takes code."""
        schemas = {output.name: output.schema for output in self.outputs}
        return None if self.state or self.data or None in schemas.values() else schemas

    @property
    def listed(self) -> dict[str, list[tuple[Any, str]]]:
        """The allowed values, with their descriptions, of each output that has a list of them."""
        return {output.name: output.listed for output in self.outputs if output.listed}

    @property
    def is_classification(self) -> bool:
        return 0 < len(self.listed) == len(self.outputs)

    @property
    def has_free_text(self) -> bool:
        return any(output.type.is_text for output in self.outputs)

    @property
    def has_long_answers(self) -> bool:
        """Whether an answer may be as long as its row."""
        return any(output.type.is_text or output.type.is_nested for output in self.outputs)

    @property
    def doubts(self) -> list[str]:
        """For each column that can be read in two ways, the question of which is meant."""
        layouts = layouts_of(self.stored.contents)
        return [why for layout in layouts for why in layout.get("doubts", {}).values()]

    def changed_files(self) -> list[str]:
        """A warning for each file that differs from what was read."""
        return [
            f"{file} has changed or gone since the run began. The run goes on with the rows as "
            "they were then; start a new run to use the file as it is now."
            for layout in layouts_of(self.stored.contents)
            if (file := layout["file"])
            if not os.path.isfile(file) or digest_of(file) != layout["digest"]
        ]

    def unshown_digest(self) -> str:
        """A digest of what an answer depends on that no prompt shows: the tables and invariants."""
        found = hashlib.blake2b(ascii(self.invariants).encode(), digest_size=16)
        for name, layout in self.stored.contents["tables"].items():
            found.update(ascii([name, layout["forms"], *self.stored.table(name)]).encode())
        return found.hexdigest()

    def labels(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """The labels that came with the file, by row and output. Raises `InputError`."""
        layout = self.stored.contents["layout"]
        places = {name: layout["names"].index(c) for name, c in self.label_columns.items()}
        for index in range(self.count if places else 0):
            cells, own = self.stored.cells(index), {}
            for output in (output for output in self.outputs if output.name in places):
                cell, form = cells[places[output.name]], layout["forms"][places[output.name]]
                try:
                    own |= output.labelled(cell, form)
                except Illegal as error:
                    where = f"{layout['file'] or 'The rows'}: row {index * self.stride + 1}"
                    raise InputError(
                        f"{where}: in its label, {error}. Fix it, or leave it blank."
                    ) from None
            if own:
                yield index, own

    # What models see.

    def context(self, task: str, facts: Sequence[str]) -> str:
        """What a model is told before any row. The `facts` are the user's answers."""
        return "\n".join(filter(None, [f"Task: {task}", self.instructions, self._headings, *facts]))

    @cached_property
    def instructions(self) -> str:
        """What is to be set for each row, and what can be looked up."""
        lines = [output.instruction for output in self.outputs]
        for name, layout in self.stored.contents["tables"].items():
            kinds = (_KINDS.get(form, "" if form == "json" else form) for form in layout["forms"])
            named = (f"{n!r} {k}".strip() for n, k in zip(layout["names"], kinds, strict=True))
            lines.append(f"{name} is a list of records to look up, with {', '.join(named)}.")
        return "\n".join(lines)

    @cached_property
    def _headings(self) -> str:
        contents = self.stored.contents
        layout, lines = contents["layout"], []
        if own := columns.headings(layout, self.visible(layout["names"])):
            lines.append(f"The headings as written: {', '.join(own)}.")
        for name, table in contents["tables"].items():
            if own := columns.headings(table, table["names"]):
                lines.append(f"The headings of {name} as written: {', '.join(own)}.")
        return "\n".join(lines)

    def visible(self, names: Sequence[str]) -> list[str]:
        """Those of a file's columns that models see. Raises `InputError`."""
        return columns.visible(names, self.label_columns, self.use)

    def number(self, index: int) -> int:
        """The row's number in the file."""
        numbers = self.stored.contents.get("numbers")
        return numbers[index] if numbers else index + 1

    def literal(self, index: int) -> str:
        """The row as a dict on one line, with each cell whole and as the user wrote it."""
        return self._literal(index)

    def text(self, index: int) -> str:
        return ROW_PREFIX + self._literal(index)

    def in_code(self, index: int) -> dict[str, str]:
        """By column, how code reads a cell that is shown otherwise: "is 12" for $12.00."""
        return columns.in_code(self._cells(index), self.stored.contents["layout"].get("doubts", {}))

    def conventions(self, index: int) -> list[str]:
        return columns.conventions(self._cells(index))

    def why_unread(self, index: int) -> str | None:
        return self.stored.contents.get("unread", {}).get(str(index))

    def obstacle(self, index: int, context: str, run: Run) -> str | None:
        """Why a row cannot be given to the models: it could not be read, or it is too long."""
        if (why := self.why_unread(index)) or run.window.fits(context, row := self.text(index)):
            return why
        limit = run.settings.profile.get("max_input_tokens")
        larger = (
            f"raise max_input_tokens from {limit} (--max-input-tokens)"
            if limit
            else "use a model with a larger window"
        )
        return (
            f"it is too long for the model's window: it takes about {tokens_in(row):,} tokens, and "
            f"there is room for {run.window.tokens_left(context):,}. Split it, or {larger}"
        )

    # How rows are compared.

    def identity(self, index: int) -> str:
        """A text that is equal for rows that are written alike and meant alike."""
        return _identity(self._literal(index), self._cells(index))

    def identities_in_file(self) -> Iterator[str]:
        """The `identity` of every row of the file, whatever the limit."""
        layout = self.stored.contents["layout"]
        for cells in Table(self.source).rows():
            own = self._written(padded(cells, layout), shown_cells(cells, layout))
            yield _identity(columns.row_literal(own), own)

    def words(self, index: int) -> str:
        """The row as bare text with a cell on each line, whatever its case and spacing."""
        cells = (cell.written for cell in self._cells(index).values())
        texts = (cell if isinstance(cell, str) else values.to_json(cell) for cell in cells)
        return "\n".join(" ".join(text.casefold().split()) for text in texts)

    # What code sees, and the belief that it leaves.

    def require_readable(self, code: str) -> None:
        """Raises `MissingFact` if the code reads a column that can be read in two ways."""
        contents = self.stored.contents
        if why := columns.doubt_of(code, contents["layout"], contents["tables"]):
            raise MissingFact(why)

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
            sees_all = is_check and self.use
            scope["row"] = self._row(index, None) if sees_all else self._used_row(index)
        tables = {name: self._lookup(name) for name in self.data.keys() & names}
        return scope | narrowed(code, tables, {**(variables or {}), **scope}) if tables else scope

    def function_scope(self, index: int) -> dict[str, Any]:
        """The row and every table, for a function, since what it reads cannot be seen."""
        tables = {name: self._plain_table(name) for name in self.data}
        return values.with_floats(self.scope(index, "row", is_check=True)) | tables

    def finished(self, index: int, variables: Mapping[str, Any]) -> RowBelief:
        """The belief after a row. Whatever else its code set is dropped. Raises `Illegal`."""
        if unset := [output.name for output in self.outputs if output.name not in variables]:
            raise Illegal(f"it does not set {' or '.join(unset)}")
        if lost := self.state.keys() - variables.keys():
            raise Illegal(f"it deletes {lost.pop()}")
        out = {output.name: output.checked(variables[output.name]) for output in self.outputs}
        if self.model:
            require_valid(self.model, out)
        state = {name: variables[name] for name in self.state}
        return {"variables": state, "at": index + 1, "out": out}

    def vote_key(self, belief: RowBelief) -> str:
        """A key that is equal for outcomes of a row that count as the same vote."""
        parts = (output.part(belief["out"][output.name]).key for output in self.outputs)
        voted = values.canonical([belief["variables"], *parts])
        return hashlib.blake2b(voted.encode(), digest_size=12).hexdigest()

    def at_row(self, belief: RowBelief, index: int) -> RowBelief:
        """The running state as it was at the start of the present row, moved to another row."""
        return {"variables": belief.get("opening", belief["variables"]), "at": index, "out": {}}

    def dump_outputs(self, belief: RowBelief) -> str:
        return values.dump(belief["out"])

    def _row(self, index: int, use: list[str] | None) -> dict[str, Any]:
        layout = self.stored.contents["layout"]
        return self._narrowed(record_of(self.stored.cells(index), layout), use)

    def _written(self, cells: list[str], texts: list[str]) -> dict[str, columns.Cell]:
        layout = self.stored.contents["layout"]
        found = map(columns.cell_of, cells, texts, layout["forms"])
        return self._narrowed(dict(zip(layout["names"], found, strict=True)), self.use)

    def _narrowed(self, row: dict[str, Any], use: list[str] | None) -> dict[str, Any]:
        if use or self.label_columns:
            return {name: row[name] for name in columns.visible([*row], self.label_columns, use)}
        return row

    def _table(self, name: str) -> Lookup:
        layout = self.stored.contents["tables"][name]
        return Lookup([record_of(cells, layout) for cells in self.stored.table(name)])


def _identity(literal: str, cells: Mapping[str, columns.Cell]) -> str:
    read = columns.in_code(cells, {})
    return ROW_PREFIX + literal + (f"\n{read}" if read else "")


def record_of(cells: list[str], layout: Layout) -> dict[str, Any]:
    """A stored row as code reads it."""
    named = zip(layout["names"], cells, layout["forms"], strict=True)
    return {name: value_of(cell, form) for name, cell, form in named}
