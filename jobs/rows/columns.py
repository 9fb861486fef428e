"""The columns that hold the user's labels, and those that models may see."""

import re
from collections.abc import Collection, Mapping, Sequence

from ...files.source import column_name
from ...state.errors import InputError
from ...state.text import suggestion

_COLUMN = re.compile(r"""(\brow(?:\[|\.get\()\s*)(['"])([^'"\\\n]*)\2""")


def respelt(code: str) -> str:
    """`row["Unit Price"]` finds the column, however its heading was written."""
    return _COLUMN.sub(lambda m: f"{m[1]}{m[2]}{column_name(m[3])}{m[2]}", code)


def columns_read(code: str) -> list[str]:
    return [column_name(match[3]) for match in _COLUMN.finditer(code)]


def label_columns(given: object, outputs: Collection[str]) -> dict[str, str]:
    """Each labelled output's column, as code names it."""
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(c, str) for c in given.values()):
        raise InputError("labels must give an output its column, as {team: Checked team}.")
    for name in given:
        if name not in outputs:
            hint = suggestion(str(name), outputs, "outputs")
            raise InputError(f"labels names {name!r}, which is no output. {hint}")
    return {name: column_name(column) for name, column in given.items()}


def used_columns(given: object) -> list[str] | None:
    if given is None:
        return None
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, Sequence) or not names or not all(isinstance(n, str) for n in names):
        raise InputError("use must list the columns that models see, as [subject, body].")
    return [column_name(name) for name in names]


def visible(
    names: Sequence[str], labels: Mapping[str, str], use: Sequence[str] | None
) -> list[str]:
    """Of a file's columns, those that models see."""
    for key, columns in (("labels", labels.values()), ("use", use or ())):
        for column in columns:
            if column not in names:
                hint = suggestion(column, names, "columns")
                hint += " For a file with no labels, take the key out." * (key == "labels")
                raise InputError(f"{key} names {column!r}, which is no column. {hint}")
    if leak := next((column for column in use or () if column in labels.values()), None):
        raise InputError(f"{leak!r} holds labels, which no model may see. Take it out of use.")
    if not (seen := [name for name in use or names if name not in labels.values()]):
        raise InputError("Every column holds labels, so models would have nothing to go by.")
    return list(dict.fromkeys(seen))
