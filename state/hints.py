"""The parts of an error message that say what was probably meant."""

import difflib
from collections.abc import Collection

from pydantic import ValidationError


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
