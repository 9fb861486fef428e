"""Tools for a small warehouse, kept in stock.db in the folder where the run is started."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect("stock.db")) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS holds (id INTEGER PRIMARY KEY, item, count, state)")
        yield db


def free_stock(item: str) -> int:
    """How many of an item are free."""
    with _database() as db:
        (held,) = db.execute("SELECT total(count) FROM holds WHERE item = ?", (item,)).fetchone()
    return 1000 - int(held)


def reserve(item: str, count: int) -> dict[str, int | None]:
    """Put items on hold."""
    with _database() as db:
        row = db.execute("INSERT INTO holds VALUES (NULL, ?, ?, 'held')", (item, count))
    return {"id": row.lastrowid}


def release(hold_id: int) -> None:
    """Cancel a hold."""
    with _database() as db:
        db.execute("DELETE FROM holds WHERE id = ? AND state = 'held'", (hold_id,))


def ship(hold_id: int) -> dict[str, str]:
    """Send a hold to the customer."""
    with _database() as db:
        row = db.execute("UPDATE holds SET state = 'sent' WHERE id = ?", (hold_id,))
    return {"status": "sent" if row.rowcount else "no such hold"}


TOOLS = [free_stock, reserve, release, ship]
