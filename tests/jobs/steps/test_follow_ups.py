import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from scripted import Scripted, in_turn, reading

from tachava import InputError, Instructions, create_deliberation, create_solver

THREAD = {"configurable": {"thread_id": "t"}}
DOUBLING = reading({"Now double that": "value = value * 2"})


def kinds(*names):
    return in_turn(*({"needs": "nothing", "kind": name} for name in names for _ in range(2)))


def chat(graph, *messages):
    return [graph.invoke({"messages": [("user", text)]}, THREAD) for text in messages][-1]


def solver(model=None, **options):
    return create_solver(
        model or Scripted(worker=DOUBLING), checkpointer=InMemorySaver(), **options
    )


def test_each_message_builds_on_the_last():
    model = Scripted(worker=DOUBLING)
    assert chat(solver(model), "Start with 21", "Now double that", "Add 8")["result"] == {
        "value": 50
    }
    assert "Earlier request: Start with 21\nIts result: 21" in model.asked("sample")[-1].last


def test_a_parent_graphs_chat_builds_too():
    parent = StateGraph(MessagesState)
    parent.add_node("solve", create_solver(Scripted(worker=DOUBLING)))
    parent.add_edge(START, "solve")
    output = chat(parent.compile(checkpointer=InMemorySaver()), "Start with 21", "Now double that")
    assert output["messages"][-1].text == "42"


def test_a_client_may_keep_the_chat_itself_as_plain_text():
    said = [("user", "Start with 21"), ("assistant", "21"), ("user", "Now double that")]
    assert create_solver(Scripted(worker=DOUBLING)).invoke({"messages": said})["result"] == {
        "value": 42
    }


def test_threads_are_apart():
    graph = solver()
    chat(graph, "Start with 21")
    other = graph.invoke({"messages": [("user", "Add 1")]}, {"configurable": {"thread_id": "u"}})
    assert other["result"] == {"value": 1}


def test_a_task_begins_afresh_unless_it_has_nothing_to_work_on():
    graph = solver()
    results = [
        graph.invoke({"task": t}, THREAD)["result"] for t in ("Add 4", "Add 21", "Now double that")
    ]
    assert results == [{"value": 4}, {"value": 21}, {"value": 42}]


def test_a_follow_up_to_nothing_asks_and_does_not_succeed():
    def plan(call):
        return ["Start with 5", "Now double that"] if "answered: 5" in call.last else None

    graph = solver(Scripted(worker=DOUBLING, planner=plan))
    paused = chat(graph, "Now double that")
    assert (paused["status"], "start from?" in paused["reason"]) == ("paused", True)
    assert graph.invoke(Command(resume="5"), THREAD)["result"] == {"value": 10}


def test_a_state_of_several_variables_goes_on_exactly_past_a_failure():
    graph = solver(Scripted(), domain=Instructions({"a": 1, "b": 0}, ["b < 5"]))
    assert chat(graph, "a = a / 3", "b = 9")["status"] == "failed"
    assert chat(graph, "b = a * 3")["result"]["b"] == 1


def test_steps_follow_a_question_and_a_text_follows_them():
    model = Scripted(
        triage=kinds("question", "orders", "writing", "writing"),
        program={"program": ["answer = 3 * 7"]},
        worker=lambda call: DOUBLING(call) or "21",
        draft=lambda call: {"text": "Short." if "shorter" in call.last else "It is forty-two."},
    )
    graph = solver(model)
    assert chat(graph, "Three sevens?", "Now double that")["result"] == {"value": 42}
    assert chat(graph, "Say it in words", "Make it shorter")["result"] == {"text": "Short."}
    seen = model.asked("draft")[-1].last
    assert "Its result: 42\n" in seen
    assert "Its result: It is forty-two." in seen
    assert "By program" not in seen


def test_a_question_graph_sees_the_earlier_turns():
    model = Scripted(worker="Lima")
    chat(create_deliberation(model, checkpointer=InMemorySaver()), "Peru's capital?", "Its size?")
    assert "Earlier request: Peru's capital?\nIts result: Lima" in model.asked("proposal")[-1].last


def test_a_damaged_state_in_a_reply_is_refused():
    first = create_solver(Scripted()).invoke({"task": "Add 1"})["messages"][-1]
    noted = {**first.response_metadata["tachava"], "belief": "[1"}
    said = [AIMessage("1", response_metadata={"tachava": noted}), ("user", "Add 1")]
    with pytest.raises(InputError, match="damaged"):
        create_solver(Scripted()).invoke({"messages": said})


def test_a_question_may_fail_after_a_turn_that_left_several_variables():
    def worker(call):
        return AIMessage("no JSON") if "Question:" in call.last else "a = 1; b = 2"

    graph = solver(Scripted(triage=kinds("orders", "question"), worker=worker))
    assert chat(graph, "Set a to 1 and b to 2")["result"] == {"value": 0, "a": 1, "b": 2}
    assert chat(graph, "Why?")["messages"][-1].text.startswith("Failed. The question has no answer")
