"""`tachava run` on a folder of documents of every kind."""

import csv
import json
from pathlib import Path

import openpyxl
import pytest
import yaml
from making import each_kind, saved, scan

TEXT = '=1+1 <script>alert("x")</script> Total 12'
KINDS = ("my parcel came broken in the post", "password reset fails on login")


@pytest.fixture(autouse=True)
def worker(model):
    model.fault = lambda number, title: title == "sample" and {"row_1": {"total": 12}}


def job(files, **outputs):
    """The task file, the database and the results lie among the documents."""
    for name, content in files.items():
        Path(name).write_bytes(content)
    task = {
        "task": "Read it.",
        "for_each": "*",
        "outputs": outputs or {"total": {"type": "int", "from_text": True}},
        "on_unresolved": "flag",
        "settings": {"rows_per_call": 1},
    }
    Path("task.yaml").write_text(yaml.safe_dump(task))
    return "task.yaml"


def test_a_job_s_own_files_are_no_rows_of_its_next_run(cli, data):
    task = job({"a.txt": b"Total 12\n" * 10_000, "b.zip": b"PK"})
    for _ in range(2):
        run = data("run", "-f", task, code=1)["run_id"]
        for ending in ("csv", "tsv", "xlsx", "json", "jsonl", "parquet"):
            cli("export", run, "-o", f"out.{ending}")
        cli("report", run, "-o", "report.html")
        cli("review", run, "-o", f"review-{run}.xlsx")
        assert [row["file"] for row in json.loads(Path("out.json").read_text())] == [
            "a.txt",
            "b.zip",
        ]


def test_a_document_s_text_stays_text_in_the_workbook_and_the_report(cli, data):
    files = each_kind(TEXT)
    run = data("run", "-f", job(files | {"b.png": saved(scan(), "PNG")}))["run_id"]
    cli("export", run, "-o", "out.xlsx")
    _, *rows = openpyxl.load_workbook("out.xlsx")["checked"].iter_rows()
    assert [row[0].value for row in rows] == [*files, "b.png"]
    assert all(row[1].data_type == "s" and TEXT in row[1].value for row in rows[:-1])
    cli("report", run, "-o", "report.html")
    report = Path("report.html").read_text("utf-8")
    assert "<script>alert" not in report and "&lt;script&gt;alert" in report


@pytest.mark.parametrize(("ending", "changed"), [("txt", 5), ("png", 0)])
def test_labels_spread_to_texts_and_not_to_scans_with_like_names(cli, data, ending, changed):
    content = saved(scan(), "PNG") if ending == "png" else b"Total 12"
    names = [f"{kind} {letter}.{ending}" for kind in KINDS for letter in "klmnopqrst"]
    run = data("run", "-f", job(dict.fromkeys(names, content), total=[12, 13]))["run_id"]
    cli("review", run, "-o", "sheet.csv")
    with open("sheet.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in (row for row in rows if row["file"][-5] < "p"):
        row["correct total"] = 13 if row["file"].startswith(KINDS[0]) else "ok"
    with open("sheet.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    cli("review", run, "-f", "sheet.csv")
    deciders = [row["decided_by"] for row in data("export", run, "--format", "csv")]
    assert (deciders.count("user"), deciders.count("precedent")) == (10, changed)
