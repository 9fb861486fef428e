"""Measures a run: draws the rows to check, and bounds the error rate by their labels."""

import math
import random
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from ....storage.assurance import Assurance
from ....storage.records import StepRecord

# The most of a review that goes to rows picked for their doubt.
PICKED_SHARE = 0.4
CONFIDENCE = 0.95
# The confidence below which a row is worth a look.
SURE = 0.9


class ReviewSample(NamedTuple):
    """The rows of one review, by their index."""

    drawn: list[int]  # all that count toward the bound, those with a label already included
    random: list[int]  # those of them to show, in the order of the draw
    picked: list[int]  # to show as well, the most doubtful first


def draw(
    count: int,
    size: int,
    seed: str,
    doubtful: Sequence[int] = (),
    labelled: Container[int] = (),
    done: int | None = None,
) -> ReviewSample:
    """`size` rows to show, of a job of `count` of which the first `done` are decided.

    The random ones are a prefix of one permutation, so a later review extends an earlier one.
    `doubtful` has the most doubtful first, and `labelled` the rows that need no further label.
    """
    order = list(range(count))
    random.Random(seed).shuffle(order)
    order = [index for index in order if done is None or index < done]
    waiting = dict.fromkeys(index for index in doubtful if index not in labelled)
    all_fit = sum(index not in labelled for index in order) <= size
    room, drawn, shown = round(PICKED_SHARE * size), [], []
    for index in order:
        if not all_fit and len(shown) + min(room, len(waiting)) >= size:
            break
        drawn.append(index)
        if index not in labelled:
            shown.append(index)
            waiting.pop(index, None)
    return ReviewSample(drawn, shown, list(waiting)[:room])


def doubt(record: StepRecord, level: Assurance | None) -> tuple[float, str] | None:
    """A row's rank, which is lowest for the most doubtful, and the reason in words."""
    if record.problem:
        return 0, f"flagged: {record.problem}"
    if (sure := record.confidence) is not None:
        return (1 + sure, f"doubtful: {sure:.0%} confidence") if sure < SURE else None
    if record.audit:
        return 1, "doubtful: the expert differed"
    if record.decided_by == "precedent":
        return 4, "doubtful: changed by your other labels"
    if record.decided_by == "student":  # it takes the easiest rows, and the random ones measure it
        return 6, "doubtful: the student decided it"
    won, cast = max(record.votes.values(), default=0), sum(record.votes.values())
    if won < cast:
        return (2 if level == "unchecked" else 5) + won / cast, f"doubtful: {won} of {cast} votes"
    return (3, "doubtful: unchecked") if level == "unchecked" else None


def error_bound(wrong: int, audited: int) -> float:
    """Clopper and Pearson's exact upper bound, rounded up."""
    if wrong >= audited:
        return 1.0
    from scipy.special import betaincinv  # slow to import, and most runs have no labels

    bound = float(betaincinv(wrong + 1, audited - wrong, CONFIDENCE))
    places = 3 if bound >= 0.01 else 5
    return math.ceil(round(bound * 10**places, 6)) / 10**places


def quality(wrong: int, audited: int) -> dict[str, Any]:
    bound = error_bound(wrong, audited)
    return {"audited": audited, "wrong": wrong, "error_at_most": bound, "confidence": CONFIDENCE}
