"""Label propagation: a correction that the user made on several rows is applied to rows like them.

Labelled rows that support a correction are its *precedents*, and a row that it changes counts as
decided by "precedent". Answers and labels are texts that are equal for equal values, and an answer
of None is a flagged row's.

Users label the rows that they saw were wrong, which need not be like the rest. Cross-validation
sees only labelled rows and cannot show that, so `is_plausible_sample` and `CommonTraits` test it.
"""

import math
import random
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np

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
# The test's level is the share of random samples that it takes for biased ones.
LEVEL, PERMUTATIONS = 0.01, 1999
# For Fisher's exact test of one word. A mistake in it only leaves some rows their own answer.
WORD_LEVEL = 0.05
MOST_TESTED, MOST_WORDS, QUANTILES = 300, 500, 64
# The range of a few numbers understates that of their group, so it is widened by so many times
# its width on each side, on a logarithmic scale.
MARGIN = 2

_WORD = re.compile(r"[^\W\d_]+|[^\w\s.,:;'-]")
# A separator before exactly three digits groups thousands. A date reads as several numbers.
_NUMBER = re.compile(r"((?<!\w)-)?(\d{1,30}(?:[.,']\d{3}(?!\d))*)(?:[.,](\d+)(?!\.?\d))?")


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


class CommonTraits:
    """What some labelled rows all have: equal cells, words, and numbers of some size.

    A row is a text with a cell on each line. A few texts share words by chance, so a word counts
    only if it sets them apart from `others`.
    """

    def __init__(self, texts: Collection[str], others: Collection[str]) -> None:
        self._cells = set.intersection(*map(_cells, texts))
        rest, count = [_words(text) for text in _sampled(others)], len(texts)
        self._words = {
            word
            for word in set.intersection(*map(_words, texts))
            if _sets_apart(count, sum(word in own for own in rest), len(rest))
        }
        numbers = [_numbers(text) for text in texts]
        self._ranges: dict[tuple[int, int], tuple[float, float]] = {}
        for place in set.intersection(*map(set, numbers)):
            low, high = min(own[place] for own in numbers), max(own[place] for own in numbers)
            self._ranges[place] = (low - MARGIN * (high - low), high + MARGIN * (high - low))

    def covers(self, text: str) -> bool:
        numbers = _numbers(text)
        ranges = ((numbers[at], ends) for at, ends in self._ranges.items() if at in numbers)
        is_within = all(low <= number <= high for number, (low, high) in ranges)
        return is_within and self._cells <= _cells(text) and self._words <= _words(text)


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


def is_plausible_sample(
    labelled: Collection[str], others: Collection[str], vector: Callable[[str], np.ndarray]
) -> bool:
    """A two-sample permutation test: could `labelled` have been drawn at random from all the rows?

    Each aspect of the rows has a statistic, the squared distance of a sample's mean from that of
    all rows. The largest standardised one is tested, which allows for the number of aspects.
    """
    if not others:
        return True
    first, second = _sampled(labelled), _sampled(others)
    actual = np.repeat([1.0, 0.0], [len(first), len(second)])
    shuffled = np.random.default_rng(0).permuted(np.tile(actual, (PERMUTATIONS, 1)), axis=1)
    samples, largest = np.vstack([actual, shuffled]), np.zeros(PERMUTATIONS + 1)
    for aspect in _aspects(first + second, len(first), vector):
        varying = aspect[:, (aspect != aspect[0]).any(axis=0)].astype(float)
        distances = np.square(samples @ (varying - varying.mean(axis=0))).sum(axis=1)
        if (spread := distances.std()) > 1e-9:
            largest = np.maximum(largest, (distances - distances.mean()) / spread)
    return bool(np.mean(largest >= largest[0] - 1e-6) > LEVEL)


def _aspects(
    texts: list[str], labelled: int, vector: Callable[[str], np.ndarray]
) -> Iterator[np.ndarray]:
    """The rows' meanings, each cell's words, and each number that is usual in either group."""
    yield np.array([vector(text) for text in texts])
    words = [_words(text) for text in texts]
    counts = Counter(word for own in words for word in sorted(own))
    for cell in {at for at, _ in counts}:
        usual = [word for word, _ in counts.most_common() if word[0] == cell][:MOST_WORDS]
        yield np.array([[word in own for word in usual] for own in words])
    numbers = [_numbers(text) for text in texts]
    for place in {
        place
        for group in (numbers[:labelled], numbers[labelled:])
        for place, count in Counter(place for own in group for place in own).items()
        if 2 * count >= len(group)
    }:
        sizes = np.array([own.get(place, -math.inf) for own in numbers])
        # The mean of these is the distribution function, as in the Cramér-von Mises test.
        yield sizes[:, None] <= np.sort(sizes)[:: math.ceil(len(sizes) / QUANTILES)]


def _sets_apart(labelled: int, having: int, others: int) -> bool:
    """Of a word in every labelled row. Too few others for the test may still all lack it."""
    chance = math.comb(labelled + having, labelled) / math.comb(labelled + others, labelled)
    return chance <= WORD_LEVEL or having == 0 < others


def _sampled(texts: Collection[str]) -> list[str]:
    distinct = sorted(set(texts))
    return random.Random(0).sample(distinct, min(MOST_TESTED, len(distinct)))


def _cells(text: str) -> set[tuple[int, str]]:
    return set(enumerate(text.split("\n")))


def _words(text: str) -> set[tuple[int, str]]:
    """Each word or symbol, with its cell's place."""
    return {(at, word) for at, cell in _cells(text) for word in _WORD.findall(cell)}


def _numbers(text: str) -> dict[tuple[int, int], float]:
    """By cell and by order in the cell, on a scale that is logarithmic away from zero."""
    return {
        (at, order): math.asinh(float(sign + re.sub(r"\D", "", whole)[:300] + "." + fraction))
        for at, cell in _cells(text)
        for order, (sign, whole, fraction) in enumerate(_NUMBER.findall(cell))
    }
