"""Reads a job's files into the journal, and refuses what the job cannot use."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Protocol

from ...files.cells import DATE_FORMS, readings
from ...files.export import require_room
from ...files.lines import kind_of
from ...files.table import Needs, Table
from ...sandbox import inspection
from ...state import values
from ...state.errors import InputError
from ...state.sheet import Contents, Layout
from ...state.text import suggestion
from .columns import columns_read, visible
from .job import RowJob


class Readable(Protocol):
    """`layout` and `unread` are whole once `rows` has been read to its end."""

    layout: Layout
    unread: dict[int, str]

    @property
    def rows(self) -> Callable[[], Iterator[list[str]]]: ...


def table_of(dataset: RowJob, task: str) -> Table:
    read = (column for code in (task, *dataset.checks) for column in columns_read(code))
    only = dataset.use and {*dataset.use, *read, *dataset.label_columns.values()}
    return Table(dataset.rows, Needs(partial(_is_named, dataset, task), only or None))


def take_in(
    dataset: RowJob,
    task: str,
    table: Readable,
    tables: dict[str, Layout],
    numbers: Sequence[int] = (),
) -> Contents:
    """`tables` have been stored already. `numbers` are those of a stage's rows in the file."""
    total, layout, places = 0, table.layout, {}

    def taken() -> Iterator[tuple[list[str], str]]:
        """All of the file is read even under a limit, so that a trial reads it the same way."""
        nonlocal total
        for total, cells in enumerate(table.rows(), 1):
            place, skipped = divmod(total - 1, dataset.stride)
            if not skipped and (dataset.limit is None or place < dataset.limit):
                if why := table.unread.get(total - 1):
                    places[str(place)] = why
                    if not (dataset.flags or dataset.has_stages or numbers):
                        raise InputError(
                            f"{layout['file'] or 'The rows'}: row {total:,} cannot be done: {why}. "
                            "Mend it, or have such rows set aside with on_unresolved: flag."
                        )
                yield cells, "".join(map(kind_of, cells)) if layout.get("typed") else ""

    count = dataset.sheet.store_rows(taken())
    require_usable(dataset, task, layout, tables)
    if dataset.save_as:
        require_room(dataset.save_as, count)
    shown = visible(layout["names"], dataset.label_columns, dataset.use)
    layout["notes"] += [
        f"The column {name} is left as it was written, and no code may read it. {why}"
        for name, why in layout.get("doubts", {}).items()
        if name in shown
    ]
    contents = Contents(
        layout=layout,
        count=count,
        total=total,
        outputs=[output.name for output in dataset.wanted],
        flags=dataset.flags,
        tables=tables,
        unread=places,
        numbers=list(numbers),
        dates=[output.name for output in dataset.wanted if output.kind == "date"],
    )
    dataset.sheet.store_contents(contents)
    _require_legible(dataset, task)
    return contents


def _require_legible(dataset: RowJob, task: str) -> None:
    """Where models only read a doubtful column, it is refused if they too could only guess."""
    if dataset.value_schemas is None:
        return
    sheet, layout = dataset.sheet, dataset.sheet.contents["layout"]
    shown, rows = (
        visible(layout["names"], dataset.label_columns, dataset.use),
        sheet.contents["count"],
    )
    for name, why in layout.get("doubts", {}).items():
        if name in shown and _is_named(dataset, task, name):
            place = layout["names"].index(name)
            cells = filter(None, (sheet.cells(index)[place].strip() for index in range(rows)))
            has_no_order = all(readings(cell).keys() >= {*DATE_FORMS} for cell in cells)
            kinds = ((sheet.kinds(index) or "")[place : place + 1] for index in range(rows))
            if "f" in kinds or (has_no_order and sheet.contents.get("dates")):
                raise InputError(why)


def take_table(dataset: RowJob, name: str) -> Layout:
    table, rows, items = Table(dataset.data[name]), [], 0
    for cells in table.rows():
        rows.append(cells)
        if (items := items + 2 * len(cells) + 1) > values.MAX_ITEMS * 0.9:
            raise InputError(f"The table {name} is too large for code to read. Use a tool.")
    if table.unread:
        raise InputError(f"The table {name} cannot be read: {next(iter(table.unread.values()))}.")
    dataset.sheet.store_table(name, rows)
    return table.layout


def require_usable(
    dataset: RowJob, task: str, layout: Layout, tables: dict[str, Layout], *more: str
) -> None:
    """The columns that the job names must be there, and beyond doubt. `more` is further code."""
    names, checks = layout["names"], (*dataset.checks, *more)
    visible(names, dataset.label_columns, dataset.use)
    for check, column in ((code, name) for code in checks for name in columns_read(code)):
        who = "A check" if check in dataset.checks else "where"
        if column in dataset.label_columns.values():
            raise InputError(f"{who} reads row[{column!r}], and labels may steer no answer.")
        if column not in names:
            hint = suggestion(column, names, "columns")
            raise InputError(f"{who} reads row[{column!r}], which is no column. {hint}")
    if dataset.label_columns and any(
        is_same(source, dataset.rows) for source in dataset.data.values()
    ):
        raise InputError("The rows hold labels, so code may not look them up under data too.")
    found = [*(doubt_of(check, layout, tables) for check in checks), doubt_of(task, layout, {})]
    if why := next(filter(None, found), None):
        raise InputError(why)


def doubt_of(code: str, layout: Layout, tables: dict[str, Layout]) -> str | None:
    """Why code may not read a column that it names."""
    doubts = layout.get("doubts") or {}
    found = [doubts[name] for name in columns_read(code) if name in doubts] if doubts else []
    for table, own in tables.items():
        if own.get("doubts") and table in inspection.reads(code):
            named = re.findall(r"""(?<!row)(?:\[|(?<!row\.)get\()\s*['"]([^'"]*)['"]""", code)
            found += [why for name, why in own.get("doubts", {}).items() if name in named]
    return found[0] if found else None


def is_same(one: object, other: object) -> bool:
    """Frames compare cell by cell."""
    return one is other or (type(one) is type(other) and (one == other) is True)


def _is_named(dataset: RowJob, task: str, name: str) -> bool:
    words = "[ _]".join(map(re.escape, name.split("_")))
    text = "\n".join([task, *dataset.checks, *(dataset.use or ())])
    return bool(name) and re.search(rf"(?<!\w){words}(?!\w)", text, re.IGNORECASE) is not None
