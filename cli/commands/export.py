"""`tachava export` and `tachava report`: write a stored run out.

An export holds its actions, its checked rows, its patch or training data. A report is an HTML page.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from json import dumps
from pathlib import Path
from tempfile import TemporaryDirectory

from ...files.export import FORMATS as ROW_FORMATS
from ...files.export import format_of, replacing
from ...files.overwriting import EXPORT, REPORT, is_database, refusal, require_free, writing
from ...files.records import require_parquet
from ...files.table import paths_of
from ...files.typed_export import json_array
from ...jobs.code.trials import SURVEY
from ...jobs.rows.checked import CheckedFile, checked_rows
from ...jobs.rows.table.stored_rows import layouts_of
from ...state.errors import InputError
from ...state.values import load
from ...storage.connect import open_run
from ...storage.location import Location
from .. import flags, wording
from ..domain_spec import domain_from
from ..reports import summary, training_data
from ..reports.details import details
from ..reports.stored import StoredRun
from ..terminal import put, say

FORMATS = ("actions", *ROW_FORMATS, "patch", "plans", *training_data.FORMATS)
_EXPORT, _REPORT = "The export", "The report"
_BINARY = ("xlsx", "parquet")
_NOT_JSON = {"xlsx": "A workbook", "parquet": "A Parquet file", "tsv": "A TSV file"}


def export(run_id: str, given: str | None, output: str | None, db: str | None, json: bool) -> None:
    format, location = _format(given, output, json), flags.location(db)
    path = None if output is None else destination(output, _EXPORT, EXPORT, location, run_id)
    _require_ending(output or "", format, json)
    with open_run(location, run_id) as (database, _):
        run = summary.stored(database, run_id)
        if format in ROW_FORMATS and not (run.state and run.journal.get("sheet")):
            raise InputError(f"Run {run_id} has no rows. Export it with --format actions.")
        if format == "patch" and path is None:
            _print_patch(_patch(run))
        elif path is not None:
            with writing(path, _EXPORT, EXPORT) as notes:
                _save(run, format, path, json)
            say(*notes, f"Wrote {path}")
        elif format in _BINARY:
            _print_file(run, format)
        else:
            put(_lines(run, format, json), encoding=None if format == "actions" else "utf-8")


def _format(given: str | None, output: str | None, json: bool) -> str:
    """The format to write. The file's ending stands in for --format."""
    implied = format_of(name := output or "")
    if not given and name.endswith((".patch", ".diff")):
        implied = "patch"
    if output is not None and not (given or implied):
        endings = ", ".join(f".{format}" for format in ROW_FORMATS)
        raise InputError(f"{output}: end its name with one of {endings}, or give --format.")
    format = given or implied or "actions"
    if format not in FORMATS:
        raise InputError(f"--format cannot be {format!r}. Use one of {', '.join(FORMATS)}.")
    if (format, implied, json) == ("csv", "tsv", False):
        format = "tsv"
    if json and (what := _NOT_JSON.get(format)):
        raise InputError(f"{what} is not JSON. Use --format csv --json for the rows as JSON.")
    if format == "patch" and json:
        raise InputError("A patch is not JSON. Leave --json out.")
    if format == "parquet":
        require_parquet()
    if format in _BINARY and output is None and sys.stdout.isatty():
        what = _NOT_JSON[format]
        raise InputError(f"{what} cannot be shown here. Name its file, as -o checked.{format}.")
    return format


def _require_ending(output: str, format: str, json: bool) -> None:
    """Refuse a name whose ending promises another format."""
    # Other exports than the checked file are JSON too.
    is_other = format not in ROW_FORMATS or (format == "csv" and json)
    if format_of(output) not in (None, format, *("json", "jsonl") * is_other):
        raise InputError(f"{output} would not hold {format}. Give it another ending.")


def _save(run: StoredRun, format: str, path: Path, json: bool) -> None:
    if format in ROW_FORMATS and not (format == "csv" and json):
        say(*CheckedFile(run.journal, run.head).write(str(path), format))
    elif format == "patch":
        with replacing(path, "xb") as binary:
            binary.write(_patch(run))
    else:
        with replacing(path, "x", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in _lines(run, format, json))


