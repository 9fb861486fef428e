"""The same entry into a parent's node is the same job, if its tools change things.

Left alone, LangGraph gives a subgraph a new namespace in each attempt at a node, and in each fork
of a thread, so the job would begin again with an empty ledger. Each such job is therefore noted
under the outermost task that it runs in, and a later attempt is sent back to it.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from langgraph.store.base import BaseStore
from typing_extensions import TypedDict

from ...state.errors import InputError
from ...state.schemas import RunConfig
from ...state.text import digest, storable
from ...storage.journal import Journal
from ...storage.ledger import Ledger
from .parent_task import Level, ParentTask
from .run import Run

Relation = Literal["apart", "retry", "resume", "unclear"]

_LATEST = "entered"
_LATEST_LOCK = threading.Lock()
_ANEW = "To do the job once more, give the parent new input."


class Begun(TypedDict):
    run: str
    asked: str  # a digest of the input
    rules: str  # likewise, of the tools
    header: str  # its key in the thread's journal
    solver: int  # tells two solvers apart within one process
    home: str | None  # the namespace of its checkpoints, if the parent keeps them
    position: str
    path: list[Level]  # of the latest entry that took it up


@dataclass
class Kept:
    """Stands in for the checkpoints of a job that has none under the parent."""

    journal: Journal
    state: Mapping[str, Any] | None = None


def relation(earlier: Sequence[Sequence[Any]], path: Sequence[Level]) -> Relation:
    """How an entry stands to an earlier one. Only one that is not `apart` can be the same job."""
    before = [Level(*level) for level in earlier]
    if _names(before) != _names(path):
        return "apart"
    for old, new in zip(before, path, strict=True):
        if old.task != new.task:
            return "apart"
        if old.call == new.call and new is not path[-1]:
            continue
        if old.invocation == new.invocation:
            return "apart" if old.attempt == new.attempt else "retry"
        # A graph that had finished is passed over on resume, so the next may be a further call.
        return "resume" if new is path[-1] or new.call < old.call else "unclear"
    return "apart"


def _names(path: Sequence[Level]) -> list[str]:
    return [level.task.partition(":")[0] for level in path]


def _asked(given: Mapping[str, Any]) -> str:
    """Without a message's id, which a node may make anew in each attempt."""
    job: Any = [given.get("task"), given.get("steps")]
    if not any(job):
        said = given.get("messages")
        last = said[-1] if said and isinstance(said, list) else said
        job = last.get("content") if isinstance(last, dict) else getattr(last, "content", last)
    return digest(storable(repr(job)))


def _has_acted(journal: Journal) -> bool:
    return any(Ledger(journal).standing())


def _require_rules(job: Begun, rules: str) -> None:
    if job["rules"] != digest(rules):
        raise InputError(
            "An earlier attempt at this node gave the same job to a solver with other tools. "
            "Have each attempt call the same solvers, in the same order."
        )


class ReentryGuard:
    """One call of the solver from a node. It is `housed` if the parent keeps its checkpoints."""

    def __init__(
        self,
        parent: ParentTask,
        given: Mapping[str, Any],
        store: BaseStore | None,
        solver: int,
        *,
        housed: bool,
    ) -> None:
        call = parent.count_call() if housed else 0
        self._host, self._asked, self._solver = parent, _asked(given), solver
        self._store = store or parent.memory.store
        self._path, self._home = parent.path(call), parent.namespace(call) if housed else None
        self._thread = Journal(self._store, f"_{digest(parent.thread)}")
        self._key = f"task-{digest(f'{parent.checkpoints[parent.root]} {self._path[0].task}')}"
        self._taken: Begun | None = None
        self.kept: Kept | None = None

    def take_up(self, rules_for: Callable[[RunConfig], str]) -> dict[str, Any]:
        """Find the job that this entry began before, if any. Returns keys for `configurable`."""
        with self._host.memory.lock:
            jobs = self._jobs()
            if job := max(filter(self._is_mine, jobs), key=self._likeness, default=None):
                if relation(job["path"], self._path) == "retry":
                    _require_rules(job, rules_for(self._thread.read(job["header"])))
                job["path"], self._taken = self._path, job
                self._thread.set(self._key, jobs)
                self.kept = self._host.memory.kept.get(job["run"])
        if self._home is None:
            return {}
        if job and job["home"]:
            self._home = job["home"]
        while not job and any(other["home"] == self._home for other in jobs):
            self._home += "|0"
        return self._host.housing(self._home, resuming=job is not None)

    def _jobs(self) -> list[Begun]:
        return self._thread.get(self._key) or []

    def _is_mine(self, job: Begun) -> bool:
        """On resume LangGraph goes on in the same namespace, whatever the input."""
        is_same = job["asked"] == self._asked or (self._home and job["home"] == self._home)
        return bool(is_same) and relation(job["path"], self._path) in ("retry", "resume")

    def _likeness(self, job: Begun) -> tuple[bool, ...]:
        is_here = job["home"] == self._home and job["position"] == self._host.position
        return job["asked"] == self._asked, job["solver"] == self._solver, is_here

    def begin(self, run: Run) -> None:
        """Note a new job, unless it would make the calls of an earlier one again."""
        parent, run_id = self._host, run.header["id"]
        if parent.saver:
            parent.await_checkpoints()
            self._refuse_fork()
        with parent.memory.lock:
            jobs = self._jobs()
            taken = self._taken["run"] if self._taken else None
            self._refuse_repeat([j for j in jobs if j["run"] == taken or self._replaces(j)])
            job = Begun(
                run=run_id,
                asked=self._asked,
                rules=digest(run.domain.rules),
                header=self._thread.add(run.header),
                solver=self._solver,
                home=self._home,
                position=parent.position,
                path=self._path,
            )
            self._thread.set(self._key, [*(j for j in jobs if j["run"] != taken), job])
        if self._home is None:
            self.kept = parent.memory.kept[run_id] = Kept(run.journal)
        if parent.saver:
            with _LATEST_LOCK:
                noted = {"run": run_id, "at": parent.checkpoints[parent.root]}
                key = self._thread.add({**noted, "prev": self._thread.get(_LATEST)})
                self._thread.set(_LATEST, key)

    def _replaces(self, job: Begun) -> bool:
        related = relation(job["path"], self._path)
        if related == "retry":
            return job["position"] == self._host.position
        return related != "apart" and job["asked"] == self._asked

    def _refuse_repeat(self, jobs: Sequence[Begun]) -> None:
        for job in jobs:
            if _has_acted(self._journal(job["run"])):
                why = "cannot go on" if job["asked"] == self._asked else "had another input"
                raise InputError(
                    f"This node has already begun run {job['run']}, which has called tools and "
                    f"{why}. A new run could make its calls again. {_ANEW}"
                )

    def _refuse_fork(self) -> None:
        noted = (job for _, job in self._thread.backwards(self._thread.get(_LATEST)))
        last = next((job for job in noted if _has_acted(self._journal(job["run"]))), None)
        if last and self._host.has_forked_from(last["at"]):
            raise InputError(
                f"The parent was replayed or forked from before run {last['run']}, which has "
                f"called tools, and a new run would make its calls again. {_ANEW}"
            )

    def _journal(self, run_id: str) -> Journal:
        kept = self._host.memory.kept.get(run_id)
        return kept.journal if kept else Journal(self._store, run_id)
