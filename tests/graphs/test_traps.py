"""Defaults and quirks of LangGraph that would lose work or cut a long run short."""

import asyncio
import copy
import operator
import threading
from fractions import Fraction
from typing import Annotated

import pytest
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite.aio import AsyncSqliteStore
from langgraph.types import Command
from scripted import Parallel, Scripted

from tachava import Instructions, Settings, create_deliberation, create_solver
from tachava.storage.journal import Journal

LONG = {"steps": ["Add 1"] * 30}
DEBATED = {"steps": [{"do": "Add 1", "critical": True}]}


def parent_of(child, schema=MessagesState, **kept):
    parent = StateGraph(schema)
    parent.add_node("child", child)
    parent.add_edge(START, "child")
    return parent.compile(**kept)


def test_each_step_is_stored_before_the_next_begins_whatever_durability_is_asked(sqlite, thread):
    stored = []

    def worker(call):
        stored.append(sqlite["checkpointer"].get(thread)["channel_values"]["step_count"])

    solver = create_solver(Scripted(worker=worker), settings=Settings(margin=1), **sqlite)
    solver.invoke(LONG, thread, durability="exit")
    assert stored == list(range(30))


@pytest.mark.parametrize("saved", [False, True])
def test_sync_durability_needs_no_saver_even_in_a_debate(thread, saved):
    solver = create_solver(Scripted(), checkpointer=InMemorySaver() if saved else None)
    assert solver.invoke(DEBATED, thread, durability="sync")["result"] == {"value": 1}


async def last_event(solver):
    return [event async for event in solver.astream_events(LONG)][-1]["data"]["output"]


async def batched(solver):
    return (await solver.abatch([LONG]))[0]


async def piped(solver):
    return await (RunnableLambda(lambda given: given) | solver).ainvoke(LONG)


@pytest.mark.parametrize("call", [last_event, batched, piped])
def test_callers_that_lower_the_recursion_limit_do_not_cut_a_run_short(call):
    solver = create_solver(Scripted(), settings=Settings(margin=1))
    assert asyncio.run(call(solver))["result"] == {"value": 30}


def test_no_state_is_changed_in_place_once_it_is_checkpointed():
    solver = create_solver("sim:error=0.3,seed=1", domain=Instructions(goal="value == 30"))
    seen = [(s, copy.deepcopy(s)) for s in solver.stream(LONG, stream_mode="updates")]
    assert len(seen) > 30 and all(state == then for state, then in seen)


def test_a_parents_list_under_one_of_our_own_keys_is_not_doubled():
    class Shared(MessagesState):
        proposals: Annotated[list, operator.add]

    parent = parent_of(create_deliberation(Scripted(worker="4")), Shared)
    done = parent.invoke({"messages": [("user", "Two twos?")], "proposals": ["mine"]})
    assert (done["proposals"], len(done["messages"])) == (["mine"], 2)


@pytest.mark.parametrize("value", [2**64, -(10**40), Fraction(1, 3)])
def test_numbers_that_the_serializer_refuses_survive_a_pause(sqlite, thread, value):
    domain, limit = Instructions({"value": value}), Settings(max_calls=1)
    solver = create_solver(Scripted(), domain=domain, **sqlite)
    assert solver.invoke({"steps": ["Multiply by 3"]}, thread, context=limit)["status"] == "paused"
    done = solver.invoke(Command(resume=True), thread, context=Settings(max_calls=99))
    assert done["result"] == {"value": 3 * value}


def test_a_branch_that_is_out_of_budget_does_not_cost_its_siblings_their_replies(memory, thread):
    model, settings = Parallel(), Settings(workers=8, margin=3)
    solver = create_solver(model, settings=settings, **memory)
    assert solver.invoke(DEBATED, thread, context=Settings(max_calls=5))["status"] == "paused"
    solver.invoke(Command(resume=True), thread, context=Settings(max_calls=99))
    assert model.count("proposal") == 8


def test_an_edit_of_state_does_not_end_the_run(sqlite, thread):
    solver = create_solver(Scripted(), **sqlite)
    solver.invoke({"steps": ["Add 1", "Add 2"]}, thread)
    point = next(s for s in solver.get_state_history(thread) if s.values["step_count"] == 1)
    edited = solver.update_state(point.config, {"belief": Instructions().dump({"value": 40})})
    assert solver.invoke(None, edited)["result"] == {"value": 42}


@pytest.mark.parametrize("asynchronous", [False, True])
def test_16_workers_run_at_once(asynchronous):
    everyone = threading.Barrier(16, timeout=60)
    model = Parallel(proposal=lambda call: (everyone.wait(), "4")[1])
    graph, asked = create_deliberation(model, settings=Settings(workers=16)), {"task": "Two twos?"}
    done = asyncio.run(graph.ainvoke(asked)) if asynchronous else graph.invoke(asked)
    assert done["votes"] == {"4": 16}


def test_an_async_store_shares_a_file_with_the_saver_under_concurrent_runs(tmp_path):
    async def run(path):
        async with (
            AsyncSqliteSaver.from_conn_string(path) as saver,
            AsyncSqliteStore.from_conn_string(path) as store,
        ):
            await saver.setup()
            await store.setup()
            solver = create_solver(Parallel(), checkpointer=saver, store=store)
            configs = [{"configurable": {"thread_id": str(n)}} for n in range(12)]
            return await solver.abatch([{"steps": ["Add 1"] * 4}] * 12, configs)

    assert [done["result"] for done in asyncio.run(run(str(tmp_path / "db")))] == [
        {"value": 4}
    ] * 12


def test_a_dot_in_a_threads_name_and_a_journal_beyond_one_page_do_no_harm(sqlite):
    thread = {"configurable": {"thread_id": "v1.2"}}
    solver = create_solver(Scripted(), settings=Settings(margin=1), **sqlite)
    journal = Journal(sqlite["store"], solver.invoke(LONG, thread)["run_id"])
    assert len(list(journal.steps(solver.get_state(thread).values["head"]))) == 30


def test_the_solvers_own_store_is_used_under_a_parent_that_has_none():
    store = InMemoryStore()
    parent_of(create_solver(Scripted(), store=store)).invoke({"messages": [("user", "Add 1")]})
    assert store.list_namespaces(prefix=("tachava", "journal"))
