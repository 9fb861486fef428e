import sqlite3
from contextlib import closing
from itertools import pairwise

import pytest
from langgraph.checkpoint.base import empty_checkpoint
from postgres_server import sql

from tachava.storage import retention
from tachava.storage.connect import open_database
from tachava.storage.database import thread
from tachava.storage.location import locate
from tachava.storage.postgres.saver import PAGE
from tachava.storage.sqlite import ThinningSaver


@pytest.fixture
def saver():
    with closing(sqlite3.connect(":memory:")) as connection:
        yield ThinningSaver(connection)


def fill(saver, name, steps):
    for step in steps:
        config = saver.put(thread(name), empty_checkpoint(), {"step": step}, {})
        saver.put_writes(config, [("channel", step)], "task")


def kept(saver, name):
    return [saved.metadata["step"] for saved in saver.list(thread(name))][::-1]


def test_a_long_thread_keeps_its_first_its_newest_and_an_even_spread(saver):
    fill(saver, "short", range(-1, 500))
    fill(saver, "long", range(-1, 6001))
    steps = kept(saver, "long")
    assert 600 <= len(steps) <= 1000
    assert steps[:3] == [-1, 0, 1]
    assert steps[-300:] == list(range(5701, 6001))
    assert len({b - a for a, b in pairwise(steps[3:-300])}) == 1
    assert kept(saver, "short") == list(range(-1, 500))
    assert saver.conn.execute("SELECT count(*) FROM writes").fetchone() == (len(steps) + 501,)


def test_branches_that_repeat_step_numbers_are_bounded_too(saver):
    fill(saver, "run", [*range(2, 401)] * 6)
    assert len(kept(saver, "run")) <= 1000


def test_postgres_keeps_the_same_checkpoints_and_only_the_values_that_they_use(
    saver, url, monkeypatch
):
    for name, value in {"NEWEST": 30, "OLDER": 40, "THIN_EVERY": 20}.items():
        monkeypatch.setattr(retention, name, value)
    with open_database(locate(url), create=True) as database:
        for name, last in [("short", 10), ("long", 200)]:
            fill(saver, name, range(last + 1))
            for step in range(last + 1):
                values = {"fixed": [name], "moving": [step]}
                new = {"moving": str(step)} | ({} if step else {"fixed": "0"})
                whole = {"channel_values": values, "channel_versions": {"fixed": "0"} | new}
                checkpoint = empty_checkpoint() | whole
                config = database.saver.put(thread(name), checkpoint, {"step": step}, new)
                database.saver.put_writes(config, [("channel", step)], "task")
        for name in ("short", "long"):
            listed = [saved.checkpoint for saved in database.saver.list(thread(name))][::-1]
            assert [checkpoint["channel_values"] for checkpoint in listed] == [
                {"fixed": [name], "moving": [step]} for step in kept(saver, name)
            ]
        assert len([*database.saver.list(thread("long"), limit=PAGE + 1)]) == PAGE + 1
    total = len(kept(saver, "short")) + len(kept(saver, "long"))
    assert total < 100
    assert sql(url, "SELECT count(*) FROM tachava.checkpoint_writes") == [(total,)]
    assert sql(url, "SELECT count(*) FROM tachava.checkpoint_blobs") == [(total + 2,)]
