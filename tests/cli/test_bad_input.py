import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tachava.models import schemes
from tachava.storage import catalog
from tachava.storage.connect import open_database

REAL_LOCAL = schemes.SCHEMES["local"]
FILES = {
    "empty.txt": "\n",
    "broken.yaml": "task: x\nsteps: [Add 1\n",
    "key.yaml": "task: x\nstepz: [Add 1]\n",
    "check.yaml": "steps: [Add 1]\ngoal: value ==\n",
    "domain.yaml": "domain: chess\n",
    "options.yaml": "task: x\noptions: {disks: 3}\n",
}


def refused(cli, *arguments):
    done = cli(*arguments, code=2)
    assert done.stdout == ""
    assert done.stderr.count("Error: ") == 1
    return done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "no task"),
        (["run", "  "], "empty"),
        (["run", "key.yaml"], "put -f before"),
        (["run", "-f", "absent.txt"], "absent.txt"),
        (["run", "-f", "empty.txt"], "empty.txt:1"),
        (["run", "-f", "broken.yaml"], "broken.yaml:"),
        (["run", "-f", "key.yaml"], "key.yaml:2"),
        (["run", "-f", "check.yaml"], "check.yaml:2"),
        (["run", "-f", "domain.yaml"], "domain.yaml: unknown domain 'chess'"),
        (["run", "-f", "options.yaml"], "no options"),
        (["run", "-f", "key.yaml", "-f", "check.yaml"], "more than once"),
        (["run", "x", "--model", "opnai:gpt"], "Did you mean openai:gpt"),
        (["run", "x", "--model", "judge=gemini-x"], "Unknown role"),
        (["run", "x", "--model", "gemini-x"], "needs a key"),
        (["run", "x", "--model", "openai:m@http://me:secret@127.0.0.1/v1"], "no credentials"),
        (["run", "x", "--high"], "needs a key"),
        (["run", "x", "--high", "--model", "gemini-x"], "Give one"),
        (["run", "x", "--workers", "0"], "--workers cannot be 0"),
        (["run", "x", "--workers", "many"], "--workers"),
        (["run", "x", "--max-cost", "nan"], "--max-cost"),
        (["run", "x", "--strategy", "best"], "'tac'"),
        (["run", "x", "--run-id", "../up"], "cannot be a run id"),
        (["run", "x", "--db", "mysql://me:secret@127.0.0.1/db"], "not supported"),
        (["run", "x", "--db", "."], "is a folder"),
        (["run", "x", "--db", "key.yaml"], "not a SQLite database"),
        (["run", "x", "--db", "key.yaml/runs.db"], "cannot be opened"),
        (["ask", ""], "empty"),
        (["ask", "x", "--choice", "a", "--choice", "A"], "Two choices"),
        (["export", "r", "--format", "xml"], "actions"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_no_run(cli, data, server, write, arguments, message):
    for name, text in FILES.items():
        write(name, text)
    said = refused(cli, *arguments)
    assert message in said
    assert "secret" not in said
    assert not server.requests
    assert data("runs") == []


def test_a_missing_extra_is_named(cli, data, monkeypatch):
    monkeypatch.setattr(schemes, "find_spec", lambda name: None)
    monkeypatch.setitem(schemes.SCHEMES, "local", REAL_LOCAL)
    assert ".[local]" in refused(cli, "run", "x", "--model", "local:./absent.gguf")
    assert data("runs") == []


def test_input_is_checked_before_the_embedded_model_is_loaded(cli, write):
    del os.environ["TACHAVA_MODEL"]
    for arguments in (["run", ""], ["run", "x", "--db", write("t.db", "text")], ["ask", " "]):
        refused(cli, *arguments)


def test_a_cost_budget_needs_a_known_price(cli, data, server):
    assert "price" in refused(cli, "run", "x", "--model", server.model("openai"), "--max-cost", 1)
    assert data("runs") == []


def test_an_id_that_exists_is_refused(cli):
    cli("run", "Add 1", "--run-id", "ledger")
    assert "already" in refused(cli, "run", "Add 2", "--run-id", "ledger")
    assert "Did you mean ledger?" in refused(cli, "show", "legder")
    assert cli("resume", "ledger").stdout == "1\n"


def test_reading_creates_no_database(cli, tmp_path):
    assert "no runs" in cli("runs").stderr
    for arguments in (["show"], ["export"], ["resume"], ["rollback", "--to-step", 0]):
        assert "no run 'r'" in refused(cli, *arguments, "r")
    assert not list(tmp_path.iterdir())


def test_a_damaged_database_is_named(cli):
    cli("run", "Add 1")
    stored = Path("runs.db").read_bytes()
    Path("runs.db").write_bytes(stored[:4096] + b"\xff" * (len(stored) - 4096))
    assert "damaged" in refused(cli, "runs")


def test_another_programs_database_is_left_alone(cli):
    with closing(sqlite3.connect("other.db")) as connection:
        connection.execute("CREATE TABLE pets (name)")
    before = Path("other.db").read_bytes()
    assert "another program" in refused(cli, "run", "Add 1", "--db", "other.db")
    assert Path("other.db").read_bytes() == before


def test_a_run_in_a_newer_format_asks_for_an_upgrade(cli, data):
    cli("run", "Add 1", "--run-id", "old")
    with open_database(Path("runs.db")) as stored:
        stored.store.put(catalog.NAMESPACE, "new", {"format": 99, "json": "{}"})
    assert "Upgrade" in refused(cli, "resume", "new")
    assert [run["run_id"] for run in data("runs")] == ["old"]


def test_a_full_disk_stops_a_run_that_can_be_resumed(cli, monkeypatch):
    def register_and_fill(stored, *rest):
        register(stored, *rest)
        for connection in (stored.saver.conn, stored.store.conn):
            connection.execute("PRAGMA max_page_count=1")

    register = catalog.register
    monkeypatch.setattr(catalog, "register", register_and_fill)
    assert "disk is full" in refused(cli, "run", "Add 1, add 2", "--run-id", "r")
    assert cli("resume", "r").stdout == "3\n"
