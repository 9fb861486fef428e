"""The calls that one row may cost, and how its vote, the expert and its debate share them."""

from .settings import Settings
from .tiers import LEAST_UNCHECKED_MARGIN

# Samples for each vote of the margin. With the default of three, a row has 30 calls in all.
SAMPLES_A_VOTE = 6
EXPERT_CALLS = 2
# A reply that stays cut off was asked for with more room, in up to so many calls.
OVERRUN_CALLS = 3
# The consolidator's two rulings, and a round of up to three questions.
RULINGS, ROUND = 2, 4
# The rounds that are paid for where the settings have no limit.
MOST_ROUNDS = 10


def row_calls(settings: Settings) -> int:
    """It grows with the settings that ask for more samples, workers, advocates or rounds."""
    samples = SAMPLES_A_VOTE * max(settings.margin or 0, LEAST_UNCHECKED_MARGIN)
    rounds = MOST_ROUNDS if settings.rounds is None else settings.rounds
    return samples + least_debate(settings) + ROUND * max(1, rounds - 1)


def least_debate(settings: Settings) -> int:
    """A debate with no questions."""
    return settings.workers + settings.advocates + RULINGS


def vote_calls(calls: int, settings: Settings, *, has_expert: bool) -> int:
    """A vote's share of `calls`. The rest pays for a debate, or for a review and its dispute."""
    kept = least_debate(settings) + ROUND + EXPERT_CALLS * has_expert
    return max(SAMPLES_A_VOTE, calls - kept)
