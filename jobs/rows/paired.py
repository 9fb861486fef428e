"""Tests whether one of two sets of answers to the same labelled rows is better."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Comparison:
    """The rows that each gets right, and those that the second fixes and breaks."""

    rows: int
    before: int
    after: int
    fixed: int
    broken: int

    @classmethod
    def of(cls, before: Sequence[bool], after: Sequence[bool]) -> "Comparison":
        pairs = [*zip(before, after, strict=True)]
        changes = pairs.count((False, True)), pairs.count((True, False))
        return cls(len(pairs), sum(before), sum(after), *changes)

    @property
    def p_value(self) -> float:
        """The exact sign test (McNemar's), two-sided."""
        count, fewer = self.fixed + self.broken, min(self.fixed, self.broken)
        return min(1.0, 2 * sum(math.comb(count, n) for n in range(fewer + 1)) / 2**count)

    @property
    def is_significant(self) -> bool:
        return self.p_value <= SIGNIFICANCE

    @property
    def is_gain(self) -> bool:
        return self.fixed > self.broken and self.is_significant
