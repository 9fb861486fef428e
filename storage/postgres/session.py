"""A Postgres session that holds the run locks, and reconnects when its connection drops.

Every statement goes through the session that holds the locks, so none can outlive them. A new
session is used only once it has the locks again, and has found this process's tokens untouched.
"""

import hashlib
import logging
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, LiteralString, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import DictRow, dict_row

from ...state.errors import InputError
from ..database import DAMAGED, FULL, LOCK_WAIT, RunLost, StorageError, causes, held_elsewhere
from ..location import MALFORMED, PostgresUrl

T = TypeVar("T")
Connection = psycopg.Connection[DictRow]

SCHEMA = "tachava"
OUTAGE_SECONDS = 60.0
LONGEST_WAIT = 2.0
# Seconds to wait for a second connection, which a full pool in session mode keeps waiting.
POOLER_WAIT = 1.0
_POOLER_ROUNDS = 3

# Both ends notice within half a minute that the other has vanished. A URL may override these.
_CLIENT = {
    "fallback_application_name": "tachava",
    "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", "10"),
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": "30000",
}
_SESSION = {
    "search_path": SCHEMA,
    "default_transaction_isolation": "read committed",
    "idle_session_timeout": "0",
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "4",
}
_SET_UP_SESSION = """
    SELECT set_config(name, value, false)
    FROM unnest(%s::text[], %s::text[]) AS wanted(name, value)
    WHERE current_setting(name, true) IS NOT NULL
    UNION ALL
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""
_IS_HELD = """
    SELECT FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND objsubid = 1
    AND (classid::bigint << 32 | objid::bigint) = %s
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""
# A pooler lends a backend on, so its pid proves nothing. This session's mark is a lock of its own.
_MARK_SESSION = """
    SELECT pid, application_name, %(mark)s::bigint AS mark
    FROM pg_stat_activity, pg_advisory_lock(%(mark)s) WHERE pid = pg_backend_pid()
"""
_END_SESSION = """
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE pid = %(pid)s AND application_name = %(application_name)s
    AND locktype = 'advisory' AND objsubid = 1
    AND (classid::bigint << 32 | objid::bigint) = %(mark)s
"""

_SHARED = (
    "is behind a pooler in transaction or statement mode, where a run's lock would not hold. "
    "Connect directly, or through a pool in session mode"
)
_TROUBLES = {
    "53100": FULL,
    "XX001": DAMAGED,
    "XX002": DAMAGED,
    "58P01": DAMAGED,  # a missing file
    "42P01": DAMAGED,  # a missing table
    "42703": DAMAGED,  # a missing column
    "25006": "is read-only. Name one that takes writes with --db",
}
_PASSWORD = "Give the right one in the URL, in PGPASSWORD or in ~/.pgpass"
# A connection that fails has no error code, only its text.
_REFUSALS = {
    "password authentication failed": f"refused the user or the password. {_PASSWORD}",
    "no password supplied": f"needs a password. {_PASSWORD}",
    'FATAL: database "': "does not exist, or is closed. Create it, or name another with --db",
}

# psycopg warns of each statement that a dropped connection cut short, and those are sent again.
logging.getLogger("psycopg").addHandler(logging.NullHandler())


def lock_key(name: str) -> int:
    digest = hashlib.blake2b(name.encode(), digest_size=8, person=b"tachava").digest()
    return int.from_bytes(digest) >> 1


class PostgresSession:
    """One connection, which any thread may use through `call`."""

    def __init__(self, url: PostgresUrl) -> None:
        try:
            self._options: dict[str, Any] = _CLIENT | conninfo_to_dict(url.secret)
        except (psycopg.Error, ValueError):
            raise InputError(MALFORMED) from None
        self._turn = threading.RLock()
        self._tokens: dict[str, str] = {}
        self._ended: Exception | None = None
        try:
            self.connection, self._mark = self._connect()
        except (psycopg.Error, UnicodeError) as error:
            raise StorageError(_refusal(error)) from None

    def close(self) -> None:
        with self._turn:
            self._ended = self._ended or StorageError("is closed")
            self.connection.close()

    def call(self, work: Callable[[Connection], T]) -> T:
        """Do `work`, again after each reconnection. It must be safe to repeat a commit."""
        with self._turn:
            deadline, wait = None, 0.05
            while self._ended is None:
                try:
                    if self.connection.closed:
                        self._reconnect()
                    return work(self.connection)
                except psycopg.Error as error:
                    if _answers(self.connection):
                        raise StorageError(trouble_of(error)) from None
                    self.connection.close()
                    deadline = deadline or time.monotonic() + OUTAGE_SECONDS
                    if time.monotonic() >= deadline:
                        self._ended = StorageError(
                            f"was lost, and did not come back within {OUTAGE_SECONDS:g} seconds: "
                            f"{_first_line(error)}"
                        )
                    else:
                        time.sleep(wait)
                        wait = min(2 * wait, LONGEST_WAIT)
            raise self._ended

    def rows(self, query: LiteralString, *values: Any) -> list[DictRow]:
        return self.call(lambda connection: connection.execute(query, values).fetchall())

    def is_held(self, run_id: str) -> bool:
        return bool(self.rows(_IS_HELD, lock_key(run_id)))

    @contextmanager
    def holding(self, run_id: str) -> Iterator[None]:
        token = uuid.uuid4().hex
        with self._turn:
            if run_id in self._tokens or not self.call(lambda c: _claim(c, run_id, token)):
                raise held_elsewhere(run_id)
            self._tokens[run_id] = token
        try:
            yield
        finally:
            # A session that has ended has let go already, so this waits for no reconnection.
            with self._turn, suppress(psycopg.Error):
                del self._tokens[run_id]
                try:
                    self.connection.execute("DELETE FROM owners WHERE token = %s", [token])
                finally:
                    unlock(self.connection, run_id)

    def another(self) -> Connection:
        """Open a plain connection to the same database."""
        return Connection.connect(autocommit=True, row_factory=dict_row, **self._options)

    def _connect(self) -> tuple[Connection, DictRow]:
        connection = self.another()
        with _closed_on_error(connection):
            if _shares_backend(connection, self.another):
                raise StorageError(_SHARED)
            # A pooler that resets nothing hands over what the backend's last client left.
            connection.execute("DEALLOCATE ALL; SELECT pg_advisory_unlock_all()")
            connection.execute(_SET_UP_SESSION, [[*_SESSION], [*_SESSION.values()]])
            (mark,) = connection.execute(_MARK_SESSION, {"mark": lock_key(uuid.uuid4().hex)})
        return connection, mark

    def _reconnect(self) -> None:
        connection, mark = self._connect()
        with _closed_on_error(connection):
            # The server may not have noticed that the last session is dead, and keeps its locks.
            connection.execute(_END_SESSION, self._mark)
            self._mark = mark
            for run_id, token in self._tokens.items():
                # The token is read after the lock is tried, so it cannot change once it is seen.
                is_locked = lock(connection, run_id)
                if not connection.execute("SELECT FROM owners WHERE token = %s", [token]).rowcount:
                    self._ended = RunLost(
                        f"Another process took run {run_id} while this one was cut off from the "
                        f"database, so this one has stopped. `tachava show {run_id}` tells how "
                        "the run stands."
                    )
                    raise self._ended
                if not is_locked:
                    raise psycopg.OperationalError("another session has the run's lock")
        self.connection = connection


