"""A trial on random or labelled rows gives each row its number in the file."""

import csv
import io
import json
from pathlib import Path

import pytest

SIM = ("--model", "sim:error=0")
TASK = {"task": "Double it: `twice = row['n'] * 2`", "outputs": {"twice": "int"}}


@pytest.fixture
def job(write):
    """Row N has the number N, and every tenth row a label."""

    def job(name="rows.csv", label=lambda n: 2 * n, **more):
        rows = [{"n": n, "mine": None if n % 10 else label(n)} for n in range(1, 201)]
        lines = "".join(f"{row['n']},{row['mine'] or ''}\n" for row in rows)
        write(name, f"n,mine\n{lines}" if name.endswith(".csv") else rows)
        keys = {**TASK, "for_each": name, "labels": {"twice": "mine"}, **more}
        return "run", "-f", write("task.json", {k: v for k, v in keys.items() if v}), *SIM

    return job


@pytest.fixture
def numbers(data):
    def numbers(run_id):
        rows = data("export", run_id, "--format", "csv")
        assert all(row["row"] == int(row["input"]["n"]) for row in rows)
        return [row["row"] for row in rows]

    return numbers


def test_a_sample_is_seeded_spread_over_the_file_and_part_of_a_larger_one(cli, job, numbers):
    for name, size, seed in (("a", 10, ()), ("b", 20, ()), ("c", 10, ("--seed", 7))):
        said = cli(*job(), "--sample", size, *seed, "--run-id", name).stderr
        assert f"Only {size} of 200 rows" in said
    few, more, other = map(numbers, "abc")
    assert len(few) == 10 and few == sorted(few) and few[0] < 100 < few[-1]
    assert {*few} < {*more} and other != few


@pytest.mark.parametrize("name", ["rows.csv", "rows.json"])
def test_labelled_takes_only_rows_with_a_label(cli, data, job, numbers, name):
    assert data(*job(name), "--labelled", "--run-id", "a")["quality"]["twice"]["audited"] == 20
    assert numbers("a") == [*range(10, 201, 10)]
    cli(*job(name), "--labelled", "--sample", 4, "--limit", 100, "--run-id", "b")
    assert len(numbers("b")) == 4 and {*numbers("b")} < {*range(10, 101, 10)}


def test_the_checked_file_show_and_the_report_give_the_files_numbers(cli, data, job):
    cli(*job(), "--labelled", "--run-id", "a")
    rows = csv.DictReader(io.StringIO(cli("export", "a", "--format", "csv").stdout))
    assert [(row["row"], row["n"]) for row in rows] == [(str(n),) * 2 for n in range(10, 201, 10)]
    assert {(step["step"], step["row"]) for step in data("show", "a")["steps"]} >= {(3, 30)}
    assert "STEP  ROW" in cli("show", "a").stdout
    assert "Row        30" in cli("show", "a", "--step", 3).stdout
    cli("report", "a")
    assert "Step 3, row 30" in Path("a.html").read_text("utf-8")


def test_a_review_sheet_has_the_files_numbers_and_is_taken_back(cli, data, job, numbers):
    cli(*job(labels=None), "--sample", 5, "--run-id", "a")
    cli("review", "a", "-o", "sheet.csv")
    header, *lines = csv.reader(Path("sheet.csv").read_text("utf-8-sig").splitlines())
    assert sorted(int(line[0]) for line in lines) == numbers("a")
    lines[0][header.index("correct twice")] = "-1"
    with open("sheet.csv", "w", newline="") as file:
        csv.writer(file).writerows([header, *lines])
    assert data("review", "a", "-f", "sheet.csv")["corrected"] == 1
    rows = data("export", "a", "--format", "csv")
    assert [row["row"] for row in rows if row["outputs"]["twice"] == -1] == [int(lines[0][0])]


def test_flagged_rows_are_named_by_the_files_numbers_also_in_stages(data, job, numbers):
    stage = {**TASK, "invariants": ["row['n'] != 35"]}
    staged = job(label=lambda n: None, task=None, outputs=None, labels=None, stages=[stage])
    data(*staged, "--sample", 5, "--run-id", "a")
    stage["invariants"] = [f"row['n'] != {(third := numbers('a')[2])}"]
    staged = job(task=None, outputs=None, labels=None, stages=[stage])
    assert f"set aside: {third}." in data(*staged, "--sample", 5, code=1)["reason"]


def test_a_paused_sample_resumes_with_its_rows_and_the_whole_run_reuses_them(cli, job, numbers):
    cli(*job(labels=None), "--sample", 12, "--max-calls", 3, "--run-id", "a", code=3)
    drawn = numbers("a")
    cli("resume", "a", "--max-calls", 500)
    assert numbers("a") == drawn
    whole = json.loads(cli(*job(labels=None), "--run-id", "b", "--json").stdout)
    assert whole["decided_by"]["memory"] == 12
    assert f"row {drawn[4]} of run a" in cli("show", "b", "--step", drawn[4]).stdout


@pytest.mark.parametrize(
    ("keys", "flags", "said"),
    [
        ({"state": {"total": 0}}, ["--sample", 5], "later rows depend on"),
        ({"state": {"total": 0}}, ["--labelled"], "later rows depend on"),
        ({}, ["--sample", 0], "at least 1"),
        ({"labels": None}, ["--labelled"], "needs a column of labels"),
        ({"label": lambda n: None}, ["--labelled"], "no row has a label"),
        ({"label": lambda n: "many" if n == 70 else 2}, ["--labelled"], "row 70: in its label"),
    ],
)
def test_a_sample_that_cannot_be_drawn_is_refused(cli, data, job, keys, flags, said):
    assert said in cli(*job(**keys), *flags, code=2).stderr
    assert data("runs") == []


def test_a_list_of_steps_has_no_sample(cli, write):
    assert "use --limit" in cli("run", "-f", write("a.txt", "Add 1"), "--sample", 1, code=2).stderr
