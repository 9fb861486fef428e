"""Reads a job's files into the journal, and refuses what the job cannot use."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from ....files.cells import DATE_FORMS, NUMBER_FORMS, readings
from ....files.documents import DocumentText
from ....files.export import require_room
from ....files.lines import kind_of
from ....files.table import Layout, Needs, Table
from ....state import values
from ....state.errors import InputError
from ....state.text import suggestion
from .columns import IDENTIFIER, columns_read, doubt_of
from .dataset import RowSet
from .sampling import NumberedRow, has_label
from .stored_rows import Contents

# The rows by which the types of a record's cells are judged.
_SURVEYED = 200
_JSON_FIGURE = re.compile(r"[-\d\[{]")
_CODE = re.compile(r"`|\brow\[")


@dataclass
class GivenRows:
    """Rows that come from a run, such as a stage's, in the form in which `Table` gives a file's."""

    layout: Layout
    unread: dict[int, str]
    rows: Callable[[], Iterator[list[str]]]


def read_files(dataset: RowSet, task: str) -> Contents:
    """Read the rows and every table into the journal. Raises `InputError`."""
    tables = {name: _store_table(dataset, name) for name in dataset.data}
    read = (column for code in (task, *dataset.invariants) for column in columns_read(code))
    only = dataset.use and {*dataset.use, *read, *dataset.label_columns.values()}
    only = None if dataset.checks_any_column else only
    table = Table(dataset.source, Needs(partial(_is_named, dataset, task), only or None))
    return store_rows(dataset, task, table, tables)


def store_rows(
    dataset: RowSet,
    task: str,
    table: Table | GivenRows,
    tables: dict[str, Layout],
    numbers: Sequence[int] = (),
) -> Contents:
    """Store the rows. The `tables` are stored already, and `numbers` place a stage's rows."""
    total, layout, places = 0, table.layout, {}
    has_documents, with_figures = False, set[int]()

    sample, sampled = dataset.sample, list[int]()

    def candidates() -> Iterator[NumberedRow]:
        """All of the file is read even under a limit, so that a trial reads it the same way."""
        nonlocal total, has_documents
        for total, cells in enumerate(table.rows(), 1):
            if total <= _SURVEYED:
                has_documents = any(isinstance(cell, DocumentText) for cell in cells)
                with_figures.update(n for n, cell in enumerate(cells) if _JSON_FIGURE.match(cell))
            if (dataset.limit is None or total <= dataset.limit) and (
                not (sample and sample.labelled)
                or has_label(cells, layout, dataset.outputs, dataset.label_columns)
            ):
                yield total, cells

    def taken() -> Iterator[tuple[list[str], str]]:
        rows = sample.drawn(candidates()) if sample else candidates()
        for place, (number, cells) in enumerate(rows):
            if why := table.unread.get(number - 1):
                places[str(place)] = why
                if not (dataset.sets_aside or dataset.has_stages or numbers):
                    raise InputError(
                        f"{layout['file'] or 'The rows'}: row {number:,} cannot be done: {why}. "
                        "Fix it, or have such rows set aside with on_unresolved: flag."
                    )
            if sample:
                sampled.append(number)
            yield cells, "".join(map(kind_of, cells)) if layout.get("typed") else ""

    count = dataset.stored.store_rows(taken())
    require_usable(dataset, task, layout, tables)
    if not count:
        raise InputError(
            f"{layout['file'] or 'The rows'}: no row has a label, so none is left to do."
        )
    if dataset.save_as:
        require_room(dataset.save_as, count)
    shown = dataset.visible(layout["names"])
    layout["notes"] += [
        f"The column {name} is left as it was written, and no code may read it. {why}"
        for name, why in layout.get("doubts", {}).items()
        if name in shown
    ]
    contents = Contents(
        layout=layout,
        count=count,
        total=total,
        outputs=[output.name for output in dataset.outputs],
        flags=dataset.sets_aside,
        tables=tables,
        unread=places,
        numbers=[*numbers, *sampled],
        dates=[output.name for output in dataset.outputs if output.type.format == "date"],
        sets=[output.name for output in dataset.outputs if output.kind == "set"],
        from_text=[output.name for output in dataset.outputs if output.is_sourced],
        documents=has_documents,
        has_figures=_has_figures(dataset, task, layout, with_figures),
    )
    if sample:
        contents["drawn_from"] = min(total, dataset.limit or total)
    dataset.stored.store_contents(contents)
    _require_legible(dataset, task)
    return contents


