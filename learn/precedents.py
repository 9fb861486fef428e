"""Precedents: where the user corrected one answer alike on rows that look alike, so do we.

Answers and labels are texts that are equal for equal values. An answer of None is a flagged row's.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np

# The least likeness that makes a precedent is chosen among these, the strictest first.
THRESHOLDS = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3)
NEAREST = 7
# Precedents that make a correction, and the rows that corrections must put right on balance.
FEWEST = 2
FOLDS = 10

# Labelled rows, the most alike first: each one's likeness and place.
Neighbours = list[tuple[float, int]]


@dataclass(frozen=True)
class Labelled:
    text: str  # equal for rows that differ only in case and spacing
    answer: str | None
    label: str
    exact: str  # equal for identical rows


class Precedents:
    """For one output. `likeness` gives each labelled row's likeness to all of them, in order."""

    def __init__(self, rows: Sequence[Labelled], likeness: Iterable[np.ndarray]) -> None:
        self._rows = rows
        self._alike: dict[str | None, list[int]] = {}
        self._twins: dict[str, list[int]] = {}
        for place, row in enumerate(rows):
            self._alike.setdefault(row.answer, []).append(place)
            self._twins.setdefault(row.exact, []).append(place)
        self._near = [
            self._nearest(r.text, r.answer, to) for r, to in zip(rows, likeness, strict=True)
        ]
        self._threshold = self._chosen(None)
        wrong = Counter(row.answer for row in rows if row.answer != row.label)
        self._corrected = {answer for answer, count in wrong.items() if count >= FEWEST}

    def bears_on(self, row: Labelled) -> bool:
        """Whether a row could be corrected, which spares the others their embedding."""
        is_open = self._threshold is not None and row.answer in self._corrected
        return is_open or row.exact in self._twins

    def correction(self, row: Labelled, likeness: np.ndarray) -> str | None:
        """An identical row's label, or else that of the precedents, if there are any."""
        twin = self._label_of(self._twins.get(row.exact, ()))
        return twin or self._judged(self._nearest(row.text, row.answer, likeness), self._threshold)

    def held_out(self) -> list[str | None]:
        """What each labelled row would have ended with, had it no label.

        The threshold is chosen without it too, or the measure would flatter. An identical row can
        only count against it.
        """
        thresholds = [self._chosen(fold) for fold in range(FOLDS)]
        found: list[str | None] = []
        for place, row in enumerate(self._rows):
            twin = self._label_of(other for other in self._twins[row.exact] if other != place)
            judged = self._judged(self._near[place], thresholds[place % FOLDS]) or row.answer
            found.append(twin if twin and twin != row.label else judged)
        return found

    def _label_of(self, places: Iterable[int]) -> str | None:
        labels = {self._rows[place].label for place in places}
        return labels.pop() if len(labels) == 1 else None

    def _nearest(self, text: str, answer: str | None, likeness: np.ndarray) -> Neighbours:
        places = self._alike.get(answer, []) if answer is not None else []
        ranked = (places[rank] for rank in np.argsort(-likeness[places], kind="stable"))
        others = (place for place in ranked if self._rows[place].text != text)
        return [(float(likeness[place]), place) for place in islice(others, 3 * NEAREST)]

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
        """The threshold that helps most on the rows outside a fold, each left out in turn."""
        places = [place for place in range(len(self._rows)) if place % FOLDS != fold]

        def gain(threshold: float) -> int:
            judged = ((self._rows[p], self._judged(self._near[p], threshold, fold)) for p in places)
            return sum((to == row.label) - (row.answer == row.label) for row, to in judged if to)

        gains = {threshold: gain(threshold) for threshold in THRESHOLDS}
        best = max(gains, key=lambda threshold: gains[threshold])
        return best if gains[best] >= FEWEST else None
