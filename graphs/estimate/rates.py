"""The rates that a pilot measured, from which the spend of a larger job follows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...jobs.rows.deciding import batch_assignment
from ...jobs.rows.deciding.batch_assignment import FIRST_SIZE
from ...jobs.rows.deciding.decider import AUDIT_EVERY
from ...models import role_models
from ...models.prices import Tokens
from ...state.escalation import LEARNED, LEAST_UNCHECKED_MARGIN, REPETITIVE, ErrorRate, margin_for
from ...state.tally import expected_samples
from .labelled import LabelledWork
from .pilot import PilotRun

_UNASKED = {"calls": 0, "cost_usd": 0.0, "input_tokens": 0, "output_tokens": 0}
# The standard errors on each side of a 90% interval.
_Z = 1.645


@dataclass(frozen=True)
class Batching:
    """How rows share calls."""

    most: int
    tokens: float | None  # that a row adds to a prompt; unknown where it brings examples


class ScaledSpend(NamedTuple):
    """The calls, money and time of a job of some size."""

    calls: float
    expert_calls: float  # among them
    between: tuple[float, float]  # the calls, if the pilot drew too many or too few hard decisions
    cost_usd: float | None
    seconds: float  # at the pilot's pace


class _Work(NamedTuple):
    """What the workers do in a job."""

    samples: float
    calls: float  # that they would make if no vote were split
    more_calls: float  # for split votes, debates and unusable replies


class StepRates:
    """Scales up steps, whose margin follows from the pilot's disagreement and the job's length."""

    def __init__(self, trial: PilotRun, steps: int) -> None:
        """`steps` are those of the whole job."""
        self._trial, self._settings = trial, trial.settings
        self._done = [record for record in trial.records if record.decided_by not in LEARNED]
        self._usage = usage = trial.state["usage"]
        self._votes = [[*(record.workers_votes or {"": 1}).values()] for record in self._done]
        self._samples = sum(map(sum, self._votes))
        against = self._samples - sum(map(max, self._votes))
        self.disagreement = against / self._samples
        has_panel = role_models.has_panel(trial.endpoints, trial.settings.strategy)
        self._panel = len(role_models.panel_of(trial.endpoints)) * has_panel
        rate = ErrorRate(against, self._samples)
        self.k = None if has_panel else margin_for(trial.settings, rate, steps)
        self._expert, self._review = usage["by_role"].get("expert", _UNASKED), self._spent("review")
        self.reviews: int = self._review["calls"]
        self._measured = usage["calls"] - self._expert["calls"] - self.reviews
        self._split = sum(
            len(votes) > 1 or record.decided_by != "vote" or bool(record.problem)
            for votes, record in zip(self._votes, self._done, strict=True)
        )

    def spend(self, decisions: int, reviews: float) -> ScaledSpend:
        """The spend of a job with so many decisions of the models, and calls of its advocates."""
        work, expert_calls = self._work(decisions), self._expert_calls(decisions)
        calls, more = work.calls + work.more_calls, work.samples / self._samples
        cost, each = self._usage["cost_usd"], self._expert_price() if expert_calls else 0.0
        if cost is not None and each is not None:
            cost -= self._expert["cost_usd"] + self._review["cost_usd"]
            cost *= self._dearer(calls / max(1, self._measured), more)
            cost += each * expert_calls + self._review["cost_usd"] * reviews / max(1, self.reviews)
        else:
            cost = None
        total, seconds = calls + expert_calls + reviews, self._trial.seconds * more
        between = self._between(total, work.more_calls + expert_calls, decisions)
        return ScaledSpend(total, expert_calls, between, cost, seconds)

    def _between(self, total: float, for_hard: float, decisions: int) -> tuple[float, float]:
        """`for_hard` of the `total` calls rise and fall with the share of hard decisions."""
        share, unseen = self._hard_share(), max(0, decisions - len(self._done))
        each = for_hard / (share * decisions) if share and decisions else 1
        low, high = _interval(share, len(self._done))
        return total + (low - share) * each * unseen, total + (high - share) * each * unseen

    def _hard_share(self) -> float:
        return self._split / len(self._done)

    def _work(self, decisions: int) -> _Work:
        growth = decisions / len(self._done)
        samples, voters = self._samples * growth, self.k or self._panel
        if self.k is not None:
            samples = decisions * expected_samples(1 - min(0.4, self.disagreement), self.k)
        calls = samples + max(0, self._measured - self._samples) * growth
        least = min(calls, decisions * voters)
        return _Work(samples, least, calls - least)

    def _expert_calls(self, decisions: int) -> float:
        return self._expert["calls"] * decisions / len(self._done)

    def _expert_price(self) -> float | None:
        """The dollars for one call. An expert that was never asked is priced on a worker's call."""
        if self._expert["calls"]:
            return self._expert["cost_usd"] and self._expert["cost_usd"] / self._expert["calls"]
        price, vote = self._trial.endpoints["expert"][0].price, self._spent("vote")
        read, written = vote["input_tokens"] // max(1, vote["calls"]), vote["output_tokens"]
        return price.cost(Tokens(read, written // self._samples)) if price else None

    def _dearer(self, more_calls: float, more_samples: float) -> float:
        return more_calls

    def _spent(self, occasion: str) -> Mapping[str, Any]:
        return self._usage["by_tier"].get(occasion, _UNASKED)


class RowRates(StepRates):
    """Scales up rows, whose pilot has voted at the whole job's margin.

    Dissent gathers on a few hard rows, whose calls are limited, so no formula would tell what it
    costs. The calls beyond each vote's first samples are scaled up as they were measured.
    """

    def __init__(
        self, trial: PilotRun, steps: int, sharing: Batching | None, labelled: LabelledWork
    ) -> None:
        super().__init__(trial, steps)
        self._sharing, self._labelled = sharing, labelled
        unanimous = [r.margin for r in self._done if r.decided_by == "vote" and len(r.votes) == 1]
        # Rows that go one by one begin at a cautious margin, so the last one tells most.
        self._voters = self._panel or (unanimous[-1] if unanimous else max(map(max, self._votes)))
        self._later = self._voters
        if not (self._panel or self._split):
            rate = ErrorRate().seen(0, steps * self._voters)
            self._later = min(self._voters, margin_for(self._settings, rate, steps))
        self.k = None if self._panel else self._later

    def _work(self, decisions: int) -> _Work:
        rows, voters, later = len(self._done), self._voters, self._later
        first = [votes[0] if len(votes) == 1 and self.k else voters for votes in self._votes]
        own = self._first_calls(rows, voters) if self._sharing else sum(first)
        # The margin falls once a model is known to repeat itself.
        opening = batch_assignment.block_size(FIRST_SIZE) if self._sharing else REPETITIVE // voters
        opening = min(decisions, opening)
        calls = self._first_calls(decisions, later)
        calls += self._first_calls(opening, voters) - self._first_calls(opening, later)
        samples = decisions * later + opening * (voters - later)
        if decisions:
            # A row's own replies are kept for its turn, but that leaves its block no smaller.
            early = self._labelled.borrowed + self._labelled.own * bool(self._sharing)
            calls += self._first_calls(early, voters, FIRST_SIZE)
            samples += self._labelled.borrowed * voters
        samples += max(0, self._samples - sum(first)) * decisions / rows
        return _Work(samples, calls, max(0, self._measured - own) * decisions / rows)

    def _first_calls(self, rows: int, voters: int, most: float = math.inf) -> int:
        """The calls for the first samples of so many votes."""
        if self._sharing is None or not rows:
            return rows * voters
        size, shared = int(min(most, self._sharing.most)), voters
        if not (self._panel or self._settings.margin):  # a few rows leave room for few voters
            room = batch_assignment.calls_for(rows, min(size, FIRST_SIZE), LEAST_UNCHECKED_MARGIN)
            shared = min(voters, room)
        return batch_assignment.calls_for_job(rows, size, shared) + rows * (voters - shared)

    def _hard_share(self) -> float:
        return max(super()._hard_share(), self._labelled.expert_share or 0)

    def _expert_calls(self, decisions: int) -> float:
        if not role_models.has_expert(self._trial.endpoints, self._settings.strategy):
            return 0
        if (share := self._labelled.expert_share) is not None:
            return share * (decisions + self._labelled.borrowed * bool(decisions))
        rows, audited = len(self._done), sum(record.audit is not None for record in self._done)
        audits = decisions // AUDIT_EVERY * (1 - self._split / rows)
        return (self._expert["calls"] - audited) * decisions / rows + audits

    def _dearer(self, more_calls: float, more_samples: float) -> float:
        """The fixed part of a prompt is paid for each call, and the rest for each sample."""
        sharing, vote = self._sharing, self._spent("vote")
        price = self._trial.endpoints["worker"][0].price
        if sharing is None:
            return more_calls
        if sharing.tokens is None or price is None:
            return more_samples
        read, written = vote["input_tokens"], vote["output_tokens"]
        rows = min(read, math.ceil(self._samples * sharing.tokens))
        fixed = price.cost(Tokens(read - rows, 0, min(read - rows, vote["cached_tokens"])))
        rest = price.cost(Tokens(rows, written))
        return (fixed * more_calls + rest * more_samples) / (fixed + rest) if rest else more_calls


def _interval(share: float, count: int) -> tuple[float, float]:
    """Wilson's interval for a share that was seen among `count`."""
    pull = _Z**2 / count
    centre, reach = share + pull / 2, math.sqrt(pull * (share * (1 - share) + pull / 4))
    return (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)
