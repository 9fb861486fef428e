"""One reply answers one pause."""

import asyncio
import time

import pytest
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt
from scripted import Scripted
from shop import Shop

from tachava import create_solver
from tachava.engine.runtime.parent_task import PATIENCE
from tachava.state.schemas import SolverInput

STEPS = {"steps": ["refund('a', 40)", "refund('a', 900)"]}
APPROVE = Command(resume={"approve": True})
FIRST, BOTH = ["refund a 40"], ["refund a 40", "refund a 900"]


@pytest.fixture
def shop():
    return Shop()


def solver_of(shop, **kept):
    policy = {"refund": {"approve": True}}
    return create_solver(Scripted(), tools=[shop.refund], policy=policy, **kept)


def parent_of(node, **kept):
    return StateGraph(SolverInput).add_node("node", node).add_edge(START, "node").compile(**kept)


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
@pytest.mark.parametrize("depth", [0, 1, 2])
def test_an_approval_is_not_found_again(shop, sqlite, thread, depth, durability):
    graph = solver_of(shop, **sqlite)
    for _ in range(depth):
        graph = parent_of(graph, **sqlite)
    began, (first,) = time.monotonic(), graph.invoke(STEPS, thread)["__interrupt__"]
    for given in (APPROVE, None, Command(resume={first.id: "approve"}), None):
        (asked,) = graph.invoke(given, thread, durability=durability)["__interrupt__"]
        assert (shop.log, asked.value["action"]) == (FIRST, "refund('a', 900)")
    graph.invoke(APPROVE, thread, durability=durability)
    assert shop.log == BOTH and time.monotonic() - began < PATIENCE


def test_an_approval_is_not_found_again_on_an_async_saver(shop, thread):
    async def run():
        async with AsyncSqliteSaver.from_conn_string(":memory:") as saver:
            parent = parent_of(solver_of(shop), checkpointer=saver, store=InMemoryStore())
            for given in (STEPS, APPROVE, None):
                await parent.ainvoke(given, thread)

    asyncio.run(run())
    assert shop.log == FIRST


def test_the_reply_to_a_parents_own_question_approves_nothing(shop, sqlite, thread):
    solver = solver_of(shop)
    parent = parent_of(lambda state: interrupt("Go?") and solver.invoke(state), **sqlite)
    for given in (STEPS, APPROVE, None):
        parent.invoke(given, thread)
    assert shop.log == []


@pytest.mark.parametrize("again", [False, True], ids=["no input", "sent again"])
def test_an_approval_does_not_outlive_a_crash(shop, sqlite, thread, again):
    class Crash(BaseException):
        pass

    def crash():
        raise Crash

    shop.faults["refund"] = [crash]
    parent = parent_of(solver_of(shop), **sqlite)
    parent.invoke(STEPS, thread)
    reply = Command(resume={"approve": True, "retry": True})  # it fits the next pause too
    with pytest.raises(Crash):
        parent.invoke(reply, thread)
    (asked,) = parent.invoke(reply if again else None, thread)["__interrupt__"]
    assert (asked.value["kind"], len(shop.keys)) == ("outcome", 1)
