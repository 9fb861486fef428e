"""The solver inside a served parent, on the server's own saver and store."""

import time

from dev_server import dev_server
from langgraph_sdk import get_sync_client

from tachava.engine.runtime.parent_task import PATIENCE

PARENT = """
from langgraph.graph import START, StateGraph
from langgraph.types import RetryPolicy

from tachava import create_solver
from tachava.state.schemas import SolverInput

def pay(cents: int) -> int:
    with open("paid", "a") as file:
        print(cents, file=file)
    return cents

solver = create_solver("sim:error=0", tools=[pay], policy={"pay": {"approve": True}})
errors = [ConnectionError()]

async def node(state):
    await solver.ainvoke(state)
    if errors:
        raise errors.pop()

builder = StateGraph(SolverInput).add_node(node, retry_policy=RetryPolicy(initial_interval=0))
graph = builder.add_edge(START, "node").compile()
"""


def test_a_served_parent_uses_an_approval_once_and_retries_without_paying_again(tmp_path):
    (tmp_path / "parent.py").write_text(PARENT)
    with dev_server(tmp_path, {}, graphs={"parent": "./parent.py:graph"}) as url:
        client = get_sync_client(url=url, api_key=None)
        thread = client.threads.create()["thread_id"]

        def send(**given):
            began, output = time.monotonic(), client.runs.wait(thread, "parent", **given)
            assert time.monotonic() - began < PATIENCE
            return [asked["value"]["call"] for asked in output.get("__interrupt__", ())]

        steps = ["Call `pay(cents=40)`", "Call `pay(cents=900)`"]
        assert send(input={"steps": steps}) == ["pay(cents=40)"]
        assert send(command={"resume": "approve"}) == send(input=None) == ["pay(cents=900)"]
        assert send(command={"resume": "approve"}) == []
    assert (tmp_path / "paid").read_text().split() == ["40", "900"]
    assert "BlockingError" not in (tmp_path / "server.log").read_text()