def _has_figures(dataset: RowSet, task: str, layout: Layout, in_json: set[int]) -> bool:
    """Whether code would have something to work on: a column of numbers, or two of dates.

    A column of identifiers, or a single one of dates, counts only if the task names it.
    """
    shown, numbers, dates = dataset.visible(layout["names"]), [], []
    for place, (name, form) in enumerate(zip(layout["names"], layout["forms"], strict=True)):
        if name in shown and (form in DATE_FORMS or name in layout.get("dates", ())):
            dates.append(name)
        elif name in shown and (
            form in NUMBER_FORMS
            or name in layout.get("doubts", ())
            or (form == "json" and place in in_json)
        ):
            numbers.append(name)
    is_named = any(_is_named(dataset, task, name) for name in (*numbers, *dates))
    is_spelt_out = bool(_CODE.search(task))
    has_amounts = numbers == shown or not all(map(IDENTIFIER.search, numbers))
    return is_named or is_spelt_out or has_amounts or len(dates) > 1


def _require_legible(dataset: RowSet, task: str) -> None:
    """Where models only read a doubtful column, it is refused if they too could only guess."""
    if dataset.value_schemas is None:
        return
    stored, layout = dataset.stored, dataset.stored.contents["layout"]
    shown, rows = dataset.visible(layout["names"]), dataset.count
    for name, why in layout.get("doubts", {}).items():
        if name in shown and _is_named(dataset, task, name):
            place = layout["names"].index(name)
            cells = filter(None, (stored.cells(index)[place].strip() for index in range(rows)))
            has_no_order = all(readings(cell).keys() >= {*DATE_FORMS} for cell in cells)
            kinds = ((stored.kinds(index) or "")[place : place + 1] for index in range(rows))
            if "f" in kinds or (has_no_order and stored.contents.get("dates")):
                raise InputError(why)


def _store_table(dataset: RowSet, name: str) -> Layout:
    table, rows, items = Table(dataset.data[name]), [], 0
    for cells in table.rows():
        rows.append(cells)
        if (items := items + 2 * len(cells) + 1) > values.MAX_ITEMS * 0.9:
            raise InputError(f"The table {name} is too large for code to read. Use a tool.")
    if table.unread:
        raise InputError(f"The table {name} cannot be read: {next(iter(table.unread.values()))}.")
    dataset.stored.store_table(name, rows)
    return table.layout


def require_usable(
    dataset: RowSet, task: str, layout: Layout, tables: dict[str, Layout], *more: str
) -> None:
    """The columns that the job names must be there, and beyond doubt. `more` is further code."""
    names, checks = layout["names"], (*dataset.invariants, *more)
    dataset.visible(names)
    for check, column in ((code, name) for code in checks for name in columns_read(code)):
        who = "A check" if check in dataset.invariants else "where"
        if column in dataset.label_columns.values():
            raise InputError(f"{who} reads row[{column!r}], and labels may steer no answer.")
        if column not in names:
            hint = suggestion(column, names, "columns")
            raise InputError(f"{who} reads row[{column!r}], which is no column. {hint}")
    if dataset.label_columns and any(
        is_same(source, dataset.source) for source in dataset.data.values()
    ):
        raise InputError("The rows hold labels, so code may not look them up under data too.")
    found = [*(doubt_of(check, layout, tables) for check in checks), doubt_of(task, layout, {})]
    if why := next(filter(None, found), None):
        raise InputError(why)


def is_same(one: object, other: object) -> bool:
    """Whether two sources are the same. `==` will not do, as frames compare cell by cell."""
    return one is other or (type(one) is type(other) and (one == other) is True)


def _is_named(dataset: RowSet, task: str, name: str) -> bool:
    words = "[ _]".join(map(re.escape, name.split("_")))
    text = "\n".join([task, *dataset.invariants, *(dataset.use or ())])
    return bool(name) and re.search(rf"(?<!\w){words}(?!\w)", text, re.IGNORECASE) is not None
