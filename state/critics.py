"""How much a critic's objection counts on a split vote, and how that is learned during a job.

A critic's weight is the logarithm of an odds ratio: how much likelier it is to pass a right answer
than a wrong one. An objection multiplies a candidate's votes by `exp(-weight)`. The advocates of a
debate often err together, so each has only its share of its weight.
"""

import math
from collections.abc import Sequence

# Weights before anything is learned. A model's opinion of its own answers adds little to its votes.
OTHER_MODEL, OWN_MODEL = 1.2, 0.5
# That first guess counts for as much as this many verdicts on winners, and as many on losers.
PRIOR_VERDICTS = 10

# One critic's verdicts: the clear winners that it saw and those it passed, then likewise losers.
CriticRecord = Sequence[int]
NO_RECORD: CriticRecord = (0, 0, 0, 0)


def weight(prior: float, record: CriticRecord = NO_RECORD) -> float:
    """The weight that a record earns. It needs no labels, and is 0 for a critic who guesses."""
    winners, winners_passed, losers, losers_passed = record

    def log_odds(passed: int, seen: int, expected: float) -> float:
        share = (passed + PRIOR_VERDICTS / (1 + math.exp(-expected))) / (seen + PRIOR_VERDICTS)
        return math.log(share / (1 - share))

    learned = log_odds(winners_passed, winners, prior / 2) - log_odds(
        losers_passed, losers, -prior / 2
    )
    return max(0.0, learned)


def with_verdicts(record: CriticRecord, winner: bool, losers: Sequence[bool]) -> list[int]:
    """The record after a debate, given whether the critic passed its winner and each loser."""
    added = (1, winner, len(losers), sum(losers))
    return [before + more for before, more in zip(record, added, strict=True)]
