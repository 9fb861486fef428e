"""Files as people save them give the rows of a clean one, or a message that says what decides."""

import csv
import datetime
import io
import re
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from reading import read, table

from tachava import InputError
from tachava.files.cells import readings

CLEAN = (
    'Code,Paid On,Text,Amount\n007,2024-01-31,"Café, two\nlines",1234.5\n120,2024-02-01,Rent,-12\n'
)
ROWS = [
    {
        "code": "007",
        "paid_on": "2024-01-31",
        "text": "Café, two\nlines",
        "amount": Fraction(2469, 2),
    },
    {"code": "120", "paid_on": "2024-02-01", "text": "Rent", "amount": -12},
]
GERMAN = (
    'Code;Paid On;Text;Amount\n007;31.01.2024;"Café, two\nlines";1.234,50 €\n'
    "120;01.02.2024;Rent;12,00-\n"
)


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "a declared delimiter": "sep=;\n" + GERMAN,
    "tabs": GERMAN.replace(";", "\t"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "a title": "Statement, March\nAccount,12345\n\n" + CLEAN,
    "a padded title": "Statement,,,\n,,,\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n120", "\n\n,,,\n120") + "\n\n",
    "spaces and case": CLEAN.replace("Code,Paid On,Text", " CODE ,paid  on, Text").replace(
        ",Rent", ", Rent "
    ),
    "accounting": CLEAN.replace("1234.5", '"$1,234.50"').replace("-12", "(12.00)"),
    "spaced thousands": CLEAN.replace("1234.5", "1\u00a0234.50").replace("-12", "\u221212"),
    "month first": CLEAN.replace("2024-01-31", "1/31/2024").replace("2024-02-01", "2/1/2024"),
    "day first": CLEAN.replace("2024-01-31", "31/01/24").replace("2024-02-01", "01/02/24"),
    "named months": CLEAN.replace("2024-01-31", "31-Jan-24").replace("2024-02-01", '"Feb 1, 2024"'),
    "a Markdown fence": f"```csv\n{CLEAN}```\n",
    "a row of totals": CLEAN + "Total,,,1222.5\n",
    "a repeated header": CLEAN.replace("\n120", "\nCode,Paid On,Text,Amount\n120"),
    "trailing delimiters": CLEAN.replace("Amount\n", "Amount,\n").replace(".5\n", ".5,\n"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_each_way_of_saving_gives_the_same_rows(content):
    assert read(content) == ROWS


def test_json_lines_keep_their_types_and_may_differ_in_their_keys():
    lines = '{"A b": "007", "n": 0.1}\n\n{"a_b": [1], "c": true}\n'
    assert read(lines, "rows.jsonl") == [
        {"a_b": "007", "n": Fraction(1, 10), "c": None},
        {"a_b": [1], "n": None, "c": True},
    ]


def test_a_workbook_gives_what_it_shows():
    book = Workbook()
    for row in (["Statement"], [], ["Code", "Paid On", "Text", "Amount"]):
        book.active.append(row)
    book.active.append([7, datetime.date(2024, 1, 31), "Café, two\nlines", 1234.3 + 0.2])
    book.active.append(["120", datetime.date(2024, 2, 1), "Rent", -12])
    book.active["A4"].number_format = "000"
    book.save("rows.xlsx")
    assert read(None, "rows.xlsx") == ROWS
    book.create_sheet("Notes").append(["a", "b"])
    book["Notes"].append(["=1+1", "x"])
    book.save("rows.xlsx")
    with pytest.raises(InputError, match="the setting sheet"):
        read(None, "rows.xlsx")
    assert "never worked out" in table(None, "rows.xlsx", sheet="Notes")[1]["doubts"]["a"]


@pytest.mark.parametrize(
    ("content", "form", "value"),
    [
        ("n,x\n1,01/02/2024\n", "dmy", "2024-02-01"),
        ("n,x\n1,01/02/2024\n", "mdy", "2024-01-02"),
        ("n;x\n1;1.234\n", "decimal_comma", 1234),
        ('n,x\n1,"1,234"\n', "decimal_point", 1234),
        ("n,x\n1,$5.00\n2,€6.00\n", "text", "$5.00"),
        ("n,x\n1,5.10\n2,6.20\n3,7.3O\n", "text", "5.10"),
    ],
)
def test_what_is_ambiguous_names_the_column_and_the_setting_that_decides(content, form, value):
    doubt = table(content)[1]["doubts"]["x"]
    assert re.search(rf"rows.csv:\d: .* column x .*columns: {{x: {form}}}", doubt)
    assert read(content, columns={"X": form})[0]["x"] == value


@pytest.mark.parametrize(
    ("content", "row"),
    [
        ("a;b\n1.234;5,5\n", {"a": 1234, "b": Fraction(11, 2)}),
        ("a,b\n1.234,n/a\n2,3\n", {"a": Fraction(617, 500), "b": None}),
        ("a,b\n12,+4915112345678\n13,1\nA7,2\n", {"a": "12", "b": "+4915112345678"}),
        ("a,b\n1.2.10,12E5\n", {"a": "1.2.10", "b": "12E5"}),
        ("text\nHello, you\nGood, thanks, bye\nYes, no\n", {"text": "Hello, you"}),
        ("Title\nname, n\nKim, 3\nLee, 4\n", {"name": "Kim", "n": 3}),
        (",name\n0,Kim\n", {"column_1": 0, "name": "Kim"}),
    ],
)
def test_a_column_is_read_by_all_that_the_file_shows(content, row):
    assert read(content)[0] == row


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "there are no rows"),
        ("a,b\n", "a.csv", "there are no rows"),
        ("Kim,12.5\nLee,3\n", "a.csv", "a.csv:1: '12.5' looks like data"),
        ("text\nHello, you\nYes, no\nWell, so\n", "a.csv", "a title or the only column's name"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "a.csv", "a.csv:4: this line has 3 cells"),
        ("a,b,c\n1,2,3,4\n5,6,7,8\n", "a.csv", "header_row"),
        ("a,b,c\nx,y,z,w\np,q,r,s\n", "a.csv", "header_row"),
        ('a,b\n1,"x\n2,y\n', "a.csv", "a.csv:2: a cell is broken"),
        (
            "Owner,Kim\nBank,North\n\nitem,price\nnut,3\n",
            "a.csv",
            "this or line 4 may be the header",
        ),
        ('{"a": 1}\n{"a": \n', "a.jsonl", "a.jsonl:2: broken JSON"),
        ("[1]\n", "a.jsonl", "must be a record"),
        ("a,b\n", "a.xlsx", "workbook cannot be read"),
        ("a,b\n", "a.numbers", "save the rows as"),
        (None, "gone.csv", "no such file"),
    ],
)
def test_a_file_that_cannot_be_read_rightly_is_refused_with_its_line(content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]), st.booleans())
def test_a_printed_amount_reads_back_exactly(cents, marks, brackets):
    text = f"{abs(cents) // 100:,}.{abs(cents) % 100:02}".translate(str.maketrans(",.", marks))
    text = text if cents >= 0 else f"({text})" if brackets else f"-{text}"
    assert list(readings(text).values()) == [Fraction(cents, 100)]


@given(st.text("0123456789.,-+()/ $eE٣²", max_size=14))
def test_any_cell_has_readings_or_none(text):
    assert readings(text.strip()).keys() <= {"decimal_point", "decimal_comma", "dmy", "mdy"}


@given(
    st.lists(
        st.lists(st.text('ab ,;"\n', max_size=6).map("x{}y".format), min_size=3, max_size=3),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from(",;\t"),
)
def test_text_that_a_csv_writer_wrote_reads_back(tmp_path_factory, rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([["p", "q", "r"], *rows])
    found = read(text.getvalue(), str(tmp_path_factory.getbasetemp() / "written.csv"))
    assert [list(row.values()) for row in found] == rows


def test_a_last_row_called_total_that_is_no_sum_is_kept():
    assert len(read("payee,amount\nKim,-20.00\nLee,-30.00\nTotal,-55.00\n")) == 3
