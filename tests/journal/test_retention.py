import sqlite3
from contextlib import closing
from itertools import pairwise

import pytest
from langgraph.checkpoint.base import empty_checkpoint

from tachava.journal import retention
from tachava.journal.database import thread


@pytest.fixture
def saver():
    with closing(sqlite3.connect(":memory:")) as connection:
        yield retention.ThinningSaver(connection)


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
