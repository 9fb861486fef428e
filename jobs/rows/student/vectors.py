"""Turns a row into a vector for the student: with an embedding model, or else by its words."""

import re
import zlib
from collections.abc import Callable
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


def _words(text: str) -> np.ndarray:
    vector = np.zeros(_BUCKETS, np.float32)
    vector[[zlib.crc32(word.encode()) % _BUCKETS for word in _WORD.findall(text.casefold())]] = 1
    return vector / (np.linalg.norm(vector) or 1)
