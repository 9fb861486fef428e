"""Label propagation: a correction that the user made on several rows is applied to rows like them.

Labelled rows that support a correction are its *precedents*, and a row that it changes counts as
decided by "precedent". Answers and labels are texts that are equal for equal values, and an answer
of None is a flagged row's.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np

from .support import CommonTraits, is_plausible_sample

# The least similarity that makes a precedent is chosen among these, the strictest first.
THRESHOLDS = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3)
NEAREST = 7
# Precedents that make a correction, and the rows that corrections must put right on balance.
FEWEST = 2
FOLDS = 10
# Fewer labels say too little of the other rows, so they turn no more rows than they put right.
ENOUGH_LABELS = 30
# A correction's p-value, times the rows that it turns, may be this much: the rows put at risk.
ROWS_AT_RISK = 2
STRICTEST_LEVEL, USUAL_LEVEL, LOOSEST_LEVEL = 0.001, 0.05, 0.125

# Labelled rows, the most alike first: each one's similarity and place.
Neighbours = list[tuple[float, int]]
# The models' answer, and the label that would replace it.
Correction = tuple[str | None, str]
# The unlabelled rows that each correction would turn: their texts by index.
Proposed = dict[Correction, dict[int, str]]


@dataclass(frozen=True)
class ComparedRow:
    """A row with the models' answer and, if it has one, the user's label."""

    text: str  # equal for rows that differ only in case and spacing
    answer: str | None
    label: str
    exact: str  # equal for identical rows


def is_real_gain(fixed: int, spoiled: int, turned: int, labels: int) -> bool:
    """An exact sign test of one correction, which is stricter the more rows it would turn.

    In cross-validation on `labels` rows, it put `fixed` right and `spoiled` wrong.
    """
    trials = fixed + spoiled
    p_value = sum(math.comb(trials, fewer) for fewer in range(spoiled + 1)) / 2**trials
    if labels < ENOUGH_LABELS:
        return p_value <= USUAL_LEVEL and turned <= fixed
    return p_value <= min(LOOSEST_LEVEL, max(STRICTEST_LEVEL, ROWS_AT_RISK / max(1, turned)))


class LabelPropagation:
    """Propagates the labels of one output. `similarity` compares each labelled row with all."""

    def __init__(self, rows: Sequence[ComparedRow], similarity: Iterable[np.ndarray]) -> None:
        self._rows = rows
        self._alike: dict[str | None, list[int]] = {}
        self._twins: dict[str, list[int]] = {}
        for place, row in enumerate(rows):
            self._alike.setdefault(row.answer, []).append(place)
            self._twins.setdefault(row.exact, []).append(place)
        self._near = [
            self._nearest(r.text, r.answer, to) for r, to in zip(rows, similarity, strict=True)
        ]
        self._threshold = self._chosen(None)
        wrong = Counter(row.answer for row in rows if row.answer != row.label)
        self._corrected = {answer for answer, count in wrong.items() if count >= FEWEST}

    def applied(
        self,
        others: Iterable[tuple[int, ComparedRow]],
        similarity: Callable[[str], np.ndarray],
        vector: Callable[[str], np.ndarray],
    ) -> tuple[dict[int, str], list[str | None]]:
        """The new answers of unlabelled rows, and what each labelled row would have ended with."""
        changes: dict[int, str] = {}
        proposed: Proposed = {}
        for index, row in others:
            if twin := self._label_of(self._twins.get(row.exact, ())):
                changes |= {index: twin} if twin != row.answer else {}
            elif self._threshold is not None and row.answer in self._corrected:
                near = self._nearest(row.text, row.answer, similarity(row.text))
                if (new := self._judged(near, self._threshold)) and new != row.answer:
                    proposed.setdefault((row.answer, new), {})[index] = row.text
        tried = list(self._tried(self._threshold, None))
        used: set[Correction] = set()
        for correction, shared in self._proven(self._threshold, None, proposed).items():
            # With random labels, the rows that it was tried on are a sample of those it would turn.
            sample = [row.text for row, to in tried if (row.answer, to) == correction]
            targets = proposed.get(correction, {})
            if is_plausible_sample(sample, targets.values(), vector):
                used.add(correction)
                changes |= {i: correction[1] for i, text in targets.items() if shared.covers(text)}
        return changes, self._held_out(proposed, used)

    def _held_out(self, proposed: Proposed, used: set[Correction]) -> list[str | None]:
        """What each labelled row would have ended with, had it no label.

        The threshold and the corrections are chosen without it too, or the measure would flatter.
        An identical row, or a correction that is not `used` in the end, can only count against it.
        """
        thresholds = [self._chosen(fold) for fold in range(FOLDS)]
        proven = [self._proven(own, fold, proposed) for fold, own in enumerate(thresholds)]
        found: list[str | None] = []
        for place, row in enumerate(self._rows):
            twin = self._label_of(other for other in self._twins[row.exact] if other != place)
            new = self._judged(self._near[place], thresholds[place % FOLDS])
            shared = proven[place % FOLDS].get((row.answer, new)) if new else None
            counts = shared is not None and (
                new != row.label or ((row.answer, new) in used and shared.covers(row.text))
            )
            found.append(twin if twin and twin != row.label else new if counts else row.answer)
        return found

    def _proven(
        self, threshold: float | None, fold: int | None, proposed: Proposed
    ) -> dict[Correction, CommonTraits]:
        """The corrections that show a gain, and what the rows that each put right have in common.

        Each needs its own evidence, and a row that is repeated counts once.
        """
        tried = {(r.text, r.answer, r.label, to) for r, to in self._tried(threshold, fold)}
        fixed: dict[Correction, list[str]] = {}
        for text, answer, label, to in tried:
            if to == label:
                fixed.setdefault((answer, to), []).append(text)
        spoiled = Counter((answer, to) for _, answer, label, to in tried if answer == label)
        labels = len({row.text for row in self._rows})
        return {
            c: CommonTraits(texts, proposed.get(c, {}).values())
            for c, texts in fixed.items()
            if is_real_gain(len(texts), spoiled[c], len(proposed.get(c, {})), labels)
        }

    def _tried(
        self, threshold: float | None, fold: int | None
    ) -> Iterator[tuple[ComparedRow, str]]:
        """The rows outside a fold that precedents would turn, each left out in turn."""
        for place, row in enumerate(self._rows):
            to = place % FOLDS != fold and self._judged(self._near[place], threshold, fold)
            if to and to != row.answer:
                yield row, to

    def _label_of(self, places: Iterable[int]) -> str | None:
        labels = {self._rows[place].label for place in places}
        return labels.pop() if len(labels) == 1 else None

    def _nearest(self, text: str, answer: str | None, similarity: np.ndarray) -> Neighbours:
        places = self._alike.get(answer, []) if answer is not None else []
        ranked = (places[rank] for rank in np.argsort(-similarity[places], kind="stable"))
        others = (place for place in ranked if self._rows[place].text != text)
        return [(float(similarity[place]), place) for place in islice(others, 3 * NEAREST)]

    def _judged(
        self, near: Neighbours, threshold: float | None, fold: int | None = None
    ) -> str | None:
        if threshold is None:
            return None
        close = (p for _, p in takewhile(lambda n: n[0] >= threshold, near) if p % FOLDS != fold)
        labels = [self._rows[place].label for place in islice(close, NEAREST)]
        if len(labels) < FEWEST:
            return None
        label = max(labels, key=labels.count)
        return label if labels.count(label) >= max(FEWEST, 0.75 * len(labels)) else None

    def _chosen(self, fold: int | None) -> float | None:
        """The threshold that helps most on the rows outside a fold."""

        def gain(threshold: float) -> int:
            tried = self._tried(threshold, fold)
            return sum((to == row.label) - (row.answer == row.label) for row, to in tried)

        gains = {threshold: gain(threshold) for threshold in THRESHOLDS}
        best = max(gains, key=lambda threshold: gains[threshold])
        return best if gains[best] >= FEWEST else None
