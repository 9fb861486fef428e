"""A chat with the solver on a server, as a graph of its own and as a parent's node."""

from dev_server import ROOT, dev_server
from langgraph_sdk import get_sync_client

GRAPHS = """
from langgraph.graph import START, MessagesState, StateGraph
from scripted import Scripted

from tachava import create_solver

def pay(cents: int) -> str:
    with open("paid", "a") as file:
        print(cents, file=file)
    return "paid"

def worker(call):
    if "'paid'" in call.last:
        return "done('I have paid it.')"
    return "pay(cents=40)" if "answered: 40" in call.last else "ask('How much?')"

solver = create_solver(Scripted(worker=worker), tools=[pay], policy={"pay": {"approve": True}})
parent = StateGraph(MessagesState).add_node("desk", solver).add_edge(START, "desk").compile()
"""


def test_a_served_chat_answers_a_question_and_approves_nothing(tmp_path):
    (tmp_path / "graphs.py").write_text(
        f"import sys; sys.path.append({str(ROOT / 'tests')!r}){GRAPHS}"
    )
    graphs = {name: f"./graphs.py:{name}" for name in ("solver", "parent")}
    with dev_server(tmp_path, {}, graphs=graphs) as url:
        client = get_sync_client(url=url, api_key=None)
        for earlier, name in enumerate(graphs):
            thread = client.threads.create()["thread_id"]
            outputs = [
                client.runs.wait(
                    thread, name, input={"messages": [{"type": "human", "content": t}]}
                )
                for t in ("Pay the bill", "40", "approve")
            ]
            asked = [output["__interrupt__"][0]["value"] for output in outputs]
            assert asked[0]["question"] == "How much?"
            assert [value["call"] for value in asked[1:]] == ["pay(cents=40)"] * 2
            assert name == "parent" or outputs[0]["messages"][-1]["content"] == "How much?"
            output = client.runs.wait(thread, name, command={"resume": "approve"})
            assert output["messages"][-1]["content"] == "I have paid it."
            assert (tmp_path / "paid").read_text().split() == ["40"] * (earlier + 1)
