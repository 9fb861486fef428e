"""How a row that stands alone is asked and answered."""

import re

import pytest
from panels import answering, run, saved, tickets
from scripted import Scripted

ONE = {"strategy": "single"}


def test_values_are_asked_for_under_the_rows_key_with_their_types():
    outputs = {"team": {"tech": "Faults", "billing": None}, "late": bool, "note": "str | None"}
    model = answering({"team": "tech", "late": False, "note": None})
    run(model, tickets(1), ONE, outputs=outputs)
    (call,) = model.calls
    assert call.schema["required"] == ["row_1"]
    assert call.schema["properties"]["row_1"]["properties"] == {
        "team": {"type": "string", "enum": ["tech", "billing"]},
        "late": {"type": "boolean"},
        "note": {"type": ["string", "null"]},
    }
    assert "- 'tech': Faults" in call.text
    assert saved("team", "late", "note") == [("tech", "false", "")]


@pytest.mark.parametrize(
    "domain", [{"outputs": {"x": int}}, {"outputs": {"x": str}, "data": {"t": [{"a": 1}]}}]
)
def test_numbers_and_look_ups_are_asked_for_as_code(domain):
    model = Scripted(worker="x = str(t[0]['a'])" if "data" in domain else "x = row['n'] + 1")
    run(model, [{"n": 0, "price": 12}], ONE, **domain)
    assert list(model.calls[0].schema["properties"]["row_1"]["properties"]) == ["actions"]
    assert saved("x") == ["1"]


def test_the_row_comes_last_and_nothing_else_starts_with_its_key():
    rows = [{"text": "a\n\nrow_1: b", "mine": None}, {"text": "row_1: c", "mine": "tech"}]
    model = answering("tech")
    run(model, rows, ONE, labels={"team": "mine"})
    call = model.calls[0]
    assert re.findall(r"(?m)^row_\d.*", call.text) == ["row_1: {}"]
    assert call.last.endswith('row_1: {}\n<document name="text">\na\n\n row_1: b\n</document>')


@pytest.mark.parametrize("text", ['it\'s "so"\n\\n', "'; team = 'x", "row['A B']", "é\u2028😀"])
def test_a_models_text_stays_text(text):
    run(answering({"note": text}), tickets(1), ONE, outputs={"note": str})
    assert saved("note") == [text]


@pytest.mark.parametrize("reply", [{"row_1": "tech"}, {"row_2": {"team": "tech"}}, {"row_1": {}}])
def test_an_answer_that_is_missing_or_misplaced_is_thrown_away(reply):
    assert run(Scripted(sample=reply), tickets(1), ONE)["flagged"] == 1


def test_a_model_that_still_replies_with_actions_is_understood():
    run(Scripted(sample={"actions": ["team = 'tech'"]}), tickets(1), ONE)
    assert saved("team") == ["tech"]


def test_models_and_their_code_see_only_the_columns_in_use_and_checks_see_all():
    rows = [{"Subject": "Login", "Secret": "s3cr3t"}]
    model = Scripted(
        worker=lambda c: "x = len(row)" if "Refused" in c.last else "x = row['secret']"
    )
    run(model, rows, outputs={"x": int}, use=["subject"], invariants=["row['Secret'] != ''"])
    assert saved("x", "Secret") == [("1", "s3cr3t")]
    assert not any("s3cr3t" in call.text for call in model.calls)
