"""Rows that bring their own types: JSON Lines, Parquet, frames and lists of records."""

import datetime
import math
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

from ..state import values
from ..state.errors import InputError
from .header import MOST_COLUMNS, names_of
from .textfile import MAX_TABLE_BYTES, LineError, opened, text_lines

MOST_ROWS = 10_000_000

Record = Mapping[str, Any]


def json_lines(path: str, encoding: str) -> Iterator[tuple[int, Any]]:
    for line, text in enumerate(text_lines(path, encoding), 1):
        try:
            if text.strip():
                yield line, values.from_json(text)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise LineError(line, f"broken JSON ({cause}); write one record a line") from None


def parquet_records(path: str) -> Iterator[Record]:
    try:
        from pyarrow import ArrowException
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise InputError(
            'Parquet needs the parquet extra. In tachava\'s folder, run: pip install ".[parquet]"'
        ) from None
    try:
        with opened(path) as file, ParquetFile(file) as table:
            facts, headings = table.metadata, table.schema_arrow.names
            size = sum(facts.row_group(n).total_byte_size for n in range(facts.num_row_groups))
            _require_within(path, facts.num_rows, len(headings))
            if size > MAX_TABLE_BYTES:
                raise InputError(
                    f"{path}: it unpacks to over {MAX_TABLE_BYTES >> 20:,} MB; split it"
                )
            for batch in table.iter_batches(batch_size=1024):
                columns = [_listed(column) for column in batch.columns]
                yield from _records(headings, zip(*columns, strict=True))
    except InputError:
        raise
    except (ArrowException, OSError, ValueError, OverflowError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{path}: the Parquet file cannot be read ({cause})") from None


def _listed(column: Any) -> list[Any]:
    """A short float keeps the digits that it was written with."""
    if str(column.type) == "float":
        return [text and float(text) for text in column.cast("string").to_pylist()]
    return column.to_pylist()


def is_frame(given: object) -> bool:
    return any(kind.__name__ in ("DataFrame", "LazyFrame") for kind in type(given).__mro__)


def frame_records(frame: Any) -> Iterator[Record]:
    """Of pandas or Polars. An index that has a name is a column."""
    if type(frame).__name__ == "LazyFrame":
        frame = frame.collect()
    _require_within("The frame", *frame.shape)
    if hasattr(type(frame), "iter_rows"):
        short = [name for name, kind in frame.schema.items() if str(kind) == "Float32"]
        frame = frame.with_columns(frame[name].cast(str).cast(float) for name in short)
        return _records(frame.columns, frame.iter_rows())
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(level=named) if named else frame
    columns = (frame.iloc[:, place].array for place in range(frame.shape[1]))
    return _records(frame.columns, zip(*columns, strict=True))


def _require_within(what: str, rows: int, columns: int) -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS:
        raise InputError(
            f"{what} has {rows:,} rows and {columns:,} columns, where {MOST_ROWS:,} and "
            f"{MOST_COLUMNS:,} are the most. Split it."
        )


def _records(headings: Iterable[Any], rows: Iterable[Iterable[Any]]) -> Iterator[Record]:
    texts = [str(heading) for heading in headings]
    pairs = enumerate(zip(texts, names_of(1, texts), strict=True))
    keys = [name if text in texts[:place] else text for place, (text, name) in pairs]
    return (dict(zip(keys, map(plain_cell, row), strict=True)) for row in rows)


def plain_cell(cell: Any) -> Any:
    """What a value can hold. Whatever is missing is None, and what has no such type is text."""
    kind = type(cell).__name__
    if cell is None or kind in ("NAType", "NaTType"):
        return None
    if isinstance(cell, str | int | Fraction):
        return cell
    if isinstance(cell, float | Decimal):
        return cell if math.isfinite(cell) else None if math.isnan(cell) else str(cell)
    if isinstance(cell, datetime.datetime):
        is_day = cell.time() == datetime.time() and cell.tzinfo is None
        return cell.date() if is_day else cell.isoformat(" ")
    if isinstance(cell, datetime.date | datetime.time):
        return cell
    if isinstance(cell, Mapping):
        return {str(key): plain_cell(item) for key, item in cell.items()}
    if isinstance(cell, list | tuple):
        return [plain_cell(item) for item in cell]
    if kind in ("float32", "float16"):
        return plain_cell(float(str(cell)))
    is_numpy = type(cell).__module__ == "numpy" and kind != "longdouble"
    return plain_cell(cell.tolist()) if is_numpy else str(cell)
