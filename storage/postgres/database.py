"""Runs in a schema of their own in a Postgres database."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from ..database import DAMAGED, Database, StorageError, require_readable
from ..location import PostgresUrl
from ..records import FORMAT
from .beside import program_store
from .link import SCHEMA, Connection, Link, lock_key
from .saver import LinkedSaver, LinkedStore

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
# No run has this id.
_SETUP_LOCK = lock_key("_tables")


class PostgresDatabase(Database):
    def __init__(self, name: str, link: Link, *, has_tables: bool) -> None:
        if has_tables:
            super().__init__(name, LinkedSaver(link), LinkedStore(link))
        else:
            super().__init__(name, InMemorySaver(), InMemoryStore())
        self._link = link

    @contextmanager
    def holding(self, run_id: str) -> Iterator[None]:
        # A newer LangGraph may bring migrations, and those are left to the commands that write.
        (applied,) = self._link.rows(_APPLIED)
        wanted = {"saver": LinkedSaver.MIGRATIONS, "store": LinkedStore.MIGRATIONS}
        if any(applied[part] < len(migrations) for part, migrations in wanted.items()):
            _set_up(self._link)
        with self._link.holding(run_id):
            yield

    def is_held(self, run_id: str) -> bool:
        return self._link.is_held(run_id)

    def beside(self) -> AbstractContextManager[Database | None]:
        return program_store(self.name, self._link)

    def harden(self) -> None:
        """The link commits synchronously from the start, or a run could outlive its own writes."""


@contextmanager
def open_postgres(url: PostgresUrl, create: bool) -> Iterator[Database]:
    with closing(Link(url)) as link:
        has_tables = link.call(_has_tables)
        if create and not has_tables:
            _set_up(link)
        yield PostgresDatabase(url.public, link, has_tables=has_tables or create)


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


def _set_up(link: Link) -> None:
    """In one transaction, so that it is never seen half done, and one process at a time."""

    def work(connection: Connection) -> None:
        # Taken outside the transaction, which then begins with a fresh view of the catalog.
        connection.execute("SELECT pg_advisory_lock(%s)", [_SETUP_LOCK])
        try:
            with connection.transaction():
                if not _has_tables(connection):
                    _create_own_tables(connection)
                LinkedSaver(link).setup()
                LinkedStore(link).setup()
        finally:
            if not connection.closed:
                connection.execute("SELECT pg_advisory_unlock(%s)", [_SETUP_LOCK])

    link.call(work)


def _create_own_tables(connection: Connection) -> None:
    # IF NOT EXISTS would need the right to create a schema even where one was made beforehand.
    if not connection.execute("SELECT FROM pg_namespace WHERE nspname = %s", [SCHEMA]).rowcount:
        connection.execute(f"CREATE SCHEMA {SCHEMA}")
    connection.execute(f"CREATE TABLE {SCHEMA}.format (version integer NOT NULL)")
    connection.execute("INSERT INTO format VALUES (%s)", [FORMAT])
    connection.execute("CREATE TABLE owners (run_id text PRIMARY KEY, token text NOT NULL)")
