"""Reads the user's corrections from a frame or a mapping, and makes the frame of a sample."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

from ....files.records import frame_records, is_frame, plain_cell, stored_cell
from ....state import values
from ....state.errors import Illegal, InputError
from ....state.text import suggestion
from ....storage.assurance import summarise
from ....storage.labels import Outputs, comparable
from ....storage.records import StepRecord
from ..checked import CheckedFile, decided
from ..outputs import Output
from .matching import RowKeys, index_of, matched
from .review import Review

# In the journal: by row, the answers that corrections have since replaced.
_EARLIER = "earlier-answers"
_NAMED_FAULTS = 10


class Answer(NamedTuple):
    """A row's outputs at some time, and what a frame then had under `decided_by`."""

    decided_by: str | None
    outputs: Outputs


class Cell(NamedTuple):
    """An output's cell as the user gave it."""

    row: int
    output: Output
    value: Any
    shown: list[Answer] | None  # what the frame may have had there, the latest last


def sample_of(frame: Any, why: Mapping[int, str]) -> Any:
    """Those rows of a frame, with the reason for each."""
    name = "why"
    while name in frame.columns:
        name = f"new_{name}"
    if index_of(frame) is not None:
        return frame.iloc[[*why]].assign(**{name: [*why.values()]})
    import polars

    return frame[[*why]].with_columns(polars.Series(name, [*why.values()], polars.String))


def take_corrections(
    review: Review, checked: CheckedFile, changes: Any, *, confirm: bool
) -> dict[str, Any]:
    """Take all the labels or none, and say how the run stands. Raises `InputError`."""
    keys, before = RowKeys(review.dataset.source, review.dataset.count), _answers(review)
    if is_frame(changes):
        cells = _frame_cells(review, checked, changes, keys, before)
    elif isinstance(changes, Mapping):
        cells = _mapping_cells(review, changes, keys)
    else:
        raise InputError(
            "Corrections are a frame, or a mapping such as {3: {OUTPUT: VALUE}}, and not a "
            f"{type(changes).__name__}."
        )
    review.take(_labels(cells, keys, confirm))
    counts, state = review.settle(), review.state
    earlier = _earlier(review)
    for index, (was, now) in enumerate(zip(before, _answers(review), strict=True)):
        if was != now:
            earlier[index] = [*earlier.get(index, ()), was]
    review.journal.set(_EARLIER, values.dump({i: [*map(list, own)] for i, own in earlier.items()}))
    summary = summarise(review.journal, state["head"])
    return {
        "status": "paused" if state["status"] == "running" else state["status"],
        "reason": state["reason"],
        "flagged": summary["flagged"],
        "quality": summary["quality"],
        **counts,
    }


def _labels(cells: Iterator[Cell], keys: RowKeys, confirm: bool) -> dict[int, Outputs]:
    found, faults = dict[int, Outputs](), list[str]()
    for cell in cells:
        try:
            for name, label in _label(cell, confirm).items():
                if (other := found.setdefault(cell.row, {}).setdefault(name, label)) != label:
                    both = f"{values.show(other, 40)} and {values.show(label, 40)}"
                    raise Illegal(f"it comes twice, with {both} as {name}")
        except Illegal as error:
            faults.append(f"{keys.name(cell.row)}: {error}.")
    if faults:
        more = [f"And {len(faults) - _NAMED_FAULTS:,} more."] * (len(faults) > _NAMED_FAULTS)
        advice = "No label was taken. Fix these cells, and hand the rows back again."
        raise InputError("\n".join([*faults[:_NAMED_FAULTS], *more, advice]))
    return found


def _mapping_cells(review: Review, changes: Mapping[Any, Any], keys: RowKeys) -> Iterator[Cell]:
    outputs = {output.name: output for output in review.dataset.outputs}
    for key, given in changes.items():
        if not isinstance(given, Mapping):
            example = f"{{{key!r}: {{{next(iter(outputs))!r}: {given!r}}}}}"
            raise InputError(f"A correction names its row and then its output, as {example}.")
        for name, value in given.items():
            if name not in outputs:
                hint = suggestion(str(name), outputs, "outputs")
                raise InputError(f"There is no output {name!r}. {hint}")
            yield Cell(keys.row(key), outputs[name], value, None)


