"""A Postgres database that cannot be used gets a clear message, and is left as it was."""

import os
from contextlib import contextmanager

import pytest
from postgres_server import PASSWORD, dump, sql

from tachava.storage.records import FORMAT

WRITERS = [["run", "Add 1"], ["resume", "r"], ["rollback", "r", "--to-step", 0]]
READERS = [["runs"], ["show", "r"], ["export", "r"]]


@pytest.fixture
def paused(cli, job, url):
    cli(*job(["Add 1", "Add 2", "Add 3"]), "--max-calls", 5, code=3)


@pytest.fixture
def assert_untouched(refused, url):
    def check(commands, message):
        before = dump(url)
        for command in commands:
            said = refused(*command)
            assert message in said and PASSWORD not in said
        assert dump(url) == before

    return check


@contextmanager
def on_a_full_disk(file):
    """Writes to /dev/full fail with the error of a full disk."""
    if not os.path.exists("/dev/full"):
        pytest.skip("there is no /dev/full to stand for a full disk")
    aside = file.rename(file.with_suffix(".aside"))
    file.symlink_to("/dev/full")
    try:
        yield
    finally:
        aside.replace(file)


def test_a_newer_format_asks_for_an_upgrade(assert_untouched, paused, url):
    sql(url, "UPDATE tachava.format SET version = version + 1; DROP TABLE tachava.owners")
    assert_untouched(WRITERS + READERS, f"is in format {FORMAT + 1}")


def test_another_programs_schema_is_left_alone(assert_untouched, url):
    sql(url, "CREATE SCHEMA tachava CREATE TABLE pets (name text)")
    assert_untouched(WRITERS + READERS, "another program")


@pytest.mark.parametrize("table", ["format", "checkpoint_blobs"])
def test_a_lost_table_is_not_made_anew(assert_untouched, paused, url, table):
    sql(url, f"DROP TABLE tachava.{table}")
    assert_untouched(WRITERS + READERS, "is damaged")


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE tachava.checkpoint_blobs SET blob = substr(blob, 1, 5)",
        "DELETE FROM tachava.checkpoint_blobs",
        "UPDATE tachava.checkpoints SET checkpoint = '{}'",
        "UPDATE tachava.store SET value = '{}' WHERE prefix LIKE '%.r'",
    ],
)
def test_a_garbled_run_leaves_the_others_usable(assert_untouched, cli, data, paused, url, damage):
    sql(url, damage)
    assert_untouched([["show", "r"], ["export", "r"], *WRITERS[1:]], "is damaged")
    cli("run", "Add 1", "--run-id", "other")
    assert "other" in [run["run_id"] for run in data("runs")]


def test_a_corrupt_page_is_reported(refused, paused, postgres, url):
    file = postgres.file_of(url, "tachava.checkpoints")
    postgres.stop()
    file.write_bytes(spoilt := b"\xff" * file.stat().st_size)
    postgres.start()
    for command in (["show", "r"], *WRITERS[1:]):
        assert "is damaged" in refused(*command)
    sql(url, "CHECKPOINT")
    assert file.read_bytes() == spoilt


def test_a_read_only_database_is_named(assert_untouched, paused, url, monkeypatch):
    monkeypatch.setenv("TACHAVA_DB", f"{url}?options=-cdefault_transaction_read_only%3Don")
    assert_untouched(WRITERS + READERS, "is read-only")


def test_a_full_disk_changes_nothing_and_the_run_goes_on_later(
    assert_untouched, cli, paused, postgres, url
):
    sql(url, "TRUNCATE tachava.owners")
    with on_a_full_disk(postgres.file_of(url, "tachava.owners")):
        assert_untouched(WRITERS, "the disk is full")
    assert cli("resume", "r", "--max-calls", 500).stdout == "6\n"


def test_a_disk_that_fills_in_mid_run_stops_it_and_no_effect_is_repeated(
    data, refused, parcels, postgres, url
):
    data("run", "Add 1")
    # Only an empty table's file can be swapped, so the second step's checkpoint writes to one.
    sql(url, "CREATE TABLE tachava.ballast (n integer)")
    sql(
        url,
        """
        CREATE FUNCTION tachava.grow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO tachava.ballast VALUES (1);
            RETURN NULL;
        END $$;
        CREATE TRIGGER grow AFTER INSERT ON tachava.checkpoints FOR EACH ROW
        WHEN ((NEW.checkpoint #>> '{channel_values,step_count}')::integer = 2)
        EXECUTE FUNCTION tachava.grow()
        """,
    )
    with on_a_full_disk(postgres.file_of(url, "tachava.ballast")):
        said = refused(*parcels.job)
    assert "the disk is full" in said and "tachava resume r" in said
    assert parcels.sent == [1, 2]
    assert data("resume", "r")["status"] == "succeeded"
    assert parcels.sent == [1, 2, 3]
