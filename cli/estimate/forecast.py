"""A pilot's measurements, applied to the decisions that the whole job leaves to the models."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from ...engine.domain.base import Domain
from ...engine.loop.role_sampling import turns_heard
from ...engine.rules.advice import Outlook
from ...jobs.rows import batch
from ...jobs.rows.advice import by_function, by_student
from ...jobs.rows.batch_assignment import FIRST_SIZE
from ...jobs.rows.cache import key_of
from ...jobs.rows.cache_store import DecisionCache
from ...jobs.rows.dataset import RowSet
from ...jobs.rows.domain import Rows
from ...jobs.rows.workflow import AUDIT_EVERY
from ...jobs.steps.domain import Instructions
from ...jobs.steps.wordings import by_wordings
from ...models import role_models
from ...models.stamp import is_named
from ...state.profile import common
from ...state.settings import Settings
from ...state.sheet import StoredRows
from ...state.tiers import RANGE
from ...storage.connect import open_database
from ...storage.journal import Journal
from ...storage.records import StepRecord
from .. import flags
from ..jobs import CheckedJob
from .spend import Pilot, Sharing, Spend

CHARACTERS_A_TOKEN = 4


class Trial(NamedTuple):
    journal: Journal
    state: Mapping[str, Any]
    records: list[StepRecord]
    seconds: float


@dataclass(frozen=True)
class Forecast:
    sampled: int
    steps: int
    unresolved: int
    disagreement: float  # the share of samples that went against their step's winner
    k: int | None  # a panel has none
    repeated: int
    remembered: int
    rows_per_call: int
    calls: int
    expert_calls: int  # among them
    cost_usd: float | None
    hours: float
    otherwise: dict[str, dict[str, Any]]  # the calls and the cost, if learning goes another way


def is_planned(domain: Domain[Any]) -> bool:
    """Whether it has rows that are decided side by side."""
    if not isinstance(domain, Rows) or domain.tools is not None:
        return False
    return domain.dataset.independent or domain.dataset.stands_alone


def forecast(
    job: CheckedJob, cast: role_models.Cast, trial: Trial, steps: int, checked: int
) -> Forecast:
    """`checked` is the number of a list's steps on which a check can confirm a rule."""
    domain, settings, strategy = job.domain, job.settings, job.settings.strategy
    if isinstance(domain, Rows) and domain.stages:
        return _scaled(trial, settings, steps)
    sharing, slots, repeated, remembered = None, 1, 0, 0
    if isinstance(domain, Rows) and is_planned(domain):
        domain.dataset.open(StoredRows(trial.journal))
        sharing = _sharing(domain.dataset, settings, cast, trial)
        slots = 1 if all(seat.serial for seat in cast["worker"]) else settings.concurrency
        if strategy == "tac":
            repeated, remembered = _known(domain.dataset, settings, cast, trial, steps)
    panel = len(role_models.panel_of(cast)) * role_models.has_panel(cast, strategy)
    usage = trial.state["usage"]
    pilot = Pilot(trial.records, usage, trial.seconds, settings, steps, panel, sharing)
    has_audits = (
        role_models.has_expert(cast, strategy) and isinstance(domain, Rows) and not domain.tools
    )

    def spend(left: Outlook) -> Spend:
        turns = math.ceil(left.decisions / RANGE)
        seats = pilot.reviews / math.ceil(len(trial.records) / RANGE)
        if settings.checks == "auto":
            turns, seats = turns_heard(turns), min(seats, 1) if sharing and steps > RANGE else seats
        audits = left.decisions // AUDIT_EVERY * has_audits
        found = pilot.spend(left.decisions, turns * seats, audits)
        more = 1 + left.calls / max(1, found.calls)
        cost = found.cost_usd and round(found.cost_usd * more, 6)
        return Spend(
            round(found.calls * more), round(found.expert_calls), cost, found.seconds * more
        )

    expected, *others = _outlooks(job, steps - repeated - remembered, checked).items()
    found, otherwise = spend(expected[1]), {name: spend(left) for name, left in others}
    seconds = found.seconds / max(1, min(slots, found.calls))
    return Forecast(
        sampled=len(trial.records),
        steps=steps,
        unresolved=sum(record.problem is not None for record in trial.records),
        disagreement=round(pilot.disagreement, 4),
        k=pilot.k,
        repeated=repeated,
        remembered=remembered,
        rows_per_call=sharing.most if sharing else 1,
        calls=int(found.calls),
        expert_calls=int(found.expert_calls),
        cost_usd=found.cost_usd,
        hours=round(max(seconds, 60 * found.calls / (settings.rpm or math.inf)) / 3600, 4),
        otherwise={n: {"calls": s.calls, "cost_usd": s.cost_usd} for n, s in otherwise.items()},
    )


