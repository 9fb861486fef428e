"""Writes rows in the formats that keep each cell's type: JSON, JSON Lines and Parquet."""

import datetime
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from ..state import values
from .export import replacing


def json_of(value: Any) -> str:
    """JSON with numbers in full, and dates as ISO text."""
    if isinstance(value, dict):
        value = {key: _iso(cell) for key, cell in value.items()}
    return values.to_json(_iso(value))


def _iso(cell: Any) -> Any:
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else cell


def json_array(items: Iterable[Any], write: Callable[[Any], str] = json_of) -> Iterator[str]:
    """The lines of a JSON array, an item a line, without holding the items."""
    yield "["
    held = None
    for item in items:
        if held is not None:
            yield f"{held},"
        held = write(item)
    yield from ["]"] if held is None else [held, "]"]


def write_parquet(
    path: str, columns: Mapping[str, list[Any]], floats: Collection[str] = ()
) -> list[str]:
    """Write the columns, and return the names of those that no type fits, which become text.

    The columns in `floats` get no integer type, even where all their numbers are whole.
    """
    import pyarrow
    from pyarrow import parquet

    arrays, mixed = {}, list[str]()
    for name, cells in columns.items():
        if (array := _array(_widened(cells, is_float=name in floats))) is None:
            mixed.append(name)
            texts = (c if c is None or isinstance(c, str) else json_of(c) for c in map(_iso, cells))
            array = pyarrow.array(texts, pyarrow.string())
        is_blank = name in floats and array.null_count == len(array)
        arrays[name] = array.cast(pyarrow.float64()) if is_blank else array
    with replacing(path, "xb") as file:
        parquet.write_table(pyarrow.table(arrays), file)
    return mixed


def _widened(cells: list[Any], *, is_float: bool) -> list[Any]:
    """Give a column's cells the one type that holds them all, where Arrow would not find it."""
    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds == {datetime.date, datetime.datetime}:
        return [
            datetime.datetime.combine(c, datetime.time()) if type(c) is datetime.date else c
            for c in cells
        ]
    if not (kinds <= {int, float, Decimal} and (is_float or kinds - {int})):
        return cells
    is_long = Decimal in kinds or any(type(cell) is int and abs(cell) > 2**53 for cell in cells)
    return [None if c is None else Decimal(str(c)) if is_long else float(c) for c in cells]


def _array(cells: list[Any]) -> Any:
    """The cells as an Arrow array, or None if one of them would not read back as it is."""
    import pyarrow

    with suppress(pyarrow.ArrowException, OverflowError, TypeError):
        array = pyarrow.array(cells)
        # Many readers have no type for a column that holds nothing.
        blank = {"null": pyarrow.string(), "list<item: null>": pyarrow.list_(pyarrow.string())}
        if (kind := str(array.type)) in blank:
            return array.cast(blank[kind])
        # Parquet cannot store a record with no fields.
        if "struct<>" not in kind and _is_same(cells, array.to_pylist()):
            return array
    return None


def _is_same(given: Any, stored: Any) -> bool:
    """Whether Arrow kept a value. It gives a record the keys of all the others, as None."""
    if isinstance(given, dict) and isinstance(stored, dict):
        return all(_is_same(given.get(key), stored.get(key)) for key in {*given, *stored})
    if isinstance(given, list) and isinstance(stored, list):
        return len(given) == len(stored) and all(map(_is_same, given, stored))
    return given == stored and isinstance(given, bool) == isinstance(stored, bool)
