"""The types of outputs."""

import datetime
import re
from uuid import UUID

import pytest
from panels import answering, run, saved
from pydantic import UUID4, AnyUrl, IPvAnyAddress, create_model

from tachava.jobs.rows.output_specs import outputs_of
from tachava.jobs.rows.outputs import TYPES, OutputType
from tachava.state.errors import Illegal

KEY = "123e4567-e89b-12d3-a456-426614174000"


@pytest.mark.parametrize(
    ("spec", "kind", "optional"),
    [
        (str, "str", False),
        ("String", "str", False),
        ("text", "text", False),
        (int | None, "int", True),
        ("number | null", "float", True),
        (datetime.date, "date", False),
        (list[int], "list", False),
        (dict, "record", False),
    ],
)
def test_a_type_is_known_by_its_class_its_name_and_its_aliases(spec, kind, optional):
    (output,) = outputs_of({"x": spec})
    assert (output.kind, output.optional) == (kind, optional)


@pytest.mark.parametrize("outputs", [{"key": "uuid"}, {"key": UUID}, create_model("M", key=UUID)])
def test_a_new_type_is_one_entry_of_the_table(monkeypatch, outputs):
    def is_uuid(value):
        return isinstance(value, str) and value.count("-") == 4

    monkeypatch.setitem(TYPES, "uuid", OutputType("a UUID", is_uuid, "string", "uuid", UUID))
    model = answering(lambda row: {"key": row["text"]})
    output = run(model, [{"text": KEY}, {"text": "none"}], outputs=outputs)
    assert "Set key to a UUID." in model.calls[0].text
    assert (output["flagged"], saved("key")) == (1, [KEY, ""])
    assert re.search("key (must|is refused: Input should) be a (valid )?UUID", saved("problem")[1])


@pytest.mark.parametrize(
    ("kind", "good", "told"),
    [
        (datetime.date, "2025-03-04", "a date, as 'YYYY-MM-DD'"),
        (datetime.time, "09:30", "a time of day"),
        (datetime.datetime, "2025-03-04T09:30:00", "a time, as"),
        (datetime.timedelta, "PT0S", "a duration"),
        (UUID, KEY, "text in the format uuid"),
        (UUID4, KEY.replace("-12d3", "-42d3"), "text in the format uuid4"),
        (AnyUrl, "https://example.com/a", "text in the format uri"),
        (IPvAnyAddress, "127.0.0.1", "text in the format ipvanyaddress"),
    ],
)
def test_a_format_is_told_and_checked_at_any_depth(kind, good, told):
    alone, listed = outputs_of({"x": kind | None, "y": list[create_model("M", at=kind)]})
    for output, holding in ((alone, lambda text: text), (listed, lambda text: [{"at": text}])):
        assert told in output.wanted
        assert output.checked(holding(good)) == holding(good)
        with pytest.raises(Illegal, match="banana"):
            output.checked(holding("banana"))
    assert alone.checked(None) is None


def test_a_new_type_is_told_and_checked_within_a_list(monkeypatch):
    entry = OutputType("an hour", lambda text: text.endswith(":00"), "string", "time")
    monkeypatch.setitem(TYPES, "hour", entry)
    (output,) = outputs_of({"x": list[datetime.time]})
    assert (output.wanted, output.checked(["09:00"])) == ("a list, each item an hour", ["09:00"])
    with pytest.raises(Illegal, match="09:30"):
        output.checked(["09:30"])


def test_a_label_loses_what_a_spreadsheet_adds_to_its_type(monkeypatch):
    entry = OutputType(
        "a time", lambda text: len(text) == 5, "string", "time", from_cell=lambda text: text[:5]
    )
    monkeypatch.setitem(TYPES, "clock", entry)
    at, due, note = outputs_of({"at": "clock", "due": "date", "note": "str"})
    assert at.labelled("10:15:00") == {"at": "10:15"}
    assert due.labelled("2025-03-04 00:00:00") == {"due": "2025-03-04"}
    assert note.labelled("Closes 00:00") == {"note": "Closes 00:00"}
