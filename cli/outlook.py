"""What rules and the student would leave to the models, worked out without a call."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ..engine.rules.functions import RowFunction, fewest_rows, most_values
from ..engine.rules.rules import MOST_RULES
from ..jobs.rows.student import policy
from ..jobs.rows.tabular import RowSet
from ..jobs.steps.templates import wording
from ..jobs.steps.wordings import LEAST_USES, SHORTEST_LIST, Wordings
from ..state.rules import expected_audits, trial_for
from ..state.settings import Settings

# The `max_disagreement` for which savings are worked out, in a run that has not set one.
SUGGESTED_LIMIT = 0.02


class Left(NamedTuple):
    decisions: int
    calls: int = 0  # besides, to write rules and to audit them


def by_wordings(steps: Iterable[str], settings: Settings) -> Left | None:
    """If the first rule for each recurring wording holds."""
    counts = Counter(wording(step)[0] for step in steps)
    uses = [count for _, count in counts.most_common(MOST_RULES) if count >= LEAST_USES]
    if counts.total() < SHORTEST_LIST or not uses:
        return None
    calls = sum(settings.workers + expected_audits(count) for count in uses)
    return Left(counts.total() - sum(uses) + Wordings.trial * len(uses), round(calls))


def by_function(rows: int, dataset: RowSet, settings: Settings) -> Left | None:
    """If code can work each row out, and no value of an output is rare."""
    trial = trial_for(settings.max_disagreement or SUGGESTED_LIMIT)
    if rows < fewest_rows(trial, most_values(dataset)):
        return None
    decisions = RowFunction.needs // 2 + trial * most_values(dataset) + expected_audits(rows)
    return Left(round(decisions), settings.workers + settings.advocates)


def by_student(rows: int, dataset: RowSet, settings: Settings) -> Left | None:
    """If it is adopted at the first chance, and is sure of every row."""
    limit = settings.max_disagreement or SUGGESTED_LIMIT
    left = policy.fewest_rows(limit, most_values(dataset))
    if rows < left or not dataset.choices:
        return None
    audits, stretch = 0.0, max(1, (rows - int(left)) // 100)
    for _ in range(int(left), rows, stretch):
        audits += stretch * policy.audit_rate(round(audits))
    return Left(min(rows, round(left + audits)))
