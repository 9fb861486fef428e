"""Jobs over rows from a task file, on the simulated model, whose task spells its action out."""

import csv
import io
import re
import sys
import time
from pathlib import Path

import pandas
import pytest

from tachava.engine.runtime.sampler import SAVE_EVERY

EXAMPLES = Path(__file__).parents[2] / "examples"
SIM = ("--model", "sim:error=0.03,seed=1")
TASK = {
    "task": "Do `size = 'big' if row['amount'] > 9 else 'small'; total = total + row['amount']`",
    "for_each": "rows.csv",
    "outputs": {"size": ["big", "small"]},
    "state": {"total": 0},
}


@pytest.fixture
def job(write):
    def job(count=30, **more):
        write("rows.csv", "Id ;Amount\n" + "".join(f"00{n};{n},50\n" for n in range(count)))
        return write("task.json", {**TASK, "goal": f"total == {count * count / 2}", **more})

    return job


def exported(cli, delimiter=";"):
    text = cli("export", "r", "--format", "csv").stdout
    return list(csv.reader(io.StringIO(text), delimiter=delimiter))


def test_an_unfinished_run_exports_and_a_changed_file_is_reported_on_resume(cli, data, job, write):
    cli("run", "-f", job(), "--run-id", "r", "--max-calls", 60, "--margin", 4, *SIM, code=3)
    header, first, *_, last = exported(cli)
    assert header[:-1] == ["Id ", "Amount", "size", "assurance", "margin", "votes", "decided_by"]
    assert (first[:-1], last[:-1]) == (
        ["000", "0,50", "small", "agreed", "4", "4 of 4", "vote"],
        ["0029", "29,50", "", "pending", "", "", ""],
    )
    write("rows.csv", "Id;Amount\n1;2\n")
    resumed = cli("resume", "r", "--max-calls", 999)
    assert "rows.csv has changed" in resumed.stderr and resumed.stdout == '{"total": 450}\n'
    assert data("export", "r", "--format", "csv")[29]["outputs"] == {"size": "big"}


def test_rollback_takes_rows_back(cli, job):
    cli("run", "-f", job(), "--run-id", "r", *SIM)
    cli("rollback", "r", "--to-step", 25)
    assert [row[3] for row in exported(cli)].count("pending") == 5
    assert cli("resume", "r").stdout == '{"total": 450}\n'


def test_a_limit_does_the_first_rows_or_steps_and_says_that_the_goal_is_not_checked(
    cli, data, job, write
):
    output = data("run", "-f", job(), "--limit", 4, *SIM)
    assert (output["step_count"], output["assumptions"]) == (
        4,
        ["Only 4 of 30 rows are done, so the goal is not checked"],
    )
    steps = write("steps.json", {"steps": ["Add 1"] * 5, "goal": "value == 5"})
    assert cli("run", "-f", steps, "--limit", 2, *SIM).stdout == "2\n"
    assert "at least 1" in cli("run", "-f", steps, "--limit", 0, code=2).stderr


def test_a_pilot_forecasts_the_calls_of_the_whole_job_and_stores_nothing(cli, data, job):
    forecast = data("estimate", "-f", job(300), "--sample", 60, *SIM)
    assert data("runs") == []
    assert (forecast["sampled"], forecast["steps"], forecast["k"]) == (60, 300, 3)
    assert 0.01 < forecast["disagreement"] < 0.06 and forecast["hours"] > 0
    assert forecast["calls"] == pytest.approx(
        data("run", "-f", "task.json", *SIM)["usage"]["calls"], rel=0.25
    )


def test_a_pilot_makes_no_call_that_changes_things(data, write, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    write("pilot_tools.py", "def touch(name: str):\n    open(name, 'w').close()\n")
    tools = {"python": ["pilot_tools:touch"], "policy": {"touch": {"approve": True}}}
    task = write("task.json", {"steps": ["Call `touch(name='made')`"] * 9, "tools": tools})
    assert data("estimate", "-f", task, "--sample", 3, *SIM)["sampled"] == 3
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"steps": ["Add 1"]}, "takes a task and no steps"),
        ({"for_each": {"file": "rows.csv", "colums": {}}}, "Did you mean columns?"),
        ({"for_each": "gone.csv"}, "gone.csv: there is no such file"),
        ({"independent": "maybe"}, "true or false"),
        ({"outputs": {"size": "huge"}}, "task.json:1: The output size"),
    ],
)
def test_a_bad_job_leaves_no_run_behind(cli, data, job, more, message):
    assert message in cli("run", "-f", job(**more), code=2).stderr
    assert data("runs") == []


def test_a_killed_run_does_each_row_once_and_pays_for_no_reply_again(cli, spawn, job, model):
    asked, waited = [], []

    def reply(title, prompt, schema):
        if title == "review":
            return {"objections": []}
        asked.extend(re.findall(r"(?m)^row_\d+: .*'id': '(\d+)'", prompt))
        if len(asked) > 1200 and waited:
            process.kill()
        elif len(asked) > 1200:  # long enough for the replies so far to be saved
            waited.append(time.sleep(1.1 * SAVE_EVERY))
        return {key: {"actions": ["size = 'big'"]} for key in schema["properties"]}

    model.reply = reply
    task = job(500, independent=True, goal=None, settings={"concurrency": 1})
    process = spawn("run", "-f", task, "--run-id", "r", "--margin", 3)
    assert process.wait() == -9
    cli("resume", "r")
    assert len(asked) <= 3 * 500 + 3 * 4 + 32  # the votes, three blocks' audits, two lost calls
    assert [row[:3:2] for row in exported(cli)[1:]] == [[f"00{n}", "big"] for n in range(500)]


def test_the_statement_example_reconciles(cli, model):
    action = "category = 'income' if row['amount'] > 0 else 'other'; balance += row['amount']"
    model.reply = lambda title, *_: (
        {"objections": []} if title == "review" else {"actions": [action]}
    )
    assert cli("run", "-f", EXAMPLES / "statement.yaml").stdout == '{"balance": 1472.46}\n'


def test_the_enquiries_example_flags_a_city_that_is_not_in_the_text(cli, model):
    answer, usual = (
        {"actions": ["product = 'desk'; quantity = 1; city = 'Oslo'; urgent = True"]},
        model.reply,
    )
    model.reply = lambda title, *more: (
        answer if title in ("sample", "proposal") else usual(title, *more)
    )
    cli("run", "-f", EXAMPLES / "enquiries.yaml", "--run-id", "r", code=1)
    assert [row[4] for row in exported(cli, ",")] == ["city", "", "", "", "Oslo"]


def test_the_ending_names_the_format_of_the_rows_unless_another_export_is_asked_for(cli, job):
    cli("run", "-f", job(2), "--run-id", "r", *SIM)
    for name in ("a.jsonl", "a.json", "a.parquet", "a.tsv"):
        cli("export", "r", "-o", name)
    frames = [pandas.read_json("a.jsonl", lines=True), pandas.read_json("a.json")]
    frames += [pandas.read_parquet("a.parquet"), pandas.read_csv("a.tsv", sep="\t", decimal=",")]
    assert [[*frame["Amount"]] for frame in frames] == [[0.5, 1.5]] * 4
    assert cli("export", "r", "--format", "jsonl").stdout == Path("a.jsonl").read_text()
    cli("export", "r", "--format", "csv", "--json", "-o", "b.json")
    assert "details" in pandas.read_json("b.json")
    cli("export", "r", "--format", "actions", "-o", "b.jsonl")
    assert "would not hold" in cli("export", "r", "--format", "csv", "-o", "c.jsonl", code=2).stderr
