import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from langgraph_sdk import get_sync_client
from loopback import Loopback
from scripted import Call, reply_to

ROOT = Path(__file__).parents[2]
OFFLINE = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
}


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
    """A client of `langgraph dev`, which runs in an empty folder on a scripted model."""
    shutil.copy(ROOT / "langgraph.json", tmp_path)
    (tmp_path / ".env").touch()
    log = tmp_path / "server.log"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser", "--no-reload"]
    with Loopback(script) as model, log.open("w") as output:
        server = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)],
            cwd=tmp_path,
            env={**os.environ, **OFFLINE, "TACHAVA_MODEL": model.model("openai")},
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            wait_for(server, port, log)
            with get_sync_client(url=f"http://127.0.0.1:{port}", api_key=None) as client:
                yield client
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def wait_for(server, port, log):
    deadline = time.monotonic() + 180
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    pytest.fail(f"The server did not start:\n{log.read_text()[-4000:]}")


def test_langgraph_dev_serves_all_three_graphs(client):
    assistants = {found["graph_id"]: found["assistant_id"] for found in client.assistants.search()}
    assert assistants.keys() == {"solve", "deliberate", "vote"}
    for assistant in assistants.values():
        schemas = client.assistants.get_schemas(assistant)
        assert "task" in schemas["input_schema"]["properties"]
        assert "status" in schemas["output_schema"]["properties"]
        assert "workers" in schemas["context_schema"]["properties"]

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
