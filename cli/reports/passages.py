"""Cuts from a row's text the passage around each value that was taken from it (`from_text`)."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from typing_extensions import TypedDict

from ...jobs.rows.checked_cells import cell_of
from ...jobs.rows.output_details import output_details
from ...jobs.rows.table.stored_rows import StoredRows
from ...sandbox import inspection
from ...sandbox.python import CodeError
from ...state import values
from ...storage.assurance import Assurance
from ...storage.labels import Labels
from ...storage.records import Source, StepRecord

# A label mostly stands before its value, so more is shown on that side.
_LINES_BEFORE, _LINES_AFTER = 2, 1
_BEFORE, _AFTER = 240, 120  # characters
_LONGEST_VALUE = 600
_MOST_PASSAGES = 50  # of one list or record


class Passage(TypedDict):
    """A value as the text writes it, with the words around it."""

    place: str  # such as "page 2" or "[0].amount, line 14"
    before: str
    text: str
    after: str


class TracedValue(TypedDict):
    """A row's `from_text` output, and where its value stands."""

    output: str
    value: str | None  # None if the output has no value
    doubt: str | None  # why it has no value, or what speaks against the one that it has
    passages: list[Passage]
    more: int  # the passages that are left out


def traced_outputs(stored: StoredRows) -> list[str]:
    return stored.contents.get("from_text", [])


def traced_values(
    stored: StoredRows, index: int, record: StepRecord, level: Assurance | None, labels: Labels
) -> list[TracedValue]:
    """Each `from_text` output of a row. `level` is the assurance of the whole row."""
    if not (names := traced_outputs(stored)):
        return []
    cells = dict(zip(stored.contents["layout"]["names"], stored.shown(index), strict=True))
    outputs, found = values.load(record.outputs or "{}"), list[TracedValue]()
    pages = stored.document(index)["pages"]
    doubts = doubts_about(names, record, level, labels.given.get(index, ()))
    for name in names:
        if name not in outputs and name not in doubts:
            continue  # its stage passed the row by, or has yet to do it
        sources = record.output(name).get("sources", [])
        found.append(
            {
                "output": name,
                "value": (cell_of(outputs[name]) or "none") if name in outputs else None,
                "doubt": doubts.get(name),
                "passages": [passage(own, cells, pages) for own in sources[:_MOST_PASSAGES]],
                "more": len(sources[_MOST_PASSAGES:]),
            }
        )
    return found


def doubts_about(
    names: list[str], record: StepRecord, level: Assurance | None, labelled: Collection[str]
) -> dict[str, str]:
    """By output, why it has no value, or why its value deserves a look."""
    assurance = "flagged" if record.problem else level or "unchecked"
    doubts: dict[str, str] = {}
    for name, details in output_details(names, record, assurance, labelled).items():
        own = record.output(name)
        won, cast = own.get("won", 0), own.get("cast", 0)
        if "problem" in details:
            doubts[name] = details["problem"]
        elif details["assurance"] != "verified" and won < cast:
            doubts[name] = f"{won} of {cast} samples gave it{_rival(name, record)}"
        elif details["assurance"] == "unchecked":
            doubts[name] = "it is unchecked"
    return doubts


def _rival(name: str, record: StepRecord) -> str:
    """Words for the commonest other value, where samples gave values and not formulas."""
    winner, others = values.load(record.outputs or "{}").get(name), Counter[str]()
    for action, count in record.votes.items():
        with suppress(CodeError, ValueError):
            if (value := inspection.literal_given(action, name)) != winner:
                others[cell_of(value) or "none"] += count
    return "".join(f", and {n} gave {abridged(text, 60)}" for text, n in others.most_common(1))


def passage(source: Source, cells: Mapping[str, str], pages: Sequence[int] = ()) -> Passage:
    """The passage around a source.

    Args:
        source: Where the value stands.
        cells: The row's cells by column, as the models saw them.
        pages: The offset at which each page begins. Defaults to `()`.
    """
    text, start, end = cells.get(source.get("column", "text"), ""), source["start"], source["end"]
    place = [source.get("path"), source.get("column")]
    first, last = max(start - _BEFORE - 1, 0), end + _AFTER + 1
    if source["page"] is not None:
        place.append(f"page {source['page']}")
        # The reader will look for all of the passage on that page.
        first = max([first, *(at for at in pages if at <= start)])
        last = min([last, *(at for at in pages if at >= end)])
    before = after = ""
    if text[start:end] == source["text"]:
        # The parts of a list or a record mostly share their lines, which need not come again.
        lines = (0, 0) if "path" in source else (_LINES_BEFORE, _LINES_AFTER)
        before = _context(text[first:start][::-1], _BEFORE, lines[0])[::-1]
        after = _context(text[end:last], _AFTER, lines[1])
        if source["page"] is None:
            line = text.count("\n", 0, start) + 1
            place.append(f"line {line}")
    return {
        "place": ", ".join(filter(None, place)),
        "before": before,
        "text": abridged(source["text"], _LONGEST_VALUE),
        "after": after,
    }


def _context(outwards: str, longest: int, lines: int) -> str:
    """The rest of a value's line and some more lines, from text that leads away from the value."""
    if len(outwards) > longest:
        outwards = _whole_words(outwards) + "…"
    own, *others = re.split("[\n\r\v\f]", outwards)
    return "\n".join([own, *[line for line in others if line.strip()][:lines]])


def _whole_words(text: str) -> str:
    """The text without its last word, which was cut, unless it is written without spaces."""
    cut = re.search(r"\s\S{0,30}\Z", text)
    return text[: cut.start() + 1] if cut else text


def marked(own: Passage, before: int = 80, after: int = 40) -> str:
    """A passage on one line, as `page 2: Total [[9.00]] Cash`, with so many characters around."""
    earlier, text, later = (re.sub(r"\s+", " ", own[key]) for key in ("before", "text", "after"))
    if len(earlier) > before:
        earlier = "…" + _whole_words(earlier[::-1][:before])[::-1]
    if len(later) > after:
        later = _whole_words(later[:after]) + "…"
    words = f"{earlier}[[{text}]]{later}".strip()
    return f"{own['place']}: {words}" if own["place"] else words


def marked_lines(traced: TracedValue, most: int | None = None) -> list[str]:
    """A line for each of an output's passages, or for the first `most` of them."""
    lines = [*map(marked, traced["passages"][:most])]
    more = traced["more"] + len(traced["passages"]) - len(lines)
    return [*lines, f"and {more:,} more"] if more else lines


def abridged(text: str, longest: int) -> str:
    """The start of a long text, and how much of it is left out."""
    if len(text) <= longest + 30:
        return text
    return f"{text[:longest]}… (+{len(text) - longest:,} characters)"
