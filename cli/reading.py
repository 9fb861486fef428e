"""`runs`, `show` and `export`, which change nothing and build no model."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from ..analysis import summary
from ..domains.tabular import Tabular
from ..journal import catalog
from ..journal.checked import checked_rows, csv_records
from ..journal.database import open_database
from ..state.errors import InputError
from ..state.headline import headline
from ..state.values import to_json
from . import flags, replies, wording
from .recipe import domain_from
from .terminal import one_line, put, say


def runs(db: str | None, json: bool) -> None:
    found: list[dict[str, Any]] = []
    with open_database(flags.location(db)) as database:
        for run_id in catalog.run_ids(database):
            try:
                found.append(summary.overview(database, catalog.find(database, run_id)))
            except InputError as error:
                say(f"Run {run_id} is left out. {error}")
    found.sort(key=lambda run: run["created"], reverse=True)
    if json:
        put([to_json(found)])
    elif found:
        put(_table([("ID", "STATUS", "STARTED", "STEPS", "CALLS", "TASK"), *map(_row, found)]))
    else:
        say(f"There are no runs in {database.name}.")


def show(run_id: str, db: str | None, json: bool) -> None:
    with open_database(flags.location(db)) as database:
        entry = catalog.find(database, run_id)
        run = summary.details(database, entry, domain_from(entry.recipe))
    put([to_json(run)] if json else _page(run))


def export_actions(run_id: str, db: str | None, json: bool) -> None:
    with open_database(flags.location(db)) as database:
        actions = summary.actions(database, catalog.find(database, run_id).id)
        put(_array(actions) if json else map(_unbroken, actions))


def export_csv(run_id: str, db: str | None, json: bool) -> None:
    with open_database(flags.location(db)) as database:
        entry, state = catalog.find(database, run_id), database.state(run_id)
        if state is None or not isinstance(domain_from(entry.recipe), Tabular):
            raise InputError(f"Run {run_id} has no rows. Export it with --format actions.")
        journal = database.journal(run_id)
        if json:
            put(_array(checked_rows(journal, state["head"])))
        else:
            put(csv_records(journal, state["head"]), encoding="utf-8")


def _unbroken(action: str) -> str:
    return action.replace("\r", "\\r").replace("\n", "\\n")


def _array(items: Iterable[Any]) -> Iterator[str]:
    """A JSON array, an item a line, without holding the items."""
    yield "["
    held = None
    for item in items:
        if held is not None:
            yield f"{held},"
        held = to_json(item)
    yield from ["]"] if held is None else [held, "]"]


def _row(run: dict[str, Any]) -> tuple[str, ...]:
    steps = f"{run['step_count']:,}" + (f"/{run['total_steps']:,}" if run["total_steps"] else "")
    calls, title = f"{run['usage']['calls']:,}", one_line(run["title"], 60)
    return run["run_id"], run["status"], _local_time(run["created"]), steps, calls, title


def _page(run: dict[str, Any]) -> Iterator[str]:
    facts = [
        ("Run", run["run_id"]),
        ("Task", run["task"] or run["title"]),
        ("Started", _local_time(run["created"])),
        ("Models", wording.models(run["models"])),
        ("Status", run["status"]),
        ("Reason", run["reason"]),
        ("Question", run["question"]),
        *replies.described(run["request"]),
        ("Result" if run["status"] == "succeeded" else "State", headline(run["result"])),
        ("Steps", wording.steps(run)),
        ("Rollbacks", f"{run['rollbacks']:,}"),
        *(("Assumed", text) for text in run["assumptions"]),
        *(("Dissent", f"{_subject(item)}: {item['text']}") for item in run["dissent"]),
        ("Usage", wording.usage(run["usage"])),
        *((f"  {role}", wording.usage(spent)) for role, spent in run["usage"]["by_role"].items()),
    ]
    yield from _table([(label, one_line(text, 2000)) for label, text in facts if text])
    if steps := run["steps"]:
        yield ""
        if len(steps) < run["step_count"]:
            yield f"The last {len(steps)} steps:"
        heading = ("STEP", "TIER", "VOTES", "ASSURANCE", "TEXT", "ACTION")
        yield from _table([heading, *map(_step, steps)])


def _subject(dissent: dict[str, Any]) -> str:
    return "The plan" if dissent["step"] is None else f"Step {dissent['step']:,}"


def _step(step: dict[str, Any]) -> tuple[str, ...]:
    votes = "-".join(map(str, sorted(step["votes"].values(), reverse=True))) or "-"
    text, action = one_line(step["text"] or "-", 50), one_line(_unbroken(step["action"]))
    action += f"  ->  {one_line(step['seen'], 80)}" if step["seen"] else ""
    return (
        f"{step['step']:,}",
        "user" if step["by_user"] else step["tier"],
        votes,
        step["assurance"],
        text,
        action,
    )


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _local_time(stamp: str) -> str:
    return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M}"
