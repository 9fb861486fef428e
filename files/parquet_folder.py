"""Reads a folder of Parquet files as one table, the way Spark, Dask and pandas write one.

Each file is read by itself, because a reader of datasets drops a column that its first file lacks,
and takes the partition `zip=01234` for the number 1234.
"""

import datetime
import os
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ..state.errors import InputError
from .records import Record, parquet_records
from .textfile import MAX_TABLE_BYTES

SUFFIXES = (".parquet", ".pq", ".parq")
_NULL = "__HIVE_DEFAULT_PARTITION__"
# Beside one of these, the files are not the table's rows.
_NOT_PLAIN = {
    "_delta_log": "a Delta table, whose files hold deleted rows too; export it as plain Parquet",
    ".hoodie": "a Hudi table, whose files hold deleted rows too; export it as plain Parquet",
    "_temporary": "not written to its end; wait for the job that writes it, or remove _temporary",
}
_TYPES: dict[str, Callable[[str], Any]] = {
    r"-?(?:0|[1-9]\d*)(?:\.(?:0|\d*[1-9]))?": Decimal,
    r"true|false": lambda text: text == "true",
    r"\d{4}-\d\d-\d\d": datetime.date.fromisoformat,
}


def is_parquet_folder(path: str) -> bool:
    """Whether the path is a folder that is named like a Parquet file, or holds only such files."""
    if not os.path.isdir(path):
        return False
    if _is_parquet(Path(path)):
        return True
    found = map(_is_parquet, _files(path))
    return next(found, False) and all(found)


def folder_records(path: str, notes: list[str]) -> Iterator[Record]:
    """Yield the rows of each file in turn. A partition such as `year=2024` is a last column."""
    for name, what in _NOT_PLAIN.items():
        if Path(path, name).exists():
            raise InputError(f"{path}: this is {what}")
    files = sorted(_files(path), key=_natural_order)
    # Hive gives its files no ending.
    parts = [file for file in files if _is_parquet(file) or not file.suffix]
    if not parts:
        raise InputError(f"{path}: the folder holds no Parquet file")
    if sum(part.stat().st_size for part in parts if part.exists()) > MAX_TABLE_BYTES:
        raise InputError(f"{path}: its files have over {MAX_TABLE_BYTES >> 20:,} MB; split it")
    for file in sorted({*files} - {*parts}):
        notes.append(f"{file.relative_to(path).as_posix()} is not Parquet, and is left out")
    partitions = [_partition(part.relative_to(path)) for part in parts]
    keys = {key for own in partitions for key in own}
    typed = {key: _typed({own.get(key, _NULL) for own in partitions}) for key in keys}
    for part, partition in zip(parts, partitions, strict=True):
        cells = {key: typed[key].get(text) for key, text in partition.items()}
        for record in parquet_records(str(part), notes):
            yield {**record, **{key: cell for key, cell in cells.items() if key not in record}}
    notes[:] = dict.fromkeys(notes)


def _is_parquet(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def _files(path: str) -> Iterator[Path]:
    """The files at any depth, less those of the writer's own, such as _SUCCESS and checksums."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: the folder cannot be read ({error.strerror})")

    onerror = refuse if _is_parquet(Path(path)) else None  # else it may hold documents
    for folder, inner, names in os.walk(path, onerror=onerror):
        inner[:] = [name for name in inner if "=" in name or not name.startswith(("_", "."))]
        yield from (Path(folder, name) for name in names if not name.startswith(("_", ".")))


def _natural_order(path: Path) -> list[str]:
    """Puts part.2 before part.10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) for name in path.parts]


def _partition(file: Path) -> dict[str, str]:
    pairs = (name.split("=", 1) for name in file.parent.parts if "=" in name)
    return {unquote(key): unquote(text) for key, text in pairs}


def _typed(texts: set[str]) -> dict[str, Any]:
    """The value of each text of a partition. They stay texts unless one type fits them all."""
    texts = texts - {_NULL}
    for pattern, parse in _TYPES.items():
        if all(re.fullmatch(pattern, text, re.ASCII) for text in texts):
            try:
                return {text: parse(text) for text in texts}
            except ValueError:  # such as a 13th month
                break
    return {text: text for text in texts}
