"""Turn a command's text and files into a job, and check it before anything is stored."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from ..engine.domain.base import Domain
from ..engine.runtime.inputs import steps_of, task_of
from ..files.source import TableSource
from ..jobs.rows.domain import Rows
from ..jobs.rows.table.sampling import Sample
from ..jobs.taskfile.build import domain_of, read_files
from ..jobs.taskfile.reader import TaskFile
from ..state.errors import InputError
from ..state.settings import Settings
from ..storage.connect import open_run
from . import flags, wording
from .domain_spec import spec_of
from .terminal import one_line

_TASK_ENDINGS = (".txt", ".md", ".yaml", ".yml", ".json")
_FILE_ENDINGS = (*_TASK_ENDINGS, ".pddl", ".pomdp")


@dataclass(frozen=True)
class CheckedJob:
    """A job that is ready to be stored and run."""

    title: str
    given: dict[str, Any]  # the solver's input
    domain: Domain[Any]
    domain_spec: dict[str, Any]
    settings: Settings
    all_steps: list[str]  # of a list, whatever the limit


def read_job(
    text: str | None,
    files: Sequence[str],
    overrides: dict[str, Any],
    limit: int | None = None,
    flag: str = "--limit",
) -> CheckedJob:
    """The job of `run` or of a pilot. `flag` is the one that gave the `limit` on rows or steps."""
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
    return _checked(file, text, overrides, files, all_steps)


def _checked(
    file: TaskFile,
    text: str | None,
    overrides: dict[str, Any],
    files: Sequence[str] = (),
    all_steps: Sequence[str] = (),
) -> CheckedJob:
    folder = os.path.dirname(os.path.abspath(files[0])) if files else os.getcwd()
    try:
        domain = domain_of(file, folder)
        steps_of({"steps": file.steps}, domain)
        domain._require_ready()
    except InputError as error:
        if files and files[0].lower().endswith(_TASK_ENDINGS):
            raise InputError(f"{files[0]}: {error}") from None
        raise  # an error in a .pddl or .pomdp file names that file itself
    steps = [step.model_dump() if step.check or step.critical else step.do for step in file.steps]
    given = (text or "").strip()
    if given and file.is_titled:
        given = f"{given}\n\n{file.task}"
    task = task_of({"task": given or file.task, "steps": steps}, domain.task)
    name = os.path.basename(files[0]).encode(errors="replace").decode() if files else ""
    return CheckedJob(
        one_line(task or f"{name}: {wording.count(len(steps), 'step')}"),
        {"task": task, "steps": steps},
        domain,
        {**spec_of(file, folder), "files": _inputs(files, domain)},
        flags.laid_over(file.settings, overrides),
        [*all_steps],
    )


def _inputs(files: Sequence[str], domain: Domain[Any]) -> list[str]:
    """The files, folders and globs that the job reads, which no command may overwrite."""
    dataset = domain.dataset if isinstance(domain, Rows) else None
    tables = (dataset.source, *dataset.data.values()) if dataset else ()
    sources = [table.file for table in tables if isinstance(table, TableSource)]
    return [*map(os.path.abspath, files), *sources]


def _limited(file: TaskFile, limit: int, flag: str) -> TaskFile:
    """The first rows or steps of a job. The goal is for the whole of it."""
    if limit < 1:
        raise InputError(f"{flag} must be at least 1, not {limit}.")
    if file.code is not None:
        raise InputError("A code job has no pilot and no limit. Narrow `each`, or set --max-calls.")
    if file.rows is not None:
        # A pilot draws its own rows.
        return replace(file, rows={**file.rows, "limit": limit}) if flag == "--limit" else file
    if file.domain in ("pddl", "pomdp") and flag == "--limit":
        return replace(file, options={**file.options, "steps": limit})
    if not file.steps:
        raise InputError(f"{flag} needs a file with steps or for_each, since it counts those.")
    if limit >= len(file.steps):
        return file
    unchecked = ", so the goal is not checked" if file.goal else ""
    notes = (*file.notes, f"Only {limit:,} of {len(file.steps):,} steps are done{unchecked}")
    return replace(file, steps=file.steps[:limit], goal=None, notes=notes)


def sampled(job: CheckedJob, size: int | None, labelled: bool) -> CheckedJob:
    """Make the job a trial on `size` random rows, on its labelled rows, or on `size` of those."""
    if size is None and not labelled:
        return job
    domain, flag = job.domain, "--labelled" if size is None else "--sample"
    if size is not None and size < 1:
        raise InputError(f"--sample must be at least 1, not {size}.")
    if not isinstance(domain, Rows):
        raise InputError(f"{flag} is for a job over rows. To try the first steps, use --limit.")
    if not all(part.dataset.is_independent for part in domain.stages or [domain]):
        raise InputError(
            f"{flag} would skip rows that later rows depend on, since the job has a state or "
            "tools. To try the first rows, use --limit."
        )
    if labelled and not domain.dataset.label_columns:
        raise InputError("--labelled needs a column of labels. Name it under `labels` in the task.")
    domain.dataset.sample = sample = Sample(size, job.settings.seed or 0, labelled)
    return replace(job, domain_spec={**job.domain_spec, "sample": asdict(sample)})


def writing(text: str, checks: Sequence[str], overrides: dict[str, Any]) -> CheckedJob:
    return _checked(TaskFile(domain="writing", options={"checks": [*checks]}), text, overrides)


def coding(text: str, keys: dict[str, Any], overrides: dict[str, Any]) -> CheckedJob:
    return _checked(TaskFile(code=keys), text, overrides)


def following(job: CheckedJob, after: str | None, db: str | None) -> CheckedJob:
    """Make the job the next message in the chat of the run `after`, if one is named."""
    if after is None:
        return job
    if job.given["steps"] or isinstance(job.domain, Rows):
        raise InputError("--after is for a task in words, and not for a list of steps or rows.")
    with open_run(flags.location(db), after) as (database, entry):
        entry.require_own("follow")
        state = database.state(entry.id)
        if database.is_held(entry.id):
            raise InputError(f"Run {after} is running in another process. Wait for it to end.")
    if state is None or state["status"] not in ("succeeded", "failed"):
        raise InputError(f"Run {after} has not ended. First: {wording.resume_command(after, db)}")
    kept = {"type", "content", "response_metadata"}
    said = [message.model_dump(include=kept) for message in state["messages"]]
    messages = [*said, {"type": "human", "content": job.given["task"]}]
    return replace(job, given={**job.given, "messages": messages})
