"""Scales what a pilot measured up to the decisions that the whole job leaves to the models."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from langgraph.store.base import BaseStore

from ...engine.domain.base import Domain
from ...engine.loop.role_sampling import turns_heard
from ...engine.rules.advice import Outlook
from ...jobs.rows.advice import by_function, by_student
from ...jobs.rows.deciding import batch_assignment
from ...jobs.rows.deciding.batch_assignment import FIRST_SIZE
from ...jobs.rows.deciding.cache import DecisionCache, key_of
from ...jobs.rows.deciding.decider import AUDIT_EVERY
from ...jobs.rows.domain import Rows
from ...jobs.rows.table.dataset import RowSet
from ...jobs.rows.table.stored_rows import StoredRows
from ...jobs.steps.domain import Instructions
from ...jobs.steps.wordings import by_wordings
from ...models import role_models
from ...models.prices import Price, Tokens
from ...state.errors import InputError
from ...state.escalation import LEARNED, LEAST_UNCHECKED_MARGIN, RANGE, ErrorRate, margin_for
from ...state.profile import common
from ...state.settings import Settings
from ...state.tally import expected_samples
from ...storage.journal import Journal
from ...storage.records import StepRecord
from .pilot import PilotRun, has_independent_rows

CHARACTERS_A_TOKEN = 4

_UNASKED = {"calls": 0, "cost_usd": 0.0, "input_tokens": 0, "output_tokens": 0}


@dataclass(frozen=True)
class JobEstimate:
    """What the whole job is expected to take. `--json` prints these fields."""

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


@dataclass(frozen=True)
class Batching:
    """How rows share calls."""

    most: int
    tokens: float | None  # that a row adds to a prompt; unknown where it brings examples
    price: Price | None


class ScaledSpend(NamedTuple):
    """The calls, money and time of a job of some size."""

    calls: float
    expert_calls: float  # among them
    cost_usd: float | None
    seconds: float  # at the pilot's pace


class PilotRates:
    """The rates that a pilot measured, from which `spend` scales up."""

    def __init__(
        self,
        records: Iterable[StepRecord],
        usage: Mapping[str, Any],
        seconds: float,
        settings: Settings,
        steps: int,
        panel: int = 0,
        sharing: Batching | None = None,
    ) -> None:
        """`steps` are those of the whole job, and `panel` counts its members."""
        self._done = [record for record in records if record.decided_by not in LEARNED]
        self._usage, self._seconds, self._sharing = usage, seconds, sharing
        votes = [record.workers_votes or {"": 1} for record in self._done]
        self._samples = sum(sum(vote.values()) for vote in votes)
        against = self._samples - sum(max(vote.values()) for vote in votes)
        rate = ErrorRate(against, self._samples)
        self.disagreement = against / self._samples
        self.k = None if panel else margin_for(settings, rate, steps)
        own = margin_for(settings, rate, len(self._done))
        self._own_voters = panel or settings.margin or max(own, LEAST_UNCHECKED_MARGIN)
        self.reviews: int = self._spent("review")["calls"]

    def spend(self, decisions: int, reviews: float, audits: float) -> ScaledSpend:
        """The spend of a job in which the models make so many decisions.

        `reviews` are its advocates' calls, and `audits` the rows that it draws for the expert.
        Refusals and debates are taken to recur as they did.
        """
        done, usage, growth = self._done, self._usage, decisions / len(self._done)
        expert, review = usage["by_role"].get("expert", _UNASKED), self._spent("review")
        audited = sum(record.audit is not None for record in done)
        unanimous = sum(r.audit is not None or (r.decided_by == "vote" and r.agreed) for r in done)
        expert_calls = (expert["calls"] - audited) * growth + audits * unanimous / len(done)
        measured = usage["calls"] - expert["calls"] - review["calls"]
        if self.k is None:
            samples = self._samples * growth
        else:
            samples = decisions * expected_samples(1 - min(0.4, self.disagreement), self.k)
        own = self._calls(len(done), self._samples, self._own_voters)
        calls = self._calls(decisions, samples, self.k or self._own_voters)
        calls += max(0, measured - own) * growth
        cost, more = usage["cost_usd"], samples / self._samples
        if cost is not None:
            cost -= expert["cost_usd"] + review["cost_usd"]
            cost *= self._dearer(calls / max(1, measured), more)
            cost += expert["cost_usd"] * expert_calls / max(1, expert["calls"])
            cost += review["cost_usd"] * reviews / max(1, review["calls"])
        return ScaledSpend(calls + expert_calls + reviews, expert_calls, cost, self._seconds * more)

    def _spent(self, occasion: str) -> Mapping[str, Any]:
        return self._usage["by_tier"].get(occasion, _UNASKED)

    def _calls(self, rows: int, samples: float, voters: int) -> float:
        """A vote's first samples share calls, and any more are asked for alone."""
        if self._sharing is None:
            return samples
        shared = batch_assignment.calls_for_job(rows, self._sharing.most, voters)
        return shared + max(0, samples - rows * voters)

    def _dearer(self, more_calls: float, more_samples: float) -> float:
        """The fixed part of a prompt is paid for each call, and the rest for each sample."""
        sharing, vote = self._sharing, self._spent("vote")
        if sharing is None:
            return more_calls
        if sharing.tokens is None or sharing.price is None:
            return more_samples
        read, written = vote["input_tokens"], vote["output_tokens"]
        rows = min(read, math.ceil(self._samples * sharing.tokens))
        fixed = sharing.price.cost(Tokens(read - rows, 0, min(read - rows, vote["cached_tokens"])))
        rest = sharing.price.cost(Tokens(rows, written))
        return (fixed * more_calls + rest * more_samples) / (fixed + rest) if rest else more_calls


