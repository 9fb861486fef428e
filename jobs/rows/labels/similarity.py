"""Measures how alike rows are: with an embedding model, or else by the words that they share."""

import re
import zlib
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ....models.local.embedding import Unavailable, embedder, model_name

_BUCKETS = 1024
_WORD = re.compile(r"[^\W\d_]{2,}")


class Embedder(NamedTuple):
    """A way to turn a text into a vector."""

    of: Callable[[str], np.ndarray]
    name: str  # vectors of different names cannot be compared
    lacks: str | None = None  # why the embedding model is not used, if it is not


def vectors() -> Embedder:
    try:
        return Embedder(embedder(), model_name())
    except Unavailable as error:
        return Embedder(_words, "words", str(error))


class Similarity:
    """Compares any text with some known ones. `lacks` says why no embedding model is used."""

    def __init__(self, texts: Sequence[str]) -> None:
        vector, _, self.lacks = vectors()
        self.vector = lru_cache(maxsize=8192)(vector)
        self._known = np.array([self.vector(text) for text in texts])

    def to(self, text: str) -> np.ndarray:
        """The cosine of a text with each of those that were given."""
        return self._known @ self.vector(text)


def _words(text: str) -> np.ndarray:
    vector = np.zeros(_BUCKETS, np.float32)
    vector[[zlib.crc32(word.encode()) % _BUCKETS for word in _WORD.findall(text.casefold())]] = 1
    return vector / (np.linalg.norm(vector) or 1)
