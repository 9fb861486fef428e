"""One call of a solver over rows: the run that it works on, and what `Rows` holds afterwards."""

import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore

from ...engine.runtime import listing
from ...engine.runtime.run import Run
from ...engine.runtime.session import OWNER, Session
from ...engine.runtime.setup import GraphSetup
from ...jobs.rows.address import RunAddress
from ...jobs.rows.checked import CheckedFile
from ...jobs.rows.correcting.review import Review
from ...jobs.rows.deciding.cache import DecisionCache
from ...jobs.rows.domain import Rows
from ...jobs.rows.results import OpenReview
from ...jobs.rows.table.dataset import KEPT_RUNS
from ...nodes.ending import after_reply
from ...nodes.relabel import relabel, row_workflow
from ...state.errors import InputError
from ...storage import catalog
from ...storage.journal import Journal
from ...storage.records import SPEND
from . import kept
from .identity import job_identity
from .progress import KernelProgress

NO_REPLY = object()


@dataclass
class SolverMemory:
    """What the calls of one solver share."""

    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    latest_run: str | None = None  # that it keeps


class RowCall:
    """A call whose run is the caller's to keep. It only watches."""

    def __init__(self, rows: Rows, progress: KernelProgress | None) -> None:
        self.rows, self.progress = rows, progress
        self.state: dict[str, Any] = {}
        self.run: Run | None = None

    def join(self, session: Session) -> None:
        session.watcher = self

    def opening(self, begin: Callable[[], dict[str, Any]], runtime: Runtime[Any]) -> dict[str, Any]:
        return begin()

    def note_state(self, state: Mapping[str, Any], run: Run) -> None:
        if "head" in state:
            self.state, self.run = dict(state), run
            if self.progress:
                self.progress.note_state(state, run)

    def note_event(self, event: Mapping[str, Any]) -> None:
        if self.progress:
            self.progress.note_event(event)

    def interrupt(self) -> None:
        """Called if the user has interrupted the call."""

    def close(self) -> None:
        if self.run is None:
            return
        reviews = self.rows._reviews
        reviews.pop(run_id := self.run.header["id"], None)
        reviews[run_id] = self._reviewer(self.run)
        for old in list(reviews)[:-KEPT_RUNS]:
            reviews.pop(old, None)
        if self.progress:
            self.progress.end(_stopped(self.state), self.run)

    def _reviewer(self, run: Run) -> OpenReview:
        return partial(_reviewing_held, _stopped(self.state), run)


