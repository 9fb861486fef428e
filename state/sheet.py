"""A job's rows as the journal keeps them, so that a run does not depend on its files."""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, NotRequired, Protocol

from typing_extensions import TypedDict

from . import values

_CHUNK = 128


class RecordStore(Protocol):
    """The part of the journal that a domain may use."""

    def add(self, record: Any) -> str: ...

    def set(self, key: str, record: Any) -> None: ...

    def get(self, key: str) -> Any: ...

    def read(self, key: str) -> Any: ...


class Shown(str):
    """A cell that the user sees as other text than code parses, as 12% for 0.12."""

    shown: str | None = None

    @staticmethod
    def of(cell: str, shown: str) -> "Shown":
        found = Shown(cell)
        found.shown = shown
        return found


class Layout(TypedDict):
    headings: list[str]  # as they were written
    names: list[str]  # as code uses them
    forms: list[str]
    notes: list[str]  # what was taken for granted in reading the file
    file: str | None
    digest: str | None
    doubts: NotRequired[dict[str, str]]  # by column: why it stays text, and no code may read it
    typed: NotRequired[bool]  # each cell's own type is kept
    dates: NotRequired[list[str]]  # the columns of records that held dates


class Contents(TypedDict):
    layout: Layout
    count: int  # the rows that are to be done
    total: int  # the rows of the file
    outputs: list[str]
    flags: bool  # unresolved rows are set aside
    tables: dict[str, Layout]
    unread: NotRequired[dict[str, str]]  # by index, why a row cannot be given to a model
    dates: NotRequired[list[str]]  # the outputs that are
    numbers: NotRequired[list[int]]  # of a stage's rows, in the file


class StoredRows:
    def __init__(self, shelf: RecordStore) -> None:
        self._shelf = shelf
        self._chunk = lru_cache(maxsize=16)(lambda number: shelf.read(f"rows-{number}"))
        self._kinds = lru_cache(maxsize=2)(lambda number: shelf.read(f"kinds-{number}"))
        self._shown = lru_cache(maxsize=16)(lambda number: shelf.get(f"shown-{number}"))

    def store_rows(self, rows: Iterable[tuple[list[str], str]]) -> int:
        """Each row's cells, and a letter for the type of each if the file tells those."""
        count, remaining = 0, iter(rows)
        while chunk := list(islice(remaining, _CHUNK)):
            self._shelf.set(f"rows-{count // _CHUNK}", [cells for cells, _ in chunk])
            if any(kinds := [own for _, own in chunk]):
                self._shelf.set(f"kinds-{count // _CHUNK}", kinds)
            shown = [[getattr(cell, "shown", None) for cell in cells] for cells, _ in chunk]
            if any(text is not None for texts in shown for text in texts):
                self._shelf.set(f"shown-{count // _CHUNK}", shown)
            count += len(chunk)
        return count

    def store_table(self, name: str, rows: list[list[str]]) -> None:
        self._shelf.set(f"table-{name}", rows)

    def store_contents(self, contents: Contents) -> None:
        self._shelf.set("sheet", contents)

    @cached_property
    def contents(self) -> Contents:
        return self._shelf.read("sheet")

    def cells(self, index: int) -> list[str]:
        return padded(self._chunk(index // _CHUNK)[index % _CHUNK], self.contents["layout"])

    def shown(self, index: int) -> list[str]:
        """The row's cells as the user sees them."""
        cells, chunk = self.cells(index), self._shown(index // _CHUNK)
        for place, text in enumerate(chunk[index % _CHUNK] if chunk else ()):
            cells[place] = cells[place] if text is None else Shown.of(cells[place], text)
        return shown_cells(cells, self.contents["layout"])

    def kinds(self, index: int) -> str | None:
        is_typed = self.contents["layout"].get("typed")
        return self._kinds(index // _CHUNK)[index % _CHUNK] if is_typed else None

    def table(self, name: str) -> Iterator[list[str]]:
        layout = self.contents["tables"][name]
        return (padded(cells, layout) for cells in self._shelf.read(f"table-{name}"))


def layouts_of(contents: Contents) -> list[Layout]:
    """Of the rows, and of each table."""
    return [contents["layout"], *contents["tables"].values()]


def shown_cells(cells: list[str], layout: Layout) -> list[str]:
    """A row's cells as the user sees them. The forms are known once the whole file is read."""
    pairs = zip(padded(cells, layout), layout["forms"], strict=True)
    return [_shown_cell(cell, form) for cell, form in pairs]


def _shown_cell(cell: str, form: str) -> str:
    if isinstance(cell, Shown) and cell.shown is not None:
        return cell.shown
    if form == "json" and cell.startswith('"'):
        return values.from_json(cell)
    return "" if form == "json" and cell == "null" else str(cell)


def padded(cells: list[str], layout: Layout) -> list[str]:
    """A record may bring a key that the records before it lacked."""
    return cells + [""] * (len(layout["names"]) - len(cells))
