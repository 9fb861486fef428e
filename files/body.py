"""Reads the rows under a table's header, and pads or joins them to the header's width."""

from collections.abc import Iterable, Iterator

from .asides import Asides
from .lines import SET_HEADER, Grid, Line, extent, is_value, spelt_lines
from .source import TableSource
from .textfile import LineError


class Body:
    """The rows of one table. `skipped` is complete once `rows` is exhausted."""

    def __init__(self, header: Line, source: TableSource, grid: Grid) -> None:
        self._at, headings = header
        self._width, self._source, self._is_workbook = len(headings), source, grid.is_workbook
        self._asides = Asides(headings, source, self._tell, grid.is_sum)
        self._told: dict[str, list[int]] = {}
        self._count = 0
        self._keyless = 0  # rows whose first cell is blank
        self._ending = 0  # rows that end in a number or a date
        self._short: list[Line] = []
        self._wrapped: int | None = None

    def rows(self, lines: Iterable[Line]) -> Iterator[Line]:
        """Each as wide as the header. Raises `LineError`."""
        held: Line | None = None  # the next line may continue it
        for line, cells in (self._row(*own) for own in self._asides.rows(lines)):
            if held and (place := self._continued(held[1], cells)) is not None:
                if self._source.wrapped_rows == "join":
                    held[1][place] = f"{held[1][place].rstrip()} {cells[place].strip()}"
                    self._tell("continued the row above", line)
                    continue
                self._wrapped = self._wrapped or line
            else:
                self._keyless += not cells[0].strip()
            if held:
                yield held
            held = (line, cells)
        if held:
            yield held
        self._require_unambiguous()

    def skipped(self, name: str) -> list[str]:
        return [f"{spelt_lines(lines)} of {name} {what}" for what, lines in self._told.items()]

    def _tell(self, what: str, line: int) -> None:
        self._told.setdefault(what, []).append(line)

    def _row(self, line: int, cells: list[str]) -> Line:
        width = self._width
        may_be_short = self._source.short_rows or line in self._source.keep_rows
        is_lone = len(cells) == 1 and width > 2 and not may_be_short
        if extent(cells) > width or (is_lone and not self._is_workbook):
            pad = "keep it with short_rows: pad, " * is_lone
            raise LineError(
                line,
                f"this line has {extent(cells)} cells, and the header on line {self._at} has "
                f"{width}; quote text that holds the delimiter, leave the line out with the "
                f"setting skip_rows: [{line}], {pad}or {SET_HEADER}",
            )
        if len(cells) < width and not self._is_workbook:
            self._short.append((line, cells if len(self._short) < 100 else []))
        padded = (cells + [""] * width)[:width]
        self._count += 1
        self._ending += is_value(padded[-1])
        return line, padded

    def _continued(self, above: list[str], cells: list[str]) -> int | None:
        """The place of a text that seems to run on from the row above."""
        if self._width < 3 or self._source.wrapped_rows == "keep":
            return None
        places = [place for place, cell in enumerate(cells) if cell.strip()]
        if len(places) != 1 or is_value(text := cells[place := places[0]].strip()):
            return None
        before = above[place].strip()
        if self._source.wrapped_rows == "join":
            return place if before else None
        is_phrase = " " in before or (" " in text and text[0].islower())
        runs_on = is_phrase and (place > 0 or (text[0].islower() and before[0].isupper()))
        return place if runs_on and any(map(is_value, above)) else None

    def _require_unambiguous(self) -> None:
        if self._wrapped and not self._keyless:
            raise LineError(
                self._wrapped,
                "this line looks wrapped from the one above; decide it with the setting "
                "wrapped_rows: join or wrapped_rows: keep, as in {file: …, wrapped_rows: join}",
            )
        # Where every other row ends in a number, that of a short row may belong there too.
        whole = self._count - len(self._short)
        is_odd = self._ending == whole >= 2 * len(self._short) and not self._source.short_rows
        for line, cells in self._short:
            if is_odd and cells and is_value(cells[-1]):
                raise LineError(
                    line,
                    f"this line has too few cells, {len(cells)} of {self._width}; add the missing "
                    "ones, or say that they are the last with the setting short_rows: pad",
                )
            self._tell("had too few cells, and the last ones are taken as blank", line)
