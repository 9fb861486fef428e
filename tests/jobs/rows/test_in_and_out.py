"""Rows from frames, Parquet and documents, and back as records, a frame or a workbook."""

import datetime
import shutil
import subprocess
from pathlib import Path
from typing import Literal

import openpyxl
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest
from langgraph.store.sqlite import SqliteStore
from pydantic import BaseModel, Field, field_validator
from reading import pdf, read, workbook
from scripted import Scripted

from tachava import InputError, Rows, Settings, create_solver
from tachava.files import records
from tachava.files.documents import reading
from tachava.jobs.rows.checked_cells import DOUBTFUL, FLAGGED

DAY = datetime.date(2025, 3, 4)
COLUMNS = {"Code": ["007", "12"], "kg": [1.5, None], "day": [DAY, DAY]}


def run(given, worker="x = 1", outputs=None, task="Do it.", **keys):
    rows, model = Rows(given, outputs=outputs or {"x": int}, **keys), Scripted(worker=worker)
    settings = Settings(strategy="vote", margin=2)
    return rows, create_solver(model, domain=rows, settings=settings).invoke({"task": task}), model


def parquet():
    pyarrow.parquet.write_table(pyarrow.table(COLUMNS), "rows.parquet")
    return "rows.parquet"


@pytest.mark.parametrize(
    "make", [lambda: pandas.DataFrame(COLUMNS), lambda: polars.DataFrame(COLUMNS), parquet]
)
def test_typed_rows_keep_their_types_on_the_way_in_and_out(make):
    rows, _, model = run(make(), "x = 2 * (row['kg'] or 0)")
    assert model.calls[0].rows[0] == {"code": "007", "kg": 1.5, "day": "2025-03-04"}
    assert [(r["Code"], r["kg"], r["day"], r["x"], r["assurance"]) for r in rows.records()] == [
        ("007", 1.5, DAY, 3, "agreed"),
        ("12", None, DAY, 0, "agreed"),
    ]


def test_a_frame_comes_back_as_its_own_kind_with_its_index():
    given = pandas.DataFrame({"n": [1, 2]}, index=[7, 3])
    frame = run(given, "x = row['n'] * 10")[0].frame()
    assert frame["x"].to_dict() == {7: 10, 3: 20} and list(given) == ["n"]
    frame = run(polars.DataFrame({"n": [1, 2]}), "x = row['n'] * 10")[0].frame()
    assert isinstance(frame, polars.DataFrame) and frame["x"].to_list() == [10, 20]


def test_parquet_past_a_limit_or_damaged_is_refused(monkeypatch):
    monkeypatch.setattr(records, "MOST_ROWS", 1)
    with pytest.raises(InputError, match="has 2 rows"):
        run(parquet())
    Path("rows.parquet").write_bytes(b"PAR1 and no more")
    with pytest.raises(InputError, match="Parquet file cannot be read"):
        run("rows.parquet")


def test_each_document_is_a_row_and_one_that_cannot_be_read_is_flagged(monkeypatch):
    monkeypatch.setattr(reading, "MOST_PAGES", 2)
    Path("in/sub").mkdir(parents=True)
    files = {
        "a.txt": "Café".encode("utf-16"),
        "b.pdf": pdf("First page", "Second page"),
        "c.pdf": pdf(""),
        "d.md": b"x" * 600_000,
        "e.pdf": pdf("1", "2", "3"),
        "f.pdf": b"%PDF-1.4 cut short",
        "g.png": b"\x89PNG",
        "sub/h.md": b"# Notes",
    }
    for name, content in files.items():
        Path("in", name).write_bytes(content)
    rows, output, model = run("in")
    seen = {row["file"]: row["text"] for call in model.calls for row in call.rows}
    assert 0 < len(seen.pop("d.md")) < 600_000  # a part
    assert seen == {
        "a.txt": "Café",
        "b.pdf": "First page\n\nSecond page",
        "c.pdf": "[Page 1 is attached as image 1.]",
        "sub/h.md": "# Notes",
    }
    problems = {row["file"]: row["problem"] for row in rows.records() if row["problem"]}
    causes = {"e.pdf": "over 2 pages", "f.pdf": "cut short", "g.png": "damaged"}
    assert problems.keys() == causes.keys() and all(causes[n] in problems[n] for n in causes)
    assert output["flagged"] == 3 and len(rows.records()) == len(files)
    assert [row["file"] for row in run("in/[ab].*")[0].records()] == ["a.txt", "b.pdf"]


