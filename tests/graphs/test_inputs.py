"""Input that is refused, and edits that cannot be followed, leave a thread as it was."""

from dataclasses import make_dataclass
from typing import Any

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Command
from pydantic import create_model
from scripted import Scripted

from tachava import InputError, Settings, create_solver, create_vote


@pytest.mark.parametrize("bad", [{"steps": ["Add 50", ""]}, {"steps": ["Add 50"], "task": 5}])
@pytest.mark.parametrize("good", [{"task": "Add 3"}, {"messages": [("user", "Add 3")]}])
def test_refused_input_does_not_stand_in_for_the_next_task(memory, thread, bad, good):
    solver = create_solver(Scripted(), **memory)
    with pytest.raises(InputError):
        solver.invoke(bad, thread)
    assert solver.invoke(good, thread)["result"] == {"value": 3}


def test_refused_choices_do_not_bind_the_next_question(memory, thread):
    vote = create_vote(Scripted(worker="4"), checkpointer=memory["checkpointer"])
    with pytest.raises(InputError):
        vote.invoke({"task": "Which?", "choices": ["a", "A"]}, thread)
    assert vote.invoke({"task": "Two twos?"}, thread)["answer"] == "4"


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        ({"approve": True}, "send Command"),
        ({"steps": "Add 1"}, "must be a list"),
        ({"steps": ["Add 1"], "goal": "value == 5"}, "key of task files"),
    ],
)
def test_a_slip_leaves_a_paused_run_resumable(memory, thread, slip, cause):
    solver = create_solver(Scripted(), **memory)
    solver.invoke({"steps": ["Add 1"]}, thread, context=Settings(max_calls=1))
    with pytest.raises(InputError, match=cause):
        solver.invoke(slip, thread)
    done = solver.invoke(Command(resume=True), thread, context=Settings(max_calls=99))
    assert done["result"] == {"value": 1}


def test_a_message_that_has_had_its_answer_is_not_done_again(memory, thread):
    solver = create_solver(Scripted(), **memory)
    solver.invoke({"messages": [("user", "Add 3")]}, thread)
    with pytest.raises(InputError, match="empty"):
        solver.invoke({}, thread)


@pytest.mark.parametrize("edit", [{"step_count": 2}, {"belief": {"value": 100}}])
def test_an_edit_that_cannot_be_followed_is_refused(memory, thread, edit):
    solver = create_solver(Scripted(), **memory)
    solver.invoke({"steps": ["Add 1"] * 3}, thread)
    point = next(s for s in solver.get_state_history(thread) if s.values["step_count"] == 1)
    with pytest.raises(InputError, match=f"`{next(iter(edit))}`"):
        solver.invoke(None, solver.update_state(point.config, edit))


FIELDS = ("task", "steps", "choices", "messages", "result", "goal")
typed = pytest.mark.parametrize(
    "state",
    [
        make_dataclass("Plain", [(name, Any, None) for name in FIELDS], slots=True),
        create_model("Model", **dict.fromkeys(FIELDS, (Any, None))),
    ],
)


def parent_of(graph, state):
    return StateGraph(state).add_node("job", graph).add_edge(START, "job").compile()


@typed
@pytest.mark.parametrize(
    ("create", "bad", "cause"),
    [
        (create_solver, {"steps": "Add5"}, "`steps` must be a list"),
        (create_solver, {"task": 7}, "`task` must be text"),
        (create_vote, {"task": "Which?", "choices": "ab"}, "`choices` must be a list"),
    ],
)
def test_a_typed_state_is_checked_before_any_model_call(state, create, bad, cause):
    model = Scripted()
    with pytest.raises(InputError, match=cause):
        parent_of(create(model), state).invoke(bad)
    with pytest.raises(InputError, match=cause):
        create(model).invoke(state(**bad))
    assert not model.calls


@typed
@pytest.mark.parametrize(
    "good", [{"steps": ["Add 5"]}, {"task": "Add 5"}, {"messages": [("user", "Add 5")]}]
)
def test_a_typed_parent_hands_over_its_job_and_keeps_its_other_fields(state, good):
    output = parent_of(create_solver(Scripted()), state).invoke({**good, "goal": "its own"})
    assert (output["result"], output["goal"]) == ({"value": 5}, "its own")
