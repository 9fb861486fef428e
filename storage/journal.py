"""The journal: a run's steps, debates and other records, in a LangGraph store.

A checkpoint holds only the keys of the newest records, so it stays small however long the run is.
"""

import bisect
import hashlib
import json
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from langgraph.store.base import BaseStore, GetOp, Item, PutOp

from ..state.errors import InputError
from .migrations import require_format
from .records import FORMAT, ListedStep, Segment, StepRecord

NAMESPACE = ("tachava", "journal")
# In the name of a stage's journal, this follows the run's id.
STAGE_MARK = "~"

_CHUNK = 256
# An async SQLite store that shares its file with the saver fails under concurrent calls.
_STORE_LOCK = threading.RLock()


def wrap(record: Any) -> dict[str, Any]:
    """Encode a record as JSON text, which every store keeps exactly, with its format."""
    return {"format": FORMAT, "json": json.dumps(record, separators=(",", ":"))}


def unwrap(value: dict[str, Any]) -> Any:
    try:
        require_format(value["format"])
        return json.loads(value["json"])
    except (KeyError, TypeError, json.JSONDecodeError):
        raise InputError(
            "A record of this run is damaged. Restore the database from a backup."
        ) from None


def _is_sqlite(store: BaseStore) -> bool:
    """This goes by name, so that a program with another store need not import SQLite's."""
    return any(kind.__module__.startswith("langgraph.store.sqlite") for kind in type(store).__mro__)


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=10).hexdigest()


class Journal:
    """One run's records.

    `add` stores a record under the hash of its content, so a node that runs again writes the same
    record, and a fork cannot overwrite the branch that it left. Such records form chains through
    their key `prev`, and the head in a checkpoint says which chain counts. `set` stores a record
    under a name, where no fork or rollback undoes it.
    """

    def __init__(self, store: BaseStore, run_id: str) -> None:
        self._store = store
        self._turn = _STORE_LOCK if _is_sqlite(store) else nullcontext()
        self._run_id = run_id
        self._namespace = (*NAMESPACE, run_id)
        self._chunk: tuple[str, list[ListedStep]] = ("", [])
        self._added: frozenset[str] = frozenset()
        self._path: tuple[str | None, list[tuple[int, str]]] = (None, [])

    def of(self, run_id: str) -> "Journal":
        """Another run's journal in the same store."""
        return Journal(self._store, run_id)

    def put_in(self, namespace: tuple[str, ...], key: str, record: Any) -> None:
        """Write a record in another namespace of the same store."""
        with self._turn:
            self._store.put(namespace, key, wrap(record), index=False)

    def add(self, record: Any) -> str:
        """Store a record, and return its key."""
        value = wrap(record)
        key = _digest(value["json"])
        self._put({key: value})
        return key

    def add_all(self, records: Sequence[Any]) -> list[str]:
        """Store records, and return their keys. The previous call's are not written again."""
        values = [wrap(record) for record in records]
        keys = [_digest(value["json"]) for value in values]
        if new := {key: v for key, v in zip(keys, values, strict=True) if key not in self._added}:
            self._put(new)
        self._added = frozenset(keys)
        return keys

    def read(self, key: str) -> Any:
        """A record that must exist. `get` returns None for one that does not."""
        record = self.get(key)
        if record is None:
            raise InputError(
                f"The journal of run {self._run_id} is missing the record {key}. A run must be "
                "resumed with the store that it began with."
            )
        return record

    def get(self, key: str) -> Any:
        with self._turn:
            item = self._store.get(self._namespace, key)
        return None if item is None else unwrap(item.value)

    def get_all(self, keys: Sequence[str]) -> dict[str, Any]:
        """The records that exist, by key."""
        with self._turn:
            items = self._store.batch([GetOp(self._namespace, key) for key in keys]) if keys else []
        found = zip(keys, items, strict=True)
        return {key: unwrap(item.value) for key, item in found if isinstance(item, Item)}

    def set(self, key: str, record: Any) -> None:
        """Store or replace a named record, such as the spend."""
        self.set_all({key: record})

    def set_all(self, records: Mapping[str, Any]) -> None:
        self._put({key: wrap(record) for key, record in records.items()})

    def delete_all(self, keys: Sequence[str]) -> None:
        with self._turn:
            self._store.batch([PutOp(self._namespace, key, None) for key in keys])

    def _put(self, values: dict[str, dict[str, Any]]) -> None:
        puts = [PutOp(self._namespace, key, value, index=False) for key, value in values.items()]
        with self._turn:
            self._store.batch(puts)

    def add_list(self, steps: Sequence[ListedStep]) -> str:
        """Store a step list in chunks, and return the key that `listed` takes."""
        rows = [[step.do, step.check, step.critical, step.ahead] for step in steps]
        chunks = [wrap(rows[start : start + _CHUNK]) for start in range(0, len(rows), _CHUNK)]
        key = _digest("".join(_digest(chunk["json"]) for chunk in chunks))
        self._put({f"{key}-{number}": chunk for number, chunk in enumerate(chunks)})
        return key

    def listed(self, key: str, index: int) -> ListedStep:
        """One step of a stored list. The chunk that was read last is cached."""
        name = f"{key}-{index // _CHUNK}"
        if self._chunk[0] != name:
            self._chunk = (name, [ListedStep(*row) for row in self.read(name)])
        return self._chunk[1][index % _CHUNK]

    def backwards(self, head: str | None) -> Iterator[tuple[str, Any]]:
        """Each record of a chain with its key, newest first."""
        while head is not None:
            record = self.read(head)
            yield head, record
            head = record["prev"]

    def forwards(self, head: str | None) -> Iterator[Any]:
        """Each record of a chain, oldest first, with only the keys held in memory."""
        for key in reversed([key for key, _ in self.backwards(head)]):
            yield self.read(key)

    def steps(self, head: str | None) -> Iterator[StepRecord]:
        """Every action that was taken, including those that were no step, such as a fix."""
        for segment in self.forwards(head):
            yield from map(StepRecord.from_row, [*segment["rows"], *segment.get("asides", ())])

    def segment_of(self, head: str | None, step: int) -> Segment:
        """The segment that holds a step. The path is cached, since repair asks for many."""
        if self._path[0] != head:
            self._path = (head, [])
        path = self._path[1]
        if not path or path[-1][0] > step:
            for key, segment in self.backwards(self.read(path[-1][1])["prev"] if path else head):
                if segment["rows"]:
                    path.append((segment["first"], key))
                    if segment["first"] <= step:
                        break
        return self.read(path[bisect.bisect_left(path, -step, key=lambda at: -at[0])][1])
