"""Which words around a value are shown."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tachava.cli.reports.passages import marked, passage


def around(text, value, pages=(), page=None, **more):
    start = text.index(value)
    source = {"page": page, "start": start, "end": start + len(value), "text": value, **more}
    return passage(source, {more.get("column", "text"): text}, pages)


def test_a_passage_has_two_lines_before_its_value_and_one_after():
    found = around("a\r\nb\r\n\r\nc\r\nTotal  9.00 EUR\r\n\r\nd\r\ne", "9.00")
    assert (found["before"], found["after"]) == ("b\nc\nTotal  ", " EUR\nd")
    assert marked(found) == "line 5: b c Total [[9.00]] EUR d"


def test_a_passage_stays_on_its_page():
    found = around("one\nTotal 9.00\nthree", "9.00", pages=[0, 4, 15], page=2)
    assert marked(found) == "page 2: Total [[9.00]]"


def test_a_part_of_a_list_in_another_column_is_named_and_has_only_its_line():
    found = around("a\nBolt 9.00\nb", "9.00", column="body", path="[1].amount")
    assert marked(found) == "[1].amount, body, line 2: Bolt [[9.00]]"


def test_a_long_line_is_cut_between_words_so_that_no_number_is_shown_in_part():
    found = around("1,234,567.89 " * 99 + "X" + " 1,234,567.89" * 99, "X")
    for text in (found["before"] + found["after"], marked(found).removeprefix("line 1: ")):
        assert {*text.split()} - {"[[X]]"} == {"…", "1,234,567.89"} and len(text) < 400


def test_a_source_that_does_not_fit_the_cell_is_shown_alone():
    source = {"page": None, "start": 0, "end": 4, "text": "9.00"}
    assert marked(passage(source, {"text": "Another text"})) == "[[9.00]]"


@settings(derandomize=True)
@given(st.text("ab 東\n", max_size=400), st.text("ab 東\n", max_size=400))
def test_a_passage_holds_only_what_adjoins_its_value(before, after):
    def bare(text):
        return "".join(text.split()).strip("…")

    found = around(f"{before}X{after}", "X")
    assert bare(before).endswith(bare(found["before"]))
    assert bare(after).startswith(bare(found["after"]))
