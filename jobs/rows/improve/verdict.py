"""Which rows a search may see, and whether the others show a gain."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

LEAST_ROWS, LEAST_CALLS = 16, 60
MOST_HELD_OUT, MOST_RANKING, BATCH = 200, 60, 8
SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Split:
    taught: list[int]  # whose mistakes lead to new wordings
    ranking: list[int]  # on which those are compared
    held_out: list[int]


def split(rows: Sequence[int], calls: int, seed: int) -> Split:
    """Up to half are held out. Trying them twice takes no more than two fifths of the calls."""
    drawn = random.Random(seed).sample(rows, len(rows))
    held = min(len(drawn) // 2, calls // 5, MOST_HELD_OUT)
    seen, ranked = drawn[held:], max(BATCH, min(calls // 12, MOST_RANKING))
    taught = seen[ranked:] if len(seen) >= ranked + 3 * BATCH else seen
    return Split(taught, seen[:ranked], drawn[:held])


@dataclass(frozen=True)
class Comparison:
    rows: int
    before: int
    after: int
    mended: int
    broken: int

    @classmethod
    def of(cls, before: Sequence[bool], after: Sequence[bool]) -> "Comparison":
        pairs = [*zip(before, after, strict=True)]
        changes = pairs.count((False, True)), pairs.count((True, False))
        return cls(len(pairs), sum(before), sum(after), *changes)

    @property
    def p_value(self) -> float:
        """McNemar's exact test, two-sided."""
        count, fewer = self.mended + self.broken, min(self.mended, self.broken)
        return min(1.0, 2 * sum(math.comb(count, n) for n in range(fewer + 1)) / 2**count)

    @property
    def is_gain(self) -> bool:
        return self.mended > self.broken and self.p_value <= SIGNIFICANCE
