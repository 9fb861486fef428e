import threading

import pytest
from langgraph.store.memory import InMemoryStore
from repositories import UNITTEST, repository
from scripted import Scripted, in_turn

from tachava import Code, Settings, create_solver
from tachava.engine.domain.base import RunContext
from tachava.state.errors import Illegal
from tachava.storage.journal import Journal


@pytest.fixture
def solve():
    """Runs a job whose workers give these replies in turn. The output also has the vetoes."""

    def solve(repo, *replies, model=None, settings=None, steps=None, task="Mend it", **options):
        model = model or Scripted(patch=in_turn(*replies))
        domain = Code(repo, **{"test": UNITTEST, **options})
        solver = create_solver(model, domain=domain, settings=Settings(seed=1, **settings or {}))
        given, output, vetoes = {"task": task, "steps": steps}, {}, []
        for mode, chunk in solver.stream(given, stream_mode=["custom", "values"]):
            if mode == "values":
                output = chunk
            elif chunk["event"] == "veto":
                vetoes.append(chunk["reason"])
        return {**output, "vetoes": vetoes, "model": model}

    return solve


class Worker:
    """Takes a worker's actions to a job's workspace, with no model and no test that fails."""

    def __init__(self, files, task="Mend it", folder="", **options):
        context = RunContext("r", Journal(InMemoryStore(), "r"), threading.Event())
        domain = Code(repository(files) / folder, test="true", sandbox=False, **options)
        self.workspace, self.window = domain._open(context)._workspace, context.window
        self.workspace.begin(task, ["A step"])

    def look(self, *actions, room=100_000):
        return self.workspace.look(None, actions, room)

    def patch(self, action, path=None):
        return self.workspace.read(None, [action], path)

    def bytes_after(self, action):
        (text,) = self.patch(action).texts.values()
        return text.encode(errors="surrogateescape")

    def refusal(self, action, path=None):
        with pytest.raises(Illegal) as refused:
            self.look(action) or self.patch(action, path)
        return str(refused.value)


@pytest.fixture
def workspace():
    return Worker
