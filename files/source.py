"""The path of a file of rows, with the settings that say how to read it where it is ambiguous."""

import codecs
import os
import re
import unicodedata
from collections.abc import Mapping
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from ..state.errors import InputError
from ..state.text import complaint

Form = Literal["text", "decimal_point", "decimal_comma", "dmy", "mdy"]
Aside = Literal["totals", "notes", "headers", "sections"]  # the lines that are no rows


class TableSource(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    file: str = Field(min_length=1)
    columns: dict[str, Form] = {}
    header_row: int | None = Field(default=None, ge=0)
    delimiter: str | None = Field(default=None, pattern=r'^[^"\r\n]$')
    encoding: str | None = None
    sheet: str | None = None
    short_rows: Literal["pad"] | None = None
    wrapped_rows: Literal["join", "keep"] | None = None
    skip_rows: list[int | Aside] = []
    keep_rows: list[int | Aside] = []

    @field_validator("skip_rows", "keep_rows", mode="before")
    @classmethod
    def _listed(cls, given: object) -> object:
        items = given if isinstance(given, list | tuple) else [given]
        if not all((type(item) is int and item > 0) or item in get_args(Aside) for item in items):
            raise ValueError(
                "it should list numbers of lines, or totals, notes, headers or sections"
            )
        return items

    @field_validator("keep_rows")
    @classmethod
    def _not_skipped(cls, kept: list[int | Aside], info: ValidationInfo) -> list[int | Aside]:
        if both := [item for item in kept if item in info.data.get("skip_rows", ())]:
            raise ValueError(f"{both[0]} is in skip_rows too")
        return kept

    @field_validator("encoding")
    @classmethod
    def _known(cls, name: str | None) -> str | None:
        try:
            return name and "a".encode(name) and codecs.lookup(name).name  # pyright: ignore[reportReturnType]
        except LookupError:
            raise ValueError("it should be a name such as utf-8 or cp1250") from None


def source_of(given: object, what: str, folder: str) -> TableSource:
    """Read a path, or a mapping with the path under `file`. Raises InputError."""
    if isinstance(given, str | os.PathLike):
        given = {"file": given}
    if not isinstance(given, Mapping):
        raise InputError(
            f"{what} must be a file's path, a frame, a list of records, or a mapping with the "
            "path under file."
        )
    fields = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in given.items()}
    try:
        source = TableSource.model_validate(fields)
    except ValidationError as error:
        raise InputError(complaint(what, error, TableSource.model_fields)) from None
    path = os.path.abspath(os.path.join(folder, os.path.expanduser(source.file)))
    columns = {column_name(name): form for name, form in source.columns.items()}
    return source.model_copy(update={"file": path, "columns": columns})


def column_name(heading: str) -> str:
    """The name that code uses: " Unit Price" and "unit_price" are one column."""
    text = unicodedata.normalize("NFC", heading).replace("\ufeff", "").replace("\u200b", "")
    return re.sub(r"[\s_]+", "_", text.strip().lower())
