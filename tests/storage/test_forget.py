"""`tachava forget` deletes one run, in SQLite and in Postgres, and leaves the others whole."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from langgraph.store.postgres import PostgresStore
from langgraph.store.sqlite import SqliteStore
from postgres_server import sql
from typer.testing import CliRunner

from tachava import create_solver
from tachava.cli.app import app
from tachava.cli.commands import forget
from tachava.storage.connect import open_database
from tachava.storage.location import locate

STAGE = {"task": "Route it: `team = 'tech'`", "outputs": {"team": ["tech", "tax"]}}


@pytest.fixture
def sqlite(monkeypatch):
    monkeypatch.setenv("TACHAVA_DB", "runs.db")


@pytest.fixture(params=["sqlite", "url"])
def stored(request):
    """Counts the records of the store and of the saver."""
    url = request.getfixturevalue(request.param)

    def stored():
        if url:
            tables = ("store", "checkpoints", "checkpoint_writes", "checkpoint_blobs", "owners")
            return [sql(url, f"SELECT count(*) FROM tachava.{table}")[0][0] for table in tables]
        with closing(sqlite3.connect("runs.db")) as database:
            queries = (f"SELECT count(*) FROM {t}" for t in ("store", "checkpoints", "writes"))
            return [database.execute(query).fetchone()[0] for query in queries]

    return stored


@pytest.fixture
def rows(data):
    def rows(run_id, word="login", *flags, keys=STAGE):
        Path("rows.csv").write_text("text\n" + "".join(f"{word} {n}x\n" for n in range(6)))
        Path("task.json").write_text(json.dumps({"for_each": "rows.csv", **keys}))
        return data("run", "-f", "task.json", "--run-id", run_id, *flags)

    return rows


@pytest.mark.parametrize("keys", [STAGE, {"stages": [STAGE]}])
def test_every_record_of_the_run_goes_and_none_of_a_run_with_a_like_id(stored, rows, data, keys):
    for other in ("a_1-b", "A_1", "ax1"):
        rows(other, other, keys=keys)
    before = stored()
    rows("a_1", keys=keys)
    assert data("forget", "a_1") == {"run_id": "a_1", "cached_decisions": 6}
    assert stored() == before and Path("rows.csv").exists()
    assert rows("a_1", keys=keys)["decided_by"] == {"vote": 6}


def test_a_run_that_reused_its_decisions_or_follows_it_stays_whole(stored, rows, cli, data):
    rows("a")
    assert rows("b")["decided_by"] == {"memory": 6}
    cli("run", "Add 2", "--run-id", "c")
    cli("run", "Add 3", "--run-id", "d", "--after", "c")
    reads = [("export", "b", "--format", "csv"), ("show", "b", "--step", 1), ("resume", "d")]
    before = [data(*read) for read in reads]
    cli("forget", "a")
    cli("forget", "c")
    assert [data(*read) for read in reads] == before
    assert rows("e")["decided_by"] == {"vote": 6}


def test_another_runs_decisions_of_the_same_rows_are_reused_again(stored, rows, cli):
    rows("a")
    rows("b", "login", "--fresh")
    cli("forget", "b")
    assert rows("c")["decided_by"] == {"memory": 6}
    assert "of run a" in cli("show", "c", "--step", 1).stdout


def test_a_run_that_is_being_worked_on_is_refused_even_by_force(stored, rows, refused):
    rows("a")
    with open_database(locate(os.environ["TACHAVA_DB"])) as database, database.holding("a"):
        before = stored()
        assert "running in another process" in refused("forget", "a", "--force")
        assert stored() == before


def test_its_text_leaves_the_file_although_another_connection_is_open(sqlite, rows, cli):
    def holds(word):
        return any(word in path.read_bytes() for path in Path().glob("runs.db*") if path.is_file())

    rows("kept")
    with closing(sqlite3.connect("runs.db")) as other:
        other.execute("SELECT count(*) FROM store").fetchall()
        rows("a", "Zanzibar")
        assert holds(b"Zanzibar")
        cli("forget", "a")
        assert not holds(b"Zanzibar") and holds(b"login")


def test_an_unfinished_run_with_effects_takes_force(sqlite, parcels, cli, data, refused):
    def interrupt(number):
        if number == 2:
            raise TimeoutError

    parcels.after = interrupt
    cli(*parcels.job, code=3)
    assert "2 calls that may have changed things" in refused("forget", "r")
    cli("forget", "r", "--force")
    assert (data("runs"), parcels.sent) == ([], [1, 2])


@pytest.mark.parametrize(("reply", "code"), [("y\n", 0), ("\n", 1), ("", 1)])
def test_a_terminal_is_asked_first(sqlite, rows, data, monkeypatch, reply, code):
    rows("a")
    monkeypatch.setattr(forget, "is_interactive", lambda: True)
    done = CliRunner().invoke(app, ["forget", "a"], input=reply)
    assert "[y/N]" in done.stderr and done.exit_code == len(data("runs")) == code


def test_an_unknown_id_deletes_nothing(sqlite, rows, data, refused):
    assert "no run 'a'" in refused("forget", "a") and not [*Path().glob("runs.db*")]
    rows("abc")
    assert "Did you mean abc?" in refused("forget", "a")
    assert len(data("runs")) == 1


def test_a_damaged_run_takes_force(sqlite, rows, cli, data, refused):
    rows("a")
    with closing(sqlite3.connect("runs.db", isolation_level=None)) as database:
        database.execute("UPDATE checkpoints SET checkpoint = x'c1'")
        database.execute("UPDATE store SET value = '{' WHERE prefix = 'tachava.journal.a'")
    assert "--force" in refused("forget", "a")
    cli("forget", "a", "--force")
    assert data("runs") == []


@pytest.mark.parametrize("place", ["sqlite", "url"])
def test_a_programs_run_leaves_its_store(request, cli, data, place):
    url = request.getfixturevalue(place)
    with (PostgresStore if url else SqliteStore).from_conn_string(url or "runs.db") as store:
        store.setup()
        solver = create_solver("sim:error=0", store=store)
        gone, kept = (solver.invoke({"steps": [f"Add {n}"]})["run_id"] for n in (1, 2))
        assert "delete_thread" in cli("forget", gone).stderr
        assert [run["run_id"] for run in data("runs")] == [kept]
        assert store.search(("tachava", "journal", gone)) == []
