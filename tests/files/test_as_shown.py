"""Each cell has a value for code, and the text that the user sees."""

import datetime
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import load_workbook
from reading import read

from tachava import InputError
from tachava.files.cells import readings
from tachava.files.export import LONG_TAB, SheetRow, write_workbook
from tachava.files.number_formats import complete, formatted
from tachava.files.source import source_of
from tachava.files.table import Table
from tachava.jobs.rows.table.stored_rows import shown_cells

# XlsxWriter wrote the .xlsx, and LibreOffice saved it as .xls and .ods.
SAMPLES = Path(__file__).parent / "samples"
KINDS = pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])


def seen(source):
    table = Table(source if isinstance(source, list) else source_of(source, "for_each", "."))
    rows = list(table.rows())
    return [table.layout["headings"], *(shown_cells(row, table.layout) for row in rows)]


@KINDS
def test_a_workbook_has_each_cell_as_it_is_shown_and_as_code_needs_it(kind):
    source = {"file": str(SAMPLES / f"cells.{kind}"), "sheet": "Sheet1"}
    values = [row["cell"] for row in read(None, source["file"], sheet="Sheet1")]
    assert [*zip((cell for _, cell in seen(source)[1:]), values, strict=True)] == [
        ("12%", "0.12"),
        ("$12.00", "12"),
        ("€12.00", "12"),
        ("02134", "02134"),
        ("012-34-5678", "012-34-5678"),
        ("3.14 [exactly 3.14159]", "3.14159"),
        ("31/01/2024", "2024-01-31"),
        ("Jan-24", "2024-01-01"),
        ("26:00", "26:00:00"),
        ("#N/A", "#N/A"),
        ("#DIV/0!", "#DIV/0!"),
    ]


@KINDS
def test_a_sum_formula_marks_totals_where_the_file_tells_of_it(kind):
    path, settings = str(SAMPLES / f"cells.{kind}"), {"sheet": "sums"}
    if kind == "xls":
        with pytest.raises(InputError, match=r"skip_rows: \[5\]"):
            read(None, path, **settings)
        settings["skip_rows"] = [5]
    rows = read(None, path, **settings)
    assert [(row["team"], row["net"]) for row in rows] == [("Red", 10), ("Blue", 20), ("Blue", 30)]


MOMENT = datetime.datetime(2024, 2, 1, 13, 30)


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (0.07, "0.00%", "7.00%"),
        (0.125, "0%", "13% [exactly 0.125]"),
        (1234.5, r"#,##0.00\ [$€-40C]", "1,234.50 €"),
        (-12, r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)', "$(12.00)"),
        (-5, "0;[Red]0", "5 [exactly -5]"),
        (5551234567, "[<=9999999]###-####;(###) ###-####", "(555) 123-4567"),
        (42, '"INV-"0000', "INV-0042"),
        (2.5, 'General "kg"', "2.5 kg"),
        (1234567, '#,##0,"K"', "1,235K [exactly 1234567]"),
        (5, ";;;", "[exactly 5]"),
        (MOMENT, "d mmm yyyy h:mm AM/PM", "1 Feb 2024 1:30 PM"),
        (MOMENT, "yyyy-mm-dd", "2024-02-01 [exactly 2024-02-01 13:30:00]"),
        (MOMENT.date(), "dd/mm/yyyy", "01/02/2024 [exactly 2024-02-01]"),
        (datetime.time(0, 1, 30), "mm:ss", "01:30"),
    ],
)
def test_a_format_gives_its_text_and_hides_nothing(value, code, text):
    assert complete(formatted(value, code), value, str(value)) == text


@given(st.integers(-(10**12), 10**12), st.sampled_from(["0.00", '"$"#,##0.00;("$"#,##0.00)']))
def test_a_formatted_amount_reads_back(cents, code):
    assert readings(formatted(cents / 100, code))["decimal_point"] == Fraction(cents, 100)


@given(
    st.floats(allow_nan=False, allow_infinity=False) | st.datetimes() | st.times(),
    st.text('0#?,.%;"\\_*[]$-<=1ymdhsE+/@ ', max_size=12),
)
def test_any_format_gives_a_text_or_none(value, code):
    assert isinstance(formatted(value, code), str | None)


def test_parquet_has_the_cells_and_columns_that_pandas_shows():
    columns = {
        "month": pandas.period_range("2024-01", periods=2, freq="M"),
        "quarter": pandas.PeriodIndex(["2024Q1", None], freq="Q"),
        "band": pandas.interval_range(0, 10, 2),
        "team": pandas.Categorical(["red", "blue"]),
        "price": [Decimal("12.50"), Decimal("3.00")],
        "sent": pandas.to_datetime(["2024-01-31 09:30"] * 2).tz_localize("Europe/Oslo"),
        "took": pandas.to_timedelta(["90min", None]),
        "raw": ["Café".encode(), b"x"],
    }
    pandas.DataFrame(columns, index=[7, 3]).to_parquet("rows.parquet")
    sent = "2024-01-31 09:30:00+01:00"
    headings, first, second = seen("rows.parquet")
    assert headings == [*columns]
    assert first[6].endswith("1:30:00")
    assert first[:6] + first[7:] == ["2024-01", "2024Q1", "(0, 5]", "red", "12.50", sent, "Café"]
    assert second == ["2024-02", "", "(5, 10]", "blue", "3.00", sent, "", "x"]
    assert read(None, "rows.parquet")[0]["price"] == Fraction(25, 2)


def test_a_period_is_read_by_a_program_that_has_not_imported_pandas():
    pandas.DataFrame({"month": [pandas.Period("2024-01")]}).to_parquet("rows.parquet")
    code = "import tachava.files.records as r; print(*r.parquet_records('rows.parquet', []))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == "{'month': '2024-01'}\n"


@pytest.mark.parametrize("index", [pandas.RangeIndex(5, 7), pandas.Index([5, 6])])
def test_an_index_with_a_name_is_the_first_column(index):
    pandas.DataFrame({"team": ["red", "blue"]}, index.rename("id")).to_parquet("rows.parquet")
    assert seen("rows.parquet") == [["id", "team"], ["5", "red"], ["6", "blue"]]


def test_records_show_a_decimal_as_written_and_a_numpy_time_as_a_time():
    Path("rows.jsonl").write_text('{"price": 12.50, "code": "007", "note": null}\n')
    assert seen("rows.jsonl")[1] == ["12.50", "007", ""]
    assert seen([{"at": numpy.datetime64("2024-01-31T09:30", "ns")}])[1] == ["2024-01-31 09:30:00"]


@pytest.mark.parametrize("text", ["word " * 9000, "😀" * 20_000], ids=["long", "wide"])
def test_a_text_too_long_for_a_cell_is_whole_on_a_second_sheet(text):
    assert write_workbook("out.xlsx", ["id", "text"], [SheetRow([1, text])]) == 1
    book = load_workbook("out.xlsx")
    label, *parts = (cell.value for cell in book[LONG_TAB][1])
    assert (label, "".join(parts)) == ("Row 2, text", text)
    assert LONG_TAB in book["checked"]["B2"].value
