"""How the vote, the expert and the debate share the `calls` of a decision that has a limit."""

from .settings import Settings

# The samples that are allowed for each vote of the margin.
SAMPLES_A_VOTE = 6
EXPERT_CALLS = 2
# A reply that stays cut off was asked for with more room, in up to so many calls.
OVERRUN_CALLS = 3
# The consolidator's two rulings, and a round of up to three questions.
RULINGS, ROUND = 2, 4


def least_debate(settings: Settings) -> int:
    """A debate with no questions."""
    return settings.workers + settings.advocates + RULINGS


def vote_calls(calls: int, settings: Settings, *, has_expert: bool) -> int:
    """A vote's share of `calls`. The rest pays for a debate, or for a review and its dispute."""
    kept = least_debate(settings) + ROUND + EXPERT_CALLS * has_expert
    return max(SAMPLES_A_VOTE, calls - kept)
