"""Finds out whether a pooler lends a connection's backend to others between its statements."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import psycopg

ROUNDS = 3
# A full pool in session mode keeps a second client waiting.
PATIENCE = 1.0

Connection = psycopg.Connection[Any]


def shares_backend(connection: Connection, connect: Callable[[], Connection]) -> bool:
    """It leaves nothing on any backend, since they may be other clients' next."""
    own = {_backend(connection)}
    if own == {connection.info.backend_pid}:  # a pooler greets its clients with a made-up one
        return False
    others: set[int] = set()
    with suppress(psycopg.OperationalError), closing(connect()) as second:
        for _ in range(ROUNDS):
            if (pid := _backend_in_time(second)) is None:
                break
            others.add(pid)
            own |= {_backend(connection), _backend(connection)}
    return len(own) > 1 or not own.isdisjoint(others)


def _backend(connection: Connection) -> int:
    (row,) = connection.execute("SELECT pg_backend_pid() AS pid", prepare=False)
    return row["pid"]


def _backend_in_time(connection: Connection) -> int | None:
    wire, deadline = connection.pgconn, time.monotonic() + PATIENCE
    wire.send_query(b"SELECT pg_backend_pid()")
    while wire.is_busy():
        if time.monotonic() >= deadline:
            return None
        time.sleep(0.002)
        wire.consume_input()
    result, *_ = iter(wire.get_result, None)
    return int(result.get_value(0, 0) or 0) if result.ntuples else None
