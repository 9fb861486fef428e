"""`estimate -f FILE --sample N`: a pilot that stores nothing and changes nothing outside."""

import json as json_text
import time
from dataclasses import asdict
from typing import Any

from langgraph.store.memory import InMemoryStore

from ..analysis.pilot import forecast
from ..domains.rows.domain import Rows
from ..domains.tools.domain import Tools
from ..files.table import Table
from ..graphs.solver import create_solver
from ..journal.checked import decided
from ..journal.journal import Journal
from ..loop.prefetch import CALLS_A_ROW
from ..models import roster
from ..workflows.rows import AUDIT_EVERY
from . import flags, solve, wording
from .process import EXIT_CODES, exiting_on_interrupt
from .progress import displaying
from .terminal import put, say

SAMPLE = 20


def run(
    file: str, sample: int | None, models: flags.Models, given: dict[str, Any], json: bool
) -> int:
    sample = SAMPLE if sample is None else sample
    job = solve.read_job(None, [file], given, sample, flag="--sample")
    domain, steps, lanes = job.domain, job.steps_in_all, 1
    built: Any = flags.build(models, job.settings)
    if isinstance(domain, Rows):
        book = domain.book
        steps = sum(1 for _ in Table(book.rows).rows())
        if book.independent and domain.tools is None:
            book.stride = max(1, steps // sample)
            is_serial = all(getattr(model, "serial", False) for model in built["worker"])
            lanes = 1 if is_serial else max(1, job.settings.concurrency // CALLS_A_ROW)
        book.independent, book.flags = False, True
    tools = domain.tools if isinstance(domain, Rows) else domain
    if isinstance(tools, Tools):
        tools.rehearses = True

    domain.goal = None  # going back over the steps is no part of a sound run's cost

    store, state = InMemoryStore(), {}
    solver = create_solver(built, domain=domain, settings=job.settings, store=store)
    began = time.monotonic()
    with exiting_on_interrupt("Interrupted."), displaying() as display:
        say(f"Running a pilot on {wording.models(models)}")
        keys = ["run_id", "head", "usage", "status", "reason"]
        chunks: Any = solver.stream(job.given, stream_mode=["custom", "values"], output_keys=keys)
        for mode, chunk in chunks:
            if mode == "values":
                state |= chunk
            elif chunk["event"] == "begin":
                began = time.monotonic()  # reading the file is not part of any row's time
            else:
                display.show(chunk)
    records = list(decided(Journal(store, state["run_id"]), state["head"], labelled=False))
    if len(records) < min(sample, steps):
        say(f"The pilot stopped after {wording.count(len(records), 'step')}. {state['reason']}")
    if not records:
        return EXIT_CODES["failed"]
    seconds, usage = time.monotonic() - began, state["usage"]
    cast, strategy = roster.Roster(built).cast(job.settings), job.settings.strategy
    has_panel, has_expert = roster.has_panel(cast, strategy), roster.has_expert(cast, strategy)
    is_audited = has_expert and isinstance(domain, Rows) and domain.tools is None
    audits = steps // AUDIT_EVERY if is_audited else 0
    found = forecast(
        records, usage, seconds, steps, job.settings, lanes, has_panel=has_panel, audits=audits
    )
    say(f"The pilot took {wording.usage(usage)}.")
    say("Disagreement is not the error rate: it misses every answer on which all are wrong.")
    if has_expert and "expert" not in usage["by_role"]:
        say("The pilot never asked the expert, so the cost leaves it out. Try a larger --sample.")
    voters = "the panel's votes" if has_panel else "samples"
    lines = [
        f"pilot         {found.sampled:,} of {found.steps:,}, {found.unresolved:,} unresolved",
        f"disagreement  {found.disagreement:.1%} of {voters}",
        *[f"k             {found.k}"] * (not has_panel),
        f"calls         {found.calls:,} ({found.calls / steps:.1f} each)",
        *[f"expert        {found.expert_calls:,} of those calls"] * has_expert,
        f"cost          {wording.cost(found.cost_usd)}",
        f"hours         {found.hours:,.2f}",
    ]
    put([json_text.dumps(asdict(found))] if json else lines)
    return 0
