"""Finds the rows of a run in a frame that the user has sorted, filtered or indexed anew."""

from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from typing import Any

from ....files.records import is_frame, stored_cell
from ....state import values
from ....state.errors import InputError
from ..checked import ResultColumns

Record = Mapping[str, Any]


def index_of(frame: Any) -> list[Hashable] | None:
    """The labels of a pandas frame's rows. Anything else has none."""
    return list(frame.index) if is_frame(frame) and hasattr(type(frame), "iloc") else None


class RowKeys:
    """What the user calls a row: its label in a pandas input, or else its position from 0."""

    def __init__(self, source: Any, count: int) -> None:
        self._labels = (index_of(source) or range(count))[:count]
        self._rows: dict[Hashable, list[int]] = {}
        for index, label in enumerate(self._labels):
            self._rows.setdefault(label, []).append(index)

    def name(self, index: int) -> str:
        return f"Row {self._labels[index]!r}"

    def rows(self, key: Hashable) -> list[int]:
        return self._rows.get(key, [])

    def row(self, key: Hashable) -> int:
        """Raises `InputError` unless just one row has the key."""
        if len(found := self.rows(key)) > 1:
            raise InputError(f"{len(found)} rows have the index {key!r}. Hand back a frame.")
        if not found:
            first, last = self._labels[0], self._labels[-1]
            raise InputError(f"There is no row {key!r}. The rows go from {first!r} to {last!r}.")
        return found[0]


def matched(
    given: Sequence[Record],
    hints: Sequence[Sequence[int]],
    own: Sequence[Record],
    columns: ResultColumns,
    first: Container[int] | None,
) -> list[int]:
    """The index of each given row among the run's `own`, by the cells of the input's columns.

    Of identical rows it takes the one that a row's `hints` name. Or else any will do, those among
    `first` first; with None for that, none may stand for another. Raises `InputError`.
    """
    if not (inputs := [name for name in columns.inputs if name in given[0]]):
        raise InputError(
            f"The frame has none of the input's columns ({', '.join(columns.inputs[:8])}), by "
            "which its rows are known. Keep them, or give a mapping."
        )
    rows, places = _grouped(own, inputs), _grouped(given, inputs)
    hinted: dict[int, list[int]] = {}
    for cells, alike in places.items():
        if not (candidates := {*rows.get(cells, ())}):
            raise InputError(
                f"No row of the run has the cells {_shown(given[alike[0]], inputs)}. Change only "
                "the outputs' cells, and hand the frame to the rows that it came from."
            )
        hinted |= {place: [i for i in hints[place] if i in candidates] for place in alike}
    # An index that was reset may fit by chance, which is harmless only among identical rows.
    is_harmless = inputs == columns.inputs and (first is not None or len(given) == len(own))
    if all(len(fit) == 1 for fit in hinted.values()) and (is_harmless or not _is_counting(hints)):
        return [hinted[place][0] for place in range(len(given))]
    found: dict[int, int] = {}
    for cells, alike in places.items():
        whole = {_cells(own[index], columns.inputs) for index in rows[cells]}
        if len(rows[cells]) > 1 and (first is None or len(whole) > 1):
            raise InputError(
                f"{len(rows[cells])} rows have the cells {_shown(given[alike[0]], inputs)}. Hand "
                "back all the input's columns with its index, or give a mapping."
            )
        twins = sorted(rows[cells], key=lambda index: index not in (first or ()))
        found |= _paired({p: given[p] for p in alike}, {i: own[i] for i in twins}, columns)
    return [found[place] for place in range(len(given))]


def _paired(
    given: Mapping[int, Record], twins: Mapping[int, Record], columns: ResultColumns
) -> dict[int, int]:
    """Pair rows whose inputs are identical: first those whose answers are too, then the rest."""
    answers = [*columns.outputs.values(), columns.decided_by]
    answers = [name for name in answers if name in next(iter(given.values()))]
    found: dict[int, int] = {}
    for compared in (answers, {*answers} & {columns.decided_by}, ()):
        free, taken = dict[tuple[str, ...], list[int]](), {*found.values()}
        for index in (index for index in reversed([*twins]) if index not in taken):
            free.setdefault(_cells(twins[index], compared), []).append(index)
        for place in (place for place in given if place not in found):
            if left := free.get(_cells(given[place], compared)):
                found[place] = left.pop()
    return dict.fromkeys(given, next(iter(twins))) | found


def _grouped(records: Sequence[Record], columns: Sequence[str]) -> dict[tuple[str, ...], list[int]]:
    groups: dict[tuple[str, ...], list[int]] = {}
    for place, record in enumerate(records):
        groups.setdefault(_cells(record, columns), []).append(place)
    return groups


def _is_counting(hints: Sequence[Sequence[int]]) -> bool:
    """Whether the rows are numbered from 0, as they are in any frame whose index was reset."""
    return all([*own] == [place] for place, own in enumerate(hints))


def _cells(record: Record, columns: Iterable[str]) -> tuple[str, ...]:
    return tuple(str(stored_cell(record[name])) for name in columns)


def _shown(record: Record, columns: Sequence[str]) -> str:
    return ", ".join(f"{name}={values.show(str(record[name]), 40)}" for name in columns[:6])
