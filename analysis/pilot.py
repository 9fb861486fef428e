"""What a pilot on a few steps says of the whole job."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ..journal.records import StepRecord
from ..state.settings import Settings
from ..state.tally import expected_samples
from ..state.tiers import ErrorRate, margin_for


@dataclass(frozen=True)
class PilotEstimate:
    sampled: int
    steps: int
    unresolved: int
    disagreement: float  # the share of samples that went against their step's winner
    k: int
    calls: int
    cost_usd: float | None
    hours: float


def forecast(
    records: Iterable[StepRecord],
    usage: Mapping[str, Any],
    seconds: float,
    steps: int,
    settings: Settings,
    lanes: int,
) -> PilotEstimate:
    """`seconds` is for steps taken one by one, and the job will take `lanes` at a time."""
    done = list(records)
    votes = [record.votes or {"": 1} for record in done]
    samples = sum(sum(vote.values()) for vote in votes)
    against = samples - sum(max(vote.values()) for vote in votes)
    rate = ErrorRate(against, samples)
    k = margin_for(settings, rate, steps)
    # Votes grow with k. Refusals, debates and reviews are taken to recur as they did.
    others = max(0, usage["calls"] - samples) / len(done)
    calls = steps * (expected_samples(1 - min(0.4, against / samples), k) + others)
    scale = calls / max(1, usage["calls"])
    duration = seconds / len(done) * steps / min(lanes, steps)
    return PilotEstimate(
        sampled=len(done),
        steps=steps,
        unresolved=sum(record.problem is not None for record in done),
        disagreement=round(against / samples, 4),
        k=k,
        calls=round(calls),
        cost_usd=None if usage["cost_usd"] is None else round(usage["cost_usd"] * scale, 6),
        hours=round(max(duration, 60 * calls / settings.rpm if settings.rpm else 0) / 3600, 4),
    )
