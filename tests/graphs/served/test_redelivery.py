"""A server that loses an instance sends its runs again, with the same id and the same input."""

import asyncio
import uuid

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from tachava import create_solver

STEPS = {"steps": ["Call `pay(cents=1)`", "Call `pay(cents=2)`"]}
APPROVE = Command(resume={"approve": True})


@pytest.fixture
def paid():
    return []


@pytest.fixture
def send(paid):
    def pay(cents: int) -> str:
        paid.append(cents)
        return "paid"

    solver = create_solver(
        "sim:error=0",
        tools=[pay],
        policy={"pay": {"approve": True}},
        checkpointer=InMemorySaver(),
        store=InMemoryStore(),
    )

    def send(given, run_id, *, by_server=True):
        config = {"configurable": {"thread_id": "one", "run_id": str(run_id)}}
        return asyncio.run(
            solver.ainvoke(given, config | ({"run_id": run_id} if by_server else {}))
        )

    return send


def test_approval_that_is_sent_again_does_not_approve_the_next_call(send, paid):
    send(STEPS, uuid.uuid4())
    send(APPROVE, run_id := uuid.uuid4())
    again = send(APPROVE, run_id)
    assert (paid, again["__interrupt__"][0].value["call"]) == ([1], "pay(cents=2)")
    assert (send(APPROVE, uuid.uuid4())["status"], paid) == ("succeeded", [1, 2])


def test_task_that_is_sent_again_does_not_start_over(send):
    first = send(STEPS, run_id := uuid.uuid4())
    assert send(STEPS, run_id)["run_id"] == first["run_id"]


def test_caller_may_keep_one_run_id_of_its_own_through_every_approval(send, paid):
    for given in (STEPS, APPROVE, APPROVE):
        send(given, "mine", by_server=False)
    assert paid == [1, 2]
