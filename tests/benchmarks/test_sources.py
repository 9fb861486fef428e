"""Values of real receipts, through a whole job, on a model that says what it is told to."""

import json
from fractions import Fraction

import sources
from public_data import DATA, needs_data


def test_the_judge_refuses_a_span_that_is_cut_from_a_number_or_reads_otherwise():
    def stands(start, end, value, text="99 RM19.00"):
        return sources.stands_at(text, {"start": start, "end": end, "text": text[start:end]}, value)

    assert stands(0, 2, "99") and stands(5, 10, Fraction(19))
    assert not (stands(6, 10, Fraction(9)) or stands(5, 7, "19") or stands(5, 10, "1900"))


def receipts():
    return [*map(json.loads, (DATA / "receipts/data.jsonl").read_text("utf-8").splitlines())]


@needs_data
def test_nearly_every_true_value_is_traced_to_a_span_that_reads_as_it():
    counts, _ = sources.measure(receipts()[:50], kinds=["true"])
    assert counts["true, in the text"] >= 0.95 * counts["true"] > 0
    assert not counts["true, wrongly passed"]


@needs_data
def test_no_false_value_passes_unless_it_stands_in_the_text():
    counts, _ = sources.measure(receipts()[:4], kinds=["changed", "invented"])
    assert counts["changed"] > 100 and counts["invented"] > 40
    assert not (counts["changed, wrongly passed"] or counts["invented, wrongly passed"])
