"""`tachava improve`: search for a better wording of a task over rows, and write it to a file.

The new wording is kept only if it does better on rows that the search never saw.
"""

import os
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from langgraph.runtime import Runtime

from ...engine.domain.base import RunContext
from ...engine.runtime.replay import Replaying
from ...engine.runtime.run import Run
from ...engine.runtime.session import Session
from ...engine.runtime.setup import GraphSetup, Job
from ...files.export import replacing
from ...files.overwriting import require_free, writing
from ...files.source import source_of
from ...jobs.rows.improve.search import LEAST_CALLS, BestWording, WordingSearch, dataset_of
from ...jobs.rows.improve.wording import Wording
from ...jobs.rows.table import intake
from ...jobs.taskfile import rewording
from ...jobs.taskfile.build import domain_of, read_files
from ...jobs.taskfile.reader import TaskFile
from ...models.role_models import RoleModels
from ...state.errors import InputError, PauseRun
from ...state.values import to_json
from .. import flags, wording
from ..process import EXIT_CODES, exiting_on_interrupt
from ..terminal import put, say

CALLS = 600
_WHAT = "The new task"
_GO_ON = "Run the same command to go on. The replies so far are kept."


def improve(path: str, output: str, models: flags.Models, given: dict[str, Any], json: bool) -> int:
    file = read_files([path])
    _require_fit(file, path, output)
    rewording.text_of(path, file, file, output)
    own = {"seed": file.settings.seed or 0, "max_calls": CALLS, **given}
    if own["max_calls"] < LEAST_CALLS:
        raise InputError(f"--max-calls must be at least {LEAST_CALLS}, or no gain could be shown.")
    settings, replies = file.settings.model_copy(update=own), Path(f"{output}.replies")
    folder = os.path.dirname(os.path.abspath(path))
    domain = domain_of(file, folder)
    setup = GraphSetup(RoleModels(flags.build(models, settings)), Job(lambda _: domain, settings))
    session = Session(setup, saved=False)
    run = session.run(session.header(file.task or "", Runtime()), Runtime())
    intake.read_files(dataset_of(run), run.header["task"])
    run = replace(run, sampler=(sampler := Replaying(run.sampler, replies)))
    try:
        with exiting_on_interrupt(f"Interrupted. {_GO_ON}"):
            search = WordingSearch(
                _rewording(run, file, folder), rewording.described(file), own["max_calls"], say
            )
            found = search.find()
    except PauseRun as pause:
        say(f"{pause}\n{_GO_ON}")
        return EXIT_CODES["paused"]
    finally:
        if not replies.stat().st_size:
            replies.unlink()
    is_gain = bool(found.comparison and found.comparison.is_gain)
    new = rewording.reworded(file, found.wording) if is_gain else file
    text, target = rewording.text_of(path, file, new, output), os.path.realpath(output)
    with writing(output, _WHAT, None), replacing(target, "x", encoding="utf-8") as written:
        written.write(text)
    replies.unlink(missing_ok=True)
    usage = sampler.meter.usage()
    say(f"The search took {wording.usage(usage)}.")
    test = found.comparison and {**asdict(found.comparison), "p_value": found.comparison.p_value}
    outcome = {"improved": is_gain, "file": output, "held_out": test, "usage": usage}
    put([to_json(outcome)] if json else _lines(found, output))
    return 0


def _require_fit(file: TaskFile, path: str, output: str) -> None:
    rows = file.rows or {}
    if not (rows and file.task) or "stages" in rows or file.tools or file.state:
        raise InputError(
            f"{path}: improve scores rows one by one. It needs a task with for_each, and with no "
            "stages, state or tools."
        )
    if not (rows.get("labels") or file.invariants):
        raise InputError(f"{path}: nothing tells a right row. Give the task labels or invariants.")
    if not output.lower().endswith((".yaml", ".yml", ".json")):
        raise InputError(f"{output}: end the new task's name with .yaml or .json.")
    tables = (rows["for_each"], *rows.get("data", {}).values())
    inputs = [path, *(source_of(own, "A table", os.path.dirname(path)).file for own in tables)]
    require_free(output, _WHAT, None, inputs)
    # A search that was stopped left its replies, each as a JSON array after a line break.
    replies = Path(f"{output}.replies")
    if not (replies.is_file() and replies.read_bytes().startswith(b'\n["')):
        require_free(str(replies), "The search's replies", None, inputs)


def _rewording(run: Run, file: TaskFile, folder: str) -> Callable[[Wording], Run]:
    def run_with(worded: Wording) -> Run:
        new = rewording.reworded(file, worded)
        domain = domain_of(new, folder)._open(RunContext(run.header["id"], run.journal, run.stop))
        settings = run.settings.model_copy(update={"prompts": new.settings.prompts})
        header = run.header.copy()
        header["task"] = new.task or ""
        return replace(run, header=header, domain=domain, settings=settings)

    return run_with


def _lines(found: BestWording, output: str) -> list[str]:
    kept = f"{output} holds the task as it was."
    if (test := found.comparison) is None:
        return [f"No gain: no new wording did better on the search's own rows. {kept}"]
    counts = (
        f"Of {test.rows} rows that the search never saw, the task got {test.before} right, and the "
        f"new wording {test.after}. It fixed {test.fixed} and broke {test.broken} "
        f"(p = {test.p_value:.2g})."
    )
    if test.is_gain:
        return [counts, f"That is a gain. The new task is {output}."]
    more = " More rows and calls could show a small one." * (test.after > test.before)
    return [counts, f"No gain is shown.{more} {kept}"]
