"""Two users who begin a job and see it through: one at the command line, one with a program.

Both use only what every release has had, so that the same code wrote the archives and resumes them.
"""

import json
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

from killed_tools import log
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.sqlite import SqliteStore
from langgraph.types import Command
from scripted import Scripted
from typer.testing import CliRunner

from tachava import Settings
from tachava.cli.app import app
from tachava.models.schemes import SCHEMES

COMMITS = ("7a26673", "2b32a39")
DATABASE = "runs.db"
RUN = "stored"
THREAD = {"configurable": {"thread_id": RUN}}
ENOUGH_CALLS = 9999
ANSWER = "41"
# In an archive, this stands for the folder in which the run was written.
FOLDER = "<folder>"


def command(*words, code=None):
    """What a command prints."""
    words = [*map(str, words), "--db", DATABASE]
    done = CliRunner().invoke(app, words, catch_exceptions=False)
    assert done.exit_code in ((0, 1, 3) if code is None else (code,)), done.output
    return done.stdout


def data(*words):
    return json.loads(command(*words, "--json"))


def reply_to(request):
    """The reply to a pause. Whether a call in doubt was made is looked up in the tools' log."""
    if request.get("kind") == "approval":
        return {"approve": True}
    if request.get("kind") == "outcome":
        last = (log() or [""])[-1]
        tool, item = request["call"].partition("(")[0], request["call"].split("'")[1]
        return {"happened": last} if last == f"{tool}ed {item}" else {"retry": True}
    return {"answer": ANSWER} if request.get("question") else {}


@dataclass(kw_only=True)
class Job:
    """A job, how it must end, and the moments at which it was stopped (see `write.py`)."""

    stops: str
    ends: dict[str, Any]  # keys of the output, with their values
    effects: list[str] = field(default_factory=list)
    rows: list[dict] | None = None  # the outputs of each
    script: dict[str, Any] = field(default_factory=dict)  # the handlers of a `Scripted` model
    settings: dict[str, Any] = field(default_factory=dict)
    prepare: Callable[[Any], Any] = lambda job: None  # writes its files, and earlier runs
    since: str = COMMITS[0]  # the first commit that stored it

    def see_through(self, output):
        for _ in range(6):
            if output["status"] == "paused":
                output = self.resume()
        return output


@dataclass(kw_only=True)
class CommandJob(Job):
    file: dict[str, Any]
    model: str = "script:job"
    flags: tuple[str, ...] = ()

    def run(self, run_id, *flags, **changes):
        file = {**self.file, "settings": {"seed": 1, "margin": 2, **self.settings}, **changes}
        Path("job.json").write_text(json.dumps(file))
        with self.scripted():
            return data("run", "-f", "job.json", "--run-id", run_id, "--model", self.model, *flags)

    def begin(self, max_calls):
        return self.run(RUN, "--max-calls", max_calls, *self.flags)

    def resume(self):
        shown, flags = data("show", RUN), ["--max-calls", ENOUGH_CALLS]
        if shown["status"] == "paused":
            for name, value in reply_to(shown.get("request") or shown).items():
                flags += [f"--{name}"] if value is True else [f"--{name}", value]
        with self.scripted():
            return data("resume", RUN, *flags)

    def scripted(self):
        return patch.dict(SCHEMES, script=lambda *_: Scripted(**self.script))


@dataclass(kw_only=True)
class ProgramJob(Job):
    graph: Callable[..., Any]  # takes a model, settings, a checkpointer and a store
    given: dict[str, Any]

    @contextmanager
    def built(self, max_calls):
        settings = Settings(**{"seed": 1, "margin": 2, "max_calls": max_calls, **self.settings})
        with (
            SqliteSaver.from_conn_string(DATABASE) as saver,
            SqliteStore.from_conn_string(DATABASE) as store,
        ):
            saver.setup()
            store.setup()
            model = Scripted(**self.script)
            yield self.graph(model, settings=settings, checkpointer=saver, store=store)

    def begin(self, max_calls):
        with self.built(max_calls) as graph:
            return self.call(graph, self.given)

    def resume(self):
        with self.built(ENOUGH_CALLS) as graph:
            waiting = graph.get_state(THREAD).interrupts
            reply = waiting and Command(resume=reply_to(waiting[0].value) or True)
            return self.call(graph, reply or None)

    def call(self, graph, given):
        output = graph.invoke(given, THREAD, durability="sync")
        return output | {"status": "paused"} if "__interrupt__" in output else output
