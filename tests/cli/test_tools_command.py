"""Tool jobs from a task file, on the example's tools."""

import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
import yaml

EXAMPLES = Path(__file__).parents[2] / "examples"
STEPS = ["Run before = free_stock('bolts')", "Run h = reserve('bolts', 12)", "Run ship(h['id'])"]


@pytest.fixture
def task(write, monkeypatch):
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if Path(folder) != EXAMPLES])
    monkeypatch.delitem(sys.modules, "stock_tools", raising=False)
    shutil.copy(EXAMPLES / "stock_tools.py", ".")
    tools = yaml.safe_load((EXAMPLES / "stock.yaml").read_text())["tools"]

    def task(steps=STEPS, **changes):
        return write("task.yaml", yaml.safe_dump({"steps": steps, "tools": tools | changes}))

    return task


def holds(folder="."):
    with closing(sqlite3.connect(Path(folder) / "stock.db")) as db:
        return db.execute("SELECT count, state FROM holds").fetchall()


def test_a_run_pauses_for_approval_and_goes_on_from_any_folder(cli, data, task, tmp_path):
    paused = cli("run", "-f", task(), "--run-id", "r", code=3)
    assert "Call: ship(hold_id=1)" in paused.stderr and "resume r --approve" in paused.stderr
    assert data("resume", "r", code=3)["request"]["replies"] == ["approve", "reject", "action"]
    assert "cannot be undone" in cli("show", "r").stdout
    assert "--approve or --reject" in cli("resume", "r", "--retry", code=2).stderr
    assert "Give one" in cli("resume", "r", "--approve", "--reject", "x", code=2).stderr
    assert holds() == [(12, "held")]
    os.mkdir("elsewhere")
    os.chdir("elsewhere")
    assert data("resume", "r", "--approve")["result"]["result"] == {"status": "sent"}
    assert holds(tmp_path) == [(12, "sent")]
    assert cli("export", "r").stdout.splitlines() == [step[4:] for step in STEPS]


def test_a_replacement_whose_result_is_doubted_waits_for_the_user(cli, data, task):
    cli("run", "-f", task(), "--run-id", "r", code=3)
    assert "no such hold" in cli("resume", "r", "--action", "x = ship(9)", code=3).stderr
    assert data("resume", "r", "--happened", '{"cost": 0.1}')["result"]["x"] == {"cost": 0.1}
    assert holds() == [(12, "held")]


def test_rollback_undoes_effects_but_stops_at_an_irreversible_one(cli, task):
    steps = [*STEPS, "Run reserve('nuts', 3)", "Run reserve('nuts', 4)"]
    cli("run", "-f", task(steps), "--run-id", "r", code=3)
    cli("resume", "r", "--approve")
    assert "no further than step 3" in cli("rollback", "r", "--to-step", 2, code=2).stderr
    assert "Undone: reserve(item='nuts', count=4)" in cli("rollback", "r", "--to-step", 3).stderr
    assert holds() == [(12, "sent")]
    cli("resume", "r")
    assert holds() == [(12, "sent"), (3, "held"), (4, "held")]


def test_a_run_whose_tools_cannot_be_had_is_resumed_once_they_can(cli, task):
    file = task(STEPS[:2])
    os.rename("stock_tools.py", "away")
    assert "cannot be imported" in cli("run", "-f", file, "--run-id", "r", code=2).stderr
    assert "interrupted" in cli("show", "r").stdout
    os.rename("away", "stock_tools.py")
    cli("resume", "r")
    assert holds() == [(12, "held")]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"policy": {"shipp": {}}}, "Did you mean ship?"),
        ({"policy": {"ship": {"efect": "read"}}}, "task.yaml:7: The policy of ship"),
        ({"pyhton": []}, "did you mean 'python'?"),
        ({"python": ["stock_tools"]}, "Write MODULE:NAME"),
        ({"mcp": {"s": {"command": "x", "env": {"API_KEY": "hunter2"}}}}, "write ${NAME} here"),
        ({"mcp": {"s": {"url": "http://u:hunter2@127.0.0.1:1/"}}}, "write ${NAME} here"),
    ],
)
def test_a_mistake_under_tools_is_named_before_any_model_call(cli, task, model, changes, message):
    error = cli("run", "-f", task(**changes), code=2).stderr
    assert message in error and "hunter2" not in error
    assert next(model.numbers) == 1


def test_a_call_that_reported_an_error_can_be_rejected(cli, data, task):
    cli("run", "-f", task(), "--run-id", "r", code=3)
    assert "r --reject WHY" in cli("resume", "r", "--action", "x = ship(9)", code=3).stderr
    assert data("resume", "r", "--reject", "wrong hold", code=3)["request"]["kind"] == "approval"
    cli("resume", "r", "--approve")
    assert holds() == [(12, "sent")]
