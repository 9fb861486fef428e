"""Prevents repeated tool effects when the solver is called again for a job that it has begun.

A parent graph calls the solver again after a retry, a pause or a crash, and LangGraph may then
start it afresh, with an empty ledger. So each job with effects is recorded in the store, and each
call is compared with those records:

- The same `job_key`, or the same task with the same input, resumes the earlier job.
- A task inside a subgraph cannot see whether that subgraph was retried or called a second time.
  Such a call resumes a job that was left unfinished, and is refused after one that finished.
- A call is refused if the parent went back to before a job, or was killed and has no trace of it.
- Any other call is a new job.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from itertools import takewhile
from typing import Any, Literal
from weakref import WeakValueDictionary

from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from ... import private_api
from ...state.errors import InputError
from ...state.schemas import RunConfig
from ...state.text import digest, storable
from ...storage import migrations
from ...storage.journal import Journal
from ...storage.ledger import Ledger
from .parent_task import Attempt, ParentTask
from .run import Run

JobStatus = Literal["unfinished", "paused", "finished"]
# How a task stands to an earlier job. It is the job's `own` task, in a later attempt; or the same
# node in a further call of its subgraph; or what may be the job's task under a new id.
Relation = Literal["own", "called again", "renamed", "unrelated"]

# Keys of records: the newest job of a thread, and a run's header and latest state.
_LATEST, _HEADER, _STATE = "entered", "reentry-header", "reentry-state"
_USE_A_KEY = (
    'Name each job with {"configurable": {"job_key": …}}: the same key goes on with a job, and a '
    "new key starts one."
)

_LOCK = threading.Lock()
_RUNNING: "WeakValueDictionary[str, ReentryGuard]" = WeakValueDictionary()  # by run id
# Without a store, the process keeps a small record of every job, and the latest jobs' journals.
_RECORDS = InMemoryStore()
_JOURNALS: OrderedDict[str, Journal] = OrderedDict()
_MOST_JOURNALS = 1000


@dataclass
class JobRecord:
    """What is stored about one job with effects."""

    run: str
    asked: str  # a digest of the input
    rules: str  # a digest of the tools' descriptions
    solver: int  # tells two solvers apart within one process
    home: str | None  # the namespace of its checkpoints, if the parent keeps them
    key: str | None = None  # a digest of the caller's `job_key`
    status: JobStatus = "finished"
    attempts: list[Attempt] = field(default_factory=list)  # those that have worked on it

    @staticmethod
    def load(stored: dict[str, Any]) -> "JobRecord":
        stored = migrations.job_record(stored)
        stored["attempts"] = [Attempt(*attempt) for attempt in stored["attempts"]]
        return JobRecord(**stored)

    def relation(self, now: Attempt) -> Relation:
        """Say how an attempt stands to this job. One attempt never takes the same job twice."""
        if stamps := [attempt.stamp for attempt in self.attempts if attempt.task == now.task]:
            return "unrelated" if now.stamp in stamps else "own"
        first = self.attempts[0]
        old, new = first.task.split("|"), now.task.split("|")
        if _node_names(old) != _node_names(new):
            return "unrelated"
        # A number in a namespace counts the graphs that the task before it has called.
        difference = next(pair for pair in zip(old, new, strict=False) if pair[0] != pair[1])
        if any(part.isdigit() for part in difference):
            return "called again"
        # A graph with no checkpoints gives its tasks new ids in each invocation.
        has_new_id = now.is_function or first.invocation != now.invocation
        return "renamed" if has_new_id and first.position == now.position else "unrelated"


class ReentryGuard:
    """Guards one call of the solver that comes from a parent's `task`, has a `key`, or both."""

    def __init__(
        self,
        task: ParentTask | None,
        key: str | None,
        given: Mapping[str, Any],
        store: BaseStore | None,
        thread: str,
        solver: int,
    ) -> None:
        self._task, self._key, self._asked, self._solver = task, key, _digest_of(given), solver
        self._now = task.attempt if task else Attempt()
        self._has_store = store is not None
        self._records = Journal(store or _RECORDS, f"_{digest(task.thread if task else thread)}")
        self._task_list = task and f"task-{digest(task.outermost)}"
        self._key_list = key and f"key-{key}"
        self._home: str | None = None
        self._job: JobRecord | None = None
        self._last_saved: Mapping[str, Any] = {}

    def resume(self, rules_for: Callable[[RunConfig], str], *, as_subgraph: bool) -> dict[str, Any]:
        """Find the job that this call began before, if any, and return keys for `configurable`.

        With `as_subgraph`, the parent keeps the solver's checkpoints, and the keys lead to them.
        """
        if self._task and as_subgraph:
            self._home = private_api.next_namespace(self._task.configurable)
        with _LOCK:
            jobs = self._jobs()
            if job := max(filter(self._continues, jobs), key=self._likeness, default=None):
                self._require_same_tools(job, rules_for)
                self._claim(job)
        if not (self._task and self._home):
            return {}
        self._home = (job and job.home) or self._home
        while not job and any(other.home == self._home for other in jobs):
            self._home += "|0"
        return private_api.in_namespace(self._task.configurable, self._home, resume=bool(job))

    def begin(self, run: Run) -> None:
        """Record a new job with effects, unless it could make the calls of an earlier one again."""
        task, run_id = self._task, run.header["id"]
        if task and task.checkpointer:
            # If a crash lost this checkpoint, the parent would come to its node as if anew.
            task.await_saved(lambda: task.saved(task.root_checkpoint))
            self._follow_history(task, run_id)
        run.journal.set(_HEADER, run.header)
        with _LOCK:
            if self._job:  # it was found, but its state was not
                _RUNNING.pop(self._job.run, None)
            for job in self._jobs():
                if (why := self._conflict(job)) and self._may_have_acted(job.run):
                    raise InputError(f"Run {job.run} has called tools, and {why}. {_USE_A_KEY}")
            rules = digest(run.domain.rules)
            self._claim(JobRecord(run_id, self._asked, rules, self._solver, self._home))
            if not self._has_store:
                _JOURNALS[run_id] = run.journal
                if len(_JOURNALS) > _MOST_JOURNALS:
                    _JOURNALS.popitem(last=False)

    def close(self, status: JobStatus) -> None:
        """Record how this call of the solver ended."""
        with _LOCK:
            # After a timeout, the next attempt may have the job already.
            if (job := self._job) and _RUNNING.get(job.run) is self:
                del _RUNNING[job.run]
                job.status = status
                self._save(job)

    @property
    def journal(self) -> Journal | None:
        """The journal of a job that has no checkpoints under the parent, which holds its state."""
        return self._journal_of(self._job.run) if self._job and not self._home else None

    def save_state(self, state: Mapping[str, Any]) -> None:
        """Keep the state before a node, in place of a checkpoint that the parent does not keep."""
        if not (journal := self.journal):
            return
        # The header is stored once, and the parent sends the messages again.
        own = {name: state[name] for name in state if name not in ("header", "messages")}
        if own != self._last_saved:
            journal.set(_STATE, own)
            self._last_saved = own

    def saved_state(self) -> dict[str, Any] | None:
        """Return the last state that `save_state` kept of this job."""
        if (journal := self.journal) and (state := journal.get(_STATE)):
            return {**state, "header": journal.read(_HEADER)}
        return None

    def _continues(self, job: JobRecord) -> bool:
        """Whether this call is to go on with a recorded job."""
        is_same, relation = job.asked == self._asked, job.relation(self._now)
        if self._key and job.key:
            is_free = relation == "own" or job.run not in _RUNNING
            return job.key == self._key and is_same and is_free
        if relation == "own":
            # On resume LangGraph goes on in the same namespace, whatever the input.
            return is_same or (self._home is not None and job.home == self._home)
        is_waiting = job.status == "paused" and self._shares_invocation(job)
        is_abandoned = relation != "unrelated" and job.status != "finished" and not is_waiting
        return is_same and job.run not in _RUNNING and is_abandoned

    def _likeness(self, job: JobRecord) -> tuple[bool, ...]:
        is_own = job.relation(self._now) == "own"
        return job.key == self._key, is_own, job.asked == self._asked, job.solver == self._solver

    def _conflict(self, job: JobRecord) -> str | None:
        """Say why a new run may not begin beside a recorded job, or return None if it may."""
        is_same, relation = job.asked == self._asked, job.relation(self._now)
        is_retried = relation == "own" and self._shares_invocation(job)
        if job == self._job or (job.key == self._key if self._key else is_retried):
            return "is under way or cannot go on" if is_same else "had another input"
        if not self._key and (relation == "called again" or (relation == "renamed" and is_same)):
            return "this call could be either a retry of it or another job"
        return None

    def _shares_invocation(self, job: JobRecord) -> bool:
        return job.attempts[-1].invocation == self._now.invocation

    def _require_same_tools(self, job: JobRecord, rules_for: Callable[[RunConfig], str]) -> None:
        """A later invocation is not checked, since a tool's description may have been reworded."""
        header = self._shares_invocation(job) and self._journal_of(job.run).get(_HEADER)
        if header and job.rules != digest(rules_for(header)):
            raise InputError(
                "An earlier call gave the same job to a solver with other tools. Have each "
                "attempt call the same solvers, in the same order."
            )

    def _follow_history(self, task: ParentTask, run_id: str) -> None:
        """Add a run to the thread's chain of jobs, if the parent's history holds those before it.

        A job with a key is what its caller says it is, and so needs no such check.
        """
        links = (link for _, link in self._records.backwards(self._records.get(_LATEST)))
        unchecked = takewhile(lambda link: link.get("checked") != self._now.invocation, links)
        for link in () if self._key else unchecked:
            if not self._may_have_acted(link["run"]):
                continue
            if task.has_gone_back_to(link["at"]):
                raise InputError(
                    f"The parent was replayed or forked from before run {link['run']}, which has "
                    "called tools, and a new run would make its calls again. To do the job once "
                    "more, give the parent new input."
                )
            if not (link.get("unsaved") and task.has_lost(link["at"])):
                break
            if link["asked"] == self._asked:
                raise InputError(
                    f"Run {link['run']} has called tools for this same job, and its parent was "
                    f"killed before it saved a checkpoint. {_USE_A_KEY}"
                )
        link = {"run": run_id, "at": task.root_checkpoint, "unsaved": not task.saves_every_step}
        link |= {"asked": self._asked, "checked": "" if self._key else self._now.invocation}
        with _LOCK:
            key = self._records.add({**link, "prev": self._records.get(_LATEST)})
            self._records.set(_LATEST, key)

    def _jobs(self) -> list[JobRecord]:
        """Load the jobs of the outermost task and those of the key, oldest first."""
        lists = (self._records.get(name) for name in (self._task_list, self._key_list) if name)
        jobs = {stored["run"]: stored for found in lists for stored in found or ()}
        return [*map(JobRecord.load, jobs.values())]

    def _claim(self, job: JobRecord) -> None:
        job.attempts.append(self._now)
        job.key, job.status = job.key or self._key, "unfinished"
        self._save(job)
        self._job = job
        _RUNNING[job.run] = self

    def _save(self, job: JobRecord) -> None:
        """Store the job in the place of the one that this call had, and keep the jobs in order."""
        jobs = {other.run: other for other in self._jobs()}
        jobs[(self._job or job).run] = job
        if self._task_list:
            self._records.set(self._task_list, [*map(asdict, jobs.values())])
        if self._key_list:
            self._records.set(self._key_list, [asdict(job)])

    def _journal_of(self, run_id: str) -> Journal:
        if self._has_store:
            return self._records.of(run_id)
        return _JOURNALS.get(run_id) or Journal(InMemoryStore(), run_id)

    def _may_have_acted(self, run_id: str) -> bool:
        is_forgotten = not self._has_store and run_id not in _JOURNALS
        is_busy = run_id in _RUNNING
        return is_forgotten or is_busy or any(Ledger(self._journal_of(run_id)).standing())


def _node_names(namespace: list[str]) -> list[str]:
    return [part.partition(":")[0] for part in namespace if not part.isdigit()]


def _digest_of(given: Mapping[str, Any]) -> str:
    """Digest the input, without a message's id, which a node may make anew in each attempt."""
    job: Any = [given.get("task"), given.get("steps")]
    if not any(job):
        said = given.get("messages")
        last = said[-1] if said and isinstance(said, list) else said
        job = last.get("content") if isinstance(last, dict) else getattr(last, "content", last)
    return digest(storable(repr(job)))
