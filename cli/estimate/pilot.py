"""Run a pilot: a sample of a job, which stores nothing and has no effect outside."""

import time
from dataclasses import asdict
from json import dumps
from typing import Any

from langgraph.store.memory import InMemoryStore

from ...engine.rules.advice import SUGGESTED_LIMIT
from ...files.table import Table
from ...graphs.solver import create_solver
from ...jobs.rows.checked import decided
from ...jobs.rows.domain import Rows
from ...jobs.tools.domain import Tools
from ...models import role_models
from ...storage.journal import Journal
from .. import flags, jobs, wording
from ..process import EXIT_CODES, exiting_on_interrupt
from ..progress import displaying
from ..terminal import put, say
from .forecast import JobEstimate, PilotRun, checked_steps, forecast, has_independent_rows

SAMPLE = 20


def run(
    file: str, sample: int | None, models: flags.Models, given: dict[str, Any], json: bool
) -> int:
    sample = SAMPLE if sample is None else sample
    job = jobs.read_job(None, [file], given, sample, flag="--sample")
    built: Any = flags.build(models, job.settings)
    steps = _cut_down(job, sample)
    say(f"Running a pilot on {wording.models(models)}")
    trial = _run_sample(job, built)
    if len(trial.records) < min(sample, steps):
        done = wording.count(len(trial.records), "step")
        say(f"The pilot stopped after {done}. {trial.state['reason']}")
    if not trial.records:
        return EXIT_CODES["failed"]
    if not trial.state["usage"]["calls"]:
        say("No row of the pilot came to a model, so it tells nothing. Try a larger --sample.")
        return EXIT_CODES["failed"]
    endpoints, usage = (role_models.RoleModels(built).endpoints(job.settings), trial.state["usage"])
    # The pilot's own job has lost its goal, and the checks of its later steps.
    checked = checked_steps(jobs.read_job(None, [file], given)) if job.all_steps else 0
    found = forecast(job, endpoints, trial, steps, checked)
    has_expert = role_models.has_expert(endpoints, job.settings.strategy)
    say(f"The pilot took {wording.usage(usage)}.")
    say("Disagreement is not the error rate: it misses every answer on which all are wrong.")
    if isinstance(job.domain, Rows) and job.domain.stages:
        say("With stages the pilot's spend is only scaled up. A long job takes less for each row.")
    if has_expert and "expert" not in usage["by_role"]:
        say("The pilot never asked the expert, so the cost leaves it out. Try a larger --sample.")
    put([dumps(asdict(found))] if json else _lines(found, job, has_expert))
    return 0


def _cut_down(job: jobs.CheckedJob, sample: int) -> int:
    """Make the job a rehearsal on its sample. Returns the steps of the whole."""
    domain, steps = job.domain, len(job.all_steps)
    if isinstance(domain, Rows):
        steps, domain.dataset.sets_aside = sum(1 for _ in Table(domain.dataset.source).rows()), True
        for stage in domain.stages:
            stage.dataset.sets_aside, stage.domain.goal = True, None
        if has_independent_rows(domain):
            domain.dataset.stride = max(1, steps // sample)
    tools = domain.tools if isinstance(domain, Rows) else domain
    if isinstance(tools, Tools):
        tools.dry_run = True
    domain.goal = None  # going back over the steps is no part of a sound run's cost
    return steps


def _run_sample(job: jobs.CheckedJob, models: Any) -> PilotRun:
    """Run the job. Independent rows go one call at a time, so that the calls can be timed."""
    settings = job.settings.model_copy(
        update={"concurrency": 1} if has_independent_rows(job.domain) else {}
    )
    store, state = InMemoryStore(), {}
    solver = create_solver(models, domain=job.domain, settings=settings, store=store)
    began = time.monotonic()
    with exiting_on_interrupt("Interrupted."), displaying() as display:
        keys = ["run_id", "head", "usage", "status", "reason", "memory"]
        chunks: Any = solver.stream(job.given, stream_mode=["custom", "values"], output_keys=keys)
        for mode, chunk in chunks:
            if mode == "values":
                state |= chunk
            elif chunk["event"] == "begin":
                began = time.monotonic()  # reading the file is not part of any row's time
            else:
                display.show(chunk)
    seconds, journal = time.monotonic() - began, Journal(store, state["run_id"])
    return PilotRun(journal, state, list(decided(journal, state["head"], labelled=False)), seconds)


def _lines(found: JobEstimate, job: jobs.CheckedJob, has_expert: bool) -> list[str]:
    voters = "samples" if found.k else "votes"
    lines = [
        f"pilot         {found.sampled:,} of {found.steps:,}, {found.unresolved:,} unresolved",
        f"disagreement  {found.disagreement:.1%} of {voters}",
        *[f"k             {found.k}"] * bool(found.k),
    ]
    if found.repeated or found.remembered:
        lines.append(
            f"memory        {found.repeated:,} repeat another row, "
            f"and {found.remembered:,} are known from earlier runs"
        )
    shared = f", with up to {found.rows_per_call} rows to a call" * (found.rows_per_call > 1)
    lines += [
        f"calls         {found.calls:,} ({found.calls / found.steps:.2g} each){shared}",
        *[f"expert        {found.expert_calls:,} of those calls"] * has_expert,
        f"cost          {wording.cost(found.cost_usd)}",
        f"hours         {found.hours:,.2f}",
    ]
    limit = f"--max-disagreement {job.settings.max_disagreement or SUGGESTED_LIMIT}"
    return lines + [
        f"or            {other['calls']:,} calls, {wording.cost(other['cost_usd'])}, "
        + _IF[name].format(limit)
        for name, other in found.otherwise.items()
    ]


_IF = {
    "no_rules": "if the workers cannot write rules for its wordings",
    "rules": "by rules, with a goal that fixes every variable or with {}",
    "rule": "at the least, with {}, if code can work each row out",
    "student": "at the least, with {}, if the student takes all that it may",
}
