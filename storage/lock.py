"""The run locks of a SQLite file. The system frees the lock of a process that dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ..state.errors import InputError

# Seconds. `is_held` takes a lock for an instant, which must not turn a real holder away.
PATIENCE = 0.5


def held_elsewhere(run_id: str) -> InputError:
    return InputError(
        f"Run {run_id} is running in another process. Wait for it to end, or stop it."
    )


def lock_file(database: Path, name: str) -> Path:
    return database.with_name(f"{database.name}-locks") / f"{name}.lock"


@contextmanager
def holding(database: Path, run_id: str) -> Iterator[None]:
    lock = FileLock(lock_file(database, run_id))
    try:
        lock.acquire(timeout=PATIENCE)
    except Timeout:
        raise held_elsewhere(run_id) from None
    try:
        yield
    finally:
        lock.release()


def is_held(database: Path, run_id: str) -> bool:
    path = lock_file(database, run_id)
    if not path.exists():
        return False
    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True
