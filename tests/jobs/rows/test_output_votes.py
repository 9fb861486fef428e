"""Each output has a vote, an assurance and a confidence of its own."""

import itertools
import random
from fractions import Fraction

import pytest
from extracting import cycling, extract
from hypothesis import given
from hypothesis import strategies as st
from panels import answering, tickets
from scripted import Parallel, Scripted

from tachava.jobs.rows.output_specs import outputs_of

TAGS = ["pin", "card", "transfer"]
SET = {"type": "set", "of": TAGS}
SCORE = {"type": "float", "tolerance": 0.1}
NO_REVIEW = {"checks": "none"}


def numbered(answer):
    """A model whose answer depends on how many it has given."""
    turns = itertools.count()
    return answering(lambda row: answer(next(turns)))


def test_shuffled_tags_beside_a_free_text_are_agreed_in_three_calls():
    model = numbered(lambda n: {"tags": TAGS[n:] + TAGS[:n], "why": f"Reason {n}"})
    found = extract(model, "My card", {"tags": SET, "why": {"type": "text"}}, NO_REVIEW)
    assert (found.row["assurance"], found.values["tags"], len(model.calls)) == ("agreed", TAGS, 3)
    assert found.assurances == {"tags": "agreed", "why": "unchecked"}
    assert (found.details["tags"]["support"], found.details["why"]["support"]) == (1, None)


def test_free_text_comes_from_a_sample_that_backs_the_winning_value():
    answers = [("b", "It is b."), *(("a", f"It is a, for reason {n}.") for n in range(9))]
    model = cycling(*({"kind": kind, "why": why} for kind, why in answers))
    found = extract(model, "?", {"kind": ["a", "b"], "why": "text"})
    assert found.values["kind"] == "a" and found.values["why"].startswith("It is a")
    assert (found.row["assurance"], found.details["kind"]["support"]) == ("agreed", 0.8)


def test_a_job_with_only_free_text_takes_one_sample_and_claims_no_agreement():
    found = extract(model := cycling({"why": "So."}), "?", {"why": "text"}, NO_REVIEW)
    assert (found.row["assurance"], len(model.calls)) == ("unchecked", 1)


@pytest.mark.parametrize("label", ["transfer; pin", "Pin, TRANSFER", '["transfer", "pin"]'])
def test_a_label_in_another_order_is_the_same_set(label):
    rows, model = [{"text": "?", "mine": label}], cycling({"tags": ["pin", "transfer", "pin"]})
    found = extract(model, rows, {"tags": SET}, labels={"tags": "mine"})
    assert found.output["quality"]["tags"]["wrong"] == 0
    assert found.values["tags"] == ["pin", "transfer"]


@given(st.lists(st.text(max_size=4), max_size=5), st.randoms())
def test_a_set_is_the_same_in_any_order_and_with_repeats(items, rng):
    (output,) = outputs_of({"x": set[str]})
    assert output.accepted(items) == output.accepted(rng.sample(items * 2, 2 * len(items)))


@pytest.mark.parametrize(
    ("why", "wording", "assurance", "calls"),
    [
        ("text", "He signed, reading {}", "agreed", 3),
        ("str", "He signed it, on reading {}", "unchecked", 5),
        ("str", "signer{}", "unchecked", 5),
    ],
)
def test_records_that_differ_only_in_wording_are_one_answer(why, wording, assurance, calls):
    people = {"type": "list", "fields": {"name": "str", "why": why}}
    model = numbered(lambda n: {"people": [{"name": "Ann", "why": wording.format(n)}]})
    found = extract(model, "?", {"people": people}, NO_REVIEW)
    assert (found.values["people"][0]["name"], found.row["assurance"]) == ("Ann", assurance)
    assert len(model.calls) == calls


def test_the_names_in_a_list_count_although_the_wording_beside_them_scatters():
    people = {"type": "list", "fields": {"name": "str", "why": "str"}}
    model = numbered(lambda n: {"people": [{"name": "Ann" if n else "Bob", "why": f"word{n}"}]})
    found = extract(model, "?", {"people": people})
    assert (found.values["people"][0]["name"], found.details["people"]["support"]) == (
        "Ann",
        0.8,
    )


def test_each_field_of_a_record_has_its_own_vote():
    right = {"name": "Acme", "zip": 1010, "staff": 3, "floor": 2, "desk": 7}
    keys = [*right]
    model = numbered(lambda n: {"firm": {**right, keys[n % 5]: "Acne" if n % 5 == 0 else 100 + n}})
    fields = {key: type(value).__name__ for key, value in right.items()}
    found = extract(model, "?", {"firm": fields})
    assert (found.values["firm"], found.row["assurance"]) == (right, "agreed")


