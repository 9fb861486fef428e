"""Reads the records of a .json file: a list, or the one list that an object holds."""

import json
import os
from collections.abc import Iterator
from typing import Any

from ..state.errors import InputError
from ..state.text import suggestion
from .records import DECODER, json_lines
from .source import TableSource
from .textfile import MAX_BYTES, LineError, text_lines

_SHAPE = 'a list of records, such as [{"amount": 12}]'
_NAMED_KEYS = 12


def json_records(source: TableSource, encoding: str, notes: list[str]) -> Iterator[Any]:
    """The file's records. Whatever stands beside them is named in `notes`."""
    path = source.file
    text = "".join(text_lines(path, encoding, MAX_BYTES, MAX_BYTES + 1))
    try:
        whole = DECODER.decode(text) if text.strip() else []
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and "\n" not in text[: error.pos].strip():
            # Spark and pandas give JSON Lines this ending too.
            return iter([record for _, record in json_lines(path, encoding)])
        where = f"{error.msg}: column {error.colno}"
        raise LineError(error.lineno, f"broken JSON ({where}); it should be {_SHAPE}") from None
    except RecursionError:
        raise InputError(f"{path}: the JSON is nested too deeply; it should be {_SHAPE}") from None
    if isinstance(whole, list):
        return iter(whole)
    key = _key_of_rows(whole if isinstance(whole, dict) else {}, source)
    if others := [other for other in whole if other != key]:
        name = os.path.basename(path)
        notes.append(f"The rows of {name} are its list {key}. Not read: {_listed(others)}")
    return iter(whole[key])


def _key_of_rows(whole: dict[str, Any], source: TableSource) -> str:
    lists = [key for key, value in whole.items() if isinstance(value, list)]
    if not lists:
        raise InputError(
            f"{source.file}: the JSON is no list, and has none at its top level; it should be "
            f'{_SHAPE}, which pandas writes with orient="records"'
        )
    if source.sheet is not None and source.sheet not in lists:
        hint = suggestion(source.sheet, lists, "lists")
        raise InputError(f"{source.file}: there is no list {source.sheet!r}. {hint}")
    if source.sheet is not None or len(lists) == 1:
        return lists[0] if source.sheet is None else source.sheet
    fit = [key for key in lists if whole[key] and isinstance(whole[key][0], dict)]
    fix = f"choose one with the setting sheet, as {{file: …, sheet: {fit[0]}}}" if fit else None
    raise InputError(
        f"{source.file}: the JSON has several lists ({_listed(lists)}); "
        + (fix or f"it should be {_SHAPE}")
    )


def _listed(keys: list[str]) -> str:
    more = f" and {len(keys) - _NAMED_KEYS:,} more" * (len(keys) > _NAMED_KEYS)
    return ", ".join(key[:40] for key in keys[:_NAMED_KEYS]) + more
