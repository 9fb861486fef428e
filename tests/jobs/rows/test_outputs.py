"""The types of outputs."""

import datetime
from uuid import UUID

import pytest
from panels import answering, run, saved
from pydantic import create_model

from tachava.jobs.rows.outputs import TYPES, OutputType, outputs_of

KEY = "123e4567-e89b-12d3-a456-426614174000"


@pytest.mark.parametrize(
    ("spec", "kind", "optional"),
    [
        (str, "str", False),
        ("Text", "str", False),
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
    assert "key must be a UUID, not 'none'" in saved("problem")[1]
