"""Every later version opens, shows and resumes what a released one has stored."""

import json
import shutil
from pathlib import Path

import pytest

from tachava.storage.records import FORMAT

STORED = Path(__file__).parent / "stored"


@pytest.fixture(autouse=True, params=range(1, FORMAT + 1))
def stored(request, monkeypatch):
    shutil.copytree(STORED / "jobs", ".", dirs_exist_ok=True)
    shutil.copy(STORED / f"format-{request.param}.db", "stored.db")
    monkeypatch.setenv("TACHAVA_DB", "stored.db")


def test_each_run_is_listed_shown_and_reported(cli, data):
    statuses = {run["run_id"]: run["status"] for run in data("runs")}
    assert statuses == {"finished": "succeeded"} | dict.fromkeys(
        ("towers", "rows", "approval"), "paused"
    )
    for name in statuses:
        assert len(data("show", name)["steps"]) == data("show", name)["step_count"] > 0
        cli("report", name)
        assert name in Path(f"{name}.html").read_text("utf-8")


def test_the_finished_run_is_whole(cli, data):
    assert data("resume", "finished")["result"] == {"value": 62.5}
    assert data("export", "finished") == ["value += 250", "value /= 4"]
    assert data("show", "finished", "--step", 2)["debates"][0]["turns"][-1]["kind"] == "ruling"
    taught = map(json.loads, cli("export", "finished", "--format", "sft").stdout.splitlines())
    assert [line["messages"][-2]["content"][-7:] for line in taught] == ["Add 250", "de by 4"]
    cli("rollback", "finished", "--to-step", 1)
    assert data("resume", "finished")["result"] == {"value": 62.5}


def test_a_run_with_open_goals_goes_on(data):
    assert data("resume", "towers", "--max-calls", 1000)["result"]["C"] == [4, 3, 2, 1]


def test_a_job_over_rows_goes_on(data):
    assert data("resume", "rows", "--max-calls", 1000)["result"] == {"total": 21.5}
    large = [row["outputs"]["large"] for row in data("export", "rows", "--format", "csv")]
    assert large == [True, False, False, True]


def test_a_call_that_waits_is_approved_and_the_one_before_is_not_made_again(data):
    assert data("resume", "approval", "--approve")["status"] == "succeeded"
    assert Path("done.txt").read_text() == "posted packed lamp\n"
