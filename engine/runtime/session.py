"""Opens the run that one call of a graph works on, and closes it when the call ends."""

import asyncio
import re
import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any, Protocol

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

OWNER = "thread"  # in a run's journal: the thread that the run belongs to
_BEGUN = "begun"  # in a thread's journal: the checkpoint at which its last job with effects began
_PAUSED = "paused"  # likewise: the state of a chat's job that waits inside a parent's node


def checked_run_id(run_id: str) -> str:
    """Return the id, or raise `InputError` if it is not fit to name a run."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", run_id):
        raise InputError(
            f"{run_id!r} cannot be a run id. Use up to 64 letters, digits, '-' and '_'."
        )
    return run_id


class CallWatcher(Protocol):
    """Follows one call of the solver, and may have it go on with an earlier run."""

    def opening(self, begin: Callable[[], dict[str, Any]], runtime: Runtime[Any]) -> dict[str, Any]:
        """The state to start from. `begin` makes that of a new run."""
        ...

    def note_state(self, state: Mapping[str, Any], run: Run) -> None:
        """Called with the state before each node."""

    def note_event(self, event: Mapping[str, Any]) -> None:
        """Called with each record of the `custom` stream, on any thread."""


class Session:
    """One call of a graph's `invoke` or `stream`, shared by all the nodes that the call runs.

    The first node that needs the `Run` opens it from the header in the state, so a resumed call
    needs no node to have run before.
    """

    def __init__(
        self, setup: GraphSetup, *, saved: bool, thread: object = None, run_id: str | None = None
    ) -> None:
        self.stop = threading.Event()
        self.loop: asyncio.AbstractEventLoop | None = None
        self.replays: str | None = None  # the checkpoint that the caller went back to
        self.parent: ParentTask | None = None  # the task through which the run is paused, if any
        self.chat_node: str | None = None  # names that task's node, alike in each turn of a chat
        self.guard: ReentryGuard | None = None
        self.watcher: CallWatcher | None = None
        self.is_finished = False  # the graph returned, and did not raise
        self.setup = setup
        self.saved = saved  # the call has a checkpointer
        self._thread = str(thread)
        self.run_id = run_id  # of a new run, if the caller chooses it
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
        """Return the rules that this graph would give a run, which describe its tools."""
        with closing(Session(self.setup, saved=False, thread=self._thread)) as session:
            return session.run(header, Runtime()).domain.rules

    def header(self, task: str, runtime: Runtime[Any], choices: Sequence[str] = ()) -> RunConfig:
        """Give a new run its id, and freeze its settings, since `context` is not kept on resume."""
        picks, job = self.setup.picks(runtime.context), self.setup.job_in(runtime.context)
        defaults = job.settings.model_dump()
        settings = defaults | self.setup.overrides(runtime.context)
        for role, personas in job.personas.items():  # so that each persona is heard
            settings[f"{role}s"] = max(settings[f"{role}s"], len(personas))
        header: RunConfig = {
            "id": checked_run_id(self.run_id or uuid.uuid4().hex[:12]),
            "nonce": uuid.uuid4().hex[:16],
            "format": FORMAT,
            "task": task,
            "picks": picks,
            "settings": settings,
            "defaults": {name: defaults[name] for name in sorted(LIMITS)},
            "choices": list(choices),
            "embedded": EMBEDDED,
        }
        if job.system_prompt:
            header["system"] = job.system_prompt
        if job.personas:
            header["personas"] = dict(job.personas)
        return header

    def run(self, header: RunConfig, runtime: Runtime[Any]) -> Run:
        """Return the run with this header, and open it if this call has not done so yet."""
        with self._lock:
            if self._run is None or self._run.header["id"] != header["id"]:
                self._run = self._open(header, runtime)
            return self._run

    def drop_run(self) -> None:
        """Let go of a run that has only begun, so that `close` writes nothing to its journal."""
        with self._lock:
            self._run = None

    def _open(self, header: RunConfig, runtime: Runtime[Any]) -> Run:
        migrations.require_format(header["format"])
        setup, store = self.setup, self._store(runtime)
        fallback = setup.memory if self.saved and setup.journals else InMemoryStore()
        journal = (self.guard and self.guard.journal) or Journal(store or fallback, header["id"])
        self._claim(journal)
        domain = setup.job_for(header["picks"]).domain_for(header)
        sampler, seed = self._sampler(header, journal, runtime), seed_of(header)
        context = RunContext(
            header["id"], journal, self.stop, self.loop, seed, self._closers, sampler.window
        )
        return Run(
            header=header,
            domain=domain._open(context),
            settings=sampler.settings,
            journal=journal,
            sampler=sampler,
            stop=self.stop,
            write=partial(self._write, runtime),
            deciders=setup.deciders,
            evaluators=setup.evaluators,
            forgetful=store is None and self.saved,
            is_served=setup.is_served,
            is_async=isinstance(store, AsyncBatchedBaseStore),
            caller=self._caller(runtime),
        )

    def _write(self, runtime: Runtime[Any], event: dict[str, Any]) -> None:
        if self.watcher:
            self.watcher.note_event(event)
        runtime.stream_writer(event)

    def _sampler(self, header: RunConfig, journal: Journal, runtime: Runtime[Any]) -> Sampler:
        """Make the run's sampler, with its frozen settings and the limits that a call changes."""
        setup, picks = self.setup, header["picks"]
        # Building the graph again with other limits changes them, just as a `context` does.
        limits = setup.job_for(picks).settings.model_dump(include={*LIMITS})
        initial = migrations.initial_limits(header, limits)
        changed = {name: value for name, value in limits.items() if value != initial[name]}
        changed |= setup.overrides(runtime.context)
        frozen = Settings(**migrations.settings(header["settings"]))
        models = setup.role_models_for(picks).begun_with(migrations.embedded_model(header))
        allowed, system = partial(setup.allowed, picks), header.get("system", "")
        media = [inline(block) if setup.is_served else block for block in header.get("media", [])]
        sampler = Sampler(models, frozen, changed, journal, self.stop, allowed, system, media)
        if documents := header.get("documents"):
            sampler.show_documents(documents, header["task"])
        if self.replays:
            sampler.forget()
        return sampler

    def _caller(self, runtime: Runtime[Any]) -> str:
        """Name whose cached decisions the run may use: a server's user, or else its thread's."""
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
        return self.run_id is None and self._store(runtime) is not None

    def refuse_restart(self, run: Run, runtime: Runtime[Any]) -> None:
        """Refuse to begin a job with effects if that could repeat the calls of an earlier run."""
        if self.guard:
            self.guard.begin(run)
        store, at = self._store(runtime), runtime.execution_info
        if store and at and self.saved:
            thread = self._thread_journal(runtime)
            # Checkpoint ids sort by time.
            if self.replays and self.replays <= (thread.get(_BEGUN) or ""):
                raise InputError(
                    "A job with tools has begun since this checkpoint, and a replay would make its "
                    "calls again. To do the job once more, send it as a new task."
                )
            thread.set(_BEGUN, at.checkpoint_id)

    def keep_paused(self, state: Mapping[str, Any] | None, runtime: Runtime[Any]) -> None:
        """Keep a subgraph's paused state for the chat's next message, or with None drop it.

        New input to the parent leaves the subgraph's checkpoints behind.
        """
        if self.chat_node is None:
            return
        state = state if state and "chat" in state["header"] else None
        if state or self.paused_state(runtime):
            self._thread_journal(runtime).set(f"{_PAUSED}-{self.chat_node}", state or {})

    def paused_state(self, runtime: Runtime[Any]) -> dict[str, Any] | None:
        """Return the state that `keep_paused` holds for this node of the parent."""
        if self.chat_node is None:
            return None
        return self._thread_journal(runtime).get(f"{_PAUSED}-{self.chat_node}") or None

    def _thread_journal(self, runtime: Runtime[Any]) -> Journal:
        return Journal(self._store(runtime) or self.setup.memory, f"_{digest(self._thread)}")

    def _claim(self, journal: Journal) -> None:
        """Refuse another thread's run. A header can be copied, so the journal names its owner."""
        owner = journal.get(OWNER)
        if owner is None:
            journal.set(OWNER, self._thread)
        elif owner != self._thread:
            raise InputError(
                "This run belongs to another thread, and only that one can go on with it. "
                "Give this thread a task of its own."
            )

    def close(self) -> None:
        """Stop the run's threads, release what its domain holds, and save what it has spent."""
        self.stop.set()
        is_paused = self._run is not None and self._run.paused.is_set()
        if self.guard:
            status = "finished" if self.is_finished else "unfinished"
            self.guard.close("paused" if is_paused else status)
        if self._run is not None:
            for close in self._closers:
                close(paused=is_paused)
            self._run.sampler.save()
