"""Sets aside the lines under a header that are no rows: totals, notes and repeated headers.

A line is left out only if it cannot be data. One that may be either stays a row, or the file is
refused until `skip_rows` or `keep_rows` decides.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from .cells import readings
from .lines import Line, extent, filled, is_value, spelt_lines
from .source import Aside, TableSource
from .textfile import LineError
from .totals import Totals

MOST_NOTES = 30
_NAMED_LINES = 30

# A note may start so, and so may the name of a product.
_NOTE = re.compile(
    r"\s*(?:©|[*†#]+ ?(?:\S+ )?(?-i:[a-z])"
    r"|(?:notes?|sources?|n\.?b\.?|remarks?|disclaimer|quelle|hinweis)\s*:"
    r"|(?:(?:report|file|data) )?(?:generated|printed|exported|created|prepared|downloaded)"
    r"(?:\s*:| (?:on|at|by|from|with|\w+day|\d+)\b)|page \d|end of (?:report|file|list|data)"
    r"|\(?\d+ (?:rows?|records?)\b|(?:all )?(?:prices|amounts|figures|values) "
    r"(?:are|in|include|exclude)\b)",
    re.IGNORECASE,
)
# No name reads so.
_PLAIN_NOTE = re.compile(
    r"©.*\d{4}|[*†]+ +(?-i:[a-z])"
    r"|(?:notes?|sources?|n\.?b\.?|remarks?|disclaimer|quelle|hinweis)\s*:"
    r"|(?:(?:report|file|data) )?(?:generated|printed|exported|created|prepared|downloaded)"
    r"(?:\s*:| (?:on|at) (?:\w+,? )?\d| \w+day\b| \d+[-/. ]\w+[-/. ]\d)"
    r"|(?:(?:report|file|data) \w+|generated|exported|downloaded) (?:on|at|by|from|with)\b"
    r"|(?:page \d+(?: of \d+|/\d+)?|end of (?:report|file|list|data))\W*$"
    r"|\(?\d+ (?:rows?|records?)(?: \w+ed| found| in total)?\W*$"
    r"|(?:all )?(?:prices|amounts|figures|values) (?:(?:are )?in|include|exclude)\b",
    re.IGNORECASE,
)
_NOUNS: dict[Aside, str] = {
    "totals": "totals",
    "notes": "a note",
    "headers": "the header again",
}
_TOLD: dict[Aside, str] = {
    "totals": "held totals, not a row",
    "notes": "held a note under the table, not a row",
    "headers": "repeated the header",
}


class Asides:
    """`tell` is given what became of a line. `is_sum` knows whether a line has a SUM formula."""

    def __init__(
        self,
        header: list[str],
        source: TableSource,
        tell: Callable[[str, int], None],
        is_sum: Callable[[int], bool],
    ) -> None:
        self._header, self._source, self._tell, self._is_sum = header, source, tell, is_sum
        self._width, self._totals = len(header), Totals(header)
        self._count, self._sparse, self._gaps = 0, 0, 0
        self._values = [0] * self._width  # by column, the rows with a number or a date there
        self._doubts: dict[Aside, list[int]] = {}
        self._repeats: list[int] = []
        self._likely: list[int] = []  # totals that no later row has put in doubt
        self._followed: list[int] = []  # totals that rows followed, and no further totals yet
        self._coincidence: int | None = None  # the latest row, if it adds up with no label
        self._is_closed = False  # totals came after the latest row

    def rows(self, lines: Iterable[Line]) -> Iterator[Line]:
        """The other lines. Raises `LineError` at the end if any is in doubt."""
        notes: list[tuple[Line, bool]] = []  # unless a row follows them
        is_apart = False
        for line, cells in lines:
            if not extent(cells):
                is_apart = True
                self._likely = self._likely if self._has_gaps else []
                continue
            padded = (cells + [""] * self._width)[: self._width]
            is_kept = line in self._source.keep_rows
            if line in self._source.skip_rows:
                self._tell("did not count, as skip_rows says", line)
                if self._totals.verdict(padded) != "row":
                    self._totals.close()
            elif not is_kept and self._width > 1 and filled(cells) == ["```"]:
                self._tell("closed a Markdown fence, and is no row", line)
            elif not is_kept and self._is_header(padded):
                self._repeats.append(line)
                self._likely = []
            elif not is_kept and self._is_totals(line, padded):
                yield from self._taken(note for note, _ in notes)
                notes = []
            elif not is_kept and len(notes) < MOST_NOTES and self._may_be_note(cells, is_apart):
                notes.append(((line, cells), is_apart))
            else:
                yield from self._taken([*(note for note, _ in notes), (line, cells)])
                self._gaps += is_apart
                notes, is_apart = [], False
        self._end(notes)

    @property
    def _has_gaps(self) -> bool:
        """Whether empty lines stand between most rows, and so mean nothing."""
        return 2 * self._gaps >= self._count

    def _taken(self, lines: Iterable[Line]) -> Iterator[Line]:
        for line, cells in lines:
            padded = (cells + [""] * self._width)[: self._width]
            values = [is_value(cell) and "bool" not in readings(cell.strip()) for cell in padded]
            self._count += 1
            self._sparse += len(filled(padded)) == 1
            self._values = [count + own for count, own in zip(self._values, values, strict=True)]
            self._totals.add(padded)
            if any(values):
                self._followed += self._likely
                self._likely, self._is_closed = [], False
            if self._coincidence != line:
                self._coincidence = None
            yield line, cells

    def _is_header(self, cells: list[str]) -> bool:
        is_same = all(a.strip() == b.strip() for a, b in zip(cells, self._header, strict=True))
        return is_same and self._width > 1 and "headers" not in self._source.keep_rows

    def _is_totals(self, line: int, cells: list[str]) -> bool:
        if "totals" in self._source.keep_rows or (verdict := self._totals.verdict(cells)) == "row":
            return False
        if verdict != "totals" and ("totals" in self._source.skip_rows or self._is_sum(line)):
            verdict = "totals"
        if verdict == "unlike":
            what = "stayed a row: it looks like totals, but the columns do not add up to it"
            self._tell(what, line)
            return False
        if verdict == "coincidence":
            self._coincidence = line
            return False
        if verdict == "doubtful":
            self._doubt("totals", line)
        else:
            self._tell(_TOLD["totals"], line)
            self._likely, self._followed = [line] * (verdict == "likely"), []
        self._totals.close()
        self._is_closed = True
        return True

    def _may_be_note(self, cells: list[str], is_apart: bool) -> bool:
        if self._width == 1 or not self._count or "notes" in self._source.keep_rows:
            return False
        first, *rest = filled(cells)
        # A sentence that holds the delimiter is cut into cells, each of which starts with a space.
        is_prose = bool(rest) and all(cell[:1] == " " for cell in cells[1:])
        is_misfit = len(cells) != self._width or any(
            count == self._count and not is_value(cell)
            for count, cell in zip(self._values, cells, strict=True)
        )
        if is_value(first) or (rest and not (is_prose and is_misfit)):
            return False
        if self._is_closed or _NOTE.match(first):
            return True
        return is_apart and not self._has_gaps and not self._sparse and (" " in first or is_misfit)

    def _end(self, notes: list[tuple[Line, bool]]) -> None:
        has_values = any(2 * count > self._count for count in self._values)
        for (line, cells), is_apart in notes:
            is_worded = bool(_PLAIN_NOTE.match(filled(cells)[0])) and not self._sparse
            is_sure = is_worded and has_values and (is_apart or self._is_closed)
            self._settle("notes", line, is_sure=is_sure)
        # A heading cannot be a cell in a column of numbers or dates. In a column of words it can.
        for line in self._repeats:
            self._settle("headers", line, is_sure=has_values)
        for line in (*self._followed, *filter(None, [self._coincidence])):
            self._doubt("totals", line)
        if self._doubts:
            raise _undecided(*min(self._doubts.items(), key=lambda doubt: min(doubt[1])))

    def _settle(self, kind: Aside, line: int, *, is_sure: bool) -> None:
        if is_sure or kind in self._source.skip_rows:
            self._tell(_TOLD[kind], line)
        else:
            self._doubt(kind, line)

    def _doubt(self, kind: Aside, line: int) -> None:
        self._doubts.setdefault(kind, []).append(line)


def _undecided(kind: Aside, lines: list[int]) -> LineError:
    first, *others = sorted(lines)
    also = f", and so may {spelt_lines(others).lower()}" if others else ""
    listed = [first, *others] if len(others) < _NAMED_LINES else f"[{kind}]"
    return LineError(
        first,
        f"this line may be a row or {_NOUNS[kind]}{also}; decide it with the setting "
        f"keep_rows: {listed} or skip_rows: {listed}, as in {{file: …, skip_rows: {listed}}}",
    )