def _frame_cells(
    review: Review, checked: CheckedFile, frame: Any, keys: RowKeys, now: Sequence[Answer]
) -> Iterator[Cell]:
    if not (given := list(frame_records(frame))):
        return
    columns, labels = checked.columns(), review.labels
    if not (outputs := [o for o in review.dataset.outputs if columns.outputs[o.name] in given[0]]):
        raise InputError(f"The frame has no column {' or '.join(columns.outputs.values())}.")
    index = index_of(frame)
    hints = [keys.rows(key) for key in index] if index else [[n] for n in range(len(given))]
    waiting = {*labels.drawn} - labels.given.keys() if labels.stands_alone else None
    rows = matched(given, hints, checked.records(), columns, waiting)
    earlier, by_models = _earlier(review), _answers(review, labelled=False)
    for record, row in zip(given, rows, strict=True):
        # A frame may be older than the run's answers, and its old cells are no corrections.
        shown = [Answer(None, {}), by_models[row], *earlier.get(row, ()), now[row]]
        if columns.decided_by in record:
            shown = [own for own in shown if own.decided_by == record[columns.decided_by]][
                -1:
            ] or shown
        yield from (Cell(row, o, record[columns.outputs[o.name]], shown) for o in outputs)


def _label(cell: Cell, confirm: bool) -> Outputs:
    """The label that a cell gives, if any. Raises `Illegal`."""
    name, value, shown = cell.output.name, plain_cell(cell.value), cell.shown or [Answer(None, {})]
    if isinstance(cell.value, set | frozenset):
        value = sorted(map(plain_cell, cell.value), key=str)
    latest = shown[-1].outputs
    if name in latest and _is_same(value, latest[name]):
        return {name: latest[name]} if confirm else {}
    if value is None or (isinstance(value, str) and not value.strip()):
        if cell.shown and name not in latest:
            return {}
        if not cell.output.optional:
            raise Illegal(f"{name} is blank, and must be {cell.output.wanted}")
        return {name: None}
    if any(name in own.outputs and _is_same(value, own.outputs[name]) for own in shown):
        raise Illegal(
            f"{name} may be a correction, or an earlier answer; keep the column decided_by, or "
            "give a mapping"
        )
    try:
        return cell.output.labelled(stored_cell(value), "json")
    except ValueError as error:
        raise Illegal(str(error)) from None


def _is_same(cell: Any, answer: Any) -> bool:
    """Whether a cell holds an answer, as far as a frame can hold it."""
    if isinstance(cell, dict) and isinstance(answer, dict):  # Polars gives each record every key
        return all(_is_same(cell.get(key), answer.get(key)) for key in {*cell, *answer})
    if isinstance(cell, list) and isinstance(answer, list):
        return len(cell) == len(answer) and all(map(_is_same, cell, answer))
    with suppress(ValueError, OverflowError):
        read = values.from_json(stored_cell(cell))
        if isinstance(read, Fraction) or isinstance(answer, Fraction) or isinstance(cell, float):
            is_number = {type(read), type(answer)} <= {int, Fraction}
            return is_number and float(read) == float(answer)
        return comparable(read) == comparable(answer)
    return False


def _answers(review: Review, *, labelled: bool = True) -> list[Answer]:
    """Of every row, those that are still to be done included."""
    done = [*map(_answer, decided(review.journal, review.state["head"], labelled=labelled))]
    return done + [Answer(None, {})] * (review.dataset.count - len(done))


def _answer(record: StepRecord) -> Answer:
    decided_by = None if record.problem or record.awaits else record.credited_to
    return Answer(decided_by, values.load(record.outputs or "{}"))


def _earlier(review: Review) -> dict[int, list[Answer]]:
    stored = values.load(review.journal.get(_EARLIER) or "{}")
    return {index: [Answer(*own) for own in answers] for index, answers in stored.items()}
