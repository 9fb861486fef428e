"""Reads a job's files into the journal, and refuses what the job cannot use."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Protocol

from ...files.export import require_room
from ...files.lines import kind_of
from ...files.table import Needs, Table
from ...sandbox import inspection
from ...state import values
from ...state.errors import InputError
from ...state.sheet import LONGEST_ROW, Contents, Layout
from ...state.text import suggestion
from .columns import columns_read, visible
from .job import RowJob

_TOO_LONG = "it has {:,} characters, and over {:,} are too long for a prompt"


class Readable(Protocol):
    """`layout` and `unread` are whole once `rows` has been read to its end."""

    layout: Layout
    unread: dict[int, str]

    @property
    def rows(self) -> Callable[[], Iterator[list[str]]]: ...


def table_of(book: RowJob, task: str) -> Table:
    read = (column for code in (task, *book.checks) for column in columns_read(code))
    only = book.use and {*book.use, *read, *book.label_columns.values()}
    return Table(book.rows, Needs(partial(_is_named, book, task), only or None))


def take_in(
    book: RowJob,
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
            place, skipped = divmod(total - 1, book.stride)
            if not skipped and (book.limit is None or place < book.limit):
                if why := table.unread.get(total - 1) or _excess(book, layout, cells):
                    places[str(place)] = why
                    if not (book.flags or book.has_stages or numbers):
                        raise InputError(
                            f"{layout['file'] or 'The rows'}: row {total:,} cannot be done: {why}. "
                            "Mend it, or have such rows set aside with on_unresolved: flag."
                        )
                yield cells, "".join(map(kind_of, cells)) if layout.get("typed") else ""

    count = book.sheet.store_rows(taken())
    require_usable(book, task, layout, tables)
    if book.save_as:
        require_room(book.save_as, count)
    shown = visible(layout["names"], book.label_columns, book.use)
    layout["notes"] += [
        f"The column {name} is left as it was written, and no code may read it. {why}"
        for name, why in layout.get("doubts", {}).items()
        if name in shown
    ]
    contents = Contents(
        layout=layout,
        count=count,
        total=total,
        outputs=[output.name for output in book.wanted],
        flags=book.flags,
        tables=tables,
        unread=places,
        numbers=list(numbers),
        dates=[output.name for output in book.wanted if output.kind == "date"],
    )
    book.sheet.store_contents(contents)
    return contents


def _excess(book: RowJob, layout: Layout, cells: list[str]) -> str | None:
    """Only the cells that models see count. Each stage has its own."""
    if book.has_stages or sum(map(len, cells)) <= LONGEST_ROW:
        return None
    hidden, pairs = book.label_columns.values(), zip(layout["names"], cells, strict=False)
    size = sum(
        len(cell) for name, cell in pairs if name in (book.use or [name]) and name not in hidden
    )
    return _TOO_LONG.format(size, LONGEST_ROW) if size > LONGEST_ROW else None


def take_table(book: RowJob, name: str) -> Layout:
    table, rows, items = Table(book.data[name]), [], 0
    for cells in table.rows():
        rows.append(cells)
        if (items := items + 2 * len(cells) + 1) > values.MAX_ITEMS * 0.9:
            raise InputError(f"The table {name} is too large for code to read. Use a tool.")
    if table.unread:
        raise InputError(f"The table {name} cannot be read: {next(iter(table.unread.values()))}.")
    book.sheet.store_table(name, rows)
    return table.layout


def require_usable(
    book: RowJob, task: str, layout: Layout, tables: dict[str, Layout], *more: str
) -> None:
    """The columns that the job names must be there, and beyond doubt. `more` is further code."""
    names, checks = layout["names"], (*book.checks, *more)
    shown = visible(names, book.label_columns, book.use)
    for check, column in ((code, name) for code in checks for name in columns_read(code)):
        who = "A check" if check in book.checks else "where"
        if column in book.label_columns.values():
            raise InputError(f"{who} reads row[{column!r}], and labels may steer no answer.")
        if column not in names:
            hint = suggestion(column, names, "columns")
            raise InputError(f"{who} reads row[{column!r}], which is no column. {hint}")
    if book.label_columns and any(is_same(source, book.rows) for source in book.data.values()):
        raise InputError("The rows hold labels, so code may not look them up under data too.")
    if why := next(filter(None, (doubt_of(check, layout, tables) for check in checks)), None):
        raise InputError(why)
    # Code shows what it reads. Where workers write none, the task's words must tell.
    is_worded = (reply := book.reply) is not None and reply.outputs is not None
    for name, why in layout.get("doubts", {}).items():
        is_read = name in (book.use or ()) or name in columns_read(task)
        if is_read or (is_worded and name in shown and _is_named(book, task, name)):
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


def _is_named(book: RowJob, task: str, name: str) -> bool:
    words = "[ _]".join(map(re.escape, name.split("_")))
    text = "\n".join([task, *book.checks, *(book.use or ())])
    return bool(name) and re.search(rf"(?<!\w){words}(?!\w)", text, re.IGNORECASE) is not None
