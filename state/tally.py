"""First-to-ahead-by-k: the count, and the arithmetic that says which k is enough."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

MAX_MARGIN = 200
# Samples from which it is no chance that none agree.
SCATTERED = 5
# Where the workers choose what to do next, the samples that show what kind of action it is.
FIRST_SAMPLES = 2


def ranked(votes: Mapping[str, int]) -> list[str]:
    """The keys by falling support. Of equals, the one that was proposed first leads."""
    return sorted(votes, key=lambda key: -votes[key])


def lead(counts: Iterable[int]) -> int:
    """How far the first is ahead of the second."""
    first = second = 0
    for count in counts:
        if count > first:
            first, second = count, first
        elif count > second:
            second = count
    return first - second


def sample_cap(margin: int) -> int:
    """Samples after which a vote has no quorum: four times the mean need at 75% accuracy."""
    return max(12, 8 * margin)


def next_wave(counts: Iterable[int], margin: int, drawn: int) -> int:
    """How many samples to draw at once. No fewer could end the vote, so none is wasted."""
    return max(0, min(margin - lead(counts), sample_cap(margin) - drawn))


def is_scattered(counts: Iterable[int]) -> bool:
    """No two of many samples agree, as with free text, so more samples would settle nothing."""
    counts = list(counts)
    return len(counts) >= SCATTERED and max(counts) == 1


def is_thin(counts: Iterable[int]) -> bool:
    """About a third of the samples agree at most."""
    counts = list(counts)
    return 3 * max(counts) <= sum(counts) + 1


def is_split(counts: Iterable[int]) -> bool:
    """A rival has too much support to be put down to chance."""
    top = sorted(counts, reverse=True)
    return len(top) > 1 and top[1] >= 2 and 3 * top[1] >= top[0]


def is_narrow(counts: Iterable[int]) -> bool:
    """The first has little more than half of many samples, so its lead may be luck."""
    counts = list(counts)
    return sum(counts) >= 10 and 5 * max(counts) <= 3 * sum(counts)


def commonest(counts: Mapping[str, int], outcome: Callable[[str], object]) -> str:
    """Of actions that count as one vote, the commonest that has the commonest exact outcome."""
    shares: Counter[object] = Counter()
    for action, count in counts.items():
        shares[outcome(action)] += count
    return max(counts, key=lambda action: (shares[outcome(action)], counts[action]))


def run_success(accuracy: float, margin: int, steps: int) -> float:
    """The chance that every one of `steps` votes is right, with all errors on one rival."""
    odds = (1 - accuracy) / accuracy
    return math.exp(-steps * math.log1p(odds**margin))


def expected_samples(accuracy: float, margin: int) -> float:
    """The mean number of valid samples in one vote."""
    loss = ((1 - accuracy) / accuracy) ** margin
    return margin / (2 * accuracy - 1) * (1 - loss) / (1 + loss)


def least_margin(accuracy: float, steps: int, target: float) -> int:
    """The smallest k at which `run_success` reaches `target`. Accuracy must exceed one half."""
    if accuracy >= 1:
        return 1
    allowed = math.expm1(-math.log(target) / steps)
    return max(1, math.ceil(math.log(allowed) / math.log((1 - accuracy) / accuracy) - 1e-9))
