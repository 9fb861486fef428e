"""Aegra, started as docs/scaling.md says, but with no Redis. `make aegra` installs it."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from langgraph_sdk import get_sync_client
from langgraph_sdk.errors import AuthenticationError, ConflictError
from postgres_server import MISSING, PostgresServer, free_port, wait_for
from typer.testing import CliRunner

from tachava.cli.app import app

ROOT = Path(__file__).parents[2]
UVICORN = Path(sys.prefix) / "aegra/bin/uvicorn"
GATE = """
import pathlib, time

def wait() -> int:
    while not pathlib.Path(__file__).with_name("open").exists():
        time.sleep(0.05)
    return 7
"""
pytestmark = pytest.mark.xdist_group("aegra")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The project's langgraph.json with a handler named, and a job whose tool waits for a file."""
    folder = tmp_path_factory.mktemp("aegra")
    job = {"tools": {"python": ["gate:wait"], "policy": {"wait": {"effect": "read"}}}}
    config = json.loads((ROOT / "langgraph.json").read_text())
    files = {
        "langgraph.json": json.dumps(config | {"auth": {"path": "auth.py:auth"}}),
        "auth.py": (ROOT / "examples/auth.py").read_text(),
        "server.yaml": json.dumps({"models": {"sim": "sim:error=0"}, "jobs": {"gate": "job.json"}}),
        "job.json": json.dumps(job),
        "gate.py": GATE,
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def url(folder):
    if MISSING or not UVICORN.exists():
        pytest.skip(MISSING or "Aegra is not installed; `make aegra` does that")
    port, log, deploy = free_port(), folder / "aegra.log", ROOT / "deploy"
    command = [UVICORN, "on_aegra:app", "--app-dir", deploy, "--env-file", deploy / "aegra.env"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    with PostgresServer(fsync="off") as postgres, log.open("w") as output:
        (folder / "database").write_text(postgres.url)
        env = {
            "PATH": os.environ["PATH"],
            "TMPDIR": str(folder),
            "DATABASE_URL": postgres.url,
            "REDIS_BROKER_ENABLED": "false",
            "TACHAVA_SERVER": "server.yaml",
            "TACHAVA_TOKENS": "kim:let-me-in",
        }
        with subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output) as server:
            try:
                wait_for(server, port, log)
                yield f"http://127.0.0.1:{port}"
            finally:
                server.kill()


@pytest.fixture
def client(url):
    headers = {"Authorization": "Bearer let-me-in"}
    with get_sync_client(url=url, api_key=None, headers=headers) as client:
        yield client


def test_every_graph_is_loaded(client):
    found = {one["graph_id"]: one["assistant_id"] for one in client.assistants.search()}
    assert found.keys() == {"solve", "deliberate", "vote"}
    assert all(client.assistants.get_graph(assistant)["edges"] for assistant in found.values())


def test_every_graph_has_the_description_in_langgraph_json(client):
    graphs = json.loads((ROOT / "langgraph.json").read_text())["graphs"]
    described = {one["graph_id"]: one["description"] for one in client.assistants.search()}
    assert described == {name: graph["description"] for name, graph in graphs.items()}


def test_a_run_succeeds_and_a_second_on_its_thread_is_refused(client, folder):
    thread, job = client.threads.create()["thread_id"], {"steps": ["Call `n = wait()`"]}
    run = client.runs.create(thread, "solve", input=job)
    with pytest.raises(ConflictError, match="has a run under way"):
        client.runs.create(thread, "solve", input=job)
    (folder / "open").touch()
    output = client.runs.join(thread, run["run_id"])
    assert (output["status"], output["result"]) == ("succeeded", {"n": 7})
    show = ["show", output["run_id"], "--json", "--db", (folder / "database").read_text()]
    assert json.loads(CliRunner().invoke(app, show).stdout)["result"] == {"n": 7}


def test_a_debate_streams_its_workers_and_is_stopped_edited_and_resumed(client):
    thread, job = (
        client.threads.create()["thread_id"],
        {"steps": [{"do": "Call `n = 1`", "critical": True}]},
    )
    parts = client.runs.stream(
        thread, "solve", input=job, stream_mode="updates", interrupt_before=["consolidator"]
    )
    workers = [part.data["worker"] for part in parts if "worker" in (part.data or ())]
    assert [len(update["proposals"]) for update in workers] == [1] * 3
    client.threads.update_state(thread, {"ruling": {"action": "n = 5"}})
    assert client.runs.wait(
        thread, "solve", checkpoint=client.threads.get_state(thread)["checkpoint"]
    )["result"] == {"n": 5}


def test_the_handler_in_langgraph_json_is_used(url):
    with get_sync_client(url=url, api_key=None) as stranger, pytest.raises(AuthenticationError):
        stranger.threads.create()


def test_files_are_still_found_from_the_folder_of_langgraph_json(tmp_path):
    given = {
        "dependencies": ["lib"],
        "graphs": {"own": {"path": "./own.py:graph", "description": "Mine"}},
        "http": {"app": "./routes.py:app"},
        "auth": {"path": "company.login:auth"},
    }
    (source := tmp_path / "langgraph.json").write_text(json.dumps(given))
    (folder := tmp_path / "elsewhere").mkdir()
    translated = runpy.run_path(str(ROOT / "deploy/aegra_config.py"))["translated"]
    assert json.loads(translated(source, folder).read_text()) == {
        "dependencies": [str(tmp_path / "lib")],
        "graphs": {"own": {"path": f"{tmp_path / 'own.py'}:graph", "description": "Mine"}},
        "http": {"app": f"{tmp_path / 'routes.py'}:app"},
        "auth": {"path": "company.login:auth"},
    }
