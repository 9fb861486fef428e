"""Open the SQLite file or Postgres database that a location names."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from ..state.errors import InputError
from . import catalog
from .database import Database, RunLost, StorageError
from .location import Location, PostgresUrl


@contextmanager
def open_database(location: Location, *, create: bool = False) -> Iterator[Database]:
    """Open a database, and raise each of its failures as an InputError that names it.

    Without `create`, a database that has no tables yet reads as empty.
    """
    try:
        with _opened(location, create) as database:
            yield database
    except StorageError as error:
        raise InputError(f"The database {location} {error}.") from None
    except RunLost as error:
        raise InputError(str(error)) from None


@contextmanager
def open_run(location: Location, run_id: str) -> Iterator[tuple[Database, catalog.CatalogEntry]]:
    """Find a run, whether the command line or a program began it, and open its database."""
    with open_database(location) as database:
        try:
            entry = catalog.find(database, run_id)
        except InputError:
            with database.program_store() as other:
                known = catalog.run_ids(other) if other else []
                if other is None or (run_id not in known and catalog.run_ids(database)):
                    raise
                yield other, catalog.find(other, run_id)
            return
        yield database, entry


def _opened(location: Location, create: bool) -> AbstractContextManager[Database]:
    if not isinstance(location, PostgresUrl):
        from .sqlite import open_sqlite

        return open_sqlite(location, create)
    try:
        from .postgres.database import open_postgres
    except ImportError:
        raise InputError(
            "Postgres needs the postgres extra. "
            'In tachava\'s folder, run: pip install ".[postgres]"'
        ) from None
    return open_postgres(location, create)
