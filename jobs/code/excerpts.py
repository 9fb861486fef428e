"""Fits the most relevant lines of some files into a number of tokens, as excerpts to quote from."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby

from ...state.context_window import tokens_in
from .definitions import Definition
from .encoding import lines_of
from .index import CodeIndex
from .relevance import Place
from .source import headed


class _File:
    """One file, and the lines of it that are chosen so far."""

    def __init__(self, path: str, text: str) -> None:
        self.path, self.text, self.lines = path, text, lines_of(text)
        self.chosen = set[int]()
        self._sums = [0, *accumulate(map(tokens_in, self.lines))]
        self.heading = tokens_in(self._title(len(self.lines), len(self.lines))) + 3

    def _title(self, first: int, last: int) -> str:
        """An excerpt's title is not the file's, so `write` never takes it for the whole file."""
        if (first, last) == (1, len(self.lines)):
            return self.path
        return f"{self.path}, lines {first}-{last} of {len(self.lines)}"

    def size(self, first: int, last: int) -> int:
        return self._sums[min(last, len(self.lines))] - self._sums[first - 1]

    def runs(self, lines: set[int]) -> list[tuple[int, int]]:
        """The ranges that hold the lines. A gap is filled if a new heading would cost more."""
        runs = list[tuple[int, int]]()
        for _, group in groupby(enumerate(sorted(lines)), key=lambda pair: pair[1] - pair[0]):
            numbers = [line for _, line in group]
            is_near = runs and self.size(runs[-1][1] + 1, numbers[0] - 1) <= self.heading
            runs.append((runs.pop()[0] if is_near else numbers[0], numbers[-1]))
        return runs

    def cost(self, lines: set[int]) -> int:
        return sum(self.size(*run) + self.heading for run in self.runs(lines))

    def around(self, place: Place, room: int) -> range:
        """As many lines as fit, of which a third come before the one that matters."""
        first = last = min(place.line, len(self.lines))
        while first > place.first and self.size(first - 1, last) <= room // 3:
            first -= 1
        while last < min(place.last, len(self.lines)) and self.size(first, last + 1) <= room:
            last += 1
        return range(first, last + 1)

    def shown(self) -> Iterator[str]:
        for first, last in self.runs(self.chosen):
            yield headed(self._title(first, last), "".join(self.lines[first - 1 : last]))


class Excerpts:
    """Takes lines while there is room. Files stand in the order in which they were first taken."""

    def __init__(self, index: CodeIndex, room: int) -> None:
        self._index, self.room = index, room
        self._files = dict[str, _File]()

    def _file(self, path: str) -> _File:
        if path not in self._files:
            found = self._index.outline(path)
            self._files[path] = _File(path, found.text if found else "")
        return self._files[path]

    def take(self, path: str, lines: Iterable[int], most: int) -> bool:
        """Add the lines if they take at most `most` more tokens, and say whether they did."""
        file = self._file(path)
        wanted = file.chosen.union(line for line in lines if 0 < line <= len(file.lines))
        if (cost := file.cost(wanted) - file.cost(file.chosen)) > min(most, self.room):
            return False
        file.chosen = {line for first, last in file.runs(wanted) for line in range(first, last + 1)}
        self.room -= cost
        return True

    def take_file(self, path: str, most: int) -> bool:
        return self.take(path, range(1, len(self._file(path).lines) + 1), most)

    def take_place(self, place: Place, most: int) -> bool:
        """Add a place with the line that opens its class, or else nothing."""
        found = self._index.outline(place.path)
        own = found.at(place.first) if found and place.first < place.last else None
        heads = [*_opening_lines(own)]
        return self.take(place.path, [*heads, *range(place.first, place.last + 1)], most)

    def take_around(self, place: Place, most: int) -> None:
        file = self._file(place.path)
        room = min(most, self.room) - 2 * file.heading
        self.take(place.path, file.around(place, room), most)

    def take_imports(self, path: str, most: int) -> None:
        found = self._index.outline(path)
        imports = (own for own in found.definitions if own.is_import) if found else ()
        self.take(path, (line for own in imports for line in range(own.first, own.last + 1)), most)

    def holds(self, path: str, line: int) -> bool:
        return path in self._files and line in self._files[path].chosen

    @property
    def paths(self) -> list[str]:
        return [path for path, file in self._files.items() if file.chosen]

    def text(self) -> str:
        return "\n".join(part for file in self._files.values() for part in file.shown())


def _opening_lines(own: Definition | None) -> Iterator[int]:
    while own and (own := own.owner):
        lines = enumerate(own.text.split("\n"), own.first)
        yield next((number for number, line in lines if own.name in line), own.first)
