"""The token limits of a paused run can be changed, also if an earlier release began it."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from scripted import Scripted

from tachava import Settings, create_solver
from tachava.engine.runtime.session import Session


@pytest.fixture
def first_room_after_resume(monkeypatch):
    limits, generate = [], Scripted._generate

    def noting(self, messages, stop=None, run_manager=None, **options):
        limits.append(options["max_tokens"])
        return generate(self, messages, **options)

    def resumed(before, after, context):
        parts = {"checkpointer": InMemorySaver(), "store": InMemoryStore()}
        config = {"configurable": {"thread_id": "t"}}
        solver = create_solver(Scripted(), settings=Settings(max_calls=1, **before), **parts)
        solver.invoke({"steps": ["Add 1", "Add 2"]}, config)
        limits.clear()
        solver = create_solver(Scripted(), settings=Settings(**after), **parts)
        result = solver.invoke(Command(resume=True), config, context=Settings(**context))
        assert result["status"] == "succeeded"
        return limits[0]

    monkeypatch.setattr(Scripted, "_generate", noting)
    return resumed


@pytest.mark.parametrize(
    ("after", "context", "room"),
    [
        ({"max_reply_tokens": 99}, {}, 99),
        ({"max_reply_tokens": 99}, {"max_reply_tokens": 500}, 500),
        ({}, {}, 4096),
        ({}, {"profile": {"max_output_tokens": 300}}, 300),
    ],
)
def test_a_limit_can_be_changed_on_resume(after, context, room, first_room_after_resume):
    assert first_room_after_resume({"max_reply_tokens": 99}, after, context) == room


@pytest.mark.parametrize(
    ("frozen", "after", "room"),
    [(750, {}, 4096), (900, {}, 900), (750, {"max_reply_tokens": 99}, 99)],
)
def test_an_old_run_loses_the_old_default_but_not_a_chosen_limit(
    frozen, after, room, first_room_after_resume, monkeypatch
):
    header = Session.header

    def old_header(*arguments, **options):
        old = header(*arguments, **options)
        del old["settings"]["profile"], old["defaults"]["profile"]
        del old["defaults"]["max_reply_tokens"]
        old["settings"]["max_reply_tokens"] = frozen
        return old

    monkeypatch.setattr(Session, "header", old_header)
    assert first_room_after_resume({}, after, {}) == room