def _scaled(trial: Trial, settings: Settings, steps: int) -> Forecast:
    """The pilot's spend for each row. A job in stages is told nothing of what learning saves."""
    usage, times = trial.state["usage"], steps / len(trial.records)
    calls = round(usage["calls"] * times)
    return Forecast(
        sampled=len(trial.records),
        steps=steps,
        unresolved=sum(record.problem is not None for record in trial.records),
        disagreement=round(
            Pilot(trial.records, usage, 0, settings, steps, 0, None).disagreement, 4
        ),
        k=None,
        repeated=0,
        remembered=0,
        rows_per_call=1,
        calls=calls,
        expert_calls=round(usage["by_role"].get("expert", {}).get("calls", 0) * times),
        cost_usd=usage["cost_usd"] and round(usage["cost_usd"] * times, 6),
        hours=round(max(trial.seconds * times, 60 * calls / (settings.rpm or math.inf)) / 3600, 4),
        otherwise={},
    )


def _outlooks(job: CheckedJob, decisions: int, checked: int) -> dict[str, Outlook]:
    """The likeliest comes first. Rules for wordings mostly hold, and most rows take judgement."""
    domain, settings = job.domain, job.settings
    found: dict[str, Outlook | None] = {"no_rules": Outlook(decisions)}
    if settings.strategy == "tac" and isinstance(domain, Rows):
        if domain.dataset.stands_alone:
            found["rule"] = by_function(decisions, domain.dataset, settings)
            found["student"] = by_student(decisions, domain.dataset, settings)
    elif settings.strategy == "tac" and isinstance(domain, Instructions):
        allowed = decisions if settings.max_disagreement else checked * (settings.max_repairs != 0)
        if left := by_wordings(job.all_steps[:allowed], settings):
            rest = decisions - allowed
            found = {"with_rules": left._replace(decisions=left.decisions + rest), **found}
        if allowed < decisions:
            found["rules"] = by_wordings(job.all_steps, settings)
    return {name: left for name, left in found.items() if left}


def checked_steps(whole: CheckedJob) -> int:
    """How many of a list's first steps lie before a check that fixes every variable."""
    domain, steps = whole.domain, whole.given["steps"]
    names = domain._fields.names(domain.start())
    checks = [(n, step["check"]) for n, step in enumerate(steps, 1) if isinstance(step, dict)]
    pinned = ((n, domain.pins(own)) for n, own in [*checks, (len(steps), domain.goal)] if own)
    return max((n for n, own in pinned if "*" in own or own >= names), default=0)


def _sharing(
    dataset: RowSet, settings: Settings, cast: role_models.Cast, trial: Trial
) -> Sharing | None:
    if settings.strategy not in ("tac", "vote"):
        return None
    profile = common(seat.profile(settings) for seat in cast["worker"])
    if profile.one_row_per_call:
        return None
    room = batch.room_of(profile, writes_text=dataset.writes_text) * CHARACTERS_A_TOKEN
    length = sum(len(dataset.text(index)) for index in range(dataset.count)) / dataset.count
    most = min(batch.rows_within(dataset.value_schemas or {}, settings), int(room / length))
    size = trial.state["memory"].get("sharing", [most])[0]
    most = size if size < min(most, FIRST_SIZE) else most  # the pilot's audits spoke against more
    tokens = None if dataset.has_labels else length / CHARACTERS_A_TOKEN
    return Sharing(most, tokens, cast["worker"][0].price) if most > 1 else None


def _known(
    dataset: RowSet, settings: Settings, cast: role_models.Cast, trial: Trial, steps: int
) -> tuple[int, int]:
    """The rows that repeat an earlier one, and the others that an earlier run has decided.

    A job's labels are part of its key, and a pilot has only some, so it then finds none.
    """
    job = DecisionCache(trial.journal, trial.state["run_id"]).jobs[-1]
    keys = {key_of(job, text) for text in dataset.all_texts()}
    if not (settings.reuse and all(is_named(seat) for seats in cast.values() for seat in seats)):
        return steps - len(keys), 0
    with open_database(flags.location(None)) as database:
        shelf, left = DecisionCache(database.journal(trial.state["run_id"]), ""), iter(keys)
        chunks = iter(lambda: [*islice(left, 500)], [])
        return steps - len(keys), sum(len(shelf.get(chunk, everywhere=True)) for chunk in chunks)
