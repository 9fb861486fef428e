"""When the student may take rows, how often it is audited, and when it must step back."""

import bisect
import hashlib
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from ..state.student import Student

# For each output, the place of its value in the list of those that are allowed.
Answer = tuple[int, ...]

# The confidence of a row that it would never take.
UNSURE = -1000.0
FIRST_EXAMPLES, MOST_EXAMPLES = 100, 4000
# It is trained again once its examples have grown by this share.
GROWTH = 0.1
FOLDS, MOST_HELD_OUT = 10, 3000
SHORTEST_STRETCH, LONGEST_STRETCH = 40, 5000
# The bound is at 95%. Each look must pass a stricter test, because there are many looks.
RISK_A_LOOK = 0.005
# A student that could take less than this share of the rows is not worth its audits.
LEAST_SHARE = 0.2
FIRST_AUDIT_RATE, LAST_AUDIT_RATE, HALVING_AUDITS = 0.2, 0.01, 100
# What chance alone would bring about less often than this is drift.
SURPRISE = 0.001
# Drift begins before its first sign, so the rows of so many audits before that are in doubt too.
DOUBTED_AUDITS = 20
MOST_CHECKS = 20_000
# The latest checks, at the least, by which it is judged hopeless.
FEWEST_FOR_DESPAIR = 1000


class Check(NamedTuple):
    """A row, drawn at random, that the student answered before it had learned from it."""

    row: int
    confidence: float
    guess: Answer
    differed: bool
    is_audit: bool = False  # it would have taken the row


def fewest_checks(limit: float) -> int:
    """Those that it takes to adopt a student that never differs."""
    return math.ceil(math.log(RISK_A_LOOK) / math.log1p(-limit))


def fewest_rows(limit: float) -> float:
    """A smaller job has no student, since it would be over before one could be adopted."""
    if limit <= 0 or limit < -4 * math.log(RISK_A_LOOK) / MOST_CHECKS:
        return math.inf
    return FIRST_EXAMPLES + 2 * fewest_checks(limit)


def allowance(limit: float, rows: int, by_others: int) -> float:
    """The share of the other rows on which it may differ, for the job to stay within `limit`.

    It is at most twice that, so on its own rows the checks never show more than `limit`.
    """
    return min(0.5, limit * rows / max(rows / 2, rows - by_others))


def kept_checks(limit: float) -> int:
    return min(MOST_CHECKS, max(4000, 20 * fewest_checks(limit)))


