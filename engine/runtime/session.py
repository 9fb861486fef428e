"""Opens the run that one call of a graph works on, and closes it when the call ends."""

import asyncio
import re
import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.store.base.batch import AsyncBatchedBaseStore
from langgraph.store.memory import InMemoryStore

from ...models.role_models import EMBEDDED
from ...state.blocks import inline
from ...state.errors import InputError
from ...state.schemas import RunConfig, seed_of
from ...state.settings import LIMITS, Settings
from ...state.text import digest, storable
from ...storage import migrations
from ...storage.journal import Journal
from ...storage.records import FORMAT
from ..domain.base import RunContext
from .parent_task import ParentTask
from .reentry import ReentryGuard
from .run import Run
from .sampler import Sampler
from .setup import GraphSetup

OWNER = "thread"
_BEGUN = "begun"


def checked_run_id(run_id: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", run_id):
        raise InputError(
            f"{run_id!r} cannot be a run id. Use up to 64 letters, digits, '-' and '_'."
        )
    return run_id


class Session:
    """One call of `invoke` or `stream`. Its run is opened by the first node that needs it."""

    def __init__(
        self, setup: GraphSetup, *, saved: bool, thread: object = None, run_id: str | None = None
    ) -> None:
        self.stop = threading.Event()
        self.loop: asyncio.AbstractEventLoop | None = None
        self.replays: str | None = None  # the checkpoint that the caller went back to
        self.parent: ParentTask | None = None  # the task through which the run is paused, if any
        self.guard: ReentryGuard | None = None
        self.is_finished = False  # the graph returned, and did not raise
        self.setup = setup
        self.saved = saved  # the call has a checkpointer
        self._thread = str(thread)
        self._run_id = run_id
        self._run: Run | None = None
        self._closers: list[Callable[..., None]] = []
        self._lock = threading.Lock()

    def reenter(
        self, task: ParentTask | None, key: object, given: Mapping[str, Any], runtime: Runtime[Any]
    ) -> dict[str, Any]:
        """Keep this call from repeating a job, and return the `configurable` that resumes it."""
        if key is not None and not (isinstance(key, str) and key):
            raise InputError(f"`job_key` must be a text that names the job, not {key!r}.")
        key, store = key and digest(storable(key)), self._store(runtime)
        self.guard = ReentryGuard(task, key, given, store, self._thread, id(self.setup))
        return self.guard.resume(self._rules, as_subgraph=self.parent is not None)

    def _rules(self, header: RunConfig) -> str:
        with closing(Session(self.setup, saved=False, thread=self._thread)) as session:
            return session.run(header, Runtime()).domain.rules

    def header(self, task: str, runtime: Runtime[Any], choices: Sequence[str] = ()) -> RunConfig:
        """Mint a run, and freeze its settings, since `context` is not kept on resume."""
        picks = self.setup.picks(runtime.context)
        defaults = self.setup.job_for(picks).settings.model_dump()
        return {
            "id": checked_run_id(self._run_id or uuid.uuid4().hex[:12]),
            "nonce": uuid.uuid4().hex[:16],
            "format": FORMAT,
            "task": task,
            "picks": picks,
            "settings": {**defaults, **self.setup.overrides(runtime.context)},
            "defaults": {name: defaults[name] for name in sorted(LIMITS)},
            "choices": list(choices),
            "embedded": EMBEDDED,
        }

    def run(self, header: RunConfig, runtime: Runtime[Any]) -> Run:
        with self._lock:
            if self._run is None or self._run.header["id"] != header["id"]:
                self._run = self._open(header, runtime)
            return self._run

    def _open(self, header: RunConfig, runtime: Runtime[Any]) -> Run:
        setup, picks = self.setup, header["picks"]
        migrations.require_format(header["format"])
        store = self._store(runtime)
        forgetful = store is None and self.saved
        if store is None:
            store = setup.memory if self.saved and setup.journals else InMemoryStore()
        journal = (self.guard and self.guard.journal) or Journal(store, header["id"])
        self._claim(journal)
        job = setup.job_for(picks)
        # A graph that was built again with other limits is as much a wish as a `context`.
        limits = job.settings.model_dump(include={*LIMITS})
        initial = migrations.initial_limits(header, limits)
        raised = {name: value for name, value in limits.items() if value != initial[name]}
        frozen = Settings(**migrations.settings(header["settings"]))
        domain, raised = job.domain_for(header), raised | setup.overrides(runtime.context)
        allowed = partial(setup.allowed, picks)
        role_models = setup.role_models_for(picks).begun_with(migrations.embedded_model(header))
        system, media = header.get("system", ""), header.get("media", [])
        if setup.is_served:
            media = [*map(inline, media)]
        sampler = Sampler(role_models, frozen, raised, journal, self.stop, allowed, system, media)
        place = RunContext(
            header["id"],
            journal,
            self.stop,
            self.loop,
            seed_of(header),
            self._closers,
            sampler.window,
        )
        domain = domain._open(place)
        write = runtime.stream_writer
        parts = (
            domain,
            sampler.settings,
            journal,
            sampler,
            self.stop,
            write,
            setup.deciders,
        )
        caller = self._caller(runtime)
        return Run(
            header,
            *parts,
            evaluators=setup.evaluators,
            forgetful=forgetful,
            returns_rows=setup.returns_rows,
            is_async=isinstance(store, AsyncBatchedBaseStore),
            caller=caller,
        )

    def _caller(self, runtime: Runtime[Any]) -> str:
        """A server vouches for its user. Where it names none, each thread is a stranger."""
        server = runtime.server_info
        if server and server.user and server.user.identity:
            return f"user {server.user.identity}"
        if not (server or self.setup.is_served):
            return ""
        return f"thread {self._thread if self._thread != str(None) else uuid.uuid4()}"

    def _store(self, runtime: Runtime[Any]) -> BaseStore | None:
        return (self.setup.store or runtime.store) if self.setup.journals else None

    def lists(self, runtime: Runtime[Any]) -> bool:
        """Whether a new run is to be put in its store's catalog. The command line lists its own."""
        return self._run_id is None and self._store(runtime) is not None

    def refuse_restart(self, run: Run, runtime: Runtime[Any]) -> None:
        """A replay from before a run's first node would be a new run, with an empty ledger."""
        if self.guard:
            self.guard.begin(run)
        store, at = self._store(runtime), runtime.execution_info
        if store and at and self.saved:
            thread = Journal(store, f"_{digest(self._thread)}")
            # Checkpoint ids sort by time.
            if self.replays and self.replays <= (thread.get(_BEGUN) or ""):
                raise InputError(
                    "A job with tools has begun since this checkpoint, and a replay would make its "
                    "calls again. To do the job once more, send it as a new task."
                )
            thread.set(_BEGUN, at.checkpoint_id)

    def _claim(self, journal: Journal) -> None:
        """A header can be edited or copied, so the journal itself says whose it is."""
        owner = journal.get(OWNER)
        if owner is None:
            journal.set(OWNER, self._thread)
        elif owner != self._thread:
            raise InputError(
                "This run belongs to another thread, and only that one can go on with it. "
                "Give this thread a task of its own."
            )

    def close(self) -> None:
        self.stop.set()
        is_paused = self._run is not None and self._run.paused.is_set()
        if self.guard:
            status = "finished" if self.is_finished else "unfinished"
            self.guard.close("paused" if is_paused else status)
        if self._run is not None:
            for close in self._closers:
                close(paused=is_paused)
            self._run.sampler.save()
