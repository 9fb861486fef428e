"""What a pilot on a few steps says of the whole job."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ..journal.records import StepRecord
from ..state.settings import Settings
from ..state.tally import expected_samples
from ..state.tiers import ErrorRate, margin_for
from .stored import workers_votes

_UNASKED = {"calls": 0, "cost_usd": 0.0}


@dataclass(frozen=True)
class PilotEstimate:
    sampled: int
    steps: int
    unresolved: int
    disagreement: float  # the share of samples that went against their step's winner
    k: int | None  # a panel has none
    calls: int
    expert_calls: int  # among them
    cost_usd: float | None
    hours: float


def forecast(
    records: Iterable[StepRecord],
    usage: Mapping[str, Any],
    seconds: float,
    steps: int,
    settings: Settings,
    lanes: int,
    *,
    has_panel: bool = False,
    audits: int = 0,
) -> PilotEstimate:
    """`seconds` is for steps taken one by one, and the job will take `lanes` at a time.

    `audits` are the rows that the job will draw for the expert, of which a short pilot has none.
    """
    done = list(records)
    votes = [workers_votes(record) or {"": 1} for record in done]
    samples = sum(sum(vote.values()) for vote in votes)
    against = samples - sum(max(vote.values()) for vote in votes)
    growth, expert = steps / len(done), usage["by_role"].get("expert", _UNASKED)
    audited = sum(record.audit is not None for record in done)
    unanimous = sum(r.audit is not None or (r.tier == "vote" and r.agreed) for r in done)
    expert_calls = (expert["calls"] - audited) * growth + audits * unanimous / len(done)
    measured = usage["calls"] - expert["calls"]
    if has_panel:
        k, rest = None, measured * growth
    else:
        # Votes grow with k. Refusals, debates and reviews are taken to recur as they did.
        k = margin_for(settings, ErrorRate(against, samples), steps)
        voting = steps * expected_samples(1 - min(0.4, against / samples), k)
        rest = voting + max(0, measured - samples) * growth
    calls, cost = rest + expert_calls, usage["cost_usd"]
    if cost is not None:
        cost = (cost - expert["cost_usd"]) * rest / max(1, measured)
        cost = round(cost + expert["cost_usd"] * expert_calls / max(1, expert["calls"]), 6)
    duration = seconds / len(done) * steps / min(lanes, steps)
    return PilotEstimate(
        sampled=len(done),
        steps=steps,
        unresolved=sum(record.problem is not None for record in done),
        disagreement=round(against / samples, 4),
        k=k,
        calls=round(calls),
        expert_calls=round(expert_calls),
        cost_usd=cost,
        hours=round(max(duration, 60 * calls / settings.rpm if settings.rpm else 0) / 3600, 4),
    )
