"""The store that a program or a server keeps in a Postgres database's default schema."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.postgres import PostgresStore

from ..database import Database, StorageError
from ..lock import held_elsewhere
from .link import SCHEMA, Connection, Link, lock, trouble_of, unlock

_HAS_STORE = """
    SELECT FROM pg_class WHERE oid = to_regclass('store')
    AND relnamespace::regnamespace::text <> %s AND to_regclass('store_migrations') IS NOT NULL
"""


class ProgramStore(Database):
    """Its checkpoints are the program's, and are left alone."""

    def __init__(self, name: str, connection: Connection) -> None:
        super().__init__(name, InMemorySaver(), PostgresStore(connection))
        self._connection = connection

    @contextmanager
    def holding(self, run_id: str) -> Iterator[None]:
        if not lock(self._connection, run_id):
            raise held_elsewhere(run_id)
        try:
            yield
        finally:
            unlock(self._connection, run_id)

    def is_held(self, run_id: str) -> bool:
        return False

    def harden(self) -> None:
        """No tool is called from here."""


@contextmanager
def program_store(name: str, link: Link) -> Iterator[Database | None]:
    try:
        with link.another() as connection:
            has_store = connection.execute(_HAS_STORE, [SCHEMA]).rowcount
            yield ProgramStore(name, connection) if has_store else None
    except psycopg.Error as error:
        raise StorageError(trouble_of(error)) from None
