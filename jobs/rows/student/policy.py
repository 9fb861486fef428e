"""Decides when the student may take rows, how often it is audited, and when it steps back.

A row is *lost* to a value if the models would give it that value, and the student gives it
another. The limit is on the lost share of each value's rows, so each value has its own exact test,
on its own rows. All the tests must pass, so their number adds nothing to the risk.
"""

import bisect
import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from ..labels.quality import error_bound
from ..state import Student

# For each output, the place of its value in the list of those that are allowed.
Answer = tuple[int, ...]
# The place of an output, and that of one of its values.
Value = tuple[int, int]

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
    given: Answer | None  # by the models or the user; None if the row was flagged
    is_audit: bool = False  # it would have taken the row

    @property
    def differed(self) -> bool:
        return self.guess != self.given

    @property
    def lost(self) -> list[Value]:
        """The values that would lose this row, if the student took it."""
        return [(n, own) for n, own in enumerate(self.given or ()) if own != self.guess[n]]


def fewest_checks(limit: float) -> int:
    """Those of each value that it takes to adopt a student that never differs."""
    return math.ceil(math.log(RISK_A_LOOK) / math.log1p(-limit))


def fewest_rows(limit: float, values: int = 2) -> float:
    """A smaller job has no student, since it would be over before one could be adopted."""
    if limit <= 0 or limit < -2 * max(2, values) * math.log(RISK_A_LOOK) / MOST_CHECKS:
        return math.inf
    return FIRST_EXAMPLES + max(2, values) * fewest_checks(limit)


def rarest(answers: Sequence[Answer | None], values: Sequence[Value]) -> tuple[Value, int]:
    """The allowed value that the fewest of the answers have, and how many do."""
    counts = _counts(answers)
    return min(((value, counts[value]) for value in values), key=lambda pair: pair[1])


def worst_loss(checks: Sequence[Check], least: float) -> float:
    """The highest 95% bound on a value's lost share, if it takes the rows from `least` up."""
    lost = Counter(value for c in checks if c.confidence >= least for value in c.lost)
    rows = _counts([check.given for check in checks])
    return max((error_bound(lost[value], rows[value]) for value in rows), default=1.0)


def kept_checks(limit: float, values: int) -> int:
    return min(MOST_CHECKS, max(4000, max(20, 4 * values) * fewest_checks(limit)))


