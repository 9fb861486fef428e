"""Tests whether some labelled rows are like the rows that their labels would change.

A row is a text with a cell on each line.
"""

import math
import random
import re
from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np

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


class CommonTraits:
    """What some labelled rows all have: equal cells, words, and numbers of some size.

    A few texts share words by chance, so a word counts only if it sets them apart from `others`.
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


def is_plausible_sample(labelled: Collection[str], others: Collection[str]) -> bool:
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
    for aspect in _aspects(first + second, len(first)):
        varying = aspect[:, (aspect != aspect[0]).any(axis=0)].astype(float)
        distances = np.square(samples @ (varying - varying.mean(axis=0))).sum(axis=1)
        if (spread := distances.std()) > 1e-9:
            largest = np.maximum(largest, (distances - distances.mean()) / spread)
    return bool(np.mean(largest >= largest[0] - 1e-6) > LEVEL)


def _aspects(texts: list[str], labelled: int) -> Iterator[np.ndarray]:
    """Each cell's words, and each number that is usual in either group."""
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