def forecast(
    trial: PilotRun, store: BaseStore | None = None, all_steps: Sequence[str] = (), checked: int = 0
) -> JobEstimate:
    """Scale a pilot up to the whole job. Raises `InputError` if the pilot tells nothing.

    `store` holds the earlier runs whose decisions the job would reuse. A list has `all_steps`, of
    which a check can confirm a rule on the first `checked`.
    """
    if not trial.records:
        raise InputError(f"The pilot did no step. {trial.state['reason']}")
    if not trial.state["usage"]["calls"]:
        raise InputError("No row of the pilot came to a model. Try a larger sample.")
    domain, settings, endpoints = trial.domain, trial.settings, trial.endpoints
    strategy, steps = settings.strategy, len(all_steps)
    if isinstance(domain, Rows):
        total = StoredRows(trial.journal).contents["total"]
        steps = min(total, trial.limit or total)
    if isinstance(domain, Rows) and domain.stages:
        return _scaled(trial, settings, steps)
    sharing, slots, repeated, remembered = None, 1, 0, 0
    if isinstance(domain, Rows) and has_independent_rows(domain):
        domain.dataset.open(StoredRows(trial.journal))
        sharing = _sharing(domain.dataset, settings, endpoints, trial)
        slots = 1 if all(model.serial for model in endpoints["worker"]) else settings.concurrency
        if strategy == "tac":
            repeated, remembered = _known(domain.dataset, trial, store, steps)
    panel = len(role_models.panel_of(endpoints)) * role_models.has_panel(endpoints, strategy)
    usage = trial.state["usage"]
    pilot = PilotRates(trial.records, usage, trial.seconds, settings, steps, panel, sharing)
    has_audits = (
        role_models.has_expert(endpoints, strategy)
        and isinstance(domain, Rows)
        and not domain.tools
    )

    def spend(left: Outlook) -> ScaledSpend:
        turns = math.ceil(left.decisions / RANGE)
        advocates = pilot.reviews / math.ceil(len(trial.records) / RANGE)
        if settings.checks == "auto":
            turns = turns_heard(turns)
            advocates = min(advocates, 1) if sharing and steps > RANGE else advocates
        audits = left.decisions // AUDIT_EVERY * has_audits
        found = pilot.spend(left.decisions, turns * advocates, audits)
        more = 1 + left.calls / max(1, found.calls)
        cost = found.cost_usd and round(found.cost_usd * more, 6)
        return ScaledSpend(
            round(found.calls * more), round(found.expert_calls), cost, found.seconds * more
        )

    left = steps - repeated - remembered
    expected, *others = _outlooks(domain, settings, all_steps, left, checked).items()
    found, otherwise = spend(expected[1]), {name: spend(left) for name, left in others}
    seconds = found.seconds / max(1, min(slots, found.calls))
    return JobEstimate(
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


def _scaled(trial: PilotRun, settings: Settings, steps: int) -> JobEstimate:
    """The pilot's spend for each row. A job in stages is told nothing of what learning saves."""
    usage, times = trial.state["usage"], steps / len(trial.records)
    calls = round(usage["calls"] * times)
    return JobEstimate(
        sampled=len(trial.records),
        steps=steps,
        unresolved=sum(record.problem is not None for record in trial.records),
        disagreement=round(
            PilotRates(trial.records, usage, 0, settings, steps, 0, None).disagreement, 4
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


def _outlooks(
    domain: Domain[Any], settings: Settings, all_steps: Sequence[str], decisions: int, checked: int
) -> dict[str, Outlook]:
    """The decisions that are left to the models for each way that learning may go.

    The likeliest comes first: rules for wordings mostly hold, and most rows take judgement.
    """
    found: dict[str, Outlook | None] = {"no_rules": Outlook(decisions)}
    if settings.strategy == "tac" and isinstance(domain, Rows):
        if domain.dataset.stands_alone:
            found["rule"] = by_function(decisions, domain.dataset, settings)
            found["student"] = by_student(decisions, domain.dataset, settings)
    elif settings.strategy == "tac" and isinstance(domain, Instructions):
        allowed = decisions if settings.max_disagreement else checked * (settings.max_repairs != 0)
        if left := by_wordings(all_steps[:allowed], settings):
            rest = decisions - allowed
            found = {"with_rules": left._replace(decisions=left.decisions + rest), **found}
        if allowed < decisions:
            found["rules"] = by_wordings(all_steps, settings)
    return {name: left for name, left in found.items() if left}


def _sharing(
    dataset: RowSet, settings: Settings, endpoints: role_models.EndpointsByRole, trial: PilotRun
) -> Batching | None:
    if settings.strategy not in ("tac", "vote"):
        return None
    profile = common(model.profile(settings) for model in endpoints["worker"])
    if profile.one_row_per_call:
        return None
    room = batch_assignment.room_of(profile, dataset) * CHARACTERS_A_TOKEN
    length = sum(len(dataset.text(index)) for index in range(dataset.count)) / dataset.count
    most = min(
        batch_assignment.rows_within(dataset.value_schemas or {}, settings), int(room / length)
    )
    size = trial.state["memory"].get("sharing", [most])[0]
    most = size if size < min(most, FIRST_SIZE) else most  # the pilot's audits spoke against more
    tokens = None if dataset.label_columns else length / CHARACTERS_A_TOKEN
    return Batching(most, tokens, endpoints["worker"][0].price) if most > 1 else None


def _known(
    dataset: RowSet, trial: PilotRun, store: BaseStore | None, steps: int
) -> tuple[int, int]:
    """The rows that repeat an earlier one, and the others that an earlier run has decided.

    A job's labels are part of its key, and a pilot has only some, so it then finds none.
    """
    job = DecisionCache(trial.journal, trial.state["run_id"]).jobs[-1]
    keys = {key_of(job, text) for text in islice(dataset.identities_in_file(), steps)}
    are_named = all(model.is_named for models in trial.endpoints.values() for model in models)
    if store is None or not (trial.settings.reuse and are_named):
        return steps - len(keys), 0
    cache, left = DecisionCache(Journal(store, trial.state["run_id"]), ""), iter(keys)
    chunks = iter(lambda: [*islice(left, 500)], [])
    return steps - len(keys), sum(len(cache.get(chunk, everywhere=True)) for chunk in chunks)
