"""Run a pilot: a sample of a job, which stores nothing and has no effect outside."""

import copy
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from langchain_core.messages import SystemMessage
from langgraph.store.memory import InMemoryStore

from ...engine.domain.base import Domain
from ...files.table import Table
from ...jobs.rows.checked import decided
from ...jobs.rows.domain import Rows
from ...jobs.rows.labels.overrides import ENOUGH_LABELS
from ...jobs.rows.table.sampling import Sample, has_label
from ...jobs.tools.domain import Tools
from ...models.role_models import EndpointsByRole, ModelChoice, RoleModels, has_expert
from ...state.settings import Settings
from ...storage.journal import Journal
from ...storage.records import StepRecord
from ..solver import create_solver

SAMPLE = 20


@dataclass(frozen=True)
class PilotRun:
    """A finished run on a sample of the job."""

    whole: Domain[Any]
    domain: Domain[Any]  # cut down to the sample
    labelled: int  # the rows of the whole job that have a label
    settings: Settings
    endpoints: EndpointsByRole
    journal: Journal
    state: Mapping[str, Any]
    records: list[StepRecord]
    seconds: float


def run_pilot(
    domain: Domain[Any],
    given: Mapping[str, Any],
    model: ModelChoice | None,
    settings: Settings,
    sample: int = SAMPLE,
    *,
    system_prompt: str | SystemMessage | None = None,
    show: Callable[[dict[str, Any]], None] = lambda _: None,
) -> PilotRun:
    """Run `sample` rows of a job, or the steps that are `given`. `show` gets each event.

    Independent rows go one call at a time, so that the calls can be timed.
    """
    whole, endpoints = domain, RoleModels(model).endpoints(settings)
    labelled = _labelled_rows(whole)
    # Where labels will choose the expert's rows, the models' errors tell how many.
    is_gated = labelled >= max(ENOUGH_LABELS, sample) and has_expert(endpoints, settings.strategy)
    seed = (settings.seed or 0) if has_independent_rows(whole) else None
    domain, store, state = _rehearsal(whole, Sample(sample, seed, is_gated)), InMemoryStore(), {}
    own = settings.model_copy(update={"concurrency": 1} if has_independent_rows(domain) else {})
    solver = create_solver(
        model, system_prompt=system_prompt, domain=domain, settings=own, store=store
    )
    began, keys = time.monotonic(), ["run_id", "head", "usage", "status", "reason", "memory"]
    chunks: Any = solver.stream(given, stream_mode=["custom", "values"], output_keys=keys)
    for mode, chunk in chunks:
        if mode == "values":
            state |= chunk
        elif chunk["event"] == "begin":
            began = time.monotonic()  # reading the file is not part of any row's time
        else:
            show(chunk)
    seconds, journal = time.monotonic() - began, Journal(store, state["run_id"])
    records = list(decided(journal, state["head"], labelled=False))
    return PilotRun(whole, domain, labelled, settings, endpoints, journal, state, records, seconds)


def has_independent_rows(domain: Domain[Any]) -> bool:
    """Whether a job has rows that are decided side by side."""
    return isinstance(domain, Rows) and domain.dataset.is_independent


def _labelled_rows(domain: Domain[Any]) -> int:
    """The rows whose labels teach the label model."""
    if not (isinstance(domain, Rows) and domain.dataset.stands_alone):
        return 0
    dataset, table = domain.dataset, Table(domain.dataset.source)
    rows = islice(table.rows(), dataset.limit) if dataset.label_columns else ()
    return sum(has_label(row, table.layout, dataset.outputs, dataset.label_columns) for row in rows)


def _rehearsal(whole: Domain[Any], sample: Sample) -> Domain[Any]:
    """A copy of the job that changes nothing, and goes on past an unresolved row."""
    domain = copy.copy(whole)
    domain.goal = None  # going back over the steps is no part of a sound run's cost
    if isinstance(domain, Tools):
        domain.dry_run = True
    if isinstance(domain, Rows):
        # Rows from elsewhere would all be put to the models, so the forecast only counts them.
        domain.dataset = replace(
            domain.dataset, sets_aside=True, save_as=None, sample=sample, labels_from=(), results={}
        )
        domain.stages = [replace(s, domain=_stage_rehearsal(s.domain)) for s in domain.stages]
        if domain.tools is not None:
            domain.tools = copy.copy(domain.tools)
            domain.tools.dry_run = True
    return domain


def _stage_rehearsal(whole: Rows) -> Rows:
    domain = copy.copy(whole)
    domain.goal, domain.dataset = None, replace(whole.dataset, sets_aside=True)
    return domain