def _patch(run: StoredRun) -> bytes:
    from ...jobs.code.git import Repository

    if not (run.state and (survey := run.journal.get(SURVEY))):
        raise InputError("Only a code job that has begun has a patch. Use --format actions.")
    commit = load(run.state["belief"])["commit"] or survey["base"]
    return Repository(survey["folder"]).patch(survey["base"], commit)


def _print_patch(patch: bytes) -> None:
    if sys.stdout.isatty():
        put(patch.decode(errors="replace").splitlines())
    else:
        sys.stdout.buffer.write(patch)


def _print_file(run: StoredRun, format: str) -> None:
    with TemporaryDirectory() as folder:
        _save(run, format, path := Path(folder, "checked"), json=False)
        sys.stdout.buffer.write(path.read_bytes())


def _lines(run: StoredRun, format: str, json: bool) -> Iterable[str]:
    if format == "actions":
        return json_array(run.actions()) if json else map(wording.unbroken, run.actions())
    if format not in ROW_FORMATS:
        return (
            json_array(_training_lines(run, format), _plain)
            if json
            else map(_plain, _training_lines(run, format))
        )
    if format == "csv" and json:
        return json_array(checked_rows(run.journal, run.head))
    return CheckedFile(run.journal, run.head).lines(format)


def _training_lines(run: StoredRun, format: str) -> Iterator[training_data.Line]:
    """Yield the records of a training format, and then say which steps were left out."""
    if format == "plans":
        yield from (plans := training_data.plans(run))
        say("Exported 1 plan." if plans else "The run has no plan that a goal verified.")
        return
    found, written = training_data.TrainingSteps(run, only_verified=format == "verified"), 0
    for step in found:
        for line in training_data.FORMATS[format](step):
            written += 1
            yield line
    say(
        f"Exported {wording.count(written, 'record')} from {wording.count(run.step_count, 'step')}."
    )
    if run.is_refuted:
        say("The run stands at a failure, so only verified steps are exported.")
    elif run.step_count and not run.has_succeeded and format != "verified":
        say("The run has not succeeded, so steps that are only agreed may be wrong.")
    if found.in_doubt:
        why = "not verified" if format == "verified" else "doubtful"
        say(f"Left out as {why}: {wording.count(found.in_doubt, 'step')}.")
    if found.corrected:
        rows = wording.count(found.corrected, "row")
        say(f"Left out for want of a right reply to teach: {rows} that labels correct.")
    if found.without_prompt:
        say(
            f"Left out for want of a stored prompt: {wording.count(found.without_prompt, 'step')}. "
            "The setting keep_samples stores that of every light step. Memory, rules and the "
            "student have none."
        )


def _plain(line: training_data.Line) -> str:
    """Write JSON in which 1.0 keeps its point, or a reader would take its column for integers."""
    return dumps(line, ensure_ascii=False)


def report(run_id: str, output: str | None, db: str | None) -> None:
    try:
        from ..reports.page import page
    except ImportError:
        raise InputError(
            'A report needs the report extra. In tachava\'s folder, run: pip install ".[report]"'
        ) from None
    location = flags.location(db)
    given = f"{run_id}.html" if output is None else output
    path = destination(given, _REPORT, REPORT, location, run_id)
    with open_run(location, run_id) as (database, entry):
        domain = domain_from(entry.recipe)
        text = page(summary.stored(database, entry.id), details(database, entry, domain), domain)
    with writing(path, _REPORT, REPORT) as notes, replacing(path, "xb") as file:
        file.write(text.encode())
    say(*notes, f"Wrote the report of run {entry.id} to {path}")


def destination(given: str, what: str, purpose: str, location: Location, run_id: str) -> Path:
    """Check the path to write before the slow work begins. `what` names the file in errors."""
    with open_run(location, run_id) as (database, entry):
        sheet = database.journal(run_id).get("sheet")
    inputs = paths_of(layouts_of(sheet) if sheet else ())
    if not given.strip() or "\0" in given:
        raise InputError("--output needs the path of a file.")
    path = Path(os.path.realpath(given := os.path.expanduser(given)))
    # SQLite keeps further files beside the run's database.
    own = (f"{location}{suffix}" for suffix in ("", "-wal", "-shm", "-journal"))
    if str(path) in own or is_database(path):
        raise refusal(what, given, "that would overwrite a database")
    require_free(given, what, purpose, [*inputs, *entry.recipe["files"]])
    return path
