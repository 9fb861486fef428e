"""Decides where the label model may override the models.

It must first show a gain in cross-validation. That sees only labelled rows, and users tend to label
the rows that they saw were wrong. So a value that no model gave needs more: the labelled rows
behind it must be like the rows that it would change.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from .sample_tests import CommonTraits, is_plausible_sample

# With fewer labels there is no confidence, and each correction needs strong evidence of its own.
ENOUGH_LABELS = 30
# The labelled rows that overriding must put right on balance.
LEAST_GAIN = 2
# With random labels: the rows that a correction may change for each labelled row that has it, the
# labelled rows from which it may change any number, and those from which they can be tested.
ROWS_A_LABEL, ANY_NUMBER, TESTABLE = 15, 10, 3
# A correction's p-value, times the rows that it changes, may be this much: the rows put at risk.
ROWS_AT_RISK = 2
STRICTEST_LEVEL, USUAL_LEVEL, LOOSEST_LEVEL = 0.001, 0.05, 0.125

# The models' answer, and the value that would replace it. An answer of None is a flagged row's.
Correction = tuple[str | None, str]


@dataclass(frozen=True)
class Guess:
    """What the models and the label model make of a row."""

    text: str  # with a cell on each line
    answer: str | None
    likeliest: str | None
    is_voted: bool  # some model gave the likeliest value

    @property
    def correction(self) -> Correction | None:
        is_new = self.likeliest is not None and self.likeliest != self.answer
        return (self.answer, self.likeliest or "") if is_new else None


def is_real_gain(fixed: int, spoiled: int, changed: int, labels: int) -> bool:
    """An exact sign test of one correction, which is stricter the more rows it would change.

    In cross-validation on `labels` rows, it put `fixed` right and `spoiled` wrong.
    """
    trials = fixed + spoiled
    p_value = sum(math.comb(trials, fewer) for fewer in range(spoiled + 1)) / 2**trials
    if labels < ENOUGH_LABELS:
        return p_value <= USUAL_LEVEL and changed <= fixed
    return p_value <= min(LOOSEST_LEVEL, max(STRICTEST_LEVEL, ROWS_AT_RISK / max(1, changed)))


class Overrides:
    """The policy for one output.

    Args:
        labelled: Each labelled row as it comes out without its own label, with that label.
        proposed: The other rows that the label model would change.
        is_random: Whether the labelled rows pass for a random sample of all rows.
    """

    def __init__(
        self, labelled: Sequence[tuple[Guess, str]], proposed: Collection[Guess], is_random: bool
    ) -> None:
        self._labelled, self._is_enough = labelled, len(labelled) >= ENOUGH_LABELS
        self._is_random = is_random and self._is_enough
        self._targets: dict[Correction | None, list[str]] = {}
        for guess in proposed:
            if not self._is_reweighing(guess):
                self._targets.setdefault(guess.correction, []).append(guess.text)
        self._verdicts: dict[Correction, bool | CommonTraits] = {}

    def allows(self, guess: Guess) -> bool:
        if (correction := guess.correction) is None or not self._has_gain:
            return False
        if self._is_reweighing(guess):
            return True
        if correction not in self._verdicts:
            judge = self._by_random_labels if self._is_random else self._by_own_evidence
            self._verdicts[correction] = judge(correction, self._targets.get(correction, []))
        verdict = self._verdicts[correction]
        return verdict if isinstance(verdict, bool) else verdict.covers(guess.text)

    def _is_reweighing(self, guess: Guess) -> bool:
        """Whether it only chooses among the models' own answers."""
        return guess.is_voted and self._is_enough

    @cached_property
    def _has_gain(self) -> bool:
        changed = ((guess, label) for guess, label in self._labelled if guess.correction)
        return (
            sum((g.likeliest == label) - (g.answer == label) for g, label in changed) >= LEAST_GAIN
        )

    def _by_random_labels(self, correction: Correction, targets: list[str]) -> bool:
        support = [g.text for g, label in self._labelled if (g.answer, label) == correction]
        if len(support) < ANY_NUMBER and len(targets) > ROWS_A_LABEL * max(1, len(support)):
            return False
        return len(support) < TESTABLE or is_plausible_sample(support, targets)

    def _by_own_evidence(self, correction: Correction, targets: list[str]) -> bool | CommonTraits:
        tried: Mapping[str, str] = {
            guess.text: label for guess, label in self._labelled if guess.correction == correction
        }
        fixed = [text for text, label in tried.items() if label == correction[1]]
        spoiled = sum(label == correction[0] for label in tried.values())
        if not is_real_gain(len(fixed), spoiled, len(targets), len(self._labelled)):
            return False
        return is_plausible_sample(tried, targets) and CommonTraits(fixed, targets)
