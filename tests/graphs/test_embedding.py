"""The graphs as a LangGraph application uses them."""

import asyncio

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from scripted import Scripted, asking, in_turn

from tachava import Settings, create_deliberation, create_solver, create_vote

FACTORIES = pytest.mark.parametrize("create", [create_solver, create_deliberation, create_vote])


def first_lines(messages):
    return [message.text.partition("\n")[0] for message in messages]


def echo():
    """A model whose answer, or whose value, is the number that the task ends on."""

    def worker(call):
        return None if call.steps else call.last.rpartition("Add ")[2][:2]

    return Scripted(worker=worker)


def found(result):
    return str(result["result"]["value"]) if "result" in result else result["answer"]


def parent_of(child, checkpointer=None):
    parent = StateGraph(MessagesState)
    parent.add_node("child", child)
    parent.add_edge(START, "child")
    return parent.compile(checkpointer=checkpointer)


@FACTORIES
def test_last_human_message_is_the_task_and_gains_exactly_one_reply(create):
    messages = [HumanMessage("Add 22"), AIMessage("Done"), HumanMessage("Add 11")]
    result = create(echo()).invoke({"messages": messages})
    assert first_lines(result["messages"]) == ["Add 22", "Done", "Add 11", "11"]


@FACTORIES
def test_messages_stream_carries_the_reply_and_no_votes(create):
    chunks = create(echo()).stream({"task": "Add 11"}, stream_mode="messages", subgraphs=True)
    assert first_lines(message for _, (message, _) in chunks) == ["11"]


@FACTORIES
def test_invoke_ainvoke_and_stream_agree(create):
    graph, given = create(echo()), {"task": "Add 11"}
    results = [
        graph.invoke(given),
        asyncio.run(graph.ainvoke(given)),
        list(graph.stream(given, stream_mode="values"))[-1],
    ]
    assert [found(result) for result in results] == ["11"] * 3
    assert len({result["usage"]["calls"] for result in results}) == 1


@FACTORIES
def test_runs_of_one_graph_at_the_same_time_do_not_mix(create):
    results = asyncio.run(create(echo()).abatch([{"task": "Add 11"}, {"task": "Add 22"}] * 2))
    assert [found(result) for result in results] == ["11", "22"] * 2


@FACTORIES
def test_second_task_on_a_thread_inherits_nothing_from_the_first(create, sqlite, thread):
    graph = create(echo(), checkpointer=sqlite["checkpointer"])
    first = graph.invoke({"task": "Add 11"}, thread)
    result = graph.invoke({"task": "Add 22"}, thread)
    assert (found(result), result["usage"]) == ("22", first["usage"])
    assert "11" not in result.get("votes", ())


def test_new_task_takes_the_place_of_a_paused_list(memory, thread):
    solver = create_solver(Scripted(), **memory)
    paused = solver.invoke({"steps": ["Add 1", "Add 2"]}, thread, context=Settings(max_calls=5))
    result = solver.invoke({"task": "Add 22"}, thread)
    assert (paused["status"], result["status"], result["reason"]) == ("paused", "succeeded", None)
    assert (result["result"], result["step_count"]) == ({"value": 22}, 1)
    assert result["run_id"] != paused["run_id"]


@FACTORIES
@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("asynchronous", [False, True])
def test_graph_serves_as_a_node_of_a_parent(create, thread, saved, asynchronous):
    parent = parent_of(create(echo()), InMemorySaver() if saved else None)
    given = {"messages": [("user", "Add 11")]}
    result = (
        asyncio.run(parent.ainvoke(given, thread)) if asynchronous else parent.invoke(given, thread)
    )
    assert first_lines(result["messages"]) == ["Add 11", "11"]


def test_pause_inside_a_parent_is_resumed_through_the_parent(thread):
    model = Scripted(worker=lambda call: "value = 37" if "37" in call.last else 'ask("Age?")')
    parent = parent_of(create_solver(model), InMemorySaver())
    paused = parent.invoke({"messages": [("user", "Take my age")]}, thread)
    assert paused["__interrupt__"][0].value["question"] == "Age?"
    assert parent.invoke(Command(resume="37"), thread)["messages"][-1].text == "37"


def test_solver_runs_on_an_async_sqlite_saver(thread):
    async def run():
        async with AsyncSqliteSaver.from_conn_string(":memory:") as saver:
            solver = create_solver(Scripted(), checkpointer=saver)
            return await solver.ainvoke({"task": "Add 11, add 2"}, thread)

    assert asyncio.run(run())["result"] == {"value": 13}


def test_callers_recursion_limit_cuts_neither_the_run_nor_a_debate_short():
    model = Scripted(interrogation=in_turn(*[asking("W1")] * 10, None))
    solver = create_solver(model, settings=Settings(rounds=None))
    steps = [{"do": "Add 1", "critical": True}] * 10
    assert solver.invoke({"steps": steps}, {"recursion_limit": 25})["result"] == {"value": 10}


@pytest.mark.parametrize("asynchronous", [False, True])
def test_progress_of_steps_and_debates_goes_to_the_custom_stream(asynchronous):
    model = Scripted(planner=["Add 10", "Multiply by 2"])
    solver, given = create_solver(model), {"task": "Add 10 and double it"}

    async def stream():
        return [event async for event in solver.astream(given, stream_mode="custom")]

    events = (
        asyncio.run(stream()) if asynchronous else list(solver.stream(given, stream_mode="custom"))
    )
    steps = [(event["step"], event["state"]) for event in events if event["event"] == "step"]
    assert steps == [(1, "value = 10"), (2, "value = 20")]
    assert {"begin", "proposal", "critique", "ruling", "plan", "review"} <= {
        e["event"] for e in events
    }


def test_each_role_is_played_by_its_own_model():
    models = {role: Scripted() for role in ("planner", "worker", "advocate", "consolidator")}
    solver = create_solver(models)
    solver.invoke({"task": "Add 1"})
    solver.invoke({"steps": [{"do": "Add 1", "critical": True}]})
    assert {role: {(call.title, call.plans) for call in m.calls} for role, m in models.items()} == {
        "planner": {("triage", False), ("proposal", True)},
        "worker": {("sample", False), ("proposal", False)},
        "advocate": {("critique", False), ("review", False)},
        "consolidator": {("interrogation", False), ("ruling", False)},
    }
