"""Finds the identifiers in a call that nobody supplied, which a model may have made up."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

_LONGEST = 300
_ID_NAME = re.compile(r"(?:^|_)(?:ids?|uuids?|guid|sku|arn)$|[a-z]I[dD]s?$")
_NAMING = re.compile(
    r"(?:^|_)(?:keys?|paths?|files?|filename|url|uri|email|account|user(?:name)?|host|table)$",
    re.IGNORECASE,
)
# One word with both letters and digits, or an address.
_CODED = re.compile(r"(?=.*[A-Za-z])(?=.*\d)[\w.:/#-]{3,}|[^\s@]+@[^\s@]+\.\w+|\w+://\S+")
_DATE = re.compile(r"\d{4}-\d\d-\d\d.*|[\d.]+[A-Za-z]{1,3}|utf-?\d+", re.IGNORECASE)

_ADDRESS_NAME = re.compile(r"(?:^|_)(?:url|uri|email|host)$", re.IGNORECASE)
_FILE_NAME = re.compile(r"(?:^|_)(?:paths?|files?|file_?name)$", re.IGNORECASE)
_TITLE_NAME = re.compile(r"(?:^|_)(?:table|title|folder|dir|directory)$|^name$", re.IGNORECASE)
_EXTENSION = re.compile(r"(.+?)(?:\.tar)?\.(\d?[a-z][a-z\d]{0,9})", re.IGNORECASE)
# These mark a file's name under any parameter, where `.com` or `.smith` would not.
_FILE_TYPE = re.compile(
    r"txt|md|rst|log|[ct]sv|jsonl?|ya?ml|toml|ini|xml|html?|pdf|docx?|xlsx?|pptx?|png|jpe?g|gif|svg"
    r"|mp[34]|zip|tar|gz|bak|py|js|ts|sh|sql|db|parquet",
    re.IGNORECASE,
)
_FORMATS = {"txt": "text", "md": "markdown", "xlsx": "excel", "docx": "word", "yml": "yaml"}
_WORD_BREAK = re.compile(
    r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z]{3})(?=\d)|(?<=\d)(?=[A-Za-z]{3})"
)


@dataclass(frozen=True)
class _Clue:
    """A pattern that some source must hold, unless none holds the `rival`."""

    pattern: str
    rival: str | None = None


def _identifiers(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """The arguments that name a thing, by their parameter's name or their shape, with that name."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _identifiers(item, str(key))
    elif isinstance(value, list):
        for item in value:
            yield from _identifiers(item, name)
    elif type(value) is int and abs(value) < 10**30 and _ID_NAME.search(name):
        yield name, str(value)
    elif isinstance(value, str) and 0 < len(value) <= _LONGEST and "\n" not in value:
        coded = _CODED.fullmatch(value) and not _DATE.fullmatch(value)
        if coded or _ID_NAME.search(name) or _NAMING.search(name):
            yield name, value


def identifiers_in(arguments: Mapping[str, Any]) -> Iterator[str]:
    """The ids, paths and addresses among a call's arguments."""
    return (value for _, value in _identifiers(arguments))


def made_up(
    arguments: Mapping[str, Any], sources: Iterable[str], signature: str, *, only_ids: bool = False
) -> list[str]:
    """The identifiers that the sources neither hold nor have the words for.

    Args:
        arguments: The call's arguments. A path among them is taken part by part.
        sources: The texts that the user and the tools have given.
        signature: The tool's description. It can give a whole name, but not words to form one.
        only_ids: Pass over addresses and paths, which can rightly be worked out or chosen.
    """
    wanted = {
        (value, part, parameter): _recipes(parameter, value, part)
        for parameter, value in _identifiers(arguments)
        if not (only_ids and _is_location(parameter, value))
        for part in filter(_is_word, re.split(r"[/\\]", value))
        if not _holds(signature, part)
    }
    found, remaining = set[str](), iter(sources)
    while wanted and (source := next(remaining, None)) is not None:
        wanted = {key: recipes for key, recipes in wanted.items() if not _holds(source, key[1])}
        if sought := _patterns(wanted.values()) - found:
            plain = _unaccented(source)
            found |= {pattern for pattern in sought if re.search(pattern, plain, re.IGNORECASE)}
    unformed = (key[0] for key, recipes in wanted.items() if not _is_formed(recipes, found))
    return list(dict.fromkeys(unformed))


