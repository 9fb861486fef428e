"""The checked file in each format that `save_as` writes."""

import datetime
import json
import sys
from decimal import Decimal
from pathlib import Path

import pandas
import pytest
from panels import answering, run
from pyarrow import parquet

from tachava import InputError, Rows
from tachava.files.typed_export import write_parquet

OUTPUTS = {"fee": float, "due": datetime.date}
ANSWER = {"fee": 1.5, "due": "2025-03-04"}
TYPED = "code,paid,amount\n007,2024-01-31,12.00\n008,,3.00\n"
DAY, DUE = datetime.date(2024, 1, 31), datetime.date(2025, 3, 4)


def saved(content, name="out.csv", given="in.csv", answer=ANSWER, outputs=OUTPUTS):
    Path(given).write_text(content, "utf-8")
    run(answering(answer), given, outputs=outputs, save_as=name)
    return Path(name)


@pytest.mark.parametrize(
    ("given", "content", "name", "start"),
    [
        ("in.csv", "item;price\nTea;2,50\n", "out.csv", "Tea;2,50;1,5;2025-03-04;agreed"),
        ("in.csv", "item;price\nTea;2.50\n", "out.csv", "Tea;2.50;1.5;"),
        ("in.csv", "item;count\nTea;2\n", "out.csv", "Tea;2;1,5;"),
        ("in.csv", 'item,price\nTea,"2,50"\n', "out.csv", 'Tea,"2,50","1,5",'),
        ("in.csv", 'item,sizes\nCap,"38,40"\n', "out.csv", 'Cap,"38,40",1.5,'),
        ("in.csv", "item|price\nTea|2.50\n", "out.csv", "Tea|2.50|1.5|"),
        ("in.csv", "item\tprice\nTea\t2.50\n", "out.csv", "Tea\t2.50\t1.5\t"),
        ("in.csv", "text\nTea\n", "out.csv", "Tea,1.5,"),
        ("in.tsv", "item\tprice\nTea\t2.50\n", "out.csv", "Tea,2.50,1.5,"),
        ("in.xls", "item\tprice\nTea\t2,50\n", "out.csv", "Tea;2,50;1,5;"),
        ("in.csv", "item;price\nTea;2,50\n", "out.tsv", "Tea\t2,50\t1,5\t"),
    ],
)
def test_text_comes_back_with_its_delimiter_and_decimal_mark(given, content, name, start):
    assert saved(content, name, given).read_text("utf-8-sig").splitlines()[1].startswith(start)


def test_a_documents_name_and_text_start_no_formula():
    Path("in").mkdir()
    Path("in/=odd.txt").write_text("=cmd()")
    run(answering("tech"), "in")
    assert Path("out.csv").read_text("utf-8").splitlines()[1].startswith("'=odd.txt,'=cmd(),tech")


def test_a_text_starts_no_formula_in_a_spreadsheet_that_expects_commas():
    path = saved("item;count\nTea;2\n", answer={"note": "a,=1+1"}, outputs={"note": str})
    assert ";a,'=1+1;" in path.read_text("utf-8-sig")


@pytest.mark.parametrize("name", ["out.jsonl", "out.json"])
def test_json_has_numbers_as_numbers_and_dates_as_iso_text(name):
    text = saved(TYPED, name).read_text("utf-8")
    first, second = json.loads(text) if name == "out.json" else map(json.loads, text.splitlines())
    assert first.items() >= {"code": "007", "paid": "2024-01-31", "amount": 12, **ANSWER}.items()
    assert (second["paid"], second["assurance"]) == (None, "agreed")


def test_parquet_has_a_type_for_each_column():
    found = parquet.read_table(saved(TYPED, "out.parquet"))
    assert [*found.to_pylist()[0].values()][:5] == ["007", DAY, 12, 1.5, DUE]
    assert [str(kind) for kind in found.schema.types] == [
        *["string", "date32[day]", "double", "double", "date32[day]"],
        *["string", "int64", "string", "string", "string", "double"],
    ]


