"""What rules and the student would leave to the models, worked out before a run."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ..state.rules import expected_audits
from ..state.settings import Settings
from . import student_policy
from .rules.functions import LEAST_ROWS, RowFunction
from .rules.learner import MOST_RULES
from .rules.templates import wording
from .rules.wordings import LEAST_USES, SHORTEST_LIST, Wordings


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


def by_function(rows: int, settings: Settings) -> Left | None:
    """If code can work each row out."""
    if rows < LEAST_ROWS:
        return None
    decisions = RowFunction.needs // 2 + RowFunction.trial + expected_audits(rows)
    return Left(round(decisions), settings.workers + settings.advocates)


def by_student(rows: int, settings: Settings) -> Left | None:
    """If it is adopted at the first chance, and is sure of every row."""
    left = student_policy.fewest_rows(settings.max_disagreement)
    if rows < left:
        return None
    audits, stretch = 0.0, max(1, (rows - int(left)) // 100)
    for _ in range(int(left), rows, stretch):
        audits += stretch * student_policy.audit_rate(round(audits))
    return Left(min(rows, round(left + audits)))