def stretch(rows: int) -> int:
    """The rows from one look to the next, so many rows after the job began or changed."""
    return min(LONGEST_STRETCH, max(SHORTEST_STRETCH, rows // 20))


def most_ahead(student: Student | None, row: int) -> float:
    """Rows that are put to the models ahead of the run are lost to a student that still learns."""
    if not (student and student["model"]) or student["status"] == "given up":
        return math.inf
    is_grown = student["status"] == "adopted" and student["trained"] >= MOST_EXAMPLES
    return math.inf if is_grown else GROWTH * (row - student["wary"])


def blocks(rows: Sequence[int], fair: range, limit: float) -> list[range]:
    """The places of the `fair` examples, to be held out in turn while checks are scarce.

    Neighbours are held out together, so that a file which is sorted does not flatter it.
    """
    first, end = bisect.bisect_left(rows, fair.start), bisect.bisect_left(rows, fair.stop)
    if end - first < 2 * fewest_checks(limit) or len(rows) > MOST_HELD_OUT:
        return []
    edges = [first + (end - first) * number // FOLDS for number in range(FOLDS + 1)]
    return [range(start, stop) for start, stop in pairwise(edges) if start < stop]


def audit_rate(audits: int) -> float:
    return max(LAST_AUDIT_RATE, FIRST_AUDIT_RATE * HALVING_AUDITS / (HALVING_AUDITS + audits))


def is_drawn(seed: str, row: int, rate: float) -> bool:
    """A row that is drawn at one rate is drawn at every higher one."""
    digest = hashlib.blake2b(f"student {seed} {row}".encode(), digest_size=8).digest()
    return int.from_bytes(digest) < rate * 2**64


def threshold(checks: Sequence[Check], limit: float) -> float | None:
    """The lowest confidence at which it takes a row and differs on under `limit` of all rows.

    That share only grows as the confidence falls, so the choice costs the exact test nothing.
    """
    ranked = sorted((c for c in checks if c.confidence > UNSURE), key=lambda c: -c.confidence)
    found, count, differed = None, 0, 0
    for confidence, alike in groupby(ranked, lambda check: check.confidence):
        own = [check.differed for check in alike]
        is_first, count, differed = not count, count + len(own), differed + sum(own)
        if (is_first or any(own)) and _at_most(differed, len(checks), limit) > RISK_A_LOOK:
            break
        # On its own rows half of the limit is kept in hand, so audits can tell drift from chance.
        if count >= LEAST_SHARE * len(checks) and 2 * differed <= limit * count:
            found = confidence
    return found


def drift(audits: Sequence[Check], limit: float) -> Sequence[Check]:
    """The latest audits, from where they differ too often for a rate of `limit`. Or else none."""
    places = [place for place, audit in enumerate(audits) if audit.differed]
    # A burst counts even if matches follow it, since one look may cover many rows.
    runs = (
        (_at_least(last - first, places[last] - places[first], limit), places[first])
        for last in range(len(places))
        for first in range(max(0, last - 50), last)
    )
    chance, start = min(runs, default=(1.0, 0))
    return audits[start:] if chance < SURPRISE else ()


def sound_until(audits: Sequence[Check], sign: int, since: int) -> int:
    """The first row in doubt, if the first sign of drift is at row `sign`."""
    before = [audit.row for audit in audits if audit.row < sign]
    return before[-DOUBTED_AUDITS] if len(before) > DOUBTED_AUDITS else since


def novel(examples: Mapping[int, Answer], rows: range, limit: float) -> list[int]:
    """Those of the rows with a value that none before had, if a steady job would have fewer.

    Its share of such rows is Good and Turing's: that of the known answers which came only once.
    """
    known = [answer for row, answer in examples.items() if row < rows.start]
    if len(known) < FIRST_EXAMPLES:
        return []
    met = [Counter(own) for own in zip(*known, strict=True)]
    once = sum(count == 1 for own in met for count in own.values())
    expected = min(1.0, max(limit, (once + 1) / len(known)))
    found = [
        row
        for row, answer in sorted(examples.items())
        if row in rows and any(value not in own for value, own in zip(answer, met, strict=True))
    ]
    return found if _at_least(len(found), len(rows), expected) < SURPRISE else []


def is_lopsided(answers: Sequence[Answer], limit: float) -> bool:
    """Whether a student could stay within the limit and yet miss much of what is not the norm."""
    usual = (max(Counter(own).values()) for own in zip(*answers, strict=True))
    return 1 - max(usual) / len(answers) < min(0.25, 5 * limit)


def is_hopeless(checks: Sequence[Check], idle: int, limit: float) -> bool:
    """Whether it has been checked for long in vain, or is far off even where it is surest."""
    span = max(FEWEST_FOR_DESPAIR, 4 * fewest_checks(limit))
    if idle < 2 * span:
        return False
    surest = sorted(checks[-span:], key=lambda c: -c.confidence)[: int(LEAST_SHARE * span)]
    differed = sum(check.differed for check in surest)
    return idle >= 10 * span or _at_least(differed, len(surest), limit) < SURPRISE


def thinned(examples: dict[int, Answer]) -> dict[int, Answer]:
    """No more than can be trained on quickly. The oldest of the commonest answers go first."""
    later, rank = Counter[Answer](), {}
    for row in sorted(examples, reverse=True):
        rank[row] = later[examples[row]]
        later[examples[row]] += 1
    kept = sorted(rank, key=lambda row: rank[row])[:MOST_EXAMPLES]
    return {row: examples[row] for row in sorted(kept)}


def _at_most(count: int, trials: int, chance: float) -> float:
    from scipy.special import bdtr  # slow to import, and most runs have no student

    return float(bdtr(count, trials, chance))


def _at_least(count: int, trials: int, chance: float) -> float:
    from scipy.special import bdtrc

    return float(bdtrc(count - 1, trials, chance)) if count else 1.0
