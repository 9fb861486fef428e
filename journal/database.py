"""The SQLite file that holds the checkpoints, the journals and the catalog of runs."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from langchain_core.runnables import RunnableConfig
from langgraph.store.sqlite import SqliteStore
from platformdirs import user_data_path

from ..state.errors import InputError
from .journal import Journal, require_format
from .lock import lock_file
from .retention import ThinningSaver

BUSY_SECONDS = 60.0

_DAMAGED = "is damaged. Restore it from a backup, or name another file with --db"
_UNWRITABLE = "cannot be opened for writing. Check its permissions, or name another file with --db"
_TROUBLES = {
    sqlite3.SQLITE_NOTADB: "is not a SQLite database. Name another file with --db",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_FULL: "cannot grow, because the disk is full. Free some space",
    sqlite3.SQLITE_IOERR: "cannot be read or written. Check that the disk works and is not full",
    sqlite3.SQLITE_CANTOPEN: _UNWRITABLE,
    sqlite3.SQLITE_READONLY: _UNWRITABLE,
    sqlite3.SQLITE_PERM: _UNWRITABLE,
    sqlite3.SQLITE_BUSY: "is locked by another program. Close that program",
}


@dataclass(frozen=True)
class Database:
    """A run's id is also its thread's."""

    path: Path
    saver: ThinningSaver
    store: SqliteStore

    def journal(self, run_id: str) -> Journal:
        return Journal(self.store, run_id)

    def harden(self) -> None:
        """Make the journal survive a power cut, as a record of outside effects must."""
        self.store.conn.execute("PRAGMA synchronous=FULL")

    def state(self, run_id: str) -> dict[str, Any] | None:
        """The run's latest state, or None if it was stopped before it had one."""
        try:
            saved = self.saver.get_tuple(thread(run_id))
        except (ValueError, NotImplementedError):
            raise InputError(f"The database {self.path} {_DAMAGED}.") from None
        state = saved.checkpoint["channel_values"] if saved else {}
        if "header" not in state:
            return None
        require_format(state["header"]["format"])
        return state


def thread(run_id: str, **more: Any) -> RunnableConfig:
    return {"configurable": {"thread_id": run_id, "checkpoint_ns": "", **more}}


def locate(given: str | None) -> Path:
    """The file that `--db` names, or the one in the user's data folder."""
    if given is None:
        return user_data_path("tachava", appauthor=False).resolve() / "runs.db"
    # The message does not quote a URL, which may hold a password.
    if match := re.match(r"([A-Za-z][\w+]+)://", given):
        raise InputError(f"{match[1]}:// is not supported yet. Give --db a SQLite file's path.")
    if given.strip() in ("", ":memory:"):
        raise InputError("--db needs the path of a file, in which runs are kept.")
    # Links are followed so that every name of the file leads to the same locks.
    return Path(os.path.realpath(os.path.expanduser(given)))


@contextmanager
def open_database(path: Path, *, create: bool = False) -> Iterator[Database]:
    """Without `create`, a missing file reads as empty. SQLite's errors become InputError."""
    try:
        with ExitStack() as stack:
            source = path if _prepare(path, create) else ":memory:"
            saver = ThinningSaver(stack.enter_context(_connect(source, "DEFERRED")))
            store = SqliteStore(stack.enter_context(_connect(source, None)))
            yield Database(path, saver, store)
    except sqlite3.Error as error:
        raise InputError(f"The database {path} {_trouble(error)}.") from None


def _prepare(path: Path, create: bool) -> bool:
    """Whether the file now has the tables."""
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give --db the path of a file.")
        if path.exists() and _has_tables(path):
            return True
        if create:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(lock_file(path, "_tables")):
                if not _has_tables(path):
                    _create_tables(path)
        return create
    except OSError as error:
        raise InputError(
            f"The database {path} cannot be opened: {error.strerror}. Name another file with --db."
        ) from None


def _has_tables(path: Path) -> bool:
    with _connect(path, None) as connection:
        names = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    if names and not names >= {"checkpoints", "store"}:
        raise InputError(f"{path} is another program's database. Name another file with --db.")
    return bool(names)


def _create_tables(path: Path) -> None:
    """Copied in one transaction, since the store's own migrations do not survive a kill."""
    with _connect(":memory:", None) as template, _connect(path, None) as connection:
        ThinningSaver(template).setup()
        SqliteStore(template).setup()
        connection.execute("PRAGMA journal_mode=WAL")
        template.backup(connection)


@contextmanager
def _connect(source: Path | str, isolation: Any) -> Iterator[sqlite3.Connection]:
    with closing(
        sqlite3.connect(source, BUSY_SECONDS, isolation_level=isolation, check_same_thread=False)
    ) as connection:
        # In WAL mode a power cut may then lose the last commits, but cannot corrupt the file.
        connection.execute("PRAGMA synchronous=NORMAL")
        yield connection


def _trouble(error: sqlite3.Error) -> str:
    """The store commits even after a failure, which hides the cause behind a second error."""
    cause: BaseException | None = error
    while cause is not None:
        if trouble := _TROUBLES.get(getattr(cause, "sqlite_errorcode", 0) & 0xFF):
            return trouble
        cause = cause.__context__
    return f"cannot be used: {error}"
