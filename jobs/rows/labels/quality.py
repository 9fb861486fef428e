"""Turns labels on random rows into a bound on the error rate, and into weights for a panel."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

CONFIDENCE = 0.95
# Labelled rows before the models are told apart.
FEWEST_FOR_SKILL = 30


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


def weights(skill: Mapping[str, Sequence[int]], panel: Sequence[str]) -> dict[str, float] | None:
    """Each model's weight, from its right answers and its labelled rows. None while few are known.

    A weight is the log of the odds against one of three wrong answers, so one model outvotes two
    only if it is far better. One that is right under half as often as the best is left out.
    """
    seen = [skill.get(name, (0, 0)) for name in panel]
    if min(rows for _, rows in seen) < FEWEST_FOR_SKILL:
        return None
    shares = {
        name: (right + 1) / (rows + 2) for name, (right, rows) in zip(panel, seen, strict=True)
    }
    ranked = sorted(panel, key=lambda name: -shares[name])
    kept = {*ranked[:2], *(name for name in panel if 2 * shares[name] >= shares[ranked[0]])}
    odds = {name: 3 * share / (1 - share) for name, share in shares.items() if name in kept}
    return {name: max(0.05, math.log(odds[name])) for name in odds}
