"""`tachava forget`: delete a run, and the cached decisions that came from it."""

import sys
from collections.abc import Iterator

from ...graphs.rows import kept
from ...jobs.code.trials import SURVEY
from ...jobs.rows.deciding.cache import withdraw
from ...jobs.rows.table.stored_rows import StoredRows
from ...state.errors import InputError
from ...state.values import to_json
from ...storage import catalog, deletion
from ...storage.catalog import CatalogEntry
from ...storage.connect import open_run
from ...storage.database import Database
from ...storage.labels import Labels
from ...storage.ledger import Ledger
from .. import flags, wording
from ..process import EXIT_CODES, exiting_on_interrupt
from ..terminal import is_interactive, one_line, put, say


def forget(run_id: str, force: bool, db: str | None, json: bool) -> int:
    with open_run(flags.location(db), run_id) as (database, _), database.holding(run_id):
        entry = catalog.find(database, run_id)  # another process may have been first
        if not force:
            _require_safe(database, entry, db)
            if is_interactive() and not _is_confirmed(database, entry):
                say(f"Run {run_id} is kept.")
                return EXIT_CODES["failed"]
        remaining = [*_kept(database, entry)]
        decisions = withdraw(database, run_id)
        deletion.delete(database, entry)
        cached = f", with {wording.count(decisions, 'cached decision')}" * bool(decisions)
        say(f"Run {run_id} is deleted{cached}.", *remaining)
        if obstacle := database.wipe_deleted():
            say(f"Its text may remain in {database.name} until the next forget: {obstacle}.")
    if json:
        put([to_json({"run_id": run_id, "cached_decisions": decisions})])
    return 0


def _require_safe(database: Database, entry: CatalogEntry, db: str | None) -> None:
    """Refuse a run that has not ended, if something outside still depends on its records."""
    anyway = f"To delete it anyway: {wording.command('forget', entry.id, db, '--force')}"
    try:
        state = database.state(entry.id)
        if state and state["status"] in ("succeeded", "failed"):
            return
        effects = sum(1 for _ in Ledger(database.journal(entry.id)).standing())
    except InputError as error:
        raise InputError(f"{error} {anyway}") from None
    if entry.is_from_program:  # it takes no lock that would tell
        raise InputError(f"Run {entry.id} has not ended, and its program may be at work. {anyway}")
    if effects:
        raise InputError(
            f"Run {entry.id} has not ended, and holds the only record of "
            f"{wording.count(effects, 'call')} that may have changed things. Resume it or roll it "
            f"back first. {anyway}"
        )


def _is_confirmed(database: Database, entry: CatalogEntry) -> bool:
    say(f"Run {entry.id}, of {wording.local_time(entry.created)}: {one_line(entry.title, 80)}")
    if labelled := len(Labels.load(database.journal(entry.id)).given):
        say(f"It holds your labels on {wording.count(labelled, 'row')}.")
    with exiting_on_interrupt("Interrupted."):
        say("Delete it for good? [y/N]")
        return sys.stdin.readline().strip().lower() in ("y", "yes")


def _kept(database: Database, entry: CatalogEntry) -> Iterator[str]:
    others = (name for name in catalog.run_ids(database) if name != entry.id)
    if holders := [n for n in others if entry.id in StoredRows(database.journal(n)).lenders]:
        yield f"Its labelled rows stay in the runs that borrowed them: {', '.join(holders)}."
    if entry.is_from_program and not kept.load(database.store, entry.id):
        yield "Its checkpoints are its program's. Delete them with the saver's delete_thread."
    elif entry.recipe.get("code") and (survey := database.journal(entry.id).get(SURVEY)):
        yield f"The branch {survey['branch']} in {survey['folder']} is left as it is."
