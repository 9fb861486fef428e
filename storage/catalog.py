"""The list of the runs in a store, with what it takes to build each run's graph again."""

import difflib
import sys
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from ..state.errors import InputError
from . import migrations
from .database import Database
from .journal import Journal, unwrap

NAMESPACE = ("tachava", "runs")
FROM_PROGRAM = "from_program"
_INPUT = "input"


@dataclass(frozen=True)
class CatalogEntry:
    """A run's entry in the catalog: what is known of it before its first checkpoint."""

    id: str
    title: str
    created: str  # ISO 8601, in UTC
    models: dict[str, list[str]]  # model strings by role, which never hold a key
    recipe: dict[str, Any]  # the spec from which the domain is built
    settings: dict[str, Any]

    @property
    def is_from_program(self) -> bool:
        """Whether a program or a server began the run, and so owns its checkpoints and domain."""
        return FROM_PROGRAM in self.recipe

    def require_own(self, verb: str) -> None:
        """Refuse to do `verb` to a run that the command line did not begin."""
        if self.is_from_program:
            raise InputError(
                f"Run {self.id} was begun from Python or on a server, so {verb} it there."
            )


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def register(database: Database, entry: CatalogEntry, given: dict[str, Any]) -> None:
    """Add a run. Its input may be large, so it goes into the journal, and before the entry."""
    database.journal(entry.id).set(_INPUT, given)
    save(database.journal(entry.id), entry)


def save(journal: Journal, entry: CatalogEntry) -> None:
    journal.put_in(NAMESPACE, entry.id, asdict(entry))


def input_of(database: Database, run_id: str) -> dict[str, Any]:
    return database.journal(run_id).read(_INPUT)


def run_ids(database: Database) -> list[str]:
    return [item.key for item in database.store.search(NAMESPACE, limit=sys.maxsize)]


def find(database: Database, run_id: str) -> CatalogEntry:
    """A run's entry. The error for an unknown id suggests the nearest ones."""
    is_storable = run_id.isascii() and run_id.isprintable()
    item = database.store.get(NAMESPACE, run_id) if is_storable else None
    if item is not None:
        return CatalogEntry(**migrations.catalog_entry(unwrap(item.value)))
    known = run_ids(database)
    near = [name for name in known if run_id and name.startswith(run_id)][:3]
    near = near or difflib.get_close_matches(run_id[:64], known)
    if near:
        advice = f"Did you mean {' or '.join(near)}?"
    elif known:
        advice = "`tachava runs` lists the runs."
    else:
        advice = "It holds no runs. If the run was begun with --db, give that again."
    raise InputError(f"There is no run {run_id[:64]!r} in {database.name}. {advice}")
