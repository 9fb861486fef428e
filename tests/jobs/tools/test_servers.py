"""Real MCP servers. `make test` installs the two reference servers beside the environment."""

import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from scripted import Scripted

from tachava import InputError

SERVERS = Path(sys.prefix) / "servers"
OWN = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_server.py"))]}
QUIET = {"FASTMCP_CHECK_FOR_UPDATES": "off"}


def installed(path):
    if not (SERVERS / path).exists():
        pytest.skip(f"{path} is not installed; `make test` does that, given npm")
    return str(SERVERS / path)


def renamer(call):
    """A worker who knows nothing but its prompt: list, read each file, edit where it must."""
    folder = re.search(r"Task: In (\S+),", call.last)[1]
    if "listing = " not in call.last:
        return f"listing = list_directory(path='{folder}')"
    for name in dict.fromkeys(re.findall(r"\[FILE\] (\w+)\.py", call.last)):
        path = f"'{folder}/{name}.py'"
        if not (
            read := re.search(rf"Variables: .*\b{name} = (['\"].*?['\"])(,|$)", call.last, re.M)
        ):
            return f"{name} = read_text_file(path={path})"
        if "calc_total" in read[1] and f"edited_{name} = " not in call.last:
            edit = f"{{'oldText': {name}, 'newText': {name}.replace('calc_total', 'total')}}"
            return f"edited_{name} = edit_file(path={path}, edits=[{edit}])"
    return "done()"


def test_the_filesystem_server_renames_a_function_until_the_tests_pass(run, tmp_path):
    server = installed("node_modules/.bin/mcp-server-filesystem")
    repo = tmp_path / "repo"
    repo.mkdir()
    (repo / "cart.py").write_text("from prices import calc_total\nbill = calc_total([1, 2])\n")
    (repo / "prices.py").write_text("def calc_total(items):\n    return sum(items)\n")
    (repo / "tests.py").write_text("import cart, prices\nassert prices.total([3]) == cart.bill\n")
    outcomes = []

    def run_tests():
        done = subprocess.run([sys.executable, "-BS", "tests.py"], cwd=repo, capture_output=True)
        outcomes.append(done.returncode)
        return done.returncode

    job = run(
        f"In {repo}, rename calc_total to total.",
        Scripted(worker=renamer),
        tools=[run_tests],
        mcp={"files": {"command": shutil.which("node"), "args": [server, str(repo)]}},
        policy={"run_tests": {"effect": "read"}},
        goal="run_tests() == 0",
    )
    assert job.status == "succeeded", job.reason
    assert outcomes == [1, 1, 0]
    assert not any("calc_total" in file.read_text() for file in repo.iterdir())
    # The server's hints were believed: only the two edits were debated.
    assert job.model.count("critique") == 2 * 3


def test_the_sqlite_servers_errors_come_as_successes_and_are_caught(run, tmp_path):
    installed("python/mcp_server_sqlite")
    with closing(sqlite3.connect("shop.db")) as db:
        db.executescript("CREATE TABLE items (name, n); INSERT INTO items VALUES ('bolt', 7)")
    start = "import mcp_server_sqlite; mcp_server_sqlite.main()"
    server = {
        "command": sys.executable,
        "args": ["-S", "-c", start, "--db-path", str(tmp_path / "shop.db")],
        "env": {"PYTHONPATH": str(SERVERS / "python")},
    }

    def worker(call):
        table = "items" if "no such table" in call.last else "stock"
        if call.steps == ["Count"]:
            return f"n = read_query(query='SELECT n FROM {table}')[0]['n']"
        return f"write_query(query='UPDATE {table} SET n = n + 1')"

    policy = {"read_query": {"effect": "read"}}
    job = run(
        ["Add one", "Count"], Scripted(worker=worker), tools=[], mcp={"db": server}, policy=policy
    )
    assert job.status == "paused" and "no such table" in job.reason
    job.resume("reject")
    assert (job.status, job.output["result"]["n"]) == ("succeeded", 8)
    assert job.told("it returned the error 'Database error: no such table: stock'")


def test_one_connection_lasts_through_a_pause_and_a_lost_one_is_an_unknown_outcome(
    run, monkeypatch
):
    monkeypatch.setenv("MY_TOKEN", "s3cret-value")
    server = {**OWN, "env": {**QUIET, "API_TOKEN": "${MY_TOKEN}"}}
    steps = ["a = count_up()", "b = count_up()", "n = token_length()", "die()", "c = count_up()"]
    job = run(steps, tools=[], mcp={"own": server}, policy={"count-up": {"approve": True}})
    job.resume("approve").resume("approve")
    assert job.status == "paused" and "`die()` is unknown" in job.reason
    result = job.resume({"happened": None}).resume("approve").output["result"]
    assert [result[name]["count"] for name in "abc"] == [1, 2, 1]
    assert result["a"]["has_key"] and result["n"] == 12
    assert "s3cret" not in str(job.store._data)
    with pytest.raises(ProcessLookupError):
        os.kill(result["c"]["pid"], 0)


def test_a_server_on_http_is_called_and_its_errors_reach_the_user(run):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [OWN["command"], *OWN["args"], str(port)]
    with subprocess.Popen(
        command, env={**os.environ, **QUIET}, stderr=subprocess.DEVNULL
    ) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            mcp = {"own": {"url": f"http://127.0.0.1:{port}/mcp"}}
            job = run(["a = count_up()", "refuse()"], tools=[], mcp=mcp)
        finally:
            server.kill()
    assert job.output["result"]["a"]["count"] == 1
    assert job.status == "paused" and "not today" in job.reason
    assert job.request["replies"] == ["happened", "retry", "reject"]


@pytest.mark.parametrize(
    ("server", "message"),
    [
        ({"command": "no-such-program"}, "did not start.*no-such-program"),
        ({"command": sys.executable, "args": ["-c", "exit('no config')"]}, "It wrote: no config"),
        ({"command": "cat", "args": ["${NOT_SET}"]}, "needs the variable NOT_SET"),
        ({"command": "sleep", "args": ["60"], "startup_timeout": 0.2}, "no answer within 0.2 s"),
        ({"comand": "x"}, "Did you mean command"),
        ({}, "either a command or a url"),
    ],
)
def test_a_server_that_does_not_start_gets_a_clear_message_and_no_model_call(run, server, message):
    model = Scripted()
    with pytest.raises(InputError, match=message):
        run(["x()"], model, tools=[], mcp={"own": server})
    assert not model.calls
