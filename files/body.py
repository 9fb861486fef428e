"""Sorts the lines under a header into rows and the rest: totals, notes and repeated headers."""

from collections.abc import Iterable, Iterator

from .lines import SET_HEADER, Line, extent, filled, is_filled, is_value
from .source import TableSource
from .textfile import LineError
from .totals import Totals, is_labelled

MOST_NOTES = 30
_NAMED_LINES = 12


class Body:
    """`skipped` is whole once `rows` has been read to its end."""

    def __init__(self, header: Line, source: TableSource, *, is_workbook: bool) -> None:
        self._at, self._header = header
        self._width, self._source, self._is_workbook = len(self._header), source, is_workbook
        self._totals, self._told = Totals(self._width), dict[str, list[int]]()
        self._count, self._sparse, self._spaced, self._most_words = 0, 0, 0, 0
        self._keyless = 0  # rows whose first cell is blank
        self._ending = 0  # rows that end in a number or a date
        self._short: list[Line] = []
        self._wrapped: int | None = None

    def rows(self, lines: Iterable[Line]) -> Iterator[Line]:
        """Each as wide as the header. Raises `LineError`."""
        held: Line | None = None  # the next line may continue it
        for line, cells in self._without_asides(lines):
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
        return [f"{_spelt(lines)} of {name} {what}" for what, lines in self._told.items()]

    def _tell(self, what: str, line: int) -> None:
        self._told.setdefault(what, []).append(line)

    def _without_asides(self, lines: Iterable[Line]) -> Iterator[Line]:
        notes: list[Line] = []  # unless a row follows them
        is_apart, doubted = False, None
        for line, cells in lines:
            padded = self._padded(cells)
            if not extent(cells):
                is_apart = True
            elif self._is_header(padded):
                self._tell("repeated the header", line)
            elif (is_like := self._totals.may_be_totals(padded)) and self._totals.adds_up(padded):
                yield from (self._row(*note) for note in notes)
                self._tell("held totals, not a row", line)
                self._totals.close()
                notes, is_apart = [], True
            elif len(notes) < MOST_NOTES and self._may_be_note(cells, is_apart or bool(notes)):
                notes.append((line, cells))
            else:
                yield from (self._row(*note) for note in (*notes, (line, cells)))
                notes, is_apart = [], False
                doubted = line if is_like and len({*map(is_value, padded)}) > 1 else None
                if doubted and is_labelled(padded):
                    self._doubt(line)
                    doubted = None
        if doubted:
            self._doubt(doubted)
        for line, _ in notes:
            self._tell("held a note under the table, not a row", line)

    def _doubt(self, line: int) -> None:
        self._tell("stayed a row: it looks like totals, but the columns do not add up to it", line)

    def _padded(self, cells: list[str]) -> list[str]:
        return (cells + [""] * self._width)[: self._width]

    def _is_header(self, cells: list[str]) -> bool:
        is_same = all(a.strip() == b.strip() for a, b in zip(cells, self._header, strict=True))
        return is_same and self._width > 1

    def _may_be_note(self, cells: list[str], is_apart: bool) -> bool:
        if self._width == 1 or not self._count:
            return False
        texts = filled(cells)
        words = len(texts[0].split())
        if len(texts) == 1:
            is_bare = len(cells) == 1 and not self._is_workbook
            if is_apart and not is_value(texts[0]):
                return (is_bare and not self._short) or (words > 1 and not self._sparse)
            return words > max(2, self._most_words) and not self._sparse
        is_prose = not self._spaced and _is_spaced(cells) and not self._is_workbook
        is_wider = extent(cells) > self._width and words > 1
        is_unlike = self._ending == self._count and not is_value(cells[-1])
        return is_apart and (is_wider or (is_prose and (is_unlike or len(cells) != self._width)))

    def _row(self, line: int, cells: list[str]) -> Line:
        width = self._width
        is_lone = len(cells) == 1 and width > 2 and not self._source.short_rows
        if extent(cells) > width or (is_lone and not self._is_workbook):
            raise LineError(
                line,
                f"this line has {extent(cells)} cells, and the header on line {self._at} has "
                f"{width}; remove it, quote text that holds the delimiter, or {SET_HEADER}",
            )
        if len(cells) < width and not self._is_workbook:
            self._short.append((line, cells if len(self._short) < 100 else []))
        padded = self._padded(cells)
        self._count += 1
        self._sparse += sum(map(is_filled, padded)) == 1
        self._spaced += _is_spaced(cells)
        self._ending += is_value(padded[-1])
        self._most_words = max(self._most_words, padded[0].count(" ", 0, 500) + 1)
        self._totals.add(padded)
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


def _is_spaced(cells: list[str]) -> bool:
    """As in a sentence, where a space follows each comma."""
    return len(cells) > 1 and all(cell[:1] == " " for cell in cells[1:])


def _spelt(lines: list[int]) -> str:
    more = f" and {len(lines) - _NAMED_LINES:,} more" * (len(lines) > _NAMED_LINES)
    return f"Line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:_NAMED_LINES]))}{more}"
