"""Text for savers, for keys and for people."""

import difflib
import hashlib
import re
from collections.abc import Collection
from typing import Any

from pydantic import ValidationError

from .values import to_json

# Words from which a text is a sentence. A shorter one may be a name, which has one right form.
SENTENCE = 4
# Scripts that put no space between words: Thai, Lao, Burmese, Khmer, Japanese and Chinese.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]")


def words_in(text: str) -> int:
    return max(len(text.split()), _UNSPACED.subn("", text)[1] // 2)


def storable(text: str) -> str:
    """Drop NUL, which Postgres refuses, and replace lone surrogates, which no serializer takes."""
    return text.encode("utf-8", "replace").decode().replace("\0", "")


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=6).hexdigest()


def suggestion(name: str, known: Collection[str], noun: str) -> str:
    if near := difflib.get_close_matches(name[:80], known, 1):
        return f"Did you mean {near[0]}?"
    return f"The {noun} are {', '.join(list(known)[:30])}." if known else f"There are no {noun}."


def complaint(what: str, error: ValidationError, keys: Collection[str]) -> str:
    """What is wrong with a mapping of settings. It quotes no value, since any may be a secret."""
    first = error.errors()[0]
    key = " ".join(map(str, first["loc"]))
    if first["type"] == "extra_forbidden":
        return f"{what} has the unknown key {key!r}. {suggestion(key, keys, 'keys')}"
    if first["type"] == "missing":
        return f"{what} lacks the key {key}."
    advice = first["msg"].removeprefix("Value error, ").replace("Input", "it")
    return f"{what} has a bad {key}: {advice}."


def headline(result: Any, name: str = "value") -> str:
    """A result as one text. A record with only the variable `name` stands for its value."""
    if isinstance(result, dict) and list(result) == [name]:
        result = result[name]
    return result if isinstance(result, str) else to_json(result)
