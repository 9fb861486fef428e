"""The solver on LangGraph's own Postgres saver and store."""

import asyncio
from contextlib import contextmanager

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import START, StateGraph
from langgraph.store.postgres import AsyncPostgresStore, PostgresStore
from langgraph.types import Command
from scripted import Scripted

from tachava import InputError, Instructions, Settings, create_solver
from tachava.state.schemas import SolverInput

THREAD = {"configurable": {"thread_id": "1"}}


@contextmanager
def solver_on(url, model, **options):
    with PostgresSaver.from_conn_string(url) as saver, PostgresStore.from_conn_string(url) as store:
        saver.setup()
        store.setup()
        yield create_solver(
            model, settings=Settings(seed=1), checkpointer=saver, store=store, **options
        )


def test_a_run_goes_on_over_new_connections_and_acts_once(parcels, url):
    steps = [f"last = send(number={number})" for number in (1, 2)]
    tools = {"tools": parcels.TOOLS, "policy": {"send": {"approve": True}}}
    for given, status, sent in [
        ({"steps": steps}, "paused", []),
        (Command(resume={"approve": True}), "paused", [1]),
        (Command(resume={"approve": True}), "succeeded", [1, 2]),
    ]:
        with solver_on(url, Scripted(), **tools) as solver:
            assert (solver.invoke(given, THREAD)["status"], parcels.sent) == (status, sent)


def test_nul_and_huge_integers_in_steps_and_values_come_back_exactly(url):
    domain = Instructions({"value": 10**400, "note": "a\0b"})
    with solver_on(url, "sim:error=0", domain=domain) as solver:
        output = solver.invoke({"steps": ["Add 1", "Run `note = note + 'c'` \0"]}, THREAD)
        assert output["result"] == {"value": 10**400 + 1, "note": "a\0bc"}
        assert solver.get_state(THREAD).values["status"] == "succeeded"


def test_the_async_saver_and_store_serve_runs_at_once(url):
    async def results():
        async with (
            AsyncPostgresSaver.from_conn_string(url) as saver,
            AsyncPostgresStore.from_conn_string(url) as store,
        ):
            await saver.setup()
            await store.setup()
            solver = create_solver(Scripted(), checkpointer=saver, store=store)
            outputs = await solver.abatch(
                [{"steps": [f"Add {number}", "Multiply by 2"]} for number in range(3)],
                [{"configurable": {"thread_id": str(number)}} for number in range(3)],
            )
        return [output["result"]["value"] for output in outputs]

    assert asyncio.run(results()) == [0, 2, 4]


def test_nul_in_a_task_or_in_the_reason_of_a_pause_is_dropped(url):
    with solver_on(url, Scripted(worker='ask("Which\\x00?")')) as solver:
        output = solver.invoke({"task": "Add\0 it"}, THREAD)
        assert (output["status"], output["reason"]) == ("paused", "Step 1 lacks a fact: Which?")


def test_a_parent_uses_an_approval_once_and_is_not_replayed_across_its_call(parcels, url):
    tools = {"tools": parcels.TOOLS, "policy": {"send": {"approve": True}}}
    with solver_on(url, Scripted(), **tools) as solver:
        graph = StateGraph(SolverInput).add_node("send", solver).add_edge(START, "send")
        parent = graph.compile(checkpointer=solver.checkpointer, store=solver.store)
        for given in ({"steps": ["send(1)", "send(2)"]}, Command(resume="approve"), None):
            parent.invoke(given, THREAD)
        with pytest.raises(InputError, match="replayed"):
            parent.invoke(None, list(parent.get_state_history(THREAD))[-1].config)
    assert parcels.sent == [1]
