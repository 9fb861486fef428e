"""A server with no configuration file."""

import subprocess
import sys

import pytest
from dev_server import dev_server
from langgraph_sdk import get_sync_client
from loopback import Loopback
from scripted import Call, reply_to


def test_served_graphs_import_with_no_key_and_load_no_model():
    code = (
        "import sys, tachava.graphs.served as served\n"
        "print(served.solve.name, served.deliberate.name, served.vote.name)\n"
        "print({'xllamacpp', 'langchain_google_genai'} & {*sys.modules})"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert printed.stdout.splitlines() == ["solve deliberate vote", "set()"], printed.stderr


def script(messages, schema):
    def worker(call):
        if call.steps == ["add my age"]:
            return "value = value + 37" if "37" in call.last else 'ask("How old are you?")'
        return None if call.steps else "42"

    call = Call(tuple(message["content"] for message in messages), schema)
    return reply_to(call, {"worker": worker})


@pytest.fixture
def client(tmp_path):
    with (
        Loopback(script) as model,
        dev_server(tmp_path, {"TACHAVA_MODEL": model.model("openai")}) as url,
        get_sync_client(url=url, api_key=None) as client,
    ):
        yield client


def test_langgraph_dev_serves_all_three_graphs(client):
    assistants = {found["graph_id"]: found["assistant_id"] for found in client.assistants.search()}
    assert assistants.keys() == {"solve", "deliberate", "vote"}
    for assistant in assistants.values():
        schemas = client.assistants.get_schemas(assistant)
        assert "task" in schemas["input_schema"]["properties"]
        assert "status" in schemas["output_schema"]["properties"]
        assert "margin" in schemas["context_schema"]["properties"]

    question = {"messages": [{"role": "user", "content": "What is six times seven?"}]}
    assert client.runs.wait(None, "vote", input=question, context={"margin": 4})["votes"] == {
        "42": 4
    }
    assert client.runs.wait(None, "deliberate", input=question)["answer"] == "42"

    thread = client.threads.create()["thread_id"]
    paused = client.runs.wait(thread, "solve", input={"task": "Start with 5, add my age"})
    assert (paused["status"], paused["result"]) == ("paused", {"value": 5})
    result = client.runs.wait(thread, "solve", command={"resume": "37"})
    assert (result["status"], result["result"]) == ("succeeded", {"value": 42})
