"""Tables as programs and banks hand them out: JSON, folders of Parquet, and irregular text."""

import json
import re
from fractions import Fraction
from pathlib import Path

import pandas
import pyarrow
import pytest
from pyarrow import parquet
from reading import read, table, workbook

from tachava import InputError
from tachava.files.table import holds_documents

RECORDS = '[{"Text": "Café", "amount": 0.10}, {"Text": "Rent", "amount": -12}]'
ROWS = [{"text": "Café", "amount": Fraction(1, 10)}, {"text": "Rent", "amount": -12}]

JSON = {
    "a list": RECORDS,
    "indented, with a mark": json.dumps(json.loads(RECORDS), indent=2).encode("utf-8-sig"),
    "utf-16, as PowerShell writes": RECORDS.encode("utf-16"),
    "in an object": f'{{"data": {RECORDS}}}',
    "a record a line": RECORDS[1:-1].replace("}, ", "}\r\n"),
}


@pytest.mark.parametrize("content", JSON.values(), ids=JSON)
def test_json_gives_its_records(content):
    assert read(content, "rows.JSON") == ROWS


def test_what_stands_beside_the_list_is_named():
    rows, layout = table(f'{{"page": 1, "errors": [], "data": {RECORDS}}}', "a.json", sheet="data")
    assert rows == ROWS
    assert layout["notes"] == ["The rows of a.json are its list data. Not read: page, errors"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f'{{"errors": [], "data": {RECORDS}}}', "several lists (errors, data); choose one with"),
        ('{"amount": {"0": 1, "1": 2}}', 'orient="records"'),
        ("12", "the JSON is no list"),
        ('[{"a": 1},\n{"a": 2', "a.json:2: broken JSON"),
        ('[{"a": 1}, [2]]', "a.json: record 2: a row must be a record"),
        ("[" * 100_000, "nested too deeply"),
        ("[]", "there are no rows"),
        ("", "there are no rows"),
    ],
    ids=lambda given: given[:20],
)
def test_other_json_is_refused_with_the_cause(content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(content, "a.json")


def part(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pyarrow.table(columns), path)


def test_partitions_are_columns_with_the_values_that_were_written():
    columns = {"n": [1, 2], "zip": ["01234", "99999"], "year": [2023, 2024], "to": ["a/b c", None]}
    frame = pandas.DataFrame(columns).rename_axis("place")
    frame.to_parquet("x.parquet", partition_cols=["zip", "year", "to"])
    rows, layout = table(None, "x.parquet/")
    assert rows == [
        dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
    ]
    assert layout["notes"] == ["pandas did not store the index place, so it is no column"]


@pytest.mark.parametrize("folder", ["x.parquet", "output"])
def test_every_part_is_read_in_order_with_all_its_columns(folder):
    part(f"{folder}/part.2.snappy.parquet", n=[2])
    part(f"{folder}/part.10.snappy.parquet", n=[10], late=["yes"])
    for name in ("_SUCCESS", "._SUCCESS.crc", "_common_metadata"):
        Path(folder, name).touch()
    assert read(None, folder) == [{"n": 2, "late": None}, {"n": 10, "late": "yes"}]
    assert not holds_documents(folder)


def test_a_folder_with_documents_and_a_parquet_file_holds_documents():
    part("mail/index.parquet", n=[1])
    Path("mail/a.txt").write_text("Hello")
    assert holds_documents("mail")


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("_delta_log", "Delta table"),
        ("_temporary", "not written to its end"),
        ("b.parquet", "b.par"),
    ],
)
def test_a_folder_whose_parts_are_not_the_table_is_refused(other, message):
    part("x.parquet/a.parquet", n=[1])
    Path("x.parquet", other).write_text("broken")
    with pytest.raises(InputError, match=message):
        read(None, "x.parquet")


HEADER, CAFE, RENT = (
    '"Date","Text","Amount"',
    '"01/30/2024","Café","0.10"',
    '"01/31/2024","Rent","-12"',
)
PENDING, POSTED = '"Pending Transactions"', '"Posted Transactions"'
DATED = [{"date": f"2024-01-3{n}", **row} for n, row in enumerate(ROWS)]
SECTIONS = {
    "under the header": [HEADER, POSTED, CAFE, RENT],
    "between rows": [HEADER, PENDING, CAFE, POSTED, RENT],
    "under a title": [
        '"Checking 1234 as of 02/01/2024"',
        HEADER,
        PENDING,
        '"None."',
        POSTED,
        CAFE,
        RENT,
    ],
    "with gaps": [HEADER, "", PENDING, CAFE, "", POSTED, RENT],
    "with the header again": [PENDING, HEADER, CAFE, "", POSTED, HEADER, RENT],
    "padded": [HEADER, f"{PENDING},,", CAFE, f"{POSTED},,", RENT],
}


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("lines", SECTIONS.values(), ids=SECTIONS)
def test_the_message_names_one_setting_that_reads_every_section(lines, delimiter):
    content = "\r\n".join(lines).replace(",", delimiter)
    with pytest.raises(InputError, match=re.escape("skip_rows: [sections]")):
        read(content)
    rows, layout = table(content, skip_rows=["sections"])
    assert rows == DATED and "'Posted Transactions'" in " ".join(layout["notes"])


def test_a_line_of_one_cell_can_be_kept_as_a_row():
    content = "name,city,age\nAnn,Rome,30\nBob\nEve,Oslo,41\n"
    assert read(content, keep_rows=["sections"])[1] == {"name": "Bob", "city": "", "age": None}


def test_a_row_with_another_delimiter_is_no_section():
    with pytest.raises(InputError, match="csv:3: this line has 1 cells"):
        read("\n".join([HEADER, CAFE, "01/31/2024;Rent;-12", RENT]), skip_rows=["sections"])


@pytest.mark.parametrize(
    ("delimiter", "encoding"), [("\t", "utf-16"), (";", "utf-8"), (",", "utf-8")]
)
def test_text_that_is_named_xls_is_read(delimiter, encoding):
    content = "\r\n".join([HEADER, CAFE, RENT]).replace(",", delimiter)
    assert read(content.encode(encoding), "bank.XLS") == DATED


def test_an_xlsx_workbook_that_is_named_xls_is_to_be_renamed():
    name = workbook([["Text", "Amount"], ["Café", 0.1], ["Rent", -12]], "bank.xls")
    with pytest.raises(InputError, match=r"rename it to \.xlsx"):
        read(None, name)


@pytest.mark.parametrize(
    "start", ["\n<html>", "<table>", '<?xml version="1.0"?>', "MIME-Version: 1.0\n"]
)
def test_a_web_page_that_is_named_xls_is_refused_as_such(start):
    with pytest.raises(InputError, match=r"web page .* save it as \.xlsx"):
        read(f"{start}<tr><td>1,5</td></tr>", "bank.xls")
