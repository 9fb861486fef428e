"""What a pilot on a few steps says of the whole job."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...jobs.rows import batch_assignment
from ...models.prices import Price, Tokens
from ...state.settings import Settings
from ...state.tally import expected_samples
from ...state.tiers import LEARNED, LEAST_UNCHECKED_MARGIN, ErrorRate, margin_for
from ...storage.records import StepRecord
from ..reports.stored import workers_votes

_UNASKED = {"calls": 0, "cost_usd": 0.0, "input_tokens": 0, "output_tokens": 0}


@dataclass(frozen=True)
class Sharing:
    """How rows share calls."""

    most: int
    tokens: float | None  # that a row adds to a prompt; unknown where it brings examples
    price: Price | None


class Spend(NamedTuple):
    calls: float
    expert_calls: float  # among them
    cost_usd: float | None
    seconds: float  # at the pilot's pace


class Pilot:
    def __init__(
        self,
        records: Iterable[StepRecord],
        usage: Mapping[str, Any],
        seconds: float,
        settings: Settings,
        steps: int,
        panel: int = 0,
        sharing: Sharing | None = None,
    ) -> None:
        """`steps` are those of the whole job, and `panel` counts its members."""
        self._done = [record for record in records if record.decided_by not in LEARNED]
        self._usage, self._seconds, self._sharing = usage, seconds, sharing
        votes = [workers_votes(record) or {"": 1} for record in self._done]
        self._samples = sum(sum(vote.values()) for vote in votes)
        against = self._samples - sum(max(vote.values()) for vote in votes)
        rate = ErrorRate(against, self._samples)
        self.disagreement = against / self._samples
        self.k = None if panel else margin_for(settings, rate, steps)
        own = margin_for(settings, rate, len(self._done))
        self._own_voters = panel or settings.margin or max(own, LEAST_UNCHECKED_MARGIN)
        self.reviews: int = self._spent("review")["calls"]

    def spend(self, decisions: int, reviews: float, audits: float) -> Spend:
        """Of a job in which the models make so many decisions.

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
        return Spend(calls + expert_calls + reviews, expert_calls, cost, self._seconds * more)

    def _spent(self, tier: str) -> Mapping[str, Any]:
        return self._usage["by_tier"].get(tier, _UNASKED)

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
