"""Delete a run: its checkpoints, its journals and its entry in the catalog."""

from ..state.text import digest
from . import catalog
from .database import Database
from .journal import NAMESPACE, STAGE_MARK

# LangGraph's stores keep a namespace as one text. Their own search by prefix would also find the
# runs whose ids only begin alike, and in SQLite those that differ in case.
_JOURNALS = ".".join([*NAMESPACE, ""])
_BEGINS = "substr({}, 1, ?) = ?"


def journal_names(database: Database) -> list[str]:
    query = f"SELECT DISTINCT prefix FROM store WHERE {_BEGINS.format('prefix')}"
    found = database.sql(query, len(_JOURNALS), _JOURNALS)
    return sorted(prefix.removeprefix(_JOURNALS) for (prefix,) in found)


def journals_of(database: Database, run_id: str) -> list[str]:
    """The names of a run's own journal, and of those of its stages."""
    return [name for name in journal_names(database) if name.partition(STAGE_MARK)[0] == run_id]


def record_names(database: Database, journal: str, beginning: str) -> list[str]:
    query = f"SELECT key FROM store WHERE prefix = ? AND {_BEGINS.format('key')}"
    return [key for (key,) in database.sql(query, _JOURNALS + journal, len(beginning), beginning)]


def delete(database: Database, entry: catalog.CatalogEntry) -> None:
    """The entry goes last, in one statement with the journals, so this can be repeated if killed.

    A program's thread may hold other runs, so its checkpoints and its own journal are kept.
    """
    names = journals_of(database, entry.id)
    if not entry.is_from_program:
        database.saver.delete_thread(entry.id)
        names.append(f"_{digest(entry.id)}")
    journals = "".join(" OR prefix = ?" for _ in names)
    database.sql(
        f"DELETE FROM store WHERE (prefix = ? AND key = ?){journals}",
        ".".join(catalog.NAMESPACE),
        entry.id,
        *(_JOURNALS + name for name in names),
    )
