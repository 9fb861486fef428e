"""Keeps runs with no checkpointer: each one's latest state lies in its own journal."""

import json
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypedDict

from langgraph.store.base import BaseStore, Item, PutOp
from langgraph.store.memory import InMemoryStore

from ...engine.runtime.run import Run
from ...jobs.rows.address import RunAddress
from ...jobs.rows.deciding.cache import CachedDecision
from ...state.settings import LIMITS
from ...state.text import digest
from ...storage.connect import open_database
from ...storage.journal import Journal
from ...storage.labels import Labels

if TYPE_CHECKING:
    from ..estimate.pilot import PilotRun

_ROOT, _JOURNALS = ("tachava",), ("tachava", "journal")
_KEY = "kept-state"


class KeptRun(TypedDict):
    """A run between two nodes."""

    job: str  # its `job_identity`
    state: dict[str, Any]
    terms: str  # its `terms_of` when it last went on


class KernelRuns:
    """The runs of this notebook kernel that have no name. They last as long as it does."""

    def __init__(self) -> None:
        self.store = InMemoryStore()
        self.by_job: dict[str, str] = {}  # the latest run of each job
        self.pilots: dict[tuple[str, int], PilotRun] = {}  # by job and size
        self.tried: dict[str, dict[str, CachedDecision]] = {}  # by job, what its pilots decided
        self._at_work: set[str] = set()
        self._lock = threading.Lock()

    def claim(self, job: str) -> bool:
        """Whether no other call is at work on the job. If one is, this one needs its own run."""
        with self._lock:
            is_free = job not in self._at_work
            self._at_work.add(job)
        return is_free

    def release(self, job: str) -> None:
        self._at_work.discard(job)


IN_KERNEL = KernelRuns()


@contextmanager
def opened(address: RunAddress | None) -> Iterator[BaseStore]:
    """The store that holds a run, which is locked if it has a name."""
    if address is None:
        yield IN_KERNEL.store
        return
    with open_database(address.location, create=True) as database, database.holding(address.run_id):
        yield database.store


def load(store: BaseStore, run_id: str) -> KeptRun | None:
    return Journal(store, run_id).get(_KEY)


def save(journal: Journal, kept: KeptRun) -> None:
    """The result is worked out anew, and the messages are the caller's to send again."""
    state = {name: value for name, value in kept["state"].items() if name != "messages"}
    journal.set(_KEY, {**kept, "state": state | {"result": None}})


def terms_of(run: Run) -> str:
    """A digest of what the user can change about a run that is kept: its limits and its labels."""
    return digest(
        ascii([run.settings.model_dump(include={*LIMITS}), Labels.load(run.journal).given])
    )


def records(store: BaseStore, run_id: str) -> dict[str, Any]:
    return {item.key: item.value["json"] for item in _items(store, run_id)}


def discard(store: BaseStore, run_id: str) -> None:
    """Delete the journal of a run that has done nothing but begin."""
    store.batch([PutOp(item.namespace, item.key, None) for item in _items(store, run_id)])


def copy_from_kernel(run_id: str, store: BaseStore, name: str) -> None:
    """Copy a run of the kernel under a name, with its catalog entry and its cached decisions.

    Its id is random, so wherever that text stands it means this run.
    """

    def renamed(part: Any) -> Any:
        return json.loads(json.dumps(part).replace(run_id, name))

    def is_own(item: Item) -> bool:
        is_pointer = item.value["json"] == json.dumps(run_id)
        return is_pointer or item.key == run_id or run_id in item.namespace[-1]

    items = filter(is_own, IN_KERNEL.store.search(_ROOT, limit=sys.maxsize))
    puts = [(tuple(renamed(i.namespace)), renamed(i.key), renamed(i.value)) for i in items]
    store.batch([PutOp(*put, index=False) for put in puts])


def _items(store: BaseStore, run_id: str) -> list[Item]:
    """A store may take a namespace for the prefix of a longer name."""
    namespace = (*_JOURNALS, run_id)
    return [i for i in store.search(namespace, limit=sys.maxsize) if i.namespace == namespace]
