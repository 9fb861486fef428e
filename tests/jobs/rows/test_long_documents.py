"""A document that exceeds the window is read in overlapping parts."""

import re
from itertools import pairwise

import pytest
from extracting import extract
from hypothesis import given
from hypothesis import strategies as st
from panels import answering

from tachava.jobs.rows.table.documents import parts_of
from tachava.state.context_window import tokens_in

SMALL = {"profile": {"max_input_tokens": 2000}}
FEE = {"type": "int", "from_text": True}


def document(**lines):
    """400 lines, of which those given as `at_7="…"` say something."""
    return "\n".join(lines.get(f"at_{n}", f"Clause {n} says nothing new.") for n in range(400))


def last(pattern, text, kind=str):
    found = re.findall(pattern, text)
    return kind(found[-1]) if found else None


def reader(**handlers):
    def answer(row):
        text = row["text"]
        return {"fee": last(r"fee is (\d+)", text, int), "party": last(r"Party: (\w+)", text)}

    return answering(answer, **handlers)


@given(st.text(alphabet="ab 1\né", max_size=3000), st.integers(20, 200))
def test_parts_fit_overlap_and_leave_nothing_out(text, tokens):
    parts = list(parts_of("text", text, 0, tokens))
    assert all(text.startswith(p.text, p.start) and tokens_in(p.text) <= tokens for p in parts)
    assert all(a.start < b.start < a.start + len(a.text) for a, b in pairwise(parts))
    assert not text or (parts[0].start, parts[-1].start + len(parts[-1].text)) == (0, len(text))


def test_values_from_different_parts_are_merged_and_traced():
    text = document(at_2="Party: Acme", at_350="The fee is 120.")
    found = extract(model := reader(), text, {"fee": FEE, "party": str}, SMALL)
    assert (found.values, found.row["assurance"]) == ({"fee": 120, "party": "Acme"}, "agreed")
    # "Clause 120" stands earlier, in a part that gave no fee.
    assert found.details["fee"]["source"]["start"] == text.index("120.")
    assert all(tokens_in(call.text) <= 2000 for call in model.calls) and len(model.calls) > 3
    assert all(any(line in call.last for call in model.calls) for line in text.splitlines())


def test_a_conflict_goes_to_a_debate_that_sees_both_passages():
    text = document(at_2="The fee is 1200.", at_350="Amended: the fee is 1500.")
    found = extract(model := reader(), text, {"fee": FEE, "party": "str | None"}, SMALL)
    assert (found.values["fee"], found.row["decided_by"]) == (1500, "debate")
    assert found.assurances == {"fee": "unchecked", "party": "agreed"}
    assert "gives 1200" in found.output["assumptions"][0]
    for call in model.asked("proposal", "critique"):
        assert "The fee is 1200." in call.last and "Amended: the fee is 1500." in call.last
    assert found.details["fee"]["source"]["start"] == text.index("1500")


def test_a_conflict_that_the_debate_leaves_open_flags_that_output_alone():
    text = document(at_1="Party: Acme", at_2="The fee is 1200.", at_350="The fee is 1500.")
    model = reader()
    worker = model.handlers["worker"]
    model.handlers["worker"] = lambda call: "?" if "read in parts" in call.last else worker(call)
    found = extract(model, text, {"fee": FEE, "party": str}, SMALL)
    assert found.assurances == {"fee": "flagged", "party": "agreed"}
    assert "1200" in found.row["problem"] and "1500" in found.row["problem"]


def test_a_debate_on_a_judgement_sees_the_sentences_that_the_parts_quoted():
    def answer(row):
        said = last(r"(?m)^.*renews.*$", row["text"])
        return {"renews": said and "never" not in said, "quote": said}

    text = document(at_100="It renews each year.", at_350="From now on it never renews.")
    found = extract(model := answering(answer), text, {"renews": bool}, SMALL)
    assert found.values == {"renews": False}
    assert "It renews each year." in model.asked("proposal")[0].last


def test_a_list_has_each_item_once_although_the_parts_overlap():
    text = "\n".join(f"Item {n} is on this line of the list." for n in range(400))
    model = answering(lambda row: {"items": [*map(int, re.findall(r"Item (\d+)", row["text"]))]})
    found = extract(model, text, {"items": {"type": "list", "of": "int"}}, SMALL)
    assert found.values["items"] == list(range(400))


def test_a_record_is_merged_field_by_field():
    def answer(row):
        text = row["text"]
        return {"firm": {"name": last(r"Party: (\w+)", text), "city": last(r"in (\w+)!", text)}}

    text = document(at_2="Party: Acme", at_350="It is in Oslo!")
    found = extract(answering(answer), text, {"firm": {"name": "str", "city": "str"}}, SMALL)
    assert found.values == {"firm": {"name": "Acme", "city": "Oslo"}}


def test_a_summary_is_written_from_those_of_all_parts():
    def answer(row):
        return {"gist": f"From clause {re.search(r'Clause (.+?) ', row['text'])[1]} on."}

    extract(model := answering(answer), document(), {"gist": "text"}, SMALL)
    *parts, final = model.asked("sample")
    assert len(parts) > 1 and all(answer(part.row)["gist"] in final.last for part in parts)


def test_a_value_that_no_part_gives_is_flagged_unless_it_may_be_none():
    found = extract(reader(), document(), {"fee": FEE, "party": "str | None"}, SMALL)
    assert found.row["problem"] == "no part of the document gives fee"
    assert found.values == {"party": None}


@pytest.mark.parametrize(("fee", "assurance"), [(7777, "agreed"), (7778, "flagged")])
def test_a_value_that_every_part_gives_counts_only_where_it_stands(fee, assurance):
    found = extract(
        answering({"fee": fee}), document(at_350="The fee is 7777."), {"fee": FEE}, SMALL
    )
    assert found.row["assurance"] == assurance


def test_the_merged_answer_must_keep_the_invariants():
    text, outputs = (
        document(at_2="Party: Acme", at_350="The fee is 120."),
        {"fee": FEE, "party": str},
    )
    assert extract(reader(), text, outputs, SMALL, invariants=["fee > 100"]).values["fee"] == 120
    assert (
        "fee > 200"
        in extract(reader(), text, outputs, SMALL, invariants=["fee > 200"]).row["problem"]
    )