def stretch(rows: int) -> int:
    """The rows from one look to the next, so many rows after the job began or changed."""
    return min(LONGEST_STRETCH, max(SHORTEST_STRETCH, rows // 20))


def most_ahead(student: Student | None, row: int) -> float:
    """Rows that are put to the models ahead of the run are lost to a student that still learns."""
    if not student or student["status"] == "given up":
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


def threshold(checks: Sequence[Check], limit: float, values: Sequence[Value]) -> float | None:
    """The lowest confidence at which it takes a row and loses under `limit` of each value's rows.

    Those shares only grow as the confidence falls, so the choice costs the exact tests nothing.
    A value with too few checks fails at once. So does one with none, as its rows may yet come.
    """
    rows = _counts([check.given for check in checks])
    if any(rows[value] < fewest_checks(limit) for value in values):
        return None
    ranked = sorted((c for c in checks if c.confidence > UNSURE), key=lambda c: -c.confidence)
    found, count, differed, lost = None, 0, 0, Counter[Value]()
    for confidence, group in groupby(ranked, lambda check: check.confidence):
        alike = list(group)
        count, differed = count + len(alike), differed + sum(c.differed for c in alike)
        lost.update(new := [value for check in alike for value in check.lost])
        # Half of the limit is kept in hand, so that audits can tell drift from chance.
        if any(
            2 * lost[value] > limit * rows[value]
            or _at_most(lost[value], rows[value], limit) > RISK_A_LOOK
            for value in new
        ):
            break
        if count >= LEAST_SHARE * len(checks) and 2 * differed <= limit * count:
            found = confidence
    return found


def drift(checks: Sequence[Check], limit: float) -> Sequence[Check]:
    """The latest audits, from where they differ too often, in all or on one value. Or else none."""
    audits, rows = [c for c in checks if c.is_audit], _counts([c.given for c in checks])
    differing = {place: audit for place, audit in enumerate(audits) if audit.differed}
    bursts = [_burst([*differing], limit)]
    for value in {value for audit in differing.values() for value in audit.lost}:
        places = [place for place, audit in differing.items() if value in audit.lost]
        bursts.append(_burst(places, limit * rows[value] / len(checks)))
    chance, start = min(bursts)
    return audits[start:] if chance < SURPRISE else ()


def _burst(places: Sequence[int], rate: float) -> tuple[float, int]:
    """The chance of the least likely run of these places at such a rate, and where it begins."""
    # A burst counts even if matches follow it, since one look may cover many rows.
    runs = (
        (_at_least(last - first, places[last] - places[first], rate), places[first])
        for last in range(len(places))
        for first in range(max(0, last - 50), last)
    )
    return min(runs, default=(1.0, 0))


def sound_until(audits: Sequence[Check], sign: int, since: int) -> int:
    """The first row in doubt, if the first sign of drift is at row `sign`."""
    before = [audit.row for audit in audits if audit.row < sign]
    return before[-DOUBTED_AUDITS] if len(before) > DOUBTED_AUDITS else since


def is_hopeless(checks: Sequence[Check], idle: int, limit: float, values: int) -> bool:
    """Whether it has been checked for long in vain, or is far off even where it is surest."""
    span = max(FEWEST_FOR_DESPAIR, 2 * values * fewest_checks(limit))
    if idle < 2 * span:
        return False
    surest = sorted(checks[-span:], key=lambda c: -c.confidence)[: int(LEAST_SHARE * span)]
    differed = sum(check.differed for check in surest)
    return idle >= 10 * span or _at_least(differed, len(surest), limit) < SURPRISE


def downsampled(examples: dict[int, Answer]) -> dict[int, Answer]:
    """No more than can be trained on quickly. The oldest of the commonest answers go first."""
    later, rank = Counter[Answer](), {}
    for row in sorted(examples, reverse=True):
        rank[row] = later[examples[row]]
        later[examples[row]] += 1
    kept = sorted(rank, key=lambda row: rank[row])[:MOST_EXAMPLES]
    return {row: examples[row] for row in sorted(kept)}


def _counts(answers: Sequence[Answer | None]) -> Counter[Value]:
    return Counter(value for answer in answers for value in enumerate(answer or ()))


def _at_most(count: int, trials: int, chance: float) -> float:
    from scipy.special import bdtr  # slow to import, and most runs have no student

    return float(bdtr(count, trials, chance))


def _at_least(count: int, trials: int, chance: float) -> float:
    from scipy.special import bdtrc

    return float(bdtrc(count - 1, trials, chance)) if count else 1.0


def described(student: Student) -> str:
    """One or two sentences that tell the user how the student has done."""
    status, taken, why = student["status"], student["taken"], student["why"]
    did = f"The student decided {taken:,} row{'s' * (taken != 1)}" if taken else ""
    did = did or "The student decided no rows"
    if status == "given up":
        return f"{did}, and gave up: {why}."
    if status == "stepped back":
        return f"{did}. It stepped back, and the models took over, because {why}."
    if student["bound"] is None and (rare := student.get("rare")):
        return f"{did}: too few rows have {rare} to show that it would find them."
    if student["bound"] is None:
        rows = student["trained"]
        lack = f"trained on {rows:,} rows, it has not" if rows else "it has not"
        return f"{did}: {lack} shown that it matches the models closely enough."
    evidence = (
        f"Trained on {student['trained']:,} rows, it differed from the models on "
        f"{student['differed']:,} of {student['checks']:,} others that it was sure of, "
        f"which bounds that share by {100 * student['bound']:.3g}% at 95% confidence."
    )
    if "loss" in student:
        evidence += f" No value's bound on its lost rows is over {100 * student['loss']:.3g}%."
    if status == "paused":
        return f"{did}, and then paused for more evidence. {evidence}"
    if student["steps_back"]:
        return f"{did}, and was adopted anew after {why}. {evidence}"
    return f"{did}. {evidence}"