@pytest.mark.parametrize("strategy", ["tac", "vote"])
def test_a_tied_output_leaves_the_others_standing(strategy):
    same = {"vendor": "Acme", "why": "It says so."}
    model = cycling({**same, "total": 10}, {**same, "total": 12}, proposal={"actions": []})
    outputs = {"vendor": str, "total": float, "why": "text"}
    found = extract(model, "?", outputs, {"strategy": strategy})
    assert (found.row["assurance"], found.values) == ("flagged", same)
    assert found.assurances == {"vendor": "agreed", "total": "flagged", "why": "unchecked"}
    assert "total" in found.row["problem"] and "for 12" in found.details["total"]["problem"]


def test_a_panel_that_is_tied_on_one_output_gives_the_other():
    panel = [answering({"vendor": "Acme", "total": total}) for total in (10, 12)]
    found = extract({"default": panel[0], "worker": panel}, "?", {"vendor": str, "total": int})
    assert found.assurances == {"vendor": "agreed", "total": "flagged"}


def test_an_output_of_the_wrong_type_leaves_the_others_standing():
    model = cycling({"vendor": "Acme", "due": "soon"})
    found = extract(model, "?", {"vendor": str, "due": "date"})
    assert (found.values, found.assurances["vendor"]) == ({"vendor": "Acme"}, "agreed")
    assert "due must be a date" in found.details["due"]["problem"] and len(model.calls) == 6


def test_a_debate_on_one_output_does_not_change_another_that_the_vote_settled():
    def proposal(call):
        return f"vendor = 'Slip {call.number}'; total = 12"

    votes = ({"vendor": "Acme", "total": total} for total in (10, 12))
    found = extract(cycling(*votes, proposal=proposal), "?", {"vendor": str, "total": float})
    assert found.values == {"vendor": "Acme", "total": 12}
    assert found.assurances["vendor"] == "agreed"


def test_scores_within_the_tolerance_are_agreed_on_the_middle_one():
    model = cycling(*({"score": score} for score in (0.7, 0.85, 0.78)))
    found = extract(model, "?", {"score": SCORE}, NO_REVIEW)
    assert (found.values["score"], found.row["assurance"]) == (Fraction("0.78"), "agreed")
    assert len(model.calls) == 3 and not found.output["assumptions"]


def test_no_chain_of_close_scores_links_far_ones():
    model = numbered(lambda n: {"score": n * 3 % 10 / 10})
    assert extract(model, "?", {"score": SCORE}).row["assurance"] != "agreed"


def test_a_label_within_the_tolerance_is_no_error():
    rows = [{"text": "a", "mine": 0.75}, {"text": "b", "mine": 0.2}]
    found = extract(cycling({"score": 0.8}), rows, {"score": SCORE}, labels={"score": "mine"})
    assert found.output["quality"]["score"]["wrong"] == 1


def test_scores_that_scatter_closely_give_their_median_without_a_tolerance():
    model = cycling(*({"score": score} for score in (0.7, 0.85, 0.72, 0.8, 0.75)))
    found = extract(model, "?", {"score": float}, NO_REVIEW)
    assert (found.values["score"], found.row["assurance"]) == (Fraction("0.75"), "unchecked")
    assert len(model.calls) == 5


def test_rows_with_sets_scores_and_reasons_still_share_calls():
    rng = random.Random(1)

    def answer(row):
        score = round(rng.uniform(0.7, 0.8), 2)
        return {"tags": rng.sample(TAGS, 3), "score": score, "why": f"No. {rng.random()}"}

    model, outputs = answering(answer, Parallel), {"tags": SET, "score": SCORE, "why": "text"}
    found = extract(model, tickets(60), outputs)
    assert found.output["assurance"]["agreed"] == 60 and len(model.calls) < 60


@pytest.mark.parametrize(
    ("row", "total", "asked"),
    [
        ({"id": 7, "text": "Paid 12"}, float, "total"),
        ({"price": 4, "text": "Three"}, float, "actions"),
        ({"price": 4, "text": "Paid 12"}, {"type": "float", "from_text": True}, "total"),
        ({"price": 4, "text": "Fine"}, {"type": "float", "computed": False}, "total"),
        ({"text": "3 boxes of 4"}, {"type": "float", "computed": True}, "actions"),
    ],
)
def test_a_number_is_asked_for_as_code_only_where_there_is_something_to_compute(row, total, asked):
    extract(model := Scripted(worker="total = 12"), [row], {"total": total})
    assert [*model.calls[0].schema["properties"]["row_1"]["properties"]] == [asked]
    assert ("owl" in model.calls[0].text) == (asked == "actions")


def test_only_a_number_that_code_makes_up_is_an_assumption():
    outputs = {"score": SCORE, "total": float}
    model = Scripted(worker="score = 0.8; total = row['price'] * 1.19")
    (assumption,) = extract(model, [{"price": 4}], outputs).output["assumptions"]
    assert "1.19 in `score = 0.8" in assumption