class KeptCall(RowCall):
    """A call whose run is kept in `store`, so that the same job goes on with it.

    With a `reply`, it answers the pause of the solver's latest run.
    """

    def __init__(
        self,
        rows: Rows,
        progress: KernelProgress | None,
        store: BaseStore,
        memory: SolverMemory,
        reply: Any,
    ) -> None:
        super().__init__(rows, progress)
        self._store, self._memory, self._reply = store, memory, reply
        self._address, self._job, self._terms = rows._address, "", ""
        self._holds_job = False

    def join(self, session: Session) -> None:
        super().join(session)
        self._session, self._setup = session, session.setup
        session.setup = replace(session.setup, store=self._store)

    def opening(self, begin: Callable[[], dict[str, Any]], runtime: Runtime[Any]) -> dict[str, Any]:
        state = self._begun(begin, runtime) if self._reply is NO_REPLY else self._answered(runtime)
        run = self._session.run(state["header"], runtime)
        self._memory.latest_run = run_id = run.header["id"]
        self._terms = kept.terms_of(run)
        if self._holds_job and self._address is None:
            kept.IN_KERNEL.by_job[self._job] = run_id
        self.note_state(state, run)
        return {**state, "run_id": run_id}

    def _begun(self, begin: Callable[[], dict[str, Any]], runtime: Runtime[Any]) -> dict[str, Any]:
        """Read the rows into a new run, which gives way if the same job has one already."""
        session, store = self._session, self._store
        name = self._address and self._address.run_id
        is_taken = bool(name and store.get(catalog.NAMESPACE, name))
        new_id = session.run_id = name if name and not is_taken else uuid.uuid4().hex[:12]
        kept.discard(store, new_id)  # what a killed start may have left
        try:
            state = begin()
            run, records = session.run(state["header"], runtime), kept.records(store, new_id)
            self._job = job_identity(self.rows, state, run, records, self._memory.id)
            earlier = self._earlier(run, name if is_taken else None)
        except BaseException:
            session.drop_run()
            kept.discard(store, new_id)
            raise
        if earlier is None:
            self.note_state(state, run)
            if run.settings.reuse:
                DecisionCache(run.journal, new_id).put(kept.IN_KERNEL.tried.get(self._job, {}))
            listing.enlist(run, state, self.rows, session.setup.role_models.names())
            return state
        session.drop_run()
        kept.discard(store, new_id)
        if name and not is_taken:
            kept.copy_from_kernel(earlier, store, name)
        return self._continued(name or earlier, state["header"], runtime)

    def _earlier(self, run: Run, name: str | None) -> str | None:
        """The run of the same job, if there is one. `name` is that of a run which must be it."""
        if name is None:
            self._holds_job = kept.IN_KERNEL.claim(self._job)
            may_continue = self._holds_job and run.settings.reuse
            return kept.IN_KERNEL.by_job.get(self._job) if may_continue else None
        if not run.settings.reuse:
            why = "and reuse=False asks for a new one"
        elif (found := kept.load(self._store, name)) and found["job"] == self._job:
            return name
        elif found:
            why = "with other rows, or another task, model or settings"
        else:
            why = "which was not begun with Rows(run_id=…)"
        raise InputError(
            f"There is already a run {name}, {why}. Choose another run_id, or delete that run "
            f"with `tachava forget {name}`."
        )

    def _continued(self, run_id: str, new: Any, runtime: Runtime[Any]) -> dict[str, Any]:
        """An earlier run's state, under the limits of this call, whose own header is `new`."""
        earlier, journal = kept.load(self._store, run_id), Journal(self._store, run_id)
        assert earlier is not None
        state: Any = _stopped(earlier["state"])
        state["header"] |= {"settings": new["settings"], "defaults": new["defaults"]}
        journal.set(SPEND, {**(journal.get(SPEND) or {}), "limits": {}})
        run = self._session.run(state["header"], runtime)
        run.emit("begin", run_id=run_id, total=state["goals"][0]["end"])
        if self.progress:
            self.progress.note_continued(run)
        if is_changed := kept.terms_of(run) != earlier["terms"]:
            relabel(state, run)  # `tachava review` may have added labels
        # To resume is to try failed rows again, which a cell that only runs again must not pay for.
        if state["agenda"]["to"] == "pause" and (is_changed or "then" in state["agenda"]):
            state |= after_reply(state, run, True)
        return {**state, "status": "running", "messages": []}

    def _answered(self, runtime: Runtime[Any]) -> dict[str, Any]:
        earlier = kept.load(self._store, run_id) if (run_id := self._memory.latest_run) else None
        if earlier is None or earlier["state"]["agenda"]["to"] != "pause":
            raise InputError("This solver has no paused run to resume. Give it its task first.")
        self._job, state = earlier["job"], cast(Any, earlier["state"])
        return state | after_reply(state, self._session.run(state["header"], runtime), self._reply)

    def note_state(self, state: Mapping[str, Any], run: Run) -> None:
        if "head" in state and state != self.state:
            kept.save(run.journal, {"job": self._job, "state": {**state}, "terms": self._terms})
        super().note_state(state, run)

    def interrupt(self) -> None:
        """Wait for the calls in flight, since they are being paid for."""
        if self.run is not None:
            try:
                for workflow in list(self.run.workflows.values()):
                    workflow.stop()
            finally:
                self.run.sampler.save()

    def close(self) -> None:
        if self._holds_job:
            kept.IN_KERNEL.release(self._job)
        if run := self.run:
            if not self._session.is_finished:
                checked = CheckedFile(run.journal, self.state["head"])
                self.rows.dataset.keep(run.header["id"], checked)
            _outlast(self.rows, self._address, run.header["id"])
        super().close()

    def _reviewer(self, run: Run) -> OpenReview:
        setup, run_id = self._setup, run.header["id"]
        return partial(_reviewing_kept, self.rows, setup, self._address, run_id, self._job)


def _stopped(state: Mapping[str, Any]) -> dict[str, Any]:
    """The state before a call's last node, with the status in which that node leaves it."""
    to, why = state["agenda"]["to"], state["agenda"].get("why")
    status = {"finish": "failed" if why else "succeeded", "pause": "paused"}.get(to, "running")
    return {**state, "status": status, "reason": None if status == "running" else why}


def _outlast(rows: Rows, address: RunAddress | None, run_id: str) -> None:
    """Read a named run's rows, since its database is open only during a call."""
    if address and (checked := rows.dataset.results.get(run_id)):
        checked.held()


@contextmanager
def _reviewing_held(state: dict[str, Any], ended: Run) -> Iterator[Review]:
    run = replace(ended, write=lambda _: None)  # a copy reads the labels anew
    yield Review(state, run, row_workflow(run).dataset, partial(relabel, state, run))


@contextmanager
def _reviewing_kept(
    rows: Rows, setup: GraphSetup, address: RunAddress | None, run_id: str, job: str
) -> Iterator[Review]:
    """The run is read anew, since another cell or process may have worked on it."""
    with kept.opened(address) as store:
        if (found := kept.load(store, run_id)) is None or found["job"] != job:
            raise InputError(f"Run {run_id} has been deleted. Run the job again.")
        state, owner = _stopped(found["state"]), Journal(store, run_id).get(OWNER)
        with closing(Session(replace(setup, store=store), saved=False, thread=owner)) as session:
            run = session.run(state["header"], Runtime())
            yield Review(state, run, row_workflow(run).dataset, partial(relabel, state, run))
            kept.save(run.journal, {**found, "state": state})
            _outlast(rows, address, run_id)
