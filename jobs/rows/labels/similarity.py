"""Measures how alike rows are, by the runs of characters that they share. Any language will do."""

from collections.abc import Sequence
from typing import Any

import numpy as np

# The characters of a row that are compared.
LONGEST = 2000


class Similarity:
    """The cosine of TF-IDF vectors over runs of three to five characters.

    Any text can be compared with the `known` ones. `others` only tell which runs are common.
    """

    def __init__(self, known: Sequence[str], others: Sequence[str] = ()) -> None:
        # Slow to import, and most runs have no labels.
        from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

        plain: dict[str, Any] = {"alternate_sign": False, "norm": None}  # counts, to be weighted
        self._counter = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 5), **plain)
        counts = self._counter.transform([text[:LONGEST] for text in (*known, *others)])
        self._weights: Any = TfidfTransformer(sublinear_tf=True).fit(counts)
        self._known = self._weights.transform(counts[: len(known)]).T.tocsr()

    def to(self, texts: Sequence[str]) -> np.ndarray:
        """A line for each text, with its similarity to each known one."""
        counts = self._counter.transform([text[:LONGEST] for text in texts])
        return (self._weights.transform(counts, copy=False) @ self._known).toarray()
