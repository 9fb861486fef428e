"""Approvals in LangChain's format, through a server and the SDK."""

from uuid import uuid4

import pytest
from dev_server import dev_server
from langgraph_sdk import get_sync_client
from loopback import Loopback
from scripted import QUIET

pytestmark = pytest.mark.xdist_group("served_approvals")

GRAPHS = """
import os
from uuid import uuid4

from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from tachava import DeliberationMiddleware, create_solver

def note(name, line):
    with open(name, "a") as file:
        print(line, file=file)

def refund(order_id: str, amount: int) -> str:
    "Pay money back."
    note(f"{order_id}.paid", amount)
    return "Refunded."

class Agent(BaseChatModel):
    "Each of its replies has a text of its own, so that a sample can be told from a turn."

    delegates: bool = False

    @property
    def _llm_type(self):
        return "agent"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        asked, last = next(m.text for m in messages if m.type == "human"), messages[-1]
        order, text = asked.split()[-1], uuid4().hex
        name, args = "refund", {"order_id": order, "amount": 40 if last.type == "human" else 4}
        if self.delegates:
            name, args = "task", {"description": asked, "subagent_type": "clerk"}
        told_of_edit = last.type == "tool" and last.status == "error" and "amount=4)" in last.text
        calls = [{"name": name, "args": args, "id": text}]
        reply = AIMessage(text, tool_calls=calls if last.type == "human" or told_of_edit else [])
        note(f"{order}.drawn", text)
        return ChatResult(generations=[ChatGeneration(message=reply)])

guarded = {"tools": [refund], "policy": {"refund": {"require": "amount <= 100", "approve": True}}}

def guard():
    return [DeliberationMiddleware(os.environ["JUDGES"], **guarded)]

clerk = {"name": "clerk", "description": "Refunds.", "system_prompt": "Refund.", "model": Agent()}
agent = create_agent(Agent(), [refund], middleware=guard())
deep = create_deep_agent(Agent(delegates=True), [refund], subagents=[clerk], middleware=guard())
solver = create_solver("sim:error=0", **guarded)
"""
NAMES = ("agent", "deep", "solver")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("approvals")


@pytest.fixture(scope="module")
def client(folder):
    (folder / "approving.py").write_text(GRAPHS)
    graphs = {name: f"./approving.py:{name}" for name in NAMES}
    with (
        Loopback(lambda messages, schema: QUIET[schema["title"]]) as judges,
        dev_server(folder, {"JUDGES": judges.model("openai")}, graphs=graphs) as url,
        get_sync_client(url=url, api_key=None) as client,
    ):
        yield client


def lines(path):
    return path.read_text().split() if path.exists() else []


@pytest.mark.parametrize("graph", NAMES)
@pytest.mark.parametrize(("kind", "paid"), [("approve", ["40"]), ("edit", ["4"]), ("reject", [])])
def test_a_decision_holds_and_no_sample_is_streamed(client, folder, graph, kind, paid):
    thread, order = client.threads.create()["thread_id"], f"A-{uuid4().hex[:8]}"
    streamed = []

    def send(**given):
        modes = {"stream_mode": "messages-tuple", "stream_subgraphs": True}
        for part in client.runs.stream(thread, graph, **modes, **given):
            assert not part.event.startswith("error"), part.data
            if part.event.startswith("messages") and part.data[0]["type"].lower().startswith("ai"):
                streamed.append(part.data[0]["content"])
        return [asked["value"] for asked in client.threads.get_state(thread)["interrupts"]]

    if graph == "solver":
        (asked,) = send(input={"steps": [f"Call `refund(order_id={order!r}, amount=40)`"]})
    else:
        (asked,) = send(input={"messages": [{"role": "user", "content": f"Refund 40 on {order}"}]})
    (request,), (config,) = asked["action_requests"], asked["review_configs"]
    assert (request["name"], request["args"]) == ("refund", {"order_id": order, "amount": 40})
    assert kind in config["allowed_decisions"]
    assert lines(folder / f"{order}.paid") == []

    details = {
        "edit": {"edited_action": {"name": "refund", "args": {"order_id": order, "amount": 4}}},
        "reject": {"message": "Not this one."},
    }
    waiting = send(command={"resume": {"decisions": [{"type": kind, **details.get(kind, {})}]}})
    if (graph, kind) == ("solver", "reject"):  # the step has no other way, so it asks what to do
        stuck = waiting.pop()
        assert "Not this one." in stuck["reason"] and "action_requests" not in stuck
    assert waiting == []
    assert lines(folder / f"{order}.paid") == paid

    drawn = lines(folder / f"{order}.drawn")
    if graph == "agent":
        messages = client.threads.get_state(thread)["values"]["messages"]
        assert streamed == [m["content"] for m in messages if m["type"] == "ai"]
        assert len({*drawn} - {*streamed}) == 3
    elif graph == "deep":  # a subagent's call has judges, and no samples
        assert streamed == drawn
    else:
        assert not any('"actions"' in text for text in streamed)
    assert "BlockingError" not in (folder / "server.log").read_text()
