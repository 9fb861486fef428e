import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from loopback import Loopback
from scripted import QUIET
from typer.testing import CliRunner

from tachava.cli.app import app
from tachava.models import gateway, schemes

FORMULAS = {
    r"start with (\d+)": "value = {}",
    r"add (\S+)$": "value = value + {}",
    r"multiply by (\d+)": "value = value * {}",
    r"subtract (\d+)": "value = value - {}",
    r"run (.+)": "{}",
}


class Arithmetic:
    """A model that is always right. `fault(number, title)` may give a request another reply."""

    def __init__(self):
        self.fault = lambda number, title: None
        self.numbers = iter(range(1, 10**9))

    def __call__(self, messages, schema):
        title, asked = schema["title"], messages[-1]["content"]
        return self.fault(next(self.numbers), title) or self.reply(title, asked, schema)

    def reply(self, title, asked, schema):
        if title in ("triage", "program", "preference", "length", "draft", "attack"):
            return QUIET[title]
        if title in ("critique", "review"):
            return {"objections": []}
        if title == "interrogation":
            return {"questions": []}
        if title == "ruling":
            return {"choice": schema["properties"]["choice"]["enum"][0], "upheld": []}
        if fields := schema["properties"].get("answer", {}).get("properties"):
            blank = {"boolean": False, "integer": 0, "string": "It has no upper limit."}
            return {"answer": {name: blank[own["type"]] for name, own in fields.items()}}
        if "steps" in schema["properties"]:
            return {"steps": re.split(r", (?:then )?", re.findall(r"Task: (.*)", asked)[-1])}
        steps = re.findall(r"^Step: (.*)", asked, re.MULTILINE)
        return {"reasoning": "Plain.", "actions": [self.action(s, asked) for s in steps] or ["4"]}

    def action(self, step, asked):
        if step == "Add my age":
            return "value = value + 41" if "41" in asked else 'ask("What is your age?")'
        for pattern, formula in FORMULAS.items():
            if match := re.match(pattern, step, re.IGNORECASE):
                return formula.format(match[1])
        raise AssertionError(step)


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """An empty folder, no settings from the developer's shell, and never the embedded model."""
    prefixes = ("GOOGLE_", "GEMINI_", "OPENAI_", "OLLAMA_", "LANGSMITH_", "TACHAVA_")
    before = dict(os.environ)
    for name in before:
        if name.startswith(prefixes):
            del os.environ[name]
    os.environ["TACHAVA_DB"] = str(tmp_path / "runs.db")
    os.environ["TACHAVA_EMBEDDINGS"] = "none"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gateway, "FIRST_BACKOFF", 0.001)
    monkeypatch.setitem(schemes.SCHEMES, "local", lambda *_: pytest.fail("a model was loaded"))
    yield
    os.environ.clear()  # `.env` is loaded into the process
    os.environ.update(before)


@pytest.fixture
def model():
    return Arithmetic()


@pytest.fixture
def server(isolated, model):
    with Loopback(model) as server:
        os.environ["GOOGLE_GEMINI_BASE_URL"] = server.url
        os.environ["TACHAVA_MODEL"] = server.model("gemini")
        yield server


@pytest.fixture
def cli(server):
    """Runs a command in this process, and checks its exit code."""

    def cli(*arguments, code=0):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == code, done.output
        return done

    return cli


@pytest.fixture
def data(cli):
    return lambda *arguments, code=0: json.loads(cli(*arguments, "--json", code=code).stdout)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return name

    return write


@pytest.fixture
def spawn(server):
    """Starts a command in a process of its own, on the client that is quickest to import."""
    started = []

    def spawn(*arguments, **options):
        command = [sys.executable, "-m", "tachava", *map(str, arguments)]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        environment = {**os.environ, "TACHAVA_MODEL": server.model("ollama")}
        if os.name == "posix":  # tests that a shell put in the background would pass on SIG_IGN
            streams["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        started.append(subprocess.Popen(command, env=environment, **streams | options))
        return started[-1]

    yield spawn
    for process in started:
        process.kill()
        with suppress(ValueError):
            process.communicate()
