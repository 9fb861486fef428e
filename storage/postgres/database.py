"""Open a Postgres database, in which the command line keeps its runs in a schema of their own."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import psycopg
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.store.postgres import PostgresStore

from ..database import DAMAGED, Database, StorageError, held_elsewhere, require_readable
from ..location import PostgresUrl
from ..records import FORMAT
from .saver import ReconnectingSaver, ReconnectingStore
from .session import SCHEMA, Connection, PostgresSession, lock, lock_key, trouble_of, unlock

_TABLES = {
    "format",
    "owners",
    "checkpoints",
    "checkpoint_blobs",
    "checkpoint_writes",
    "checkpoint_migrations",
    "store",
    "store_migrations",
}
_APPLIED = """
    SELECT (SELECT count(*) FROM checkpoint_migrations) AS saver,
           (SELECT count(*) FROM store_migrations) AS store
"""
_HAS_STORE = """
    SELECT FROM pg_class WHERE oid = to_regclass('store')
    AND relnamespace::regnamespace::text <> %s AND to_regclass('store_migrations') IS NOT NULL
"""
# No run has this id.
_SETUP_LOCK = lock_key("_tables")


class PostgresDatabase(Database):
    """A run's lock is an advisory lock. A database with no tables yet reads as empty."""

    def __init__(self, name: str, session: PostgresSession, *, has_tables: bool) -> None:
        if has_tables:
            super().__init__(name, ReconnectingSaver(session), ReconnectingStore(session))
        else:
            super().__init__(name, InMemorySaver(), InMemoryStore())
        self._session = session

    @contextmanager
    def holding(self, run_id: str) -> Iterator[None]:
        # A newer LangGraph may bring migrations, and those are left to the commands that write.
        (applied,) = self._session.rows(_APPLIED)
        wanted = {"saver": ReconnectingSaver.MIGRATIONS, "store": ReconnectingStore.MIGRATIONS}
        if any(applied[part] < len(migrations) for part, migrations in wanted.items()):
            _set_up(self._session)
        with self._session.holding(run_id):
            yield

    def is_held(self, run_id: str) -> bool:
        return self._session.is_held(run_id)

    @contextmanager
    def program_store(self) -> Iterator[Database | None]:
        try:
            with self._session.another() as connection:
                has_store = connection.execute(_HAS_STORE, [SCHEMA]).rowcount
                yield ProgramStore(self.name, connection) if has_store else None
        except psycopg.Error as error:
            raise StorageError(trouble_of(error)) from None

    def harden(self) -> None:
        """Every commit is synchronous already, so that a run cannot outlive its own writes."""

    def sql(self, query: str, *values: object) -> list[tuple[Any, ...]]:
        return self._session.call(lambda connection: _rows(connection, query, values))


class ProgramStore(Database):
    """The store that a program or a server keeps in the default schema, without its checkpoints."""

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
        """The command line calls no tool for a program's run, so this is never needed."""

    def sql(self, query: str, *values: object) -> list[tuple[Any, ...]]:
        return _rows(self._connection, query, values)


def _rows(connection: Connection, query: str, values: Sequence[object]) -> list[tuple[Any, ...]]:
    cursor = connection.execute(query.replace("?", "%s").encode(), values)
    return [(*row.values(),) for row in cursor] if cursor.description else []


@contextmanager
def open_postgres(url: PostgresUrl, create: bool) -> Iterator[Database]:
    with closing(PostgresSession(url)) as session:
        has_tables = session.call(_has_tables)
        if create and not has_tables:
            _set_up(session)
        yield PostgresDatabase(url.public, session, has_tables=has_tables or create)


def _has_tables(connection: Connection) -> bool:
    tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = %s", [SCHEMA])
    names = {row["tablename"] for row in tables}
    if not names:
        return False
    if names.isdisjoint(_TABLES):
        raise StorageError(f"has another program's schema {SCHEMA}. Name another with --db")
    # By its full name, so that a user who may not use the schema is told so.
    marks = [*connection.execute(f"SELECT version FROM {SCHEMA}.format")]
    for mark in marks:
        require_readable(mark["version"])
    if not marks or not names >= _TABLES:
        raise StorageError(DAMAGED)
    return True


def _set_up(session: PostgresSession) -> None:
    """Create or migrate the tables, in one transaction and one process at a time."""

    def work(connection: Connection) -> None:
        # Taken outside the transaction, which then begins with a fresh view of the catalog.
        connection.execute("SELECT pg_advisory_lock(%s)", [_SETUP_LOCK])
        try:
            with connection.transaction():
                if not _has_tables(connection):
                    _create_own_tables(connection)
                ReconnectingSaver(session).setup()
                ReconnectingStore(session).setup()
        finally:
            if not connection.closed:
                connection.execute("SELECT pg_advisory_unlock(%s)", [_SETUP_LOCK])

    session.call(work)


def _create_own_tables(connection: Connection) -> None:
    # IF NOT EXISTS would need the right to create a schema even where one was made beforehand.
    if not connection.execute("SELECT FROM pg_namespace WHERE nspname = %s", [SCHEMA]).rowcount:
        connection.execute(f"CREATE SCHEMA {SCHEMA}")
    connection.execute(f"CREATE TABLE {SCHEMA}.format (version integer NOT NULL)")
    connection.execute("INSERT INTO format VALUES (%s)", [FORMAT])
    connection.execute("CREATE TABLE owners (run_id text PRIMARY KEY, token text NOT NULL)")
