"""The interface of a database of runs, and the errors that its backends share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.store.base import BaseStore

from ..state.errors import InputError, TachavaError
from .journal import Journal
from .migrations import require_format
from .records import FORMAT, STATE

DAMAGED = "is damaged. Restore it from a backup, or name another with --db"
FULL = "cannot grow, because the disk is full. Free some space"

# Seconds to wait for a run's lock. `is_held` may take it for an instant, and the lock of a process
# that has just died takes a moment to be freed.
LOCK_WAIT = 0.5

# What decoding a garbled checkpoint raises.
UNDECODABLE = (ValueError, NotImplementedError, LookupError, TypeError)


class StorageError(TachavaError):
    """The whole database cannot be used. The message goes on from "The database NAME"."""


class RunLost(TachavaError):
    """Another process took the run while this one was cut off, so this one may write no more."""


class Database(ABC):
    """A saver, a store and a lock for each run.

    A run's id is also its thread's id. `name` holds no password, so it may be printed.
    """

    # What the saver and the store raise when the fault is the database's.
    failures: ClassVar[tuple[type[Exception], ...]] = (StorageError,)

    def __init__(self, name: str, saver: BaseCheckpointSaver[Any], store: BaseStore) -> None:
        self.name, self.saver, self.store = name, saver, store

    @abstractmethod
    def holding(self, run_id: str) -> AbstractContextManager[None]:
        """Hold the run's lock, or raise InputError. The lock of a process that dies is freed."""

    @abstractmethod
    def is_held(self, run_id: str) -> bool:
        """Whether any process holds the run's lock."""

    @abstractmethod
    def harden(self) -> None:
        """Make each write to the store survive a power cut, as the record of an effect must."""

    @abstractmethod
    def sql(self, query: str, *values: object) -> list[tuple[Any, ...]]:
        """Run a statement on the store's tables, with a `?` for each value. Returns any rows."""

    def wipe_deleted(self) -> str | None:
        """Clear the disk of what was deleted, where that is ours to do. Returns any obstacle."""
        return None

    def program_store(self) -> AbstractContextManager["Database | None"]:
        """Open the store that Python programs keep at this location, if it is a separate one."""
        return nullcontext()

    def journal(self, run_id: str) -> Journal:
        return Journal(self.store, run_id)

    def state(self, run_id: str) -> dict[str, Any] | None:
        """The run's latest state, or None if it was stopped before it had one."""
        if copy := self.journal(run_id).get(STATE):
            require_format(copy["header"]["format"])
            return copy
        try:
            saved = self.saver.get_tuple(thread(run_id))
            state = saved.checkpoint["channel_values"] if saved else {}
        except UNDECODABLE:
            raise damaged(self.name) from None
        if "header" in state:
            require_format(state["header"]["format"])
        # Postgres keeps these apart from their checkpoint, so they can be lost without it.
        if "run_id" in state and not state.keys() >= {"header", "goals", "memory", "agenda"}:
            raise damaged(self.name)
        return state if "header" in state else None


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """An error, and each one that was being handled when the one before was raised."""
    while error is not None:
        yield error
        error = error.__context__


def damaged(name: str) -> InputError:
    """The error for damage to one run, which leaves the other runs readable."""
    return InputError(f"The database {name} {DAMAGED}.")


def held_elsewhere(run_id: str) -> InputError:
    return InputError(
        f"Run {run_id} is running in another process. Wait for it to end, or stop it."
    )


def thread(run_id: str, **more: Any) -> RunnableConfig:
    """The config that addresses a run's thread."""
    return {"configurable": {"thread_id": run_id, "checkpoint_ns": "", **more}}


def require_readable(stored: int) -> None:
    """Refuse a database whose tables a later version created."""
    if stored > FORMAT:
        raise StorageError(
            f"is in format {stored}, and this version of tachava reads up to format {FORMAT}. "
            "Upgrade tachava to open it"
        )
