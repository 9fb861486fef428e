"""The check behind `from_text`: each such value must stand in its row's text.

It costs no call. A value that is there may still be the wrong one, so it verifies nothing.
"""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...files.documents import without_marks
from ...state import values
from ...storage.records import Source
from . import shapes
from .outputs import Output
from .source_text import SourceText
from .table.documents import page_at

# The column of a file's text, which a source does not name.
TEXT = "text"


@dataclass(frozen=True)
class Searched:
    """A cell's text, or the part of it that begins at `start`."""

    column: str
    text: str
    pages: Sequence[int] = ()
    start: int = 0

    @cached_property
    def _prepared(self) -> SourceText:
        return SourceText(without_marks(self.text))

    def find(self, value: Any, near: str) -> Source | None:
        if (found := self._prepared.find(value, near)) is None:
            return None
        start, end = found["start"] + self.start, found["end"] + self.start
        source = Source(page=page_at(self.pages, start), start=start, end=end, text=found["text"])
        return source if self.column == TEXT else {**source, "column": self.column}


@dataclass(frozen=True)
class Trace:
    """Where the values within an output stand, and which of them stand nowhere."""

    sources: list[Source]
    missing: list[str]  # each as "total = 12.5"


def trace(output: Output, value: Any, texts: Sequence[Searched], *, all_of: bool = False) -> Trace:
    """Look for the `from_text` values within an output's value, or with `all_of` for any."""
    found = Trace([], [])
    for path, leaf, shape in shapes.leaves(value, output.full_shape):
        is_wanted = (all_of or shape.get(shapes.FROM_TEXT)) and not shape.get(shapes.FREE_TEXT)
        if leaf is None or isinstance(leaf, bool) or not is_wanted:
            continue
        name = next((step for step in reversed(path) if isinstance(step, str)), output.name)
        near = f"{name} {shape.get('description') or output.meaning}".replace("_", " ")
        places = (text.find(own, near) for own in _spellings(leaf, shape) for text in texts)
        if (source := next(filter(None, places), None)) is None:
            found.missing.append(f"{output.name}{shapes.path_text(path)} = {values.show(leaf, 80)}")
        else:
            found.sources.append({**source, "path": shapes.path_text(path)} if path else source)
    return found


def refusals(
    outputs: Sequence[Output], written: Mapping[str, Any], texts: Sequence[Searched]
) -> dict[str, str]:
    """Why each output that holds a value which is not in the text is refused."""
    traces = ((o.name, trace(o, written[o.name], texts)) for o in outputs if o.is_sourced)
    return {
        name: f"{', '.join(own.missing[:5])} {'are' if own.missing[1:] else 'is'} not in the text"
        for name, own in traces
        if own.missing
    }


def _spellings(value: Any, shape: shapes.Schema) -> Iterator[Any]:
    """What to look for. A moment counts as found by its date, and a time without its seconds."""
    form = shape.get("format", "")
    if isinstance(value, str) and "date" in form:
        with suppress(ValueError):
            yield datetime.date.fromisoformat(value[:10])
    yield value
    if isinstance(value, str) and form == "time":
        yield from (short := value[:8].removesuffix(":00"), short.removeprefix("0"))