@pytest.mark.parametrize("name", ["out.csv", "out.txt", "out.xlsx"])
def test_results_that_are_saved_among_the_documents_are_no_row_of_the_next_run(name):
    Path("in").mkdir()
    Path("in/a.txt").write_text("Hello")
    for _ in range(2):
        assert [row["file"] for row in run("in", save_as=f"in/{name}")[0].records()] == ["a.txt"]
    assert Path("in", name).exists()


def test_code_that_reads_a_doubtful_column_gets_no_guess():
    Path("rows.csv").write_text("qty;kg\n1;0.4\n2;pending\n3;1.8\n")
    assert run("rows.csv", "x = row['qty']")[1]["status"] == "succeeded"
    with pytest.raises(InputError, match=r"rows.csv:3: 'pending' in the column kg"):
        run("rows.csv", "x = row['kg'] * 10")


class Item(BaseModel):
    name: str
    count: int = Field(ge=1)


class Order(BaseModel):
    kind: Literal["new", "repeat"] = Field(description="Whether they bought before.")
    items: list[Item]
    due: datetime.date | None

    @field_validator("items")
    @classmethod
    def _some(cls, items):
        assert items, "an order has items"
        return items


@pytest.mark.parametrize(
    ("bad", "told"),
    [("[{'name': 'pen', 'count': 0}]", "greater than or equal to 1"), ("[]", "has items")],
)
def test_a_model_gives_nested_outputs_and_a_sample_that_breaks_it_is_told_why(bad, told):
    def worker(call):
        items = "[{'name': 'pen', 'count': 2}]" if told in call.last else bad
        return f"kind = 'new'; items = {items}; due = '2025-03-04'"

    rows, model = Rows([{"text": "Two pens"}], outputs=Order), Scripted(worker=worker)
    assert create_solver(model, domain=rows).invoke({"task": "Read it."})["status"] == "succeeded"
    assert Order(**rows.records()[0]) == Order(
        kind="new", items=[Item(name="pen", count=2)], due=DAY
    )
    assert "Whether they bought before." in model.calls[0].text


def checked_workbook():
    cells = [["Code", "Day", "Kg", "Text"], ["007", DAY, 2.125, "a"], ["8", DAY, 3, "b"]]
    cells.append(["9", DAY, 4, "c"])

    def worker(call):
        is_odd = call.row["text"] == "b" and not asked.count("b")
        asked.append(call.row["text"])
        return f"x = '=1+{1 + is_odd}'; due = '2025-03-04'"

    asked, keys = [], {"invariants": ["row['kg'] < 4"], "on_unresolved": "flag"}
    run(workbook(cells), worker, {"x": ["=1+1", "=1+2"], "due": "date"}, save_as="out.xlsx", **keys)


def test_a_workbook_keeps_types_and_text_and_tints_the_rows_in_doubt():
    checked_workbook()
    _, *rows = openpyxl.load_workbook("out.xlsx").active.rows
    day = datetime.datetime(2025, 3, 4)
    assert [cell.value for cell in rows[0][:7]] == ["007", day, 2.125, "a", "=1+1", day, "agreed"]
    assert rows[0][4].data_type == "s"
    tints = [row[0].fill.fill_type and f"#{row[0].fill.fgColor.rgb[2:]}" for row in rows]
    assert tints == [None, DOUBTFUL, FLAGGED]


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
@pytest.mark.parametrize("kind", ["ods", "xls"])
def test_libreoffice_opens_it_and_what_that_saves_reads_the_same(kind):
    checked_workbook()
    subprocess.run(["soffice", "--headless", "--convert-to", kind, "out.xlsx"], check=True)
    assert read(None, f"out.{kind}") == read(None, "out.xlsx")


def test_the_rows_can_be_had_after_the_store_is_closed():
    rows = Rows([{"text": "Ann\n7 pens"}], outputs={"x": int})
    with SqliteStore.from_conn_string("store.db") as store:
        store.setup()
        solver = create_solver(Scripted(worker="x = 7"), domain=rows, store=store)
        assert solver.invoke({"task": "Count."})["assumptions"] == []
    assert rows.records()[0]["x"] == 7
