"""Reads rows whose cells have types: JSON Lines, Parquet, frames and lists of records."""

import datetime
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from importlib import import_module
from typing import Any

from ..state import values
from ..state.errors import InputError
from .header import MOST_COLUMNS, names_of
from .lines import Shown
from .textfile import MAX_TABLE_BYTES, LineError, opened, text_lines

MOST_ROWS = 10_000_000
DECODER = json.JSONDecoder(parse_float=Decimal, parse_int=Decimal)
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")

Record = Mapping[str, Any]


def json_lines(path: str, encoding: str) -> Iterator[tuple[int, Any]]:
    for line, text in enumerate(text_lines(path, encoding), 1):
        try:
            if text.strip():
                yield line, DECODER.decode(text)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise LineError(line, f"broken JSON ({cause}); write one record a line") from None


def require_parquet() -> None:
    try:
        import_module("pyarrow.parquet")
    except ImportError:
        raise InputError(
            'Parquet needs the parquet extra. In tachava\'s folder, run: pip install ".[parquet]"'
        ) from None


def parquet_records(path: str, notes: list[str]) -> Iterator[Record]:
    """Yield the rows of a Parquet file. A column that is left out is named in `notes`."""
    require_parquet()
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    try:
        with opened(path) as file, ParquetFile(file) as table:
            facts, headings = table.metadata, table.schema_arrow.names
            size = sum(facts.row_group(n).total_byte_size for n in range(facts.num_row_groups))
            _require_within(path, facts.num_rows, len(headings))
            if size > MAX_TABLE_BYTES:
                raise InputError(
                    f"{path}: it unpacks to over {MAX_TABLE_BYTES >> 20:,} MB; split it"
                )
            places, counted = _parquet_columns(table.schema_arrow, notes)
            names, rows = [headings[place] for place in places], _parquet_rows(table, places)
            numbers = range(counted["start"], counted["stop"], counted["step"]) if counted else ()
            if counted and len(numbers) == facts.num_rows:
                names = [counted["name"], *names]
                rows = ((number, *row) for number, row in zip(numbers, rows, strict=False))
            elif counted:  # the file has only a part of the frame
                notes.append(
                    f"pandas did not store the index {counted['name']}, so it is no column"
                )
            yield from _records(names, rows)
    except InputError:
        raise
    except (ArrowException, OSError, ValueError, OverflowError, LookupError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{path}: the Parquet file cannot be read ({cause})") from None


def _parquet_columns(schema: Any, notes: list[str]) -> tuple[list[int], Record | None]:
    """The places of the columns that the user sees, and any named index that pandas only counts.

    pandas stores its index after the columns. As in a frame, it is a column if it has a name.
    """
    from pyarrow import types

    index, names = (schema.pandas_metadata or {}).get("index_columns", ()), schema.names
    counted = next((own for own in index if isinstance(own, dict) and own.get("name")), None)
    places = sorted(range(len(names)), key=lambda place: names[place] not in index)
    unnamed = [place for place in places if _UNNAMED_INDEX.fullmatch(names[place])]
    if not all(types.is_integer(schema.types[place]) for place in unnamed):
        notes.append("The index that pandas stored has no name, so it is not a column")
    is_new = counted and counted["name"] not in names
    return [place for place in places if place not in unnamed], counted if is_new else None


def _parquet_rows(table: Any, places: list[int]) -> Iterator[tuple[Any, ...]]:
    for batch in table.iter_batches(batch_size=1024):
        columns = [arrow_cells(batch.column(n), batch.schema.field(n)) for n in places]
        yield from zip(*columns, strict=True)


def arrow_cells(column: Any, field: Any) -> list[Any]:
    """An Arrow column as a list. A 32-bit float keeps the digits that it was written with."""
    # Until pandas has registered its types with Arrow, they are known by the field's metadata.
    extension = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    if getattr(field.type, "extension_name", extension).startswith("pandas."):
        return _pandas_cells(column, field)
    if str(column.type) == "float":
        return [text and float(text) for text in column.cast("string").to_pylist()]
    return column.to_pylist()


def _pandas_cells(column: Any, field: Any) -> list[Any]:
    """Rebuild pandas' periods from counts since 1970, and its intervals from pairs."""
    try:
        from pandas import Interval, Period
    except ImportError:
        raise InputError(
            f"The column {field.name} holds periods or intervals. Install pandas to read them."
        ) from None
    if hasattr(column, "storage"):
        column, facts = column.storage, column.type.__arrow_ext_serialize__()
    else:
        facts = field.metadata[b"ARROW:extension:metadata"]
    own = json.loads(facts)

    def made(cell: Any) -> Any:
        if "freq" in own:
            return Period(ordinal=cell, freq=own["freq"])
        left, right = cell["left"], cell["right"]
        return None if left is None else Interval(left, right, own["closed"])

    return [None if cell is None else made(cell) for cell in column.to_pylist()]


def is_frame(given: object) -> bool:
    return any(kind.__name__ in ("DataFrame", "LazyFrame") for kind in type(given).__mro__)


def frame_records(frame: Any) -> Iterator[Record]:
    """The rows of a pandas or Polars frame. An index that has a name is a column."""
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

    def cell_of(cell: Any) -> Any:
        """A timestamp stays one, so that its column is known to hold dates."""
        return cell if isinstance(cell, datetime.datetime) else plain_cell(cell)

    return (dict(zip(keys, map(cell_of, row), strict=True)) for row in rows)


def stored_cell(cell: Any) -> str:
    """A cell as JSON. A decimal such as 12.50 is shown with its zeros. Raises ValueError."""
    text = values.to_json(values.normalise(plain := plain_cell(cell)))
    if isinstance(plain, Decimal) and (written := str(plain)) != text and "E" not in written:
        return Shown.of(text, written)
    return text


def plain_cell(cell: Any) -> Any:
    """A cell as plain Python data. A missing one is None, and an unknown type becomes text."""
    kind = type(cell).__name__
    if cell is None or kind in ("NAType", "NaTType"):
        return None
    if isinstance(cell, str | int | Fraction):
        return cell
    if isinstance(cell, float | Decimal):
        is_finite = cell.is_finite() if isinstance(cell, Decimal) else math.isfinite(cell)
        return cell if is_finite else None if math.isnan(cell) else str(cell)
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
    if kind == "bytes":
        with suppress(UnicodeError):  # some programs store text as bytes
            return cell.decode()
    if kind in ("datetime64", "timedelta64"):  # in nanoseconds, tolist gives a bare number
        return plain_cell(cell.astype(f"{kind}[us]").tolist())
    is_numpy = type(cell).__module__ == "numpy" and kind != "longdouble"
    return plain_cell(cell.tolist()) if is_numpy else str(cell)