def _shares_backend(connection: Connection, connect: Callable[[], Connection]) -> bool:
    """Whether a pooler lends the connection's backend to other clients between its statements.

    The test leaves nothing on any backend, since another client may get that backend next.
    """
    own = {_backend(connection)}
    if own == {connection.info.backend_pid}:  # a pooler greets its clients with a made-up one
        return False
    others: set[int] = set()
    with suppress(psycopg.OperationalError), closing(connect()) as second:
        for _ in range(_POOLER_ROUNDS):
            if (pid := _backend_in_time(second)) is None:
                break
            others.add(pid)
            own |= {_backend(connection), _backend(connection)}
    return len(own) > 1 or not own.isdisjoint(others)


def _backend(connection: Connection) -> int:
    (row,) = connection.execute("SELECT pg_backend_pid() AS pid", prepare=False)
    return row["pid"]


def _backend_in_time(connection: Connection) -> int | None:
    wire, deadline = connection.pgconn, time.monotonic() + POOLER_WAIT
    wire.send_query(b"SELECT pg_backend_pid()")
    while wire.is_busy():
        if time.monotonic() >= deadline:
            return None
        time.sleep(0.002)
        wire.consume_input()
    result, *_ = iter(wire.get_result, None)
    return int(result.get_value(0, 0) or 0) if result.ntuples else None


def _answers(connection: Connection) -> bool:
    """Whether it still works. A server's last error may come before its hang-up."""
    with suppress(psycopg.Error):
        if not connection.closed and not connection.pgconn.pipeline_status:
            return bool(connection.execute("SELECT").rowcount)
    return False


def _claim(connection: Connection, run_id: str, token: str) -> bool:
    if not lock(connection, run_id):
        return False
    try:
        connection.execute(
            "INSERT INTO owners (run_id, token) VALUES (%s, %s) "
            "ON CONFLICT (run_id) DO UPDATE SET token = excluded.token",
            [run_id, token],
        )
    except psycopg.Error:
        if not connection.closed:
            unlock(connection, run_id)
        raise
    return True


def lock(connection: Connection, run_id: str) -> bool:
    """Take a run's advisory lock, and say whether that worked."""
    deadline, query = time.monotonic() + LOCK_WAIT, "SELECT WHERE pg_try_advisory_lock(%s)"
    while not connection.execute(query, [lock_key(run_id)]).rowcount:
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.05)
    return True


def unlock(connection: Connection, run_id: str) -> None:
    connection.execute("SELECT pg_advisory_unlock(%s)", [lock_key(run_id)])


@contextmanager
def _closed_on_error(connection: Connection) -> Iterator[None]:
    try:
        yield
    except BaseException:
        connection.close()
        raise


def _first_line(error: Exception) -> str:
    return " ".join(str(error).partition("\n")[0].rpartition("failed: ")[2].split()).rstrip(".")


def _refusal(error: Exception) -> str:
    said = " ".join(str(error).split())
    known = (advice for sign, advice in _REFUSALS.items() if sign in said)
    return next(known, f"cannot be reached: {_first_line(error)}. Check the server and the URL")


def trouble_of(error: psycopg.Error) -> str:
    """Describe an error. In a pipeline, the statement that failed may be a chained cause."""
    codes = (getattr(cause, "sqlstate", "") for cause in causes(error))
    return next(filter(None, map(_TROUBLES.get, codes)), f"cannot be used: {_first_line(error)}")
