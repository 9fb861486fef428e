"""What the user says of a job over rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...files.table import Records
from ...state.sheet import StoredRows
from .outputs import Output


@dataclass(eq=False)
class RowJob:
    rows: Records
    data: Mapping[str, Records]
    wanted: list[Output]
    start: dict[str, Any]
    checks: list[str]
    independent: bool
    flags: bool
    save_as: str | None
    limit: int | None
    label_columns: Mapping[str, str] = field(default_factory=dict)  # by output
    use: list[str] | None = None
    model: Any = None  # the pydantic model that the outputs must make
    has_tools: bool = False
    has_stages: bool = False
    stride: int = 1  # a pilot takes every so many rows
    sheet: StoredRows = field(init=False)

    @cached_property
    def value_schemas(self) -> dict[str, Any] | None:
        """The schema of each output's value in a reply, or None if an answer takes code."""
        schemas = {output.name: output.schema for output in self.wanted}
        return None if self.start or self.data or None in schemas.values() else schemas

    @property
    def is_independent(self) -> bool:
        """Whether a row can be decided without the rows before it."""
        return not self.has_tools and (self.independent or not self.start)

    @property
    def stands_alone(self) -> bool:
        return not (self.start or self.has_tools)
