"""Panels, the expert and labels, through a real client."""

import csv
import io
import re
import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def models(server, model):
    """Two cheap models that differ on invoices, and an expert."""

    def reply(title, asked, schema):
        is_keen = server.requests[-1].body["model"] != "a"
        return {
            key: {"team": "billing" if "invoice" in row and is_keen else "tech"}
            for key, row in re.findall(r"(?m)^(row_\d+): (.*)", asked)
        }

    model.reply = reply
    names = [server.model("ollama", "a"), server.model("ollama", "b")]
    return [f"--model={name}" for name in (*names, f"expert={server.model('ollama', 'x')}")]


@pytest.fixture
def task():
    shutil.copy(EXAMPLES / "tickets.csv", ".")
    text = (EXAMPLES / "tickets.yaml").read_text("utf-8")
    Path("t.yaml").write_text(text + "settings: {concurrency: 1}\n", "utf-8")
    return "t.yaml"


def test_the_labelled_example_runs_on_a_panel_and_resumes_with_its_expert(cli, data, models, task):
    cli("run", "-f", task, "--run-id", "r", "--max-calls", 5, *models, code=3)
    result = data("resume", "r", "--max-calls", 99)
    assert (result["decided_by"]["user"], result["quality"]["team"]["audited"]) == (11, 11)
    assert (result["usage"]["calls"], result["usage"]["by_role"]["expert"]["calls"]) == (20, 1)
    rows = list(csv.DictReader(io.StringIO(cli("export", "r", "--format", "csv").stdout)))
    assert [rows[3][name] for name in ("team", "decided_by")] == ["billing", "expert"]


def test_a_pilot_takes_the_same_models(data, models, task):
    found = data("estimate", "-f", task, *models)
    calls = data("run", "-f", task, *models)["usage"]["calls"]
    assert (found["k"], found["calls"], found["expert_calls"]) == (None, calls, 1)


@pytest.mark.parametrize("line", ["labels: {taem: Checked team}", "use: {a: b}"])
def test_a_bad_key_names_its_line(cli, write, line):
    task = write("t.yaml", f"task: Sort\nfor_each: t.csv\noutputs: {{team: str}}\n{line}\n")
    assert "t.yaml:4: " in cli("run", "-f", task, code=2).stderr


def reviewed(cli, data, *, skipping=0):
    """Confirms all but the first rows of a sheet."""
    cli("review", "r", "-o", "s.csv")
    header, *rows = csv.reader(io.StringIO(Path("s.csv").read_text("utf-8-sig")))
    for row in rows[skipping:]:
        row[header.index("correct team")] = "ok"
    with open("s.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return header, data("review", "r", "-f", "s.csv")


def test_a_review_of_the_first_rows_is_no_measure_of_the_whole_run(cli, data, models, task):
    Path(task).write_text(Path(task).read_text().replace("labels:", "#"))
    cli("run", "-f", task, "--run-id", "r", "--max-calls", 12, *models, code=3)
    assert reviewed(cli, data)[1]["quality"]["team"]["audited"] > 0
    assert data("resume", "r", "--max-calls", 99)["quality"] == {}


def test_random_rows_left_blank_are_named_and_the_sheet_has_one_place_for_labels(
    cli, data, models, task
):
    cli("run", "-f", task, "--run-id", "r", *models)
    header, result = reviewed(cli, data, skipping=4)
    assert "Checked team" not in header
    assert any("not checked (4)" in note for note in result["assumptions"])
