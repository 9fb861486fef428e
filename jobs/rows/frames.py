"""A run's checked rows, as records or as a frame."""

from typing import Any

from ...files.records import is_frame
from ...state.errors import InputError
from .tabular import CheckedTable


def records(table: CheckedTable) -> list[dict[str, Any]]:
    keys = _keys(table)
    return [dict(zip(keys, row, strict=True)) for row in table.rows()]


def frame(table: CheckedTable, given: Any) -> Any:
    """If the rows were `given` as a frame, that one with its own types and the new columns."""
    keys, rows = _keys(table), list(table.rows())
    columns = {key: [row[place] for row in rows] for place, key in enumerate(keys)}
    added = {key: columns[key] for key in keys[table.inputs :]}
    if is_frame(given) and type(given).__module__.startswith("polars"):
        import polars

        new = (polars.Series(name, cells, strict=False) for name, cells in added.items())
        return given.lazy().head(len(rows)).collect().with_columns(new)
    try:
        import pandas
    except ImportError:
        raise InputError("A frame needs pandas. Install it, or ask for records().") from None
    if not is_frame(given):
        return pandas.DataFrame(columns)
    own = given.head(len(rows))
    return pandas.concat([own, pandas.DataFrame(added, index=own.index)], axis=1)


def _keys(table: CheckedTable) -> list[str]:
    """A heading that is blank, or was used before, gets its column's number."""
    pairs = enumerate(table.headings)
    return [
        text if text and text not in table.headings[:place] else f"{text or 'column'}_{place + 1}"
        for place, text in pairs
    ]