def test_timestamps_come_back_as_such_unless_that_would_lose_digits():
    plain = pandas.to_datetime(["2024-01-01 10:00", "2024-07-02 11:30"])
    fine = plain.as_unit("ns") + pandas.Timedelta(1, "ns")
    given = pandas.DataFrame({"plain": plain, "zoned": plain.tz_localize("CET"), "fine": fine})
    given.to_parquet("in.parquet")
    run(answering("tech"), "in.parquet", save_as="out.parquet")
    found = pandas.read_parquet("out.parquet")
    assert [*found["plain"], *found["zoned"]] == [*given["plain"], *given["zoned"]]
    assert found["fine"][0] == "2024-01-01 10:00:00.000000001"


NOON = datetime.datetime(2024, 1, 31, 12)


@pytest.mark.parametrize(
    ("cells", "stored"),
    [
        ([DAY, NOON], [NOON.replace(hour=0), NOON]),
        ([2**60 + 1, 0.5], [2**60 + 1, Decimal("0.5")]),
        ([Decimal("0.12345678901234567891"), 2], [Decimal("0.12345678901234567891"), 2]),
        ([[{"a": 1}], [{"b": "x"}]], [[{"a": 1, "b": None}], [{"a": None, "b": "x"}]]),
        ([[], None], [[], None]),
    ],
)
def test_a_column_takes_the_type_that_holds_all_its_cells(cells, stored):
    assert write_parquet("out.parquet", {"c": cells}) == []
    assert parquet.read_table("out.parquet")["c"].to_pylist() == stored


@pytest.mark.parametrize(
    ("cells", "stored"),
    [
        ([1.5, True], ["1.5", "true"]),
        ([["a"], "bc", None], ['["a"]', "bc", None]),
        ([DAY, "soon"], ["2024-01-31", "soon"]),
        ([{}], ["{}"]),
        ([{1: 2}], ['{"1": 2}']),
        (
            [NOON, NOON.replace(tzinfo=datetime.UTC)],
            ["2024-01-31T12:00:00", "2024-01-31T12:00:00+00:00"],
        ),
    ],
)
def test_a_column_that_no_type_holds_becomes_text_and_is_named(cells, stored):
    assert write_parquet("out.parquet", {"c": cells}) == ["c"]
    assert parquet.read_table("out.parquet")["c"].to_pylist() == stored


@pytest.mark.parametrize("ending", ["csv", "tsv", "json", "jsonl", "parquet"])
def test_each_format_replaces_only_its_own_file(ending):
    content = "item;price\nTea;2,50\n"
    saved(content, f"out.{ending}")
    saved(content, f"out.{ending}").rename(f"moved.{ending}")
    path = saved(content, f"moved.{ending}")
    assert Path(f"moved.earlier.{ending}").exists()
    path.write_bytes(path.read_bytes() + b" ")
    Path(f"mine.{ending}").write_text('{"a": 1}')
    for name, why in ((path, "changed since"), (f"mine.{ending}", "did not write it")):
        with pytest.raises(InputError, match=why):
            Rows("in.csv", outputs=OUTPUTS, save_as=name)


def test_nothing_is_saved_into_a_parquet_folder_that_is_read():
    pandas.DataFrame({"n": [1], "year": [2024]}).to_parquet("x.parquet", partition_cols=["year"])
    with pytest.raises(InputError, match="part of the job's input"):
        Rows("x.parquet", outputs=OUTPUTS, save_as="x.parquet/year=2024/out.parquet")
    output = run(answering("tech"), "x.parquet", save_as="out.parquet")
    assert output["assumptions"] == [] and [*pandas.read_parquet("out.parquet")["year"]] == [2024]


def test_a_missing_extra_is_named_before_any_call(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match="parquet extra"):
        saved(TYPED, "out.parquet", answer=lambda row: pytest.fail("a model was called"))
