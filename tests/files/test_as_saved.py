"""Files that were once misread or refused, each with its right value."""

import csv
import datetime
import io
import re
from fractions import Fraction as F

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import load_workbook
from reading import read, table, workbook

from tachava import InputError

# The content, the column to look at, its values, and the line that must be listed as no row.
RIGHT = {
    "a list column": ('kg,sizes\n2.125,"38,40"\n3.375,"42,44"', "kg", [F(17, 8), F(27, 8)], 0),
    "one column with a delimiter": (
        "city\nOslo\nLima\nBiel;Bienne\nRiga\nBozen;Bolzano\nKyiv",
        "city",
        ["Oslo", "Lima", "Biel;Bienne", "Riga", "Bozen;Bolzano", "Kyiv"],
        0,
    ),
    "a gap": ("city\n\nOslo\nLima\nBern\nRiga", "city", ["Oslo", "Lima", "Bern", "Riga"], 0),
    "a gap under two words": ("City name\n\nOslo\nLima", "city_name", ["Oslo", "Lima"], 0),
    "a title over one column": ("Places to go\n\nCity\nOslo\nLima", "city", ["Oslo", "Lima"], 0),
    "spaces around quotes": ('id, tool\n1, "saw" \n2, "drill" ', "tool", ["saw", "drill"], 0),
    "an amount due": ("item,unit,cost\npen,box,3\nink,jar,4\nAmount due,x,7", "cost", [3, 4], 4),
    "total and more": ("item;cost\npen;3\nink;4\nTotal for May;7", "cost", [3, 4], 4),
    "more and total": ("item;cost\npen;3\nink;4\nOffice total;7", "cost", [3, 4], 4),
    "a filler": ("item;unit;cost\npen;box;3\nink;jar;4\nTotal;-;7", "cost", [3, 4], 4),
    "a balance": ("item,cost\npen,3\nink,4\nClosing balance,7", "cost", [3, 4], 4),
    "a note": ("item;cost\npen;3\nink;4\n\nPrices exclude tax", "cost", [3, 4], 5),
    "a note under three": (
        "item;unit;cost\npen;box;3\nink;jar;4\n\nPrices exclude tax",
        "cost",
        [3, 4],
        5,
    ),
    "a note with the delimiter": (
        "item;cost\npen;3\nink;4\n\nPrinted Monday; 9 am; page 1",
        "cost",
        [3, 4],
        5,
    ),
    "clauses": ("clause,topic\n7.1,rent\n7.10,pets\n7.11,x", "clause", ["7.1", "7.10", "7.11"], 0),
    "a space before a quote": ('id, tool\n1, "saw"\n2, "drill"', "tool", ["saw", "drill"], 0),
    "and a delimiter in it": (
        'id; tool\n1; "saw; small"\n2; "drill"',
        "tool",
        ["saw; small", "drill"],
        0,
    ),
    "and an amount": ('id, sum\n1, "1,200.50"\n2, "3.25"', "sum", [F(2401, 2), F(13, 4)], 0),
    "credit and debit": ("memo;sum\nsale;75.00 CR\nfee;2.40 dr", "sum", [75, F(-12, 5)], 0),
    "prose": (
        "note\nlate; rang\nclosed\nfine; 1956\nlost; found; resent",
        "note",
        ["late; rang", "closed", "fine; 1956", "lost; found; resent"],
        0,
    ),
    "a heading used twice": ("day,note,cost,note\nMon,a,3,b", "note_2", ["b"], 0),
    "an unused word": ("qty;kg\n1;0.4\n2;pending\n3;1.8", "qty", [1, 2, 3], 0),
    "unused dates": ("qty,sent\n1,03/04/2025\n2,05/06/2025", "qty", [1, 2], 0),
    "unused currencies": ("qty;paid\n1;$9\n2;€8", "qty", [1, 2], 0),
    "a row called total": ("item,cost\npen,3\nink,4\nTotal Gym,9", "cost", [3, 4, 9], 0),
    "a row called closing": ("item,cost\npen,3\nink,4\nClosing fee,7", "cost", [3, 4, 7], 0),
    "unequal decimals": ("item,cost\npen,3.1\nink,3.10\npad,2", "cost", [F(31, 10)] * 2 + [2], 0),
}


@pytest.mark.parametrize(("content", "column", "cells", "skipped"), RIGHT.values(), ids=RIGHT)
def test_it_is_read_with_no_setting_and_each_skipped_line_is_listed(
    content, column, cells, skipped
):
    rows, layout = table(content)
    assert [row[column] for row in rows] == cells
    listed = re.findall(r"Line (\d+) of rows.csv held", " ".join(layout["notes"]))
    assert listed == [str(skipped)] * bool(skipped)


@pytest.mark.parametrize(
    "name", ["a list column", "total and more", "more and total", "a filler", "a note"]
)
def test_the_same_cells_in_a_workbook_give_the_same(name):
    content, column, cells, _ = RIGHT[name]
    lines = csv.reader(io.StringIO(content), delimiter=";" if ";" in content else ",")
    typed = [[float(c) if re.fullmatch(r"[\d.]+", c) else c for c in line] for line in lines]
    assert [row[column] for row in read(None, workbook(typed))] == cells


