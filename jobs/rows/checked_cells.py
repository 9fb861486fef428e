"""How the checked file shows a row to a person: its cells, its sources and its colours."""

from collections.abc import Mapping
from typing import Any

from ...files.export import guarded
from ...files.table import Layout
from ...state import values
from ...storage.records import Source
from .labels.quality import SURE
from .output_details import OutputDetails

# The colours of rows in a workbook, and the stronger ones of the outputs that are the cause.
FLAGGED, DOUBTFUL, PENDING = "#F8CBAD", "#FFF2CC", "#E7E6E6"
FLAGGED_OUTPUT, DOUBTFUL_OUTPUT = "#F1846B", "#FFD34F"


def cell_of(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else values.to_json(value)


def csv_dialect(layout: Layout, format: str) -> tuple[str, str]:
    """The delimiter and the decimal mark of a CSV or TSV file: those that the input came with."""
    delimiter, mark = layout.get("delimiter"), layout.get("decimal_mark", ".")
    if format == "tsv":
        return "\t", mark
    # Tabs in a .csv file suit only a user whose .csv file had them.
    if delimiter and (delimiter != "\t" or (layout["file"] or "").lower().endswith(".csv")):
        return delimiter, mark
    return ";" if mark == "," else ",", mark


def csv_cell(value: Any, delimiter: str, decimal_mark: str) -> str:
    """One of our own cells, which a spreadsheet reads as its number, and never as a formula."""
    if isinstance(value, str | list | dict):
        return guarded(cell_of(value), delimiter)
    return cell_of(value).replace(".", decimal_mark)


def set_cell(members: Any) -> Any:
    """A set as `pin; card`. It stays a list if a member would not read back from that."""
    if not isinstance(members, list):
        return members
    texts = [*map(cell_of, members)]
    return members if any(";" in text or not text for text in texts) else "; ".join(texts)


def source_cell(details: OutputDetails, texts: Mapping[str, str]) -> str | None:
    """Where a value stands, as `page 2: 1.234,50`, with a line for each part of a list or record.

    `texts` are the row's cells by column, as the models saw them.
    """
    sources = details.get("sources") or filter(None, [details["source"]])
    return "\n".join(f"{_place(own, texts)}: {own['text']}" for own in sources) or None


def _place(source: Source, texts: Mapping[str, str]) -> str:
    parts = [source.get("path"), source.get("column")]
    if source["page"] is not None:
        parts.append(f"page {source['page']}")
    elif (text := texts.get(source.get("column", "text"))) is not None:
        line = text.count("\n", 0, source["start"]) + 1
        parts.append(f"line {line}")
    else:
        parts.append(f"character {source['start'] + 1}")
    return ", ".join(filter(None, parts))


def row_colour(row: Mapping[str, Any]) -> str | None:
    """The colour of one of `checked_rows`, or None if nothing speaks against the row."""
    colours = {"flagged": FLAGGED, "pending": PENDING, "unchecked": DOUBTFUL, "verified": None}
    is_doubtful = len(row["votes"]) > 1 or any(map(_is_doubtful, row["details"].values()))
    return colours.get(row["assurance"], DOUBTFUL if is_doubtful else None)


def output_colour(details: OutputDetails) -> str | None:
    """The colour by which an output stands out from a row that has a colour."""
    if details["assurance"] == "flagged":
        return FLAGGED_OUTPUT
    return DOUBTFUL_OUTPUT if details["assurance"] == "unchecked" or _is_doubtful(details) else None


def _is_doubtful(details: OutputDetails) -> bool:
    is_unsure = (details["confidence"] or 1) < SURE
    return details["assurance"] != "verified" and (is_unsure or details["support"] not in (None, 1))
