"""A run on Postgres loses its connection, its server or its process."""

import subprocess
import sys
import threading
from contextlib import closing
from itertools import count

import psycopg
import pytest
from postgres_server import PASSWORD, dump, sql

from tachava.storage import catalog
from tachava.storage.connect import open_database
from tachava.storage.database import RunLost
from tachava.storage.location import locate
from tachava.storage.postgres import session as postgres_session

HOLDER = """
import sys
import parcels
from tachava.cli.app import main

parcels.after = lambda number: (print("sent", flush=True), sys.stdin.read())
main()
"""


def drop_connections(url):
    """Returns once they have ended."""
    dropped = sql(
        url,
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity "
        "WHERE application_name = 'tachava' AND datname = current_database()",
    )
    assert dropped


def assert_done_once(data, parcels, result):
    assert (result["status"], result["result"]["last"], result["rollbacks"]) == ("succeeded", 3, 0)
    assert parcels.sent == [1, 2, 3]
    assert data("export", "r") == [f"last = send(number={number})" for number in (1, 2, 3)]


def test_a_second_process_is_refused_until_the_first_is_killed(data, refused, job, parcels, url):
    command = [sys.executable, "-c", HOLDER, *parcels.job]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        try:
            assert holder.stdout.readline() == b"sent\n"
            assert data("show", "r")["status"] == "running"
            assert "another process" in refused("resume", "r")
            assert data(*job(["Add 2"], "other"))["result"] == {"value": 2}
        finally:
            holder.kill()
    assert "happened" in data("resume", "r", code=3)["request"]["replies"]
    assert data("resume", "r", "--happened", 1)["status"] == "succeeded"
    assert parcels.sent == [2, 3]


def test_a_connection_dropped_between_an_effect_and_its_record_loses_nothing(data, parcels, url):
    parcels.after = lambda number: drop_connections(url)
    assert_done_once(data, parcels, data(*parcels.job))


def test_a_connection_dropped_inside_a_write_loses_nothing(data, parcels, url):
    with open_database(locate(url), create=True):
        pass
    # A sequence is not rolled back, so the write that is sent again goes through.
    sql(
        url,
        """
        CREATE SEQUENCE public.writes;
        CREATE FUNCTION public.cut() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF nextval('public.writes') % 5 = 0 THEN
                PERFORM pg_terminate_backend(pg_backend_pid());
            END IF;
            RETURN NULL;
        END $$
        """,
    )
    for table in ("checkpoints", "store", "owners"):
        sql(
            url, f"CREATE TRIGGER cut AFTER INSERT ON tachava.{table} EXECUTE FUNCTION public.cut()"
        )
    assert_done_once(data, parcels, data(*parcels.job))
    assert sql(url, "SELECT last_value FROM public.writes")[0][0] > 20


def test_a_write_whose_answer_was_lost_may_be_sent_again(data, parcels, url, monkeypatch):
    call, numbers = postgres_session.PostgresSession.call, count()

    def losing_answers(session, work):
        def done_then_cut(connection):
            result = work(connection)
            if next(numbers) % 5 == 0:
                connection.execute("SELECT pg_terminate_backend(pg_backend_pid())")
            return result

        return call(session, done_then_cut)

    monkeypatch.setattr(postgres_session.PostgresSession, "call", losing_answers)
    assert_done_once(data, parcels, data(*parcels.job))
    assert next(numbers) > 20


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_an_error_that_arrives_before_the_hang_up_counts_as_a_drop(url, in_pipeline):
    used = []

    def work(connection):
        used.append(connection)
        if len(used) == 1:
            if in_pipeline:
                connection.pgconn.enter_pipeline_mode()
            drop_connections(url)
            raise psycopg.errors.AdminShutdown
        return connection.execute("SELECT 1 AS one").fetchone()

    with closing(postgres_session.PostgresSession(locate(url))) as session:
        assert session.call(work) == {"one": 1}
    assert used[0] is not used[1]


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_a_restart_of_the_server_in_mid_run_loses_nothing(data, parcels, postgres, url, mode):
    starting = threading.Timer(0.2, postgres.start)

    def restart(number):
        if number == 2:
            postgres.stop(mode)
            starting.start()

    parcels.after = restart
    result = data(*parcels.job)
    starting.join()
    assert_done_once(data, parcels, result)


def test_a_server_that_stays_away_leaves_the_last_effect_in_doubt(
    data, refused, parcels, postgres, url, monkeypatch
):
    monkeypatch.setattr(postgres_session, "OUTAGE_SECONDS", 0.1)
    parcels.after = lambda number: number == 2 and postgres.stop()
    said = refused(*parcels.job)
    assert "did not come back" in said and "tachava resume r" in said and PASSWORD not in said
    postgres.start()
    assert "happened" in data("resume", "r", code=3)["request"]["replies"]
    assert_done_once(data, parcels, data("resume", "r", "--happened", 2))


def test_a_run_that_was_taken_while_its_process_was_cut_off_stops_there(
    data, refused, parcels, url
):
    taken = []

    def take_over(number):
        drop_connections(url)
        with open_database(locate(url)) as other, other.holding("r"):
            pass
        taken.append(dump(url))

    parcels.after = take_over
    assert "Another process took run r" in refused(*parcels.job)
    assert (parcels.sent, taken) == ([1], [dump(url)])


def test_a_new_connection_takes_the_lock_again_unless_another_has_it(url):
    location = locate(url)
    with open_database(location, create=True) as database, database.holding("r"):
        drop_connections(url)
        catalog.run_ids(database)
        assert database.is_held("r") and not database.is_held("other")
        drop_connections(url)
        with open_database(location) as other, other.holding("r"):
            with pytest.raises(RunLost):
                database.journal("r").set("late", 1)
            assert other.journal("r").get("late") is None and other.is_held("r")