def test_a_merged_cell_fills_its_range_and_an_empty_one_stays_empty():
    cells = [["floor", "room"], ["Ground", "hall"], [None, "shop"], [None, "attic"]]
    rows = read(None, workbook(cells, merged=["A2:A3"]))
    assert [row["floor"] for row in rows] == ["Ground", "Ground", ""]


def test_an_escaped_line_end_is_a_plain_one():
    rows = read(None, workbook([["id", "note"], [1, "Ring first_x000D_\nSide door"]]))
    assert rows[0]["note"] == "Ring first\nSide door"


@pytest.mark.parametrize(
    ("content", "message", "setting", "second"),
    [
        (
            "item,qty,cost\npen,2,3\nink,4\npad,1,6",
            ":3: this line has too few cells.*short_rows",
            {"short_rows": "pad"},
            ["ink", 4, None],
        ),
        (
            "id,memo,cost\n0,Pens,2\n1,Paper for,9\n,the printer,\n2,Ink,4",
            ":4: this line looks wrapped.*wrapped_rows",
            {"wrapped_rows": "join"},
            [1, "Paper for the printer", 9],
        ),
        (
            "Nordic towns\n\nOslo\nLund\nVik",
            ":1: this or line 3 may be the only column's name.*header_row",
            {"header_row": 1},
            ["Lund"],
        ),
        ("word\ncat\nword\ndog", ":1: 'word' looks like data", {"header_row": 1}, ["word"]),
        (
            "sales@x.test,A-17\nhelp@x.test,A-18\njobs@x.test,A-19",
            "header seems to be missing.*header_row: 0",
            {"header_row": 0},
            ["help@x.test", "A-18"],
        ),
    ],
)
def test_what_is_ambiguous_names_the_setting_that_settles_it(content, message, setting, second):
    with pytest.raises(InputError, match=message):
        read(content)
    assert list(read(content, **setting)[1].values()) == second


JUNK = st.sampled_from(
    [
        "38,40",
        "1.234",
        "pending",
        "$9",
        "€8",
        "03/04/2025",
        "13/04/2025",
        "",
        "a;b",
        'x "y"',
        "7.10",
    ]
)
ROW = st.tuples(
    st.text("abcé ,;'\"\n", max_size=8).map("p{}q".format),
    st.integers(-(10**8), 10**8),
    st.dates(datetime.date(1990, 1, 1), datetime.date(2060, 1, 1)),
    st.lists(JUNK, min_size=2, max_size=2),
)


@given(
    st.lists(ROW, min_size=2, max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([",.", ".,"]),
    st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d %b %Y"]),
    st.permutations(range(5)),
    st.booleans(),
)
def test_a_table_in_any_dialect_reads_back_whatever_its_unused_columns_hold(
    tmp_path_factory, rows, delimiter, encoding, end, quoting, marks, dates, order, has_title
):
    lines, swap = [["Name", "Amount", "Day", "Junk", "More junk"]], str.maketrans(",.", marks)
    for name, cents, day, junk in rows:
        amount = f"{'-' * (cents < 0)}{abs(cents) // 100:,}.{abs(cents) % 100:02}"
        lines.append([name, amount.translate(swap), day.strftime(dates), *junk])
    text = io.StringIO(f"Report for May{end}{end}" * has_title, newline="")
    text.seek(0, io.SEEK_END)
    writer = csv.writer(text, delimiter=delimiter, lineterminator=end, quoting=quoting)
    writer.writerows([line[place] for place in order] for line in lines)
    path = str(tmp_path_factory.getbasetemp() / "dialect.csv")
    found = read(text.getvalue().encode(encoding), path, use=["name", "amount", "day"])
    assert [(row["name"], row["amount"], row["day"]) for row in found] == [
        (name, F(cents, 100), day.isoformat()) for name, cents, day, _ in rows
    ]


@given(st.text('ab1.,;\t"\n\r -Total€', max_size=60) | st.binary(max_size=40))
def test_any_content_gives_rows_or_a_message_that_names_the_file(tmp_path_factory, content):
    path = str(tmp_path_factory.getbasetemp() / "any.csv")
    try:
        assert read(content, path)
    except InputError as error:
        assert str(error).startswith(path)


def test_a_margin_a_row_of_group_headings_and_a_sheet_of_notes_change_nothing():
    cells = [[None, "Item", None, "Money", None], [None, "name", "code", "cost", "tax"]]
    name = workbook([*cells, [None, "pen\u00a0set", "007", 3, 1]], merged=["B1:C1", "D1:E1"])
    book = load_workbook(name)
    book.create_sheet("Read me", 0).append(["Prices as of May"])
    book.save(name)
    rows, layout = table(None, name)
    assert rows == [{"name": "pen set", "code": "007", "cost": 3, "tax": 1}]
    assert "The sheet Read me holds no table, and is not read" in layout["notes"]


def test_a_merged_heading_over_rows_of_words_is_still_the_header():
    cells = [["Name", None, "City"], ["Ann", "Lee", "Oslo"], ["Bo", "Kim", "Lima"]]
    assert [row["city"] for row in read(None, workbook(cells, merged=["A1:B1"]))] == [
        "Oslo",
        "Lima",
    ]