def challenge(names: Sequence[str]) -> str:
    """What a model is told of the identifiers that it may have made up."""
    return f"neither the task nor any result gave {' and '.join(repr(n[:80]) for n in names[:3])}"


def _is_location(parameter: str, value: str) -> bool:
    if _ID_NAME.search(parameter):
        return "@" in value
    if any(name.search(parameter) for name in (_ADDRESS_NAME, _FILE_NAME, _TITLE_NAME)):
        return True
    split = _EXTENSION.fullmatch(value)
    return "@" in value or "/" in value or bool(split and _FILE_TYPE.fullmatch(split[2]))


def _recipes(parameter: str, value: str, part: str) -> list[list[_Clue]]:
    """The ways to form a name from given words. An id or an address can only be copied."""
    is_address = _ADDRESS_NAME.search(parameter) or "@" in value or "://" in value
    if is_address or _ID_NAME.search(parameter):
        return []
    name, is_file = _unaccented(part), bool(_FILE_NAME.search(parameter))
    recipes = [[_Clue(_phrase(name))]]
    split = _EXTENSION.fullmatch(name) if value.endswith(part) else None
    if split and _is_word(split[1]) and (is_file or _FILE_TYPE.fullmatch(split[2])):
        stem, kind = split[1], _extension(split[1], split[2].lower())
        return [*recipes, [_Clue(_phrase(stem)), kind], [*_words(stem), kind]]
    return [*recipes, _words(name)] if is_file or _TITLE_NAME.search(parameter) else recipes


def _extension(stem: str, extension: str) -> _Clue:
    """Any extension may be added. To change a.csv to a.json, though, the format must be named."""
    asked = _whole(f"(?:{extension}|{_FORMATS.get(extension, extension)})")
    return _Clue(asked, rival=rf"{_phrase(stem)}\.[a-z]")


def _words(name: str) -> list[_Clue]:
    """A name's words, in any order. Where A-17 is known, an 18 from elsewhere makes no A-18."""
    words = [*filter(None, _WORD_BREAK.split(name))]
    numbered = [
        _Clue(_phrase(f"{word} {number}"), rival=_whole(rf"{re.escape(word)}[_#-]?\d+"))
        for word, number in pairwise(words)
        if number.isdigit()
    ]
    return [*(_Clue(_phrase(word)) for word in words), *numbered]


def _phrase(name: str) -> str:
    """The name's letters and numbers in their order, however they are spaced."""
    units = re.findall(r"\d+|[^\W_]", name) or [name]
    gaps = [_gap(before, after) for before, after in pairwise(units)]
    spelt = "".join(re.escape(unit) + gap for unit, gap in zip(units, [*gaps, ""], strict=True))
    return _whole(rf"(?!(?-i:a) \d){spelt}")  # "a 18" is an article and a number


def _gap(before: str, after: str) -> str:
    if before.isdigit() and after.isdigit():
        return "[ _./-]"
    return "[ _-]?#?" if before.isdigit() or after.isdigit() else r"[\W_]{0,3}"


def _patterns(wanted: Iterable[list[list[_Clue]]]) -> set[str]:
    clues = (clue for recipes in wanted for recipe in recipes for clue in recipe)
    return {pattern for clue in clues for pattern in (clue.pattern, clue.rival) if pattern}


def _is_formed(recipes: list[list[_Clue]], found: set[str]) -> bool:
    def is_met(clue: _Clue) -> bool:
        return clue.pattern in found or (clue.rival is not None and clue.rival not in found)

    return any(recipe and all(map(is_met, recipe)) for recipe in recipes)


def _unaccented(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))


def texts_of(value: Any) -> Iterator[str]:
    """A value's keys, texts and whole numbers, without the escapes of any printed form."""
    if isinstance(value, Mapping):
        yield from map(str, value)
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from texts_of(item)
    elif isinstance(value, str) or (type(value) is int and abs(value) < 10**30):
        yield str(value)


def _is_word(part: str) -> bool:
    return any(character.isalnum() for character in part)


def _holds(source: str, part: str) -> bool:
    return re.search(_whole(re.escape(part)), source, re.IGNORECASE) is not None


def _whole(pattern: str) -> str:
    """The pattern as a whole word, so that A-12 does not pass for A-123."""
    return rf"(?<![^\W_]){pattern}(?![^\W_])"
