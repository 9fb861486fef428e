"""What the export says of each output, from records that the tests write."""

import csv

import pytest
from langgraph.store.memory import InMemoryStore
from openpyxl import load_workbook

from tachava.files.export import TALLEST, WIDEST
from tachava.files.table import Table
from tachava.jobs.rows.checked import CheckedFile, checked_rows
from tachava.jobs.rows.checked_cells import DOUBTFUL, DOUBTFUL_OUTPUT, FLAGGED, FLAGGED_OUTPUT
from tachava.jobs.rows.table.stored_rows import StoredRows
from tachava.state import values
from tachava.storage.journal import Journal
from tachava.storage.labels import Labels
from tachava.storage.records import StepRecord

TEXT = "Invoice 7\n\nTotal 1.234,00\n=1+1"
SOURCE = {"page": None, "start": 17, "end": 25, "text": "1.234,00"}
SURE, TIED = {"won": 3, "cast": 3, "agreed": True}, {"problem": "the vote was tied"}
TRACED = {**SURE, "sources": [SOURCE]}


def record(outputs, **fields):
    return StepRecord("a", "vote", outputs=values.dump(outputs), **fields)


def whole(**details):
    outputs = {"total": 1234, "tags": ["pin", "card"]}
    return record(outputs, votes={"a": 3}, agreed=True, details={"total": TRACED, **details})


def half():
    details = {"total": TRACED, "tags": TIED}
    return record({"total": 1234}, votes={"b": 2, "c": 2}, problem="tags: tied", details=details)


def stored(*records, labels=None, doubts=(), cells=None, **contents):
    """A run whose last row is still to be done."""
    journal = Journal(InMemoryStore(), "run")
    table, rows = Table([cells or {"text": TEXT}] * (len(records) + 1)), StoredRows(journal)
    count = rows.store_rows((own, "") for own in table.rows())
    usual = {"outputs": ["total", "tags"], "sets": ["tags"], "from_text": ["total"], "flags": True}
    rows.store_contents({"layout": table.layout, "count": count, "tables": {}, **usual, **contents})
    Labels(["total", "tags"], **labels or {}).save(journal)
    steps = [own.to_row() for own in records]
    return journal, journal.add({"prev": None, "first": 0, "rows": steps, "doubts": [*doubts]})


def first(*records, **options):
    return next(checked_rows(*stored(*records, **options)))


def bare(assurance, support=None, **more):
    return {"assurance": assurance, "confidence": None, "support": support, "source": None, **more}


def test_an_output_is_agreed_in_a_row_that_is_flagged():
    assert first(half())["details"] == {
        "total": bare("agreed", 1, source=SOURCE),
        "tags": bare("flagged", **TIED),
    }


def test_the_rows_own_record_holds_where_an_output_has_none():
    older = record({"total": 1, "tags": []}, votes={"a": 3, "b": 1}, agreed=True)
    rows = checked_rows(*stored(older, StepRecord("x", votes={"a": 1}, problem="too long")))
    assert [row["details"]["tags"] for row in rows] == [
        bare("agreed", 0.75),
        bare("flagged", problem="too long"),
        bare("pending"),
    ]


def test_free_text_has_no_support():
    row = first(whole(tags={"won": 0, "cast": 0, "agreed": False}))
    assert row["details"]["tags"] == bare("unchecked")


def test_an_upheld_objection_leaves_no_output_agreed():
    details = first(whole(tags=SURE), doubts=[(0, "it is the subtotal")])["details"]
    assert [own["assurance"] for own in details.values()] == ["unchecked"] * 2


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({"given": {0: {"total": 1234}}}, bare("verified", 1, source=SOURCE)),
        ({"given": {0: {"total": 99}}}, bare("verified")),
        ({"precedents": {0: {"total": [1234, 99]}}}, bare("unchecked")),
    ],
)
def test_votes_and_sources_hold_only_for_the_value_that_the_models_gave(labels, expected):
    details = first(whole(tags=SURE), labels=labels)["details"]
    assert details == {"total": expected, "tags": bare("agreed", 1)}


