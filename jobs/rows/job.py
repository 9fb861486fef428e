"""What the user says of a job over rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...engine.domain.base import RowReply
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

    @property
    def reply(self) -> RowReply | None:
        """None where each row needs the state that the one before it left."""
        if self.start and not self.independent:
            return None
        schemas = {output.name: output.schema for output in self.wanted}
        needs_code = self.start or self.data or None in schemas.values()
        return RowReply(None if needs_code else schemas)

    @property
    def stands_alone(self) -> bool:
        return not (self.start or self.has_tools)
