"""`tachava compare`: print the rows on which two runs differ, and which run the labels favour."""

from collections.abc import Iterator
from typing import Any

from ...engine.domain.base import ABSENT
from ...jobs.rows.differences import (
    ComparedRun,
    Difference,
    OutputDifferences,
    RunDifferences,
    differences,
)
from ...jobs.rows.domain import Rows
from ...jobs.rows.table.stored_rows import StoredRows
from ...state.errors import InputError
from ...state.values import to_json
from ...storage.catalog import CatalogEntry
from ...storage.connect import open_run
from ...storage.database import Database
from .. import flags, wording
from ..domain_spec import domain_from
from ..terminal import one_line, put, table

SHOWN = 20

RunIds = tuple[str, str]


def compare(ids: RunIds, most: int | None, db: str | None, json: bool) -> None:
    if ids[0] == ids[1]:
        raise InputError(f"That names run {ids[0]} twice. Name two runs.")
    if most is not None and most < 0:
        raise InputError(f"-n must be at least 0, not {most}.")
    location = flags.location(db)
    with open_run(location, ids[0]) as first, open_run(location, ids[1]) as second:
        found = differences(_compared(*first), _compared(*second))
    if json:
        put([to_json(_data(found, ids, most))])
    else:
        put(_lines(found, ids, SHOWN if most is None else most))


def _compared(database: Database, entry: CatalogEntry) -> ComparedRun:
    domain, journal = domain_from(entry.recipe), database.journal(entry.id)
    if not isinstance(domain, Rows) or not domain.dataset.outputs:
        raise InputError(
            f"Run {entry.id} has no rows with outputs to compare. See it with `tachava show`."
        )
    if not (state := database.state(entry.id)) or not state["step_count"]:
        raise InputError(f"Run {entry.id} has decided no row yet. Resume it first.")
    domain.dataset.open(StoredRows(journal))
    return ComparedRun(entry.id, domain.dataset, journal, state["head"])


def _favoured(found: OutputDifferences, ids: RunIds) -> str | None:
    labels = found.labels
    return None if labels.fixed == labels.broken else ids[labels.fixed > labels.broken]


def _data(found: RunDifferences, ids: RunIds, most: int | None) -> dict[str, Any]:
    def row(own: Difference) -> dict[str, Any]:
        given = zip(ids, own.answers, strict=True)
        return {
            "row": dict(zip(ids, own.numbers, strict=True)),
            "input": own.cells,
            "values": {run: value for run, value in given if value is not ABSENT},
            **({} if own.label is ABSENT else {"label": own.label}),
        }

    def output(own: OutputDifferences) -> dict[str, Any]:
        labels = own.labels
        return {
            "differing": len(own.rows),
            "labelled": labels.rows,
            "unjudged": own.unjudged,
            "right": {ids[0]: labels.before, ids[1]: labels.after},
            "only_right": {ids[0]: labels.broken, ids[1]: labels.fixed},
            "favours": _favoured(own, ids),
            "p_value": labels.p_value,
            "rows": [*map(row, own.rows[:most])],
        }

    return {
        "runs": [*ids],
        "shared": found.shared,
        "only_in": dict(zip(ids, found.alone, strict=True)),
        "outputs": {name: output(own) for name, own in found.outputs.items()},
        "skipped": found.skipped,
    }


def _lines(found: RunDifferences, ids: RunIds, most: int) -> Iterator[str]:
    alone = (f" Only {run} has {n:,} more." for run, n in zip(ids, found.alone, strict=True) if n)
    yield f"The runs share {wording.count(found.shared, 'row')}.{''.join(alone)}"
    if found.skipped:
        yield f"Not compared, as free text or in one run only: {', '.join(found.skipped)}."
    for name, own in found.outputs.items():
        yield from ("", f"{name}: they differ on {wording.count(len(own.rows), 'row')}.")
        yield from _verdict(own, ids)
        if shown := own.rows[:most]:
            yield from table([("ROW", *ids, "LABEL", "TEXT"), *map(_row, shown)])
        if left := len(own.rows) - len(shown):
            yield f"… and {left:,} more, which -n or --json gives."


def _verdict(found: OutputDifferences, ids: RunIds) -> Iterator[str]:
    labels, favoured = found.labels, _favoured(found, ids)
    if labels.rows:
        yield (
            f"Of {wording.count(labels.rows, 'labelled row')}, {ids[0]} has {labels.before:,} "
            f"right and {ids[1]} has {labels.after:,}."
        )
    if favoured:
        fewer, more = sorted([labels.fixed, labels.broken])
        chance = "is unlikely to be" if labels.is_significant else "may be"
        yield (
            f"The labels favour {favoured}, by {more:,} to {fewer:,} where only one is right. "
            f"That {chance} chance (p = {labels.p_value:.2g})."
        )
    elif found.rows:
        is_judged = any(row.are_right for row in found.rows)
        yield "The labels favour neither." if is_judged else "No label tells which is right."
    if found.unjudged:
        yield (
            f"Not counted: {wording.count(found.unjudged, 'row')} that the runs label differently, "
            "or that a run answered with your correction."
        )


def _row(row: Difference) -> tuple[str, ...]:
    number = "/".join(f"{number:,}" for number in dict.fromkeys(row.numbers))
    answers = ("(no value)" if value is ABSENT else _spelt(value) for value in row.answers)
    label = "-" if row.label is ABSENT else _spelt(row.label)
    return number, *answers, label, one_line(", ".join(filter(None, row.cells.values())), 60)


def _spelt(value: Any) -> str:
    return one_line(value if isinstance(value, str) else to_json(value), 40)
