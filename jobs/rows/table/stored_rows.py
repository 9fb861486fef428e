"""Keeps a job's rows in the journal, so that a run does not depend on its files."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import islice
from typing import NotRequired

from typing_extensions import TypedDict

from ....files.documents import DocumentText
from ....files.lines import Shown
from ....files.table import Layout
from ....state import values
from ....state.blocks import Block
from ....storage.journal import Journal

_CHUNK = 128

# A row by its columns' names. Each cell is as it is stored, as the user sees it, and its form.
NamedCells = dict[str, list[str]]


class Contents(TypedDict):
    """What is known of a job's rows once they have all been read."""

    layout: Layout
    count: int  # the rows that are to be done
    total: int  # the rows of the file
    outputs: list[str]
    flags: bool  # unresolved rows are set aside
    tables: dict[str, Layout]
    unread: NotRequired[dict[str, str]]  # by index, why a row cannot be given to a model
    dates: NotRequired[list[str]]  # the outputs that are dates
    sets: NotRequired[list[str]]  # those that are sets
    from_text: NotRequired[list[str]]  # those whose values must stand in the row's text
    documents: NotRequired[bool]  # the rows are files, each with its text
    has_figures: NotRequired[bool]  # code would have numbers or dates to work on
    borrowed: NotRequired[int]  # the labelled rows from elsewhere
    drawn_from: NotRequired[int]  # the rows of the job that a sample stands for
    lenders: NotRequired[list[str]]  # the runs that they came from, also by way of others
    numbers: NotRequired[list[int]]  # of a sample's or a stage's rows, in the file


class StoredDocument(TypedDict):
    """What is known of a document besides its text."""

    pages: list[int]  # where each begins in the text
    images: list[str]  # the key of each in the journal, which is a digest of it


class StoredRows:
    """Writes and reads the cells of a job's rows, in chunks."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._chunk = lru_cache(maxsize=16)(lambda number: journal.read(f"rows-{number}"))
        self._kinds = lru_cache(maxsize=2)(lambda number: journal.read(f"kinds-{number}"))
        self._shown = lru_cache(maxsize=16)(lambda number: journal.get(f"shown-{number}"))
        self._documents = lru_cache(maxsize=16)(lambda number: journal.get(f"documents-{number}"))
        self._borrowed = lru_cache(maxsize=16)(lambda number: journal.read(f"borrowed-{number}"))

    def store_rows(self, rows: Iterable[tuple[list[str], str]]) -> int:
        """Each row's cells, and a letter for the type of each if the file tells those."""
        count, documents = 0, list[StoredDocument]()

        def without_images() -> Iterator[tuple[list[str], str]]:
            """Images are stored at once, since a chunk's would be too large to hold."""
            for cells, kinds in rows:
                for cell in (cell for cell in cells if isinstance(cell, DocumentText)):
                    images = [self._journal.add(block) for block in cell.media]
                    documents.append({"pages": list(cell.pages), "images": images})
                yield [str(c) if isinstance(c, DocumentText) else c for c in cells], kinds

        remaining = without_images()
        while chunk := list(islice(remaining, _CHUNK)):
            if documents:
                self._journal.set(f"documents-{count // _CHUNK}", list(documents))
                documents.clear()
            self._journal.set(f"rows-{count // _CHUNK}", [cells for cells, _ in chunk])
            if any(kinds := [own for _, own in chunk]):
                self._journal.set(f"kinds-{count // _CHUNK}", kinds)
            shown = [[getattr(cell, "shown", None) for cell in cells] for cells, _ in chunk]
            if any(text is not None for texts in shown for text in texts):
                self._journal.set(f"shown-{count // _CHUNK}", shown)
            count += len(chunk)
        return count

    def store_borrowed(self, rows: list[NamedCells]) -> None:
        """Labelled rows from elsewhere, whose indexes follow those of the job's own."""
        for first in range(0, len(rows), _CHUNK):
            self._journal.set(f"borrowed-{first // _CHUNK}", rows[first : first + _CHUNK])
        self.contents["borrowed"] = len(rows)
        self.store_contents(self.contents)

    def store_table(self, name: str, rows: list[list[str]]) -> None:
        self._journal.set(f"table-{name}", rows)

    def store_contents(self, contents: Contents) -> None:
        self._journal.set("sheet", contents)

    @cached_property
    def contents(self) -> Contents:
        return self._journal.read("sheet")

    @property
    def exists(self) -> bool:
        return self._journal.get("sheet") is not None

    @property
    def lenders(self) -> list[str]:
        return (self._journal.get("sheet") or {}).get("lenders", [])

    def named(self, index: int) -> NamedCells:
        """A row of the job's own, or a borrowed one."""
        if (place := index - self.contents["count"]) >= 0:
            return self._borrowed(place // _CHUNK)[place % _CHUNK]
        return _named(self.cells(index), self.shown(index), self.contents["layout"])

    def cells(self, index: int) -> list[str]:
        return padded(self._chunk(index // _CHUNK)[index % _CHUNK], self.contents["layout"])

    def number(self, index: int) -> int:
        """The row's number in the file."""
        numbers = self.contents.get("numbers", [])
        return numbers[index] if index < len(numbers) else index + 1

    def index(self, number: int) -> int | None:
        """The index of the row that has this number in the file, if the run does that row."""
        numbers = self.contents.get("numbers") or range(1, self.contents["count"] + 1)
        place = bisect_left(numbers, number)
        return place if place < len(numbers) and numbers[place] == number else None

    def shown(self, index: int) -> list[str]:
        """The row's cells as the user sees them."""
        cells, chunk = self.cells(index), self._shown(index // _CHUNK)
        for place, text in enumerate(chunk[index % _CHUNK] if chunk else ()):
            cells[place] = cells[place] if text is None else Shown.of(cells[place], text)
        return shown_cells(cells, self.contents["layout"])

    def document(self, index: int) -> StoredDocument:
        is_own_file = self.contents.get("documents") and index < self.contents["count"]
        chunk = self._documents(index // _CHUNK) if is_own_file else None
        return chunk[index % _CHUNK] if chunk else {"pages": [], "images": []}

    def images(self, keys: Iterable[str]) -> list[Block]:
        return [self._journal.read(key) for key in keys]

    def whole_cells(self, index: int) -> list[str]:
        """The row's cells with all that is stored of each, so that it can be stored elsewhere."""
        cells: list[str] = list(map(Shown.of, self.cells(index), self.shown(index)))
        if self.contents.get("documents"):
            place, own = self.contents["layout"]["names"].index("text"), self.document(index)
            cells[place] = DocumentText.of(cells[place], own["pages"], self.images(own["images"]))
        return cells

    def kinds(self, index: int) -> str | None:
        is_typed = self.contents["layout"].get("typed")
        return self._kinds(index // _CHUNK)[index % _CHUNK] if is_typed else None

    def table(self, name: str) -> Iterator[list[str]]:
        layout = self.contents["tables"][name]
        return (padded(cells, layout) for cells in self._journal.read(f"table-{name}"))


def layouts_of(contents: Contents) -> list[Layout]:
    """The layout of the rows, and that of each table."""
    return [contents["layout"], *contents["tables"].values()]


def named_cells(cells: list[str], layout: Layout) -> NamedCells:
    """A row as `Table` gives it, once the whole file is read."""
    return _named(padded(cells, layout), shown_cells(cells, layout), layout)


def _named(cells: list[str], texts: list[str], layout: Layout) -> NamedCells:
    named = zip(layout["names"], cells, texts, layout["forms"], strict=True)
    return {name: [str(cell), text, form] for name, cell, text, form in named}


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
