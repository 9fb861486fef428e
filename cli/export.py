"""`export`: a run's actions, its checked rows, or what it can teach a model."""

from collections.abc import Callable, Iterable, Iterator
from json import dumps
from typing import Any

from ..analysis import lessons, summary
from ..analysis.stored import StoredRun
from ..domains.tabular import RowDomain
from ..journal import catalog
from ..journal.checked import checked_rows, csv_records
from ..journal.connect import open_database
from ..state.errors import InputError
from ..state.values import to_json
from . import flags, wording
from .recipe import domain_from
from .terminal import put, say

FORMATS = ("actions", "csv", *lessons.FORMATS)


def export(run_id: str, format: str, db: str | None, json: bool) -> None:
    if format not in FORMATS:
        raise InputError(f"--format cannot be {format!r}. Use one of {', '.join(FORMATS)}.")
    with open_database(flags.location(db)) as database:
        entry = catalog.find(database, run_id)
        run = summary.stored(database, entry.id)
        if format == "actions":
            actions = run.actions()
            put(_array(actions) if json else map(wording.unbroken, actions))
        elif format != "csv":
            _teach(run, format, json)
        elif not run.state or not isinstance(domain_from(entry.recipe), RowDomain):
            raise InputError(f"Run {run_id} has no rows. Export it with --format actions.")
        elif json:
            put(_array(checked_rows(run.journal, run.head)))
        else:
            put(csv_records(run.journal, run.head), encoding="utf-8")


def _teach(run: StoredRun, format: str, json: bool) -> None:
    found, written = lessons.Lessons(run), 0

    def lines() -> Iterator[lessons.Line]:
        nonlocal written
        for lesson in found:
            for line in lessons.FORMATS[format](lesson):
                written += 1
                yield line

    put(_array(lines(), _plain) if json else map(_plain, lines()), encoding="utf-8")
    say(
        f"Exported {wording.count(written, 'record')} from {wording.count(run.step_count, 'step')}."
    )
    if run.is_refuted:
        say("The run stands at a failure, so only verified steps are exported.")
    elif run.step_count and not run.has_succeeded:
        say("The run has not succeeded, so steps that are only agreed may be wrong.")
    if found.in_doubt:
        say(f"Left out as doubtful: {wording.count(found.in_doubt, 'step')}.")
    if found.corrected:
        rows = wording.count(found.corrected, "row")
        say(f"Left out for want of a right reply to teach: {rows} that labels correct.")
    if found.without_prompt:
        say(
            f"Left out for want of a stored prompt: {wording.count(found.without_prompt, 'step')}. "
            "The setting keep_samples stores that of every light step. Memory, rules and the "
            "student have none."
        )


def _plain(line: lessons.Line) -> str:
    """A whole float keeps its point, or a reader would take its column for one of integers."""
    return dumps(line, ensure_ascii=False)


def _array(items: Iterable[Any], write: Callable[[Any], str] = to_json) -> Iterator[str]:
    """A JSON array, an item a line, without holding the items."""
    yield "["
    held = None
    for item in items:
        if held is not None:
            yield f"{held},"
        held = write(item)
    yield from ["]"] if held is None else [held, "]"]
