"""Postgres behind a real PgBouncer."""

import os
import socket
from contextlib import ExitStack, closing

import psycopg
import pytest
from postgres_server import NO_POOLER, PASSWORD, dump, pooler, sql

from tachava.storage.location import locate
from tachava.storage.postgres import session as postgres_session
from tachava.storage.postgres.session import PostgresSession, lock_key

pytestmark = pytest.mark.skipif(bool(NO_POOLER), reason=str(NO_POOLER))
PID = "SELECT pg_backend_pid() AS pid"


@pytest.fixture
def behind(postgres, url, monkeypatch):
    with ExitStack() as stack:

        def behind(**settings):
            pooled = stack.enter_context(pooler(postgres, **settings))
            monkeypatch.setenv("TACHAVA_DB", pooled)
            return pooled

        yield behind


def pid_of(session):
    return session.rows(PID)[0]["pid"]


@pytest.mark.parametrize("size", [1, 5])
def test_a_run_in_session_mode_outlives_a_lost_backend(
    behind, data, parcels, url, size, monkeypatch
):
    monkeypatch.setattr(postgres_session, "POOLER_WAIT", 0.05)
    behind(pool_mode="session", default_pool_size=size)
    drop = "SELECT pg_terminate_backend(pid, 60000) FROM pg_locks WHERE objid::bigint = %s"
    dropped = []
    parcels.after = lambda number: dropped.extend(sql(url, drop, lock_key("r") % 2**32))
    assert data(*parcels.job)["status"] == "succeeded"
    assert (parcels.sent, len(dropped)) == ([1, 2, 3], 3)


@pytest.mark.parametrize(
    ("reset", "other"),
    [("DISCARD ALL", None), ("DISCARD ALL", "tachava"), ("", "reports"), ("", "tachava")],
)
def test_a_backend_that_was_lent_on_is_left_alone(behind, reset, other):
    pooled = behind(pool_mode="session", server_reset_query=reset)
    with ExitStack() as stack:
        session = stack.enter_context(closing(PostgresSession(locate(pooled))))
        backend = pid_of(session)
        session.connection.close()
        for _ in range(10):
            if other == "tachava":
                heir = stack.enter_context(closing(PostgresSession(locate(pooled)))).connection
            else:
                options = {"application_name": other, "row_factory": psycopg.rows.dict_row}
                heir = stack.enter_context(psycopg.connect(pooled, **options))
            if heir.execute(PID).fetchone()["pid"] == backend:
                break
        assert pid_of(session) != backend
        assert heir.execute(PID).fetchone()["pid"] == backend


@pytest.mark.parametrize("is_pooled", [False, True])
def test_its_own_session_is_ended_if_the_server_still_keeps_it(behind, data, url, is_pooled):
    place = behind(pool_mode="session") if is_pooled else url
    data("run", "Add 1")
    with closing(PostgresSession(locate(place))) as session, session.holding("r"):
        backend = pid_of(session)
        # The socket stays open, and the server never hears the goodbye.
        with socket.socket(fileno=socket.dup(session.connection.fileno())), socket.socket() as void:
            os.dup2(void.fileno(), session.connection.fileno())
            session.connection.close()
            assert pid_of(session) != backend and session.is_held("r")
            assert not sql(
                url, "SELECT FROM pg_locks WHERE pid = %s AND locktype = 'advisory'", backend
            )


@pytest.mark.parametrize(
    "settings",
    [
        {"pool_mode": "transaction"},
        {"pool_mode": "transaction", "default_pool_size": 1},
        {"pool_mode": "transaction", "server_round_robin": 1},
        {"pool_mode": "transaction", "server_reset_query_always": 1},
        {"pool_mode": "statement"},
    ],
)
def test_any_other_mode_is_refused_and_its_backends_are_left_clean(behind, refused, url, settings):
    pooled = behind(**settings)
    if "server_round_robin" in settings:
        with psycopg.connect(pooled) as first, psycopg.connect(pooled) as second:
            assert first.execute(PID).fetchone() != second.execute(PID).fetchone()
    for command in (["run", "Add 1"], ["runs"]):
        said = " ".join(refused(*command).split())
        assert "session mode" in said and PASSWORD not in said
    assert not dump(url) and not sql(url, "SELECT FROM pg_locks WHERE locktype = 'advisory'")
    assert "tachava" not in sql(pooled, "SHOW search_path")[0][0]