def test_a_label_for_the_undecided_output_settles_a_flagged_row():
    row = first(half(), labels={"given": {0: {"tags": ["pin"]}}})
    assert (row["assurance"], row["problem"]) == ("agreed", None)
    assert row["outputs"] == {"total": 1234, "tags": ["pin"]}
    assert row["details"] == {"total": bare("agreed", 1, source=SOURCE), "tags": bare("verified")}


@pytest.mark.parametrize(
    ("given", "labels"),
    [
        (half(), {"given": {0: {"total": 9}}}),
        (half(), {"given": {0: {"tags": []}}, "stands_alone": False}),
        (
            record({"total": 1, "tags": []}, problem="it breaks a check"),
            {"given": {0: {"total": 9}}},
        ),
    ],
)
def test_a_row_stays_flagged_while_labels_leave_its_problem(given, labels):
    row, [name] = first(given, labels=labels), labels["given"][0]
    assert (row["assurance"], row["details"][name]) == ("flagged", bare("verified"))


def test_the_file_has_each_source_beside_its_value_and_sets_as_text():
    checked = CheckedFile(*stored(whole(), whole(total={"sources": [{**SOURCE, "page": 2}]})))
    rows = list(csv.reader(checked.csv_lines()))
    assert [row[1:4] for row in rows] == [
        ["total", "total_source", "tags"],
        ["1234", "line 3: 1.234,00", "pin; card"],
        ["1234", "page 2: 1.234,00", "pin; card"],
        ["", "", ""],
    ]
    assert checked.records()[0]["tags"] == ["pin", "card"]
    assert checked.frame(None)["total_source"][0] == "line 3: 1.234,00"


def test_each_part_of_a_list_has_its_source():
    sources = [{**SOURCE, "column": "note", "path": f"[{n}].amount"} for n in range(2)]
    run = stored(whole(total={"sources": sources}), cells={"note": TEXT})
    assert next(checked_rows(*run))["details"]["total"]["sources"] == sources
    assert CheckedFile(*run).records()[0]["total_source"].splitlines() == [
        "[0].amount, note, line 3: 1.234,00",
        "[1].amount, note, line 3: 1.234,00",
    ]


def test_a_source_column_takes_no_name_from_an_output():
    checked = CheckedFile(*stored(outputs=["total", "total_source"]))
    assert checked.headings[1:4] == ["total", "new_total_source", "total_source"]


def test_a_set_stays_a_list_if_a_member_has_a_semicolon():
    checked = CheckedFile(*stored(record({"total": 1, "tags": ["a; b", "c"]})))
    assert next(csv.DictReader(checked.csv_lines()))["tags"] == '["a; b", "c"]'


def sheet_of(*records, **options):
    CheckedFile(*stored(*records, **options)).save("out.xlsx")
    return load_workbook("out.xlsx")["checked"]


def test_the_output_in_doubt_stands_out_from_its_row():
    sheet = sheet_of(whole(), whole(tags={"won": 4, "cast": 5, "agreed": True}), half())
    fills = [[cell.fill for cell in row] for row in sheet["B2:D4"]]
    assert [[own.fill_type and f"#{own.fgColor.rgb[2:]}" for own in row] for row in fills] == [
        [None] * 3,
        [DOUBTFUL, DOUBTFUL, DOUBTFUL_OUTPUT],
        [FLAGGED, FLAGGED, FLAGGED_OUTPUT],
    ]


@pytest.mark.parametrize("start", ["=1+1", "https://example.com/", "{=A1}"])
def test_a_long_document_is_plain_text_in_a_row_of_a_few_lines(start):
    text = (
        start + "\nA line of the contract, which goes on and on, well past any column's width" * 99
    )
    sheet = sheet_of(whole(), cells={"text": text})
    assert (sheet["A2"].value, sheet["A2"].data_type, sheet["A2"].hyperlink) == (text, "s", None)
    assert sheet.row_dimensions[2].height == 15 * TALLEST
    assert sheet.column_dimensions["A"].width < WIDEST + 1
