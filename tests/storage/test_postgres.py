"""The commands, on a real Postgres server."""

import shlex
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph.checkpoint.base import empty_checkpoint
from postgres_server import PASSWORD, USER, dump, sql

from tachava.storage import catalog
from tachava.storage.connect import open_database
from tachava.storage.database import thread
from tachava.storage.location import locate

STEPS = ["Add 1", "Add 2", "Multiply by 5", "Subtract 4"]


def test_a_run_is_paused_read_resumed_and_rolled_back(cli, data, job, url, tmp_path, monkeypatch):
    monkeypatch.delenv("TACHAVA_DB")
    db = ["--db", url]
    paused = data(*job(STEPS), "--max-calls", 5, *db, code=3)
    assert 0 < paused["step_count"] < 4
    assert [(run["run_id"], run["status"]) for run in data("runs", *db)] == [("r", "paused")]
    assert data("resume", "r", "--max-calls", 500, *db)["result"] == {"value": 11}
    actions = data("export", "r", *db)
    assert len(actions) == data("show", "r", *db)["step_count"] == 4
    assert data("rollback", "r", "--to-step", 2, *db)["undone"] == 2
    assert data("export", "r", *db) == actions[:2]
    assert data("show", "r", *db)["status"] == "interrupted"
    assert cli("resume", "r", *db).stdout == "11\n"
    assert [path.name for path in tmp_path.iterdir()] == ["r.json"]


def test_reading_an_empty_database_creates_nothing(cli, refused, url):
    assert "no runs" in cli("runs").stderr
    assert "no run 'r'" in refused("resume", "r")
    assert sql(url, "SELECT 1 FROM pg_namespace WHERE nspname = 'tachava'") == []


def test_several_connections_may_set_up_one_database_at_once(url):
    def work(name):
        with open_database(locate(url), create=True) as database, database.holding(name):
            catalog.save(database.journal(name), catalog.CatalogEntry(name, "", "", {}, {}, {}))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, "abcd"))
    with open_database(locate(url)) as database:
        assert sorted(catalog.run_ids(database)) == list("abcd")
    assert sql(url, "SELECT count(*) FROM tachava.format") == [(1,)]


def test_a_user_needs_only_a_schema_of_their_own(cli, refused, job, url):
    sql(url, f"CREATE ROLE clerk LOGIN PASSWORD '{PASSWORD}'")
    db = ["--db", url.replace(f"//{USER}:", "//clerk:")]
    assert "permission denied" in refused(*job(STEPS), *db)
    sql(url, "CREATE SCHEMA tachava AUTHORIZATION clerk")
    assert cli(*job(STEPS), *db).stdout == "11\n"


def test_a_migration_that_langgraph_brings_is_left_to_a_command_that_writes(cli, job, url):
    cli(*job(STEPS))
    newest = "SELECT max(v) FROM tachava.checkpoint_migrations"
    wanted = sql(url, newest)
    sql(url, f"DELETE FROM tachava.checkpoint_migrations WHERE v = ({newest})")
    cli("show", "r")
    assert sql(url, newest) < wanted
    cli("resume", "r")
    assert sql(url, newest) == wanted


def test_nul_and_huge_integers_in_values_come_back_exactly(data, job, url):
    task, state = "Keep é and 🙂", {"value": 10**400, "note": "a\0b"}
    steps = ["Add 1", f"Multiply by {2**70}", "Run `note = note + '\\x00'`"]
    data(*job(steps, task=task, state=state), "--max-calls", 5, code=3)
    result = {"value": (10**400 + 1) * 2**70, "note": "a\0b\0"}
    assert data("resume", "r", "--max-calls", 500)["result"] == result
    shown = data("show", "r")
    assert (shown["task"], shown["result"]) == (task, result)


def test_nul_in_a_task_is_dropped(data, url):
    assert data("run", "Add 1\0", "--run-id", "r")["result"] == {"value": 1}
    assert data("show", "r")["task"] == "Add 1"


def test_a_checkpoint_keeps_what_jsonb_would_refuse_or_change(url):
    values = {"task": "a\0b", "reason": "é", "large": 1e20, "endless": float("inf"), "plain": "c"}
    versions = dict.fromkeys(values, "1")
    checkpoint = empty_checkpoint() | {"channel_values": values, "channel_versions": versions}
    with open_database(locate(url), create=True) as database:
        database.saver.put(thread("r"), checkpoint, {"step": 1}, versions)
        stored = database.saver.get(thread("r"))["channel_values"]
    assert stored == values and isinstance(stored["large"], float)


@pytest.mark.parametrize("place", ["authority", "query"])
def test_the_password_is_neither_printed_nor_stored(cli, refused, job, url, monkeypatch, place):
    public = url.replace(f":{PASSWORD}", "")
    db = ["--db", url if place == "authority" else f"{public}?password={PASSWORD}"]
    said = [
        cli("runs", *db).output,
        paused := cli(*job(STEPS), "--max-calls", 5, *db, code=3).output,
        refused(*job(STEPS), *db),
        refused("show", "absent", *db),
        cli("rollback", "r", "--to-step", 0, *db).output,
        *(
            cli(*words, "--json", *db).output
            for words in (["runs"], ["show", "r"], ["export", "r"])
        ),
        repr(locate(db[1])),
    ]
    assert [text for text in said if PASSWORD in text] == []
    stored = b"".join(dump(url).values())
    assert b"Multiply by 5" in stored and PASSWORD.encode() not in stored

    hint = shlex.split(paused[paused.index("tachava resume") :].splitlines()[0])[1:]
    assert public in hint
    assert "PGPASSWORD" in refused(*hint)
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert cli(*hint, "--max-calls", 500).stdout == "11\n"


def test_a_wrong_password_or_database_is_named(refused, postgres):
    said = refused("runs", "--db", postgres.url.replace(PASSWORD, "hunter2"))
    assert "refused the user or the password" in said and "hunter2" not in said
    said = refused("runs", "--db", postgres.url_of("absent"))
    assert "/absent does not exist" in said and PASSWORD not in said


def test_a_server_that_cannot_be_reached_is_named(refused):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{deaf.getsockname()[1]}/runs"
        said = refused("run", "Add 1", "--db", f"postgresql://me:hunter2@{place}")
    assert f"postgresql://me@{place} cannot be reached: Connection refused." in said
    assert "hunter2" not in said
