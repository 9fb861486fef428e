"""`run` and `resume`."""

import os
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from langgraph.types import Command

from ..analysis import summary
from ..analysis.accuracy import measurable
from ..analysis.stored import StoredRun
from ..config.build import domain_of, read_files
from ..config.taskfile import TaskFile
from ..domains.base import Domain
from ..domains.tabular import RowDomain
from ..graphs.solver import solver_graph
from ..journal import catalog
from ..journal.catalog import Entry
from ..journal.connect import open_database, open_run
from ..journal.database import Database, RunLost, thread
from ..journal.records import SPEND
from ..models.roster import ModelChoice
from ..runtime.compile import RUN_ID
from ..runtime.inputs import steps_of, task_of
from ..runtime.session import checked_run_id
from ..state.errors import InputError
from ..state.settings import Settings
from ..state.text import headline
from ..state.values import to_json
from . import flags, replies, wording
from .process import EXIT_CODES, exiting_on_interrupt
from .progress import displaying
from .recipe import domain_from, recipe_of, setup_of, where_it_began
from .terminal import one_line, put, say

_FILE_ENDINGS = (".txt", ".md", ".yaml", ".yml", ".json", ".pddl", ".pomdp")


@dataclass(frozen=True)
class Job:
    """A task that has been checked."""

    title: str
    given: dict[str, Any]  # the solver's input
    domain: Domain[Any]
    recipe: dict[str, Any]
    settings: Settings
    all_steps: list[str]  # of a list, whatever the limit


def read_job(
    text: str | None,
    files: Sequence[str],
    overrides: dict[str, Any],
    limit: int | None = None,
    flag: str = "--limit",
) -> Job:
    if not files and text is None:
        raise InputError(
            'There is no task. Give it in words, as tachava run "TEXT", or as -f FILE.'
        )
    if not files and text and text.lower().endswith(_FILE_ENDINGS) and os.path.isfile(text):
        raise InputError(f"{text} is a file. To run it, put -f before its name.")
    file = read_files(files) if files else TaskFile()
    all_steps = [step.do for step in file.steps]
    if limit is not None:
        file = _limited(file, limit, flag)
    folder = os.path.dirname(os.path.abspath(files[0])) if files else os.getcwd()
    try:
        domain = domain_of(file, folder)
        steps_of({"steps": file.steps}, domain)
    except InputError as error:
        is_named = any(str(error).startswith(path) for path in files)
        raise InputError(str(error) if is_named else f"{files[0]}: {error}") from None
    steps = [step.model_dump() if step.check or step.critical else step.do for step in file.steps]
    task = task_of({"task": (text or "").strip() or file.task, "steps": steps}, domain.task)
    name = os.path.basename(files[0]).encode(errors="replace").decode() if files else ""
    return Job(
        one_line(task or f"{name}: {wording.count(len(steps), 'step')}"),
        {"task": task, "steps": steps},
        domain,
        recipe_of(file, folder),
        file.settings.model_copy(update=overrides),
        all_steps,
    )


def _limited(file: TaskFile, limit: int, flag: str) -> TaskFile:
    """The first rows or steps of a job. The goal is for the whole of it."""
    if limit < 1:
        raise InputError(f"{flag} must be at least 1, not {limit}.")
    if file.rows is not None:
        return replace(file, rows={**file.rows, "limit": limit})
    if file.domain in ("pddl", "pomdp") and flag == "--limit":
        return replace(file, options={**file.options, "steps": limit})
    if not file.steps:
        raise InputError(f"{flag} needs a file with steps or for_each, since it counts those.")
    if limit >= len(file.steps):
        return file
    unchecked = ", so the goal is not checked" if file.goal else ""
    notes = (*file.notes, f"Only {limit:,} of {len(file.steps):,} steps are done{unchecked}")
    return replace(file, steps=file.steps[:limit], goal=None, notes=notes)


def start(job: Job, models: flags.Models, run_id: str | None, db: str | None, json: bool) -> int:
    run_id = uuid.uuid4().hex[:12] if run_id is None else checked_run_id(run_id)
    with open_database(flags.location(db), create=True) as database, database.holding(run_id):
        if catalog.is_taken(database, run_id):
            raise InputError(
                f"There is already a run {run_id}. Choose another --run-id, or go on with it: "
                f"{wording.resume_command(run_id, db)}"
            )
        built = flags.build(models, job.settings)
        settings = job.settings.model_dump()
        entry = Entry(run_id, job.title, catalog.now(), models, job.recipe, settings)
        catalog.register(database, entry, job.given)
        _drive(database, entry, job.domain, built, [job.given], {}, db)
        return _report(database, run_id, job.domain, db, json)


def resume(
    run_id: str,
    reply: dict[str, Any],
    limits: dict[str, Any],
    models: flags.Models,
    db: str | None,
    json: bool,
) -> int:
    with open_run(flags.location(db), run_id) as (database, entry):
        entry.require_own("resume")
        with database.holding(run_id):
            state, domain = database.state(run_id), domain_from(entry.recipe)
            replies.check(run_id, state, reply)
            if state is None or state["status"] in ("running", "paused"):
                # A model with no role replaces them all, and one with a role only that role's.
                entry = replace(
                    entry, models=models if "default" in models else entry.models | models
                )
                built = flags.build(entry.models, _settings(database, entry, limits))
                catalog.save(database.journal(run_id), entry)
                inputs = _inputs(database, run_id, state, reply)
                _drive(database, entry, domain, built, inputs, limits, db)
            return _report(database, run_id, domain, db, json)


def _settings(database: Database, entry: Entry, limits: dict[str, Any]) -> Settings:
    """The settings that will hold: the frozen ones, under every limit that was changed since."""
    earlier = (database.journal(entry.id).get(SPEND) or {}).get("limits", {})
    return Settings(**entry.settings | earlier | limits)


def _inputs(
    database: Database, run_id: str, state: dict[str, Any] | None, reply: dict[str, Any]
) -> list[Any]:
    """What to call the graph with, in turn, to carry the run on from where it stopped."""
    if state is None:
        return [catalog.input_of(database, run_id)]
    if state["agenda"]["to"] != "pause":
        return [None]
    # A run that was killed on its way to a pause must first reach it.
    return [*([] if state["status"] == "paused" else [None]), Command(resume=reply or True)]


def _drive(
    database: Database,
    entry: Entry,
    domain: Domain[Any],
    models: ModelChoice,
    inputs: Sequence[Any],
    limits: dict[str, Any],
    db: str | None,
) -> None:
    solver = solver_graph(setup_of(entry, domain, models, database), database.saver)
    config, context = thread(entry.id, **{RUN_ID: entry.id}), Settings(**limits)
    state = database.state(entry.id)
    position = (state["step_count"], state["goals"][0]["end"] or None) if state else (0, None)
    go_on = f"Go on with: {wording.resume_command(entry.id, db)}"
    if entry.recipe["tools"]:
        database.harden()
    with exiting_on_interrupt(f"Interrupted. {go_on}"), where_it_began(entry.recipe):
        say(f"Run {entry.id} on {wording.models(entry.models)}")
        try:
            with displaying(*position) as display:
                for given in inputs:
                    for event in solver.stream(
                        given, config, context=context, stream_mode="custom"
                    ):
                        display.show(event)
        except RunLost:
            raise
        except Exception as error:
            is_outside = entry.recipe["tools"] or isinstance(error, database.failures)
            # Before a run has begun, any other fault is in its files, and will not go away.
            if is_outside or database.state(entry.id):
                say(f"The run stopped, and is saved. {go_on}")
            else:
                catalog.forget(database, entry.id)
            raise


def _report(
    database: Database, run_id: str, domain: Domain[Any], db: str | None, json: bool
) -> int:
    state = database.state(run_id)
    result = summary.result(database, run_id, state, domain)
    status = result["status"]
    for assumption in result["assumptions"]:
        say(f"Assumed: {one_line(assumption, 600)}")
    rollbacks = wording.count(result["rollbacks"], "rollback")
    spent = wording.usage(result["usage"])
    say(f"{status.capitalize()} after {wording.steps(result)}, {rollbacks}, {spent}.")
    outputs = measurable(StoredRun(database.journal(run_id), state or {}))
    for label, lines in wording.grounds(result, outputs, db):
        for line in lines:
            say(f"{label}: {line}")
    if result["reason"]:
        say(result["reason"])
    if status == "paused":
        more = _needs(_settings(database, catalog.find(database, run_id), {}), result["usage"])
        if question := summary.question_of(state):
            say(f"Question: {one_line(question, 600)}")
            more += ["--answer", "YOUR ANSWER"]
        for line in replies.advice(state, wording.resume_command(run_id, db, *more)):
            say(line)
    if isinstance(domain, RowDomain) and result["step_count"]:
        is_typed = database.journal(run_id).read("sheet")["layout"].get("typed")
        name = "checked.xlsx" if is_typed else "checked.csv"
        say(f"The rows: {wording.command('export', run_id, db, '-o', name)}")
    if json:
        request = summary.request_of(state)
        put([to_json({**result, **({"request": request} if request else {})})])
    elif status == "succeeded" and not (isinstance(domain, RowDomain) and result["result"] == {}):
        put([headline(result["result"])])
    return EXIT_CODES[status]


def _needs(settings: Settings, usage: dict[str, Any]) -> list[str]:
    """Flags that double each spent budget, without which the run would pause again at once."""
    needed: list[str] = []
    if settings.max_calls is not None and usage["calls"] >= settings.max_calls:
        needed += ["--max-calls", str(2 * usage["calls"])]
    if settings.max_cost is not None and (usage["cost_usd"] or 0) >= round(settings.max_cost, 9):
        needed += ["--max-cost", f"{2 * usage['cost_usd']:.2g}"]
    return needed
